//! What a schedule runs, and when.

use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use crate::queue::check_name;
use crate::queue::store::{NewJob, RUN_KEY_PREFIX};
use crate::schedule::{Timetable, Timing, as_text};
use crate::task::{Options, Start, Storage};
use crate::{Error, ErrorKind};

/// The queue of runs whose schedule names none.
pub(crate) const SCHEDULED_QUEUE: &str = "scheduled";
/// Every service keeps every schedule in memory, and each run rewrites its schedule.
const MOST_ARGS: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Definition {
    pub task: String,
    /// JSON text.
    pub args: String,
    pub queue: String,
    #[serde(flatten)]
    pub timing: Timing,
    #[serde(flatten)]
    pub options: RunOptions,
}

/// The options that each run has, as a job of its own would.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunOptions {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    #[serde(with = "as_text", skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(with = "as_text", skip_serializing_if = "Option::is_none")]
    pub backoff: Option<Duration>,
}

impl Definition {
    pub fn new(job: NewJob, timing: Timing) -> Self {
        let Options { timeout, retries, backoff } = job.options;
        Self {
            task: job.task.into(),
            args: job.args,
            queue: job.queue.unwrap_or_else(|| SCHEDULED_QUEUE.into()),
            timing,
            options: RunOptions { tag: job.tag, priority: job.priority, timeout, retries, backoff },
        }
    }

    /// Checks it, as the definition of the schedule `name`.
    pub fn timetable(&self, name: &str) -> Result<Timetable, Error> {
        let check = || {
            check_name("schedule", name)?;
            if self.args.len() as u64 > MOST_ARGS {
                return Err(format!("its arguments can take at most {}", ByteSize(MOST_ARGS)));
            }
            Timetable::of(&self.timing)
        };
        check().map_err(|problem| wrong_schedule(name, problem))
    }

    /// A run of the schedule `name`. Its key keeps a second from waiting beside it, and its tag keeps
    /// it from overlapping another.
    pub fn run(&self, name: &str, due: SystemTime) -> NewJob {
        let RunOptions { ref tag, priority, timeout, retries, backoff } = self.options;
        let key = format!("{RUN_KEY_PREFIX}{name}");
        NewJob {
            task: self.task.clone().into(),
            args: self.args.clone(),
            queue: Some(self.queue.clone()),
            priority,
            storage: Storage::of_task(&self.task),
            start: Start::At(due),
            tag: tag.clone().or_else(|| (!self.timing.overlap).then(|| key.clone())),
            unique: Some(key),
            options: Options { timeout, retries, backoff },
        }
    }
}

pub(crate) fn wrong_schedule(name: &str, problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format_args!("schedule `{name}`: {problem}"))
}
