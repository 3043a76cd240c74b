//! How the caller learns that jobs failed.

use std::error::Error;
use std::fmt;

use serde::de::DeserializeOwned;

use super::{Report, TaskError};

/// Why a job gave no result. Its text names the cause.
#[derive(Clone)]
pub struct Failure(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: FailureKind,
    report: Report,
    /// Kept, because even a call that is not made slows the loop of `map`.
    report_weight: usize,
    stderr: String,
    attempts: u32,
}

/// The ways in which a job can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    /// The task returned an error, or its arguments or result could not be sent.
    Error,
    /// The task panicked.
    Panic,
    /// The worker exited, was killed by a signal, overflowed its stack or could not be started.
    Crash,
    /// The job ran past its time limit and was killed.
    Timeout,
    /// The job passed its memory limit and was killed, or an allocation failed.
    OutOfMemory,
    /// The job was cancelled, or its pool was stopped or killed.
    Cancelled,
}

impl FailureKind {
    /// The name in snake case, such as `out_of_memory`, as stores and metrics have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Panic => "panic",
            Self::Crash => "crash",
            Self::Timeout => "timeout",
            Self::OutOfMemory => "out_of_memory",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Failure {
    pub(crate) fn new(kind: FailureKind, message: impl fmt::Display) -> Self {
        Self::from_error(kind, TaskError::new(message))
    }

    pub(crate) fn from_error(kind: FailureKind, error: TaskError) -> Self {
        let report_weight = error.0.weight();
        Self(Box::new(Details {
            kind,
            report: *error.0,
            report_weight,
            stderr: String::new(),
            attempts: 0,
        }))
    }

    pub(crate) fn with_stderr(mut self, stderr: String) -> Self {
        self.0.stderr = stderr;
        self
    }

    pub(crate) fn with_attempts(mut self, attempts: u32) -> Self {
        self.0.attempts = attempts;
        self
    }

    pub(crate) fn report(&self) -> &Report {
        &self.0.report
    }

    /// The memory that it holds, roughly.
    #[inline]
    pub(crate) fn weight(&self) -> usize {
        self.0.report_weight + self.0.stderr.len()
    }

    /// The way in which the job failed.
    pub fn kind(&self) -> FailureKind {
        self.0.kind
    }

    /// The task's own error, if it was [typed](TaskError::typed) and is an `E`.
    pub fn downcast<E: DeserializeOwned>(&self) -> Option<E> {
        self.0.report.downcast()
    }

    /// The message, then each of its causes.
    pub fn chain(&self) -> impl Iterator<Item = &str> {
        self.0.report.chain.iter().map(String::as_str)
    }

    /// The last 8 KiB that the worker wrote to stderr before the job failed.
    pub fn stderr(&self) -> &str {
        &self.0.stderr
    }

    /// How many times the job was started.
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.report.fmt(f)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Failure");
        fields.field("kind", &self.kind()).field("message", &self.to_string());
        if !self.stderr().is_empty() {
            fields.field("stderr", &self.stderr());
        }
        fields.finish()
    }
}

impl Error for Failure {}

/// Failures that nobody handled: how many there were, and the first ten.
#[derive(Clone, Debug)]
pub struct Failures {
    count: u64,
    kept: Vec<Failure>,
}

impl Failures {
    const KEPT: usize = 10;

    /// Adds `failure` to `failures`, unless it is a cancellation: somebody asked for that.
    pub(crate) fn record(failures: &mut Option<Self>, failure: Failure) {
        if failure.kind() == FailureKind::Cancelled {
            return;
        }
        let failures = failures.get_or_insert_with(|| Self { count: 0, kept: Vec::new() });
        failures.count += 1;
        if failures.kept.len() < Self::KEPT {
            failures.kept.push(failure);
        }
    }

    /// How many jobs failed; at least one.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The failure that came first.
    pub fn first(&self) -> &Failure {
        &self.kept[0]
    }

    /// The first ten failures, in the order they came.
    pub fn iter(&self) -> impl Iterator<Item = &Failure> {
        self.kept.iter()
    }
}

impl fmt::Display for Failures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            1 => write!(f, "a job failed: {}", self.first()),
            count => write!(f, "{count} jobs failed; the first: {}", self.first()),
        }
    }
}

impl Error for Failures {}
