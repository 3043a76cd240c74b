//! The command line of `taskyard run`.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use bytesize::ByteSize;
use clap::{Args, ValueHint};
use taskyard::{Pool, PoolBuilder};

const PLACEHOLDERS: &str = "\
Placeholders (without one, the item is the last argument):
  {}    the item                 {/}   its file name          {#}     its number, from 1
  {.}   without its extension    {/.}  that, no extension     {%}     the slot, from 1 to N
  {//}  its directory            {{}}  the text {}            {NAME}  a field, with --jsonl

Examples:
  find . -type f | taskyard run --resume sums.state -- sha256sum >> sums.txt
  taskyard run -a photos.txt --timeout 1m -- convert {} {.}.webp
  taskyard run -a users.jsonl --jsonl --tag {account} --worker -- php migrate.php";

/// Run a command for each item of a list, in parallel, and resume where it stopped
#[derive(Args)]
#[command(after_help = PLACEHOLDERS, override_usage = "taskyard run [OPTIONS] -- COMMAND [ARG]...")]
pub struct Options {
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    /// Read the items from this file instead of stdin
    #[arg(short = 'a', long, value_name = "FILE", help_heading = "Input")]
    pub arg_file: Option<PathBuf>,
    /// Items end with a NUL byte, as from `find -print0`
    #[arg(short = '0', long, conflicts_with = "jsonl", help_heading = "Input")]
    pub null: bool,
    /// Each line is a JSON value
    #[arg(long, help_heading = "Input")]
    pub jsonl: bool,
    /// Record finished items in this file, and skip those it has
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    pub resume: Option<PathBuf>,

    /// How many items run at once [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = "Running")]
    pub jobs: Option<NonZero<usize>>,
    /// The command is a script for /bin/sh; placeholders are still only data
    #[arg(long, conflicts_with = "worker", help_heading = "Running")]
    pub shell: bool,
    /// The command stays alive, reads JSON requests on stdin and replies on descriptor 3
    #[arg(long, help_heading = "Running")]
    pub worker: bool,
    /// Items for which this gives the same text run one at a time, in order
    #[arg(long, value_name = "TEMPLATE", help_heading = "Running")]
    pub tag: Option<OsString>,
    /// Run a failed item again, up to N times
    #[arg(long, value_name = "N", help_heading = "Running")]
    pub retries: Option<u32>,
    /// The pause before the first retry; it triples each time [default: 100ms]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, help_heading = "Running")]
    pub backoff: Option<Duration>,
    /// Start nothing more once an item has failed
    #[arg(long, help_heading = "Running")]
    pub fail_fast: bool,
    /// Print the commands or requests instead of running them
    #[arg(long, help_heading = "Running")]
    pub dry_run: bool,

    /// Kill an attempt, with all it has started, after this long, such as 30s
    #[arg(long, value_name = "TIME", value_parser = positive_time, help_heading = "Limits")]
    pub timeout: Option<Duration>,
    /// Kill an attempt whose processes use more memory than this, such as 1GiB
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    pub kill_above: Option<u64>,
    /// Restart a --worker between items when it uses more than this [default: has grown by 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    pub recycle_above: Option<u64>,
    /// Restart a --worker after N items
    #[arg(long, value_name = "N", help_heading = "Limits")]
    pub recycle_after: Option<NonZero<u64>>,

    /// Print the outputs in the order of the items
    #[arg(short, long, help_heading = "Output")]
    pub keep_order: bool,
    /// Print each line as it comes, instead of an item's output in one piece
    #[arg(long, conflicts_with = "keep_order", help_heading = "Output")]
    pub line_buffer: bool,
    /// Append each item's outcome to this file, as JSON Lines
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub log: Option<PathBuf>,
    /// How often to print progress when stderr is not a terminal
    #[arg(long, value_name = "TIME", value_parser = positive_time, default_value = "10s", help_heading = "Output")]
    pub progress_every: Duration,
    /// Show no progress, and a summary only if something is left to do
    #[arg(short, long, help_heading = "Output")]
    pub quiet: bool,
}

impl Options {
    pub fn pool(&self) -> PoolBuilder {
        fn set<T>(
            to: PoolBuilder,
            value: Option<T>,
            set: fn(PoolBuilder, T) -> PoolBuilder,
        ) -> PoolBuilder {
            value.into_iter().fold(to, set)
        }
        let pool = set(Pool::builder(), self.jobs.map(NonZero::get), PoolBuilder::concurrency);
        let pool = set(pool, self.timeout, PoolBuilder::timeout);
        let pool = set(pool, self.retries, PoolBuilder::retries);
        let pool = set(pool, self.backoff, PoolBuilder::backoff);
        let pool = set(pool, self.kill_above, PoolBuilder::kill_above);
        let pool = set(pool, self.recycle_above, PoolBuilder::recycle_above);
        set(pool, self.recycle_after.map(NonZero::get), PoolBuilder::recycle_after)
    }
}

pub fn positive_time(text: &str) -> Result<Duration, String> {
    let time = humantime::parse_duration(text).map_err(|cause| cause.to_string())?;
    if time.is_zero() { Err("it must be more than zero".into()) } else { Ok(time) }
}

fn size(text: &str) -> Result<u64, String> {
    match text.parse() {
        Ok(ByteSize(bytes @ 1_000_000..)) => Ok(bytes),
        _ => Err("write a size of 1MB or more with its unit, such as 256MiB".into()),
    }
}
