//! A job as the pool keeps it.

use std::task::Waker;
use std::time::Duration;

use crate::lanes::Turn;
use crate::os::Nanos;
use crate::pool::link::Encoded;
use crate::task::Failure;

/// Finds a job on the board. Once the job is gone it finds nothing, so queues may keep stale ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct JobId {
    pub(super) serial: u32,
    pub(super) index: u32,
}

pub(crate) type GroupId = usize;

/// A job that is ready to be sent, with every option decided.
#[derive(Default)]
pub(crate) struct Parcel {
    /// The runner's offset, or zero if `arguments` begins with the task's name.
    pub runner: i64,
    pub arguments: Encoded,
    /// Zero for no limit.
    pub timeout: Nanos,
    pub retries: u32,
    pub backoff: Duration,
    pub tag: Option<String>,
    /// Whether it may run only until the deadline of the pool's fence.
    pub is_fenced: bool,
    /// Whether `arguments` ends with the number of the attempt.
    pub is_retry: bool,
}

impl Parcel {
    /// Makes the job see `attempt` as the number of its next attempt.
    pub fn set_attempt(&mut self, attempt: u32) {
        self.arguments.make_own();
        if let Encoded::Own(bytes) = &mut self.arguments {
            bytes.truncate(bytes.len() - if self.is_retry { size_of::<u32>() } else { 0 });
            bytes.extend(attempt.to_le_bytes());
            self.is_retry = true;
        }
    }

    #[inline]
    pub fn is_leased(&self) -> bool {
        matches!(self.arguments, Encoded::Leased(_))
    }
}

/// How a job ended.
pub(crate) struct Outcome {
    pub result: Result<Encoded, Failure>,
    /// Whether the job may have left stderr or events on their way to the parent's.
    pub spoke: bool,
    /// How long its last attempt ran.
    pub took: Nanos,
}

impl Outcome {
    /// The memory that it holds, roughly.
    #[inline(always)]
    pub fn weight(&self) -> usize {
        match &self.result {
            Ok(encoded) => encoded.len(),
            Err(failure) => failure.weight(),
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Self {
        Self { result: Err(failure), spoke: false, took: 0 }
    }
}

/// Who gets a job's outcome.
pub(crate) enum Owner {
    Handle(Option<Waker>),
    Group { group: GroupId, token: u64 },
    Nobody,
}

pub(super) enum Place {
    /// Behind another job of its tag.
    Blocked,
    /// Waiting for a retry.
    Resting,
    Ready,
    /// In a worker's ring, started or not.
    Sent,
    /// Kept for its handle.
    Ended(Outcome),
}

pub(super) struct Entry {
    pub serial: u32,
    /// The attempts that have ended.
    pub attempts: u32,
    pub parcel: Parcel,
    /// Its hold on its tag, once it has that.
    pub turn: Option<Turn>,
    pub place: Place,
    pub owner: Owner,
}

impl Entry {
    pub fn group(&self) -> Option<GroupId> {
        match self.owner {
            Owner::Group { group, .. } => Some(group),
            _ => None,
        }
    }
}
