//! What every producer has to obey, and so is kept in the store: limits, and where tasks go.

use std::collections::BTreeMap;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

use super::store::NewJob;
use crate::{Error, ErrorKind};

/// The queue of jobs that name none.
pub(crate) const DEFAULT_QUEUE: &str = "default";
/// The longest arguments that a queue can be set to accept, and the longest result.
pub(crate) const MOST_BYTES: u64 = 256 << 20;
const DEFAULT_MAX_ARGS: u64 = 16 << 20;

/// What a named queue accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    /// The most jobs that may be scheduled or ready. By default there is no limit.
    pub capacity: Option<u64>,
    /// The most bytes of JSON in one job's arguments: 16 MiB by default, 256 MiB at most.
    pub max_args: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { capacity: None, max_args: DEFAULT_MAX_ARGS }
    }
}

impl Limits {
    pub(crate) fn check_size(&self, queue: &str, job: &NewJob) -> Result<(), Error> {
        let (size, limit) = (job.args.len() as u64, self.max_args);
        if size <= limit {
            return Ok(());
        }
        let message = format!(
            "the arguments of `{}` take {size} bytes, and the `max_args` of queue `{queue}` is {}",
            job.task,
            ByteSize(limit)
        );
        Err(Error::new(ErrorKind::TooLarge, message))
    }
}

/// The refusal of `added` jobs by a queue in which `waiting` leave no room for them.
pub(crate) fn queue_full(queue: &str, capacity: u64, waiting: u64, added: u64) -> Error {
    let message = format!(
        "queue `{queue}` is full: its `capacity` is {capacity}, and {waiting} jobs wait, \
         which leaves no room for {added} more"
    );
    Error::new(ErrorKind::QueueFull, message)
}

/// A store keeps these as one JSON document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Rules {
    pub queues: BTreeMap<String, QueueRule>,
    pub tasks: BTreeMap<String, TaskRule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct QueueRule {
    #[serde(flatten)]
    pub limits: Limits,
    /// A rule that came from a configuration file goes when the file no longer has it.
    pub is_from_file: bool,
}

/// What a configuration file says in place of a task's attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TaskRule {
    pub queue: Option<String>,
    pub priority: Option<i32>,
}

impl Rules {
    /// Takes each rule of `new` in place of its own for that name.
    pub fn extend(&mut self, new: &Self) {
        self.queues.extend(new.queues.clone());
        self.tasks.extend(new.tasks.clone());
    }

    pub fn limits(&self, queue: &str) -> Limits {
        self.queues.get(queue).map_or_else(Limits::default, |rule| rule.limits)
    }

    /// The job's queue and priority: its own, or else its task's rule's, or else its attribute's.
    pub fn place<'a>(&'a self, job: &'a NewJob) -> (&'a str, i32) {
        let rule = self.tasks.get(&*job.task);
        let queue = job.queue.as_deref().or_else(|| rule?.queue.as_deref()).or(job.storage.queue);
        let priority = job.priority.or_else(|| rule?.priority).or(job.storage.priority);
        (queue.unwrap_or(DEFAULT_QUEUE), priority.unwrap_or(0))
    }
}
