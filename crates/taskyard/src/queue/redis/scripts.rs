//! The store's keys, and the scripts that work on them.

use std::sync::LazyLock;

use super::news;
use crate::queue::store::RUN_KEY_PREFIX;

/// The version of the key layout.
pub(super) const FORMAT: &str = "taskyard 1";

/// A store is these keys and no others. Scripts know each by its name in capitals.
pub(super) const KEYS: [&str; 24] = [
    "meta",
    "inbox",
    "news",
    "counts",
    "index",
    "runs",
    "args",
    "results",
    "attempts",
    "ready",
    "timers",
    "running",
    "finished",
    "dead",
    "lines",
    "tags",
    "uniques",
    "cancelling",
    "fences",
    "leases",
    "services",
    "history",
    "schedules",
    "revisions",
];

/// What running a script does, as far as sending it is concerned.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    /// Nothing that shows, so it can be sent again if its reply is lost.
    Reads,
    Changes,
    /// A server that is out of memory refuses it, and runs the others.
    AddsJobs,
}

pub(super) struct Script {
    pub source: String,
    pub hash: String,
    /// How many of [`KEYS`] it takes.
    pub keys: usize,
    pub effect: Effect,
}

impl Script {
    fn new(effect: Effect, keys: usize, files: &[&str]) -> Self {
        let flags = if effect == Effect::AddsJobs { "" } else { " flags=allow-oom" };
        let (names, kept) = (KEYS[..keys].join(", ").to_uppercase(), news::KEPT);
        let source = format!(
            "#!lua{flags}\nlocal FORMAT, NEWS_KEPT, RUN_KEY_PREFIX = '{FORMAT}', '{kept}', '{RUN_KEY_PREFIX}'\n\
             local {names} = unpack(KEYS)\n{}",
            files.concat()
        );
        let hash = redis::Script::new(&source).get_hash().into();
        Self { source, hash, keys, effect }
    }
}

/// Each script is some files of `lua/`, end to end.
macro_rules! scripts {
    ($($name:ident: $effect:ident, $keys:expr, $($file:literal)+;)*) => {$(
        pub(super) static $name: LazyLock<Script> = LazyLock::new(|| {
            Script::new(Effect::$effect, $keys, &[$(include_str!(concat!("lua/", $file, ".lua"))),+])
        });
    )*};
}

const ALL: usize = KEYS.len();

scripts! {
    CREATE: Reads, ALL, "create";
    APPEND: AddsJobs, 3, "append";
    ENQUEUE: AddsJobs, ALL, "base" "runs" "flow" "batches" "enqueue";
    IMPORT: AddsJobs, ALL, "base" "runs" "flow" "import";
    EXCHANGE: Changes, ALL, "base" "runs" "flow" "prune" "outcomes" "exchange";
    CHANGE: Changes, ALL, "base" "runs" "flow" "change";
    TIDY: Changes, ALL, "base" "runs" "flow" "prune" "tidy";
    PAUSE: Changes, ALL, "base" "runs" "flow" "pause";
    DISMISS: Changes, ALL, "base" "runs" "flow" "dismiss";
    WRITE_SCHEDULES: Changes, ALL, "base" "runs" "flow" "batches" "write_schedules";
    RENEW: Changes, ALL, "base" "renew";
    RULES: Changes, ALL, "base" "rules";
    CLOCK: Changes, ALL, "base" "clock";
    GET: Reads, ALL, "base" "runs" "flow" "get";
    LIST: Reads, ALL, "base" "runs" "flow" "list";
    QUEUES: Reads, ALL, "base" "runs" "flow" "queues";
    HELD_TAGS: Reads, ALL, "base" "runs" "flow" "held_tags";
    CLAIMS: Reads, ALL, "base" "runs" "claims";
    SERVICES: Reads, ALL, "base" "services";
    SCHEDULES: Reads, ALL, "base" "schedules";
    HISTORY: Reads, ALL, "base" "history";
}
