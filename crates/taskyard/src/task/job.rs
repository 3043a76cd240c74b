//! A call together with the options for running it.

use std::time::{Duration, SystemTime};

use super::Call;
use super::bounds::OfCall;

/// A call and how to run it.
///
/// An option set here wins over the task's attribute, and that over the pool's setting. A runner
/// that cannot honour one fails the job.
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until a pool or a queue gets it"]
pub struct Job<C> {
    pub(crate) call: C,
    pub(crate) options: Options,
    pub(crate) tag: Option<String>,
    pub(crate) unique: Option<String>,
    pub(crate) placement: Option<Box<Placement>>,
}

/// The options that only a stored job can have.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    pub queue: Option<String>,
    pub priority: Option<i32>,
    pub start: Option<Start>,
}

/// The earliest time at which a stored job may start.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Start {
    After(Duration),
    At(SystemTime),
}

impl Placement {
    /// Why a runner that stores nothing refuses the job.
    #[cold]
    pub fn refusal(&self) -> String {
        let option = match self {
            Self { start: Some(Start::After(_)), .. } => "delay",
            Self { start: Some(Start::At(_)), .. } => "at",
            Self { priority: Some(_), .. } => "priority",
            Self { .. } => "queue",
        };
        format!("a pool cannot honour `{option}`; give the job to a queue")
    }
}

/// What a task's attribute says about its stored jobs.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Storage {
    pub queue: Option<&'static str>,
    pub priority: Option<i32>,
    pub delay: Option<Duration>,
    pub aliases: &'static [&'static str],
}

#[allow(missing_docs)]
impl Storage {
    pub const UNSET: Self = Self { queue: None, priority: None, delay: None, aliases: &[] };

    /// That of the task with this name, if this program has one.
    #[cfg(feature = "queue")]
    pub(crate) fn of_task(name: &str) -> &'static Self {
        super::Registration::named(name).map_or(&Self::UNSET, |task| task.stored.storage)
    }
}

/// The options that a job, an attribute and a runner can each set.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Options {
    pub timeout: Option<Duration>,
    pub retries: Option<u32>,
    pub backoff: Option<Duration>,
}

#[allow(missing_docs)]
impl Options {
    pub const UNSET: Self = Self { timeout: None, retries: None, backoff: None };

    /// Takes from `weaker` whatever is unset here.
    #[inline]
    pub(crate) fn or(&self, weaker: &Self) -> Self {
        Self {
            timeout: self.timeout.or(weaker.timeout),
            retries: self.retries.or(weaker.retries),
            backoff: self.backoff.or(weaker.backoff),
        }
    }
}

impl<C: Call> Job<C> {
    /// Makes a job of a [`Task`](super::Task) value.
    pub fn new(call: C) -> Self {
        Self::plain(call)
    }
}

impl<C> Job<C> {
    #[inline]
    pub(crate) fn plain(call: C) -> Self {
        Self { call, options: Options::UNSET, tag: None, unique: None, placement: None }
    }

    /// Jobs with the same tag run one at a time, in the order they were submitted.
    ///
    /// A job holds its tag while it waits for a retry.
    pub fn tag(mut self, tag: impl ToString) -> Self {
        self.tag = Some(tag.to_string());
        self
    }

    /// Identifies the job among those of its task, in place of its arguments.
    ///
    /// A [`Batch`](crate::Batch)'s checkpoint knows the item by this key. A queue stores no second
    /// job with it while the first waits to start. A plain pool has no use for one, and fails the job.
    pub fn unique(mut self, key: impl ToString) -> Self {
        self.unique = Some(key.to_string());
        self
    }

    /// Kills the job, with every process it started, once an attempt has run this long.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.options.timeout = Some(limit);
        self
    }

    /// Runs the job again after a failure, up to `retries` times.
    pub fn retries(mut self, retries: u32) -> Self {
        self.options.retries = Some(retries);
        self
    }

    /// The pause before the first retry. Each later pause is three times the one before.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.options.backoff = Some(first);
        self
    }

    /// Puts a stored job in the queue of this name, instead of `default`.
    pub fn queue(mut self, name: impl Into<String>) -> Self {
        self.placement.get_or_insert_default().queue = Some(name.into());
        self
    }

    /// Among the ready jobs of a queue, higher priorities start first. The default is 0.
    pub fn priority(mut self, priority: i32) -> Self {
        self.placement.get_or_insert_default().priority = Some(priority);
        self
    }

    /// Starts a stored job no sooner than this long after it is enqueued. It replaces [`at`](Self::at).
    pub fn delay(mut self, delay: Duration) -> Self {
        self.placement.get_or_insert_default().start = Some(Start::After(delay));
        self
    }

    /// Starts a stored job no sooner than `time`, on the store's clock. It replaces
    /// [`delay`](Self::delay).
    pub fn at(mut self, time: impl Into<SystemTime>) -> Self {
        self.placement.get_or_insert_default().start = Some(Start::At(time.into()));
        self
    }

    /// The call that this job makes.
    pub fn call(&self) -> &C {
        &self.call
    }
}

/// A job of any [`Call`], with no options set.
impl<C> From<C> for Job<C>
where
    Self: OfCall<C>,
{
    fn from(call: C) -> Self {
        OfCall::of(call)
    }
}
