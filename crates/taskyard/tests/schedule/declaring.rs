//! Attributes and configuration files.
//!
//! Every service in this program finds the attributes, so they wait longer than other cases last.

use std::process;
use std::time::Duration;

use taskyard::{ErrorKind, State, TaskError, Timing, scheduled, tasks};

use crate::deploying::Echo;
use crate::support::*;

const YEAR: Duration = Duration::from_secs(31_557_600);

#[scheduled(fixed_delay = "20h", initial_delay = "1year")]
fn sweep() -> u32 {
    process::id()
}

struct Counter(u32);

impl State for Counter {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(0))
    }
}

#[tasks]
impl Counter {
    #[scheduled(
        name = "nightly",
        cron = "30 2 * * *",
        zone = "Europe/Berlin",
        initial_delay = "1year",
        overlap = true,
        catch_up = false,
        queue = "night"
    )]
    fn count(&mut self) -> u32 {
        self.0 += 1;
        self.0
    }
}

pub fn a_marked_function_runs_in_a_worker(yard: &Yard) {
    let _service = yard.serve("");
    let nightly = Timing::cron("30 2 * * *").zone("Europe/Berlin").initial_delay(YEAR);
    assert_eq!(yard.info("nightly").timing, nightly.overlap(true).catch_up(false));
    assert_eq!(yard.settle("sweep"), 0);
    yard.advance(YEAR);
    assert_eq!(yard.settle("sweep"), 1);
    assert_ne!(yard.last_result::<u32>("sweep"), sweep());
    assert_eq!(yard.runs("sweep")[0].queue, "scheduled");

    yard.advance_to(yard.info("nightly").next[0]);
    assert!(yard.settle("nightly") > 0 && yard.last_result::<u32>("nightly") > 0);
    assert_eq!(yard.runs("nightly")[0].queue, "night");
}

pub fn a_file_overrides_attributes_and_switches_them_off(yard: &Yard) {
    drop(yard.serve("sweep: { enabled: false }, nightly: { zone: Asia/Tokyo, catch_up: true }"));
    assert_eq!(yard.queue.schedule("sweep").unwrap(), None);
    let in_tokyo = Timing::cron("30 2 * * *").zone("Asia/Tokyo").initial_delay(YEAR).overlap(true);
    assert_eq!(yard.info("nightly").timing, in_tokyo);

    let _service = yard.serve("nightly: { fixed_delay: 1h, initial_delay: 0s, catch_up: true }");
    assert_eq!(
        yard.info("nightly").timing,
        Timing::fixed_delay(HOUR).initial_delay(Duration::ZERO)
    );
    assert_eq!((yard.settle("nightly"), &*yard.info("nightly").queue), (1, "night"));
}

pub fn a_file_schedules_tasks_with_arguments(yard: &Yard) {
    let file = "
tasks:
  invoice: { command: [invoice], queue: billing }
schedules:
  say: { args: { word: hello }, fixed_rate: 1h, timeout: 5m, priority: 3 }
  bills: { task: invoice, args: { all: true }, fixed_rate: 1h }
";
    drop(yard.configure(file).unwrap().start().unwrap());
    assert_eq!(yard.queue.schedule("bills").unwrap(), None, "it is for a service with the program");

    let _service = yard.configure(file).unwrap().declare("invoice", Echo).start().unwrap();
    assert_eq!((yard.settle("say"), yard.settle("bills")), (1, 1));
    assert_eq!(yard.last_result::<String>("say"), "hello");
    assert_eq!((yard.runs("say")[0].timeout, yard.runs("say")[0].priority), (Some(HOUR / 12), 3));
    assert_eq!(yard.last_result::<serde_json::Value>("bills"), serde_json::json!({ "all": true }));
    assert_eq!(yard.runs("bills")[0].queue, "scheduled");
}

pub fn a_wrong_schedule_is_refused_by_name(yard: &Yard) {
    for (keys, cause) in [
        ("task: sweep", "exactly one of"),
        ("task: sweep, fixed_rate: 1s, cron: '@daily'", "exactly one of"),
        ("task: sweep, fixed_rate: 0s", "1ms"),
        ("task: sweep, fixed_rate: often", "duration"),
        ("task: sweep, fixed_rate: 1s, zone: UTC", "only with `cron`"),
        ("task: sweep, cron: '0 0 30 2 *'", "never fires"),
        ("task: sweep, cron: '0 0 30 2 *', enabled: false", "never fires"),
        ("task: sweep, cron: '@daily', zone: Mars", "`Mars` is no time zone"),
        ("task: sweep, every: 1s", "every"),
        ("task: swep, fixed_rate: 1s", "no task named `swep`"),
        ("task: say, args: { wrod: a }, fixed_rate: 1s", "missing field `word`"),
        ("enabled: false", "no `#[scheduled]` function"),
    ] {
        let builder = yard.configure(&format!("schedules: {{ odd_one: {{ {keys} }} }}"));
        let error = builder.and_then(|builder| builder.start()).unwrap_err();
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Config);
        assert!(message.contains("odd_one") && message.contains(cause), "{message}");
    }
    assert_eq!(yard.queue.schedules().unwrap(), []);
}

pub fn a_service_can_opt_out(yard: &Yard) {
    yard.queue.add_schedule("added", Timing::fixed_rate(HOUR), say::job("a".into())).unwrap();
    let service = yard.configure("scheduling: false").unwrap().start().unwrap();
    let schedules = yard.queue.schedules().unwrap();
    assert!(matches!(&schedules[..], [added] if !added.is_served && added.current.is_none()));

    let run = yard.queue.run_schedule("added").unwrap();
    service.drain().unwrap();
    assert_eq!(yard.info("added").current, Some(run));
    let runner = yard.configure("").unwrap().scheduling(false).only_queues(["scheduled"]);
    let _runner = runner.start().unwrap();
    assert_eq!(yard.queue.wait::<String>(run).unwrap().unwrap(), "a");
}
