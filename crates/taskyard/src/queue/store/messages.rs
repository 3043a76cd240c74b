//! What goes into a store's operations and comes out of them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::FailureKind;
use crate::queue::{JobId, ServiceId};
use crate::task::{Options, Start, Storage};

/// A job to be stored. Its names and keys have been checked.
#[derive(Clone, Debug)]
pub(crate) struct NewJob {
    pub task: Cow<'static, str>,
    /// JSON text, which a store gives back byte for byte.
    pub args: String,
    /// These three are for `Rules::place`.
    pub queue: Option<String>,
    pub priority: Option<i32>,
    pub storage: &'static Storage,
    pub start: Start,
    pub tag: Option<String>,
    pub unique: Option<String>,
    /// Only those set on the job itself. The service that runs it fills in the rest.
    pub options: Options,
}

/// Marks the jobs that one exchange claimed. It is random.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Token(pub u64);

/// One service's dealings with one queue.
pub(crate) struct Exchange<'a> {
    pub service: ServiceId,
    pub queue: &'a str,
    pub outcomes: &'a [Outcome],
    /// The tasks whose jobs may be claimed, sorted. Other jobs, however many, are not in the way.
    pub tasks: &'a [String],
    /// The most jobs to claim.
    pub limit: usize,
    /// Claiming stops once the arguments add up to this many bytes.
    pub byte_limit: usize,
    /// For the jobs that this exchange claims.
    pub token: Token,
    /// The last exchange had the same token and ended in an error, so it may have claimed jobs that
    /// nobody knows of. The store releases those first.
    pub is_repeat: bool,
    /// The store prunes at least as fast as these outcomes add to what is beyond it.
    pub retention: Retention,
}

/// What has become of a claimed job.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub id: JobId,
    pub token: Token,
    pub verdict: Verdict,
}

#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    /// It counts even if the job was to be cancelled.
    Succeeded { result: String, took: Duration },
    /// The attempt is recorded, and the job has one more failure. It is then cancelled if that was
    /// asked for, and otherwise retried or dead.
    Failed(Box<FailedAttempt>),
    /// The job did not start, or was interrupted. It is ready again at no cost, or cancelled if that
    /// was asked for.
    Released,
    /// The job is about to run with nothing beside it. It stays running, with its token, and is
    /// marked until its next outcome. Unlike the others, this is refused for a job that was lost.
    Alone,
}

#[derive(Clone, Debug)]
pub(crate) struct FailedAttempt {
    pub kind: FailureKind,
    pub cause: String,
    pub stderr: String,
    pub took: Duration,
    /// `None` if the job is dead.
    pub retry_in: Option<Duration>,
    /// Whether this is the charge for a loss. Any other failure resets the job's losses.
    pub is_loss: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Exchanged {
    /// In the order in which they should start.
    pub claimed: Vec<Claimed>,
    /// Whether claiming stopped at a limit, so that another exchange may find more at once.
    pub has_more: bool,
    /// The jobs whose outcomes did not count.
    pub refused: Vec<JobId>,
    /// The service's running jobs in this queue that somebody wants cancelled.
    pub cancelling: Vec<JobId>,
    pub is_paused: bool,
    /// How long until the queue's next delayed or retrying job is due.
    pub next_due: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Claimed {
    pub id: JobId,
    /// An index into the exchange's `tasks`.
    pub task: usize,
    pub args: String,
    pub is_tagged: bool,
    /// Whether its unique key makes it a schedule's run.
    pub is_run: bool,
    pub options: Options,
    pub failures: u32,
    /// How many times it was lost with a service.
    pub losses: u32,
    /// Whether it has the mark of [`Verdict::Alone`], and so was lost while it ran alone.
    pub was_alone: bool,
    /// How long ago it was due.
    pub waited: Duration,
}

/// What somebody does to a job by hand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Change {
    /// A waiting job is cancelled. A running one is marked, and keeps its tag until its outcome.
    Cancel,
    /// A dead or cancelled job starts afresh, due now, with no failures or losses, at the end of its
    /// tag, with a new turn and without its unique key. Its attempts stay. A delayed or retrying job
    /// is due now.
    Retry,
    /// Any job that is not running is removed, with its attempts.
    Delete,
}

/// Which succeeded and cancelled jobs a store keeps: the latest, across all its queues.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Retention {
    pub jobs: u64,
    pub age: Duration,
}

/// What a service says about itself. A store keeps it as one JSON document.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Profile {
    pub host: String,
    pub pid: u32,
    pub queues: BTreeMap<String, usize>,
    pub tasks: Vec<String>,
    pub is_scheduling: bool,
}

/// How a renewal found the service's lease.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Renewal {
    InTime,
    /// It had ended, but nobody had reaped the service, which still has all its jobs.
    Late,
    /// The service is new, or was reaped, wholly or in part.
    Fresh,
}

/// Something that can be watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic<'a> {
    /// This queue has been resumed, or has a new job that is ready or waits for a time. An exchange
    /// need not announce the ready jobs that it claims itself. Only an exchange is sure to see what
    /// has been announced.
    Work(&'a str),
    /// This queue has been paused, or one of its running jobs is to be cancelled.
    Orders(&'a str),
    /// There is a new queue.
    Queues,
    /// Some job has had an outcome or been changed by hand, or a queue has been paused.
    Progress,
    /// A schedule has a new revision.
    Schedules,
}
