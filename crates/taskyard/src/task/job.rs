//! A call together with the options for running it.

use std::time::Duration;

use super::Call;
use super::bounds::OfCall;

/// A call and how to run it.
///
/// An option set here wins over the task's attribute, and that over the pool's setting.
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until a pool gets it"]
pub struct Job<C> {
    pub(crate) call: C,
    pub(crate) options: Options,
    pub(crate) tag: Option<String>,
    pub(crate) unique: Option<String>,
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
        Self { call, options: Options::UNSET, tag: None, unique: None }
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
    /// A [`Batch`](crate::Batch)'s checkpoint knows the item by this key. A plain pool has no use
    /// for one, and fails the job.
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
