//! What a store tells about its jobs, queues and services.

use std::collections::BTreeMap;
use std::fmt;
use std::iter::Sum;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::Limits;
use crate::{Error, ErrorKind, FailureKind};

/// Identifies a job in its store. Later jobs have higher ids, and no id is used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(crate) u64);

impl From<u64> for JobId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<JobId> for u64 {
    fn from(id: JobId) -> Self {
        id.0
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for JobId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.parse().map(Self)
    }
}

/// Where a stored job stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum JobState {
    /// It waits for its time, for a retry, or for an earlier job of its tag.
    Scheduled,
    /// It waits only for a worker.
    Ready,
    /// A service has claimed it.
    Running,
    /// It gave a result.
    Succeeded,
    /// It failed for good.
    Dead,
    /// Somebody cancelled it.
    Cancelled,
}

impl JobState {
    /// Every state, in the order in which jobs pass through them.
    pub const ALL: [Self; 6] =
        [Self::Scheduled, Self::Ready, Self::Running, Self::Succeeded, Self::Dead, Self::Cancelled];

    /// Whether the job will not run again by itself.
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Succeeded | Self::Dead | Self::Cancelled)
    }

    /// The state's name in lower case, as it prints and parses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Scheduled => "scheduled",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Dead => "dead",
            Self::Cancelled => "cancelled",
        }
    }
}

impl fmt::Display for JobState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for JobState {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL.into_iter().find(|state| state.name().eq_ignore_ascii_case(text)).ok_or_else(
            || {
                let names = Self::ALL.map(Self::name).join(", ");
                Error::new(
                    ErrorKind::Config,
                    format_args!("`{text}` is no state; they are {names}"),
                )
            },
        )
    }
}

/// A stored job. Times are on the store's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JobInfo {
    /// Its id.
    pub id: JobId,
    /// The name of its queue.
    pub queue: String,
    /// The name of its task.
    pub task: String,
    /// Its arguments, as JSON text.
    pub args: String,
    /// Where it stands.
    pub state: JobState,
    /// Whether it is scheduled because an earlier job holds its tag.
    pub is_blocked: bool,
    /// Its [tag](crate::Job::tag).
    pub tag: Option<String>,
    /// Its [unique key](crate::Job::unique).
    pub unique: Option<String>,
    /// Its [priority](crate::Job::priority).
    pub priority: i32,
    /// The [time limit](crate::Job::timeout) that was set on the job itself.
    pub timeout: Option<Duration>,
    /// The [retries](crate::Job::retries) that were set on the job itself.
    pub retries: Option<u32>,
    /// The [back-off](crate::Job::backoff) that was set on the job itself.
    pub backoff: Option<Duration>,
    /// When it was enqueued.
    pub enqueued_at: SystemTime,
    /// When its latest or next attempt was or will be due.
    pub due_at: SystemTime,
    /// When its latest attempt started. While it is running, when it was claimed.
    pub started_at: Option<SystemTime>,
    /// When it succeeded, died or was cancelled.
    pub ended_at: Option<SystemTime>,
    /// The service that is running it.
    pub service: Option<ServiceId>,
    /// What it returned, as JSON text, if it has succeeded.
    pub result: Option<String>,
    /// The failed attempts that count against its retries. A retry by hand resets this.
    pub failures: u32,
    /// Its failed attempts, the oldest first.
    pub attempts: Vec<Attempt>,
    /// Orders the jobs of a tag. It is the id, until a retry by hand draws a new one.
    pub(crate) turn: u64,
}

/// A failed attempt at a stored job.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Attempt {
    /// The way in which it failed.
    pub kind: FailureKind,
    /// The failure's text.
    pub cause: String,
    /// The end of what it wrote to stderr.
    pub stderr: String,
    /// When the failure was recorded.
    pub ended_at: SystemTime,
    /// How long it ran.
    pub took: Duration,
}

/// How many jobs a store holds in each state. Jobs that have been pruned are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// See [`JobState::Scheduled`].
    pub scheduled: u64,
    /// See [`JobState::Ready`].
    pub ready: u64,
    /// See [`JobState::Running`].
    pub running: u64,
    /// See [`JobState::Succeeded`].
    pub succeeded: u64,
    /// See [`JobState::Dead`].
    pub dead: u64,
    /// See [`JobState::Cancelled`].
    pub cancelled: u64,
    /// Those of the scheduled jobs that wait for an earlier job of their tag.
    pub blocked: u64,
    /// Those of the scheduled jobs that wait for a retry.
    pub retrying: u64,
}

impl Counts {
    /// The jobs in one state.
    pub fn of(&self, state: JobState) -> u64 {
        match state {
            JobState::Scheduled => self.scheduled,
            JobState::Ready => self.ready,
            JobState::Running => self.running,
            JobState::Succeeded => self.succeeded,
            JobState::Dead => self.dead,
            JobState::Cancelled => self.cancelled,
        }
    }
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            scheduled: sum.scheduled + part.scheduled,
            ready: sum.ready + part.ready,
            running: sum.running + part.running,
            succeeded: sum.succeeded + part.succeeded,
            dead: sum.dead + part.dead,
            cancelled: sum.cancelled + part.cancelled,
            blocked: sum.blocked + part.blocked,
            retrying: sum.retrying + part.retrying,
        })
    }
}

/// One named queue of a store.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct QueueInfo {
    /// Its name.
    pub name: String,
    /// Whether services leave its jobs waiting.
    pub is_paused: bool,
    /// What it accepts.
    pub limits: Limits,
    /// The jobs of each task that has any here.
    pub tasks: BTreeMap<String, Counts>,
    /// How long ago the longest-waiting ready job was due.
    pub oldest_ready: Option<Duration>,
}

impl QueueInfo {
    /// The jobs of all its tasks.
    pub fn counts(&self) -> Counts {
        self.tasks.values().copied().sum()
    }
}

/// What happened in one queue during one minute.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Minute {
    /// The name of the queue.
    pub queue: String,
    /// When the minute began.
    pub start: SystemTime,
    /// Jobs that succeeded.
    pub succeeded: u64,
    /// Attempts that failed.
    pub failed: u64,
    /// Those of the failed attempts that left their job dead.
    pub dead: u64,
}

/// A tag for which jobs are waiting.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HeldTag {
    /// The name of its queue.
    pub queue: String,
    /// The tag.
    pub tag: String,
    /// The job that holds it.
    pub holder: JobId,
    /// How many jobs wait behind the holder.
    pub waiting: u64,
}

/// Identifies one run of a service. It prints as 16 hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ServiceId(pub(crate) u64);

impl fmt::Display for ServiceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A service that holds, or lately held, a lease on the store.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ServiceInfo {
    /// Its id.
    pub id: ServiceId,
    /// The name of its machine.
    pub host: String,
    /// Its process id there.
    pub pid: u32,
    /// The queues that it serves, each with its number of workers.
    pub queues: BTreeMap<String, usize>,
    /// The tasks that it can run, with their aliases.
    pub tasks: Vec<String>,
    /// Whether it [fires schedules](crate::ServiceBuilder::scheduling).
    pub is_scheduling: bool,
    /// When it took its lease.
    pub started_at: SystemTime,
    /// When its lease ends, unless it is renewed.
    pub expires_at: SystemTime,
    /// Whether that time has passed.
    pub is_expired: bool,
    /// The jobs that it has claimed.
    pub running: u64,
}
