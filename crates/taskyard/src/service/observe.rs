//! All that a service tells the outside about its work.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use crate::JobId;
use crate::pool::JOB_TARGET;
use crate::queue::store::{FailedAttempt, Verdict};

/// One attempt at a job.
pub(super) struct Subject<'a> {
    pub queue: &'a str,
    pub task: &'a str,
    /// The task's place in the catalog.
    #[cfg_attr(not(feature = "metrics"), allow(dead_code))]
    pub task_index: usize,
    pub id: JobId,
    pub attempt: u32,
}

/// The job has been claimed, `waited` after it was due.
pub(super) fn claimed(subject: &Subject<'_>, waited: Duration) {
    let Subject { queue, task, id, attempt, .. } = subject;
    tracing::trace!(queue, task, job = id.0, attempt, ?waited, "claimed");
}

/// Surrounds the task's own code, in the worker.
pub(super) fn in_worker<T>(task: &str, run: impl FnOnce() -> T) -> T {
    // At this level the span is there for any event that passes a filter.
    let (id, attempt) = (crate::job_id().map(u64::from), crate::attempt());
    tracing::error_span!(target: JOB_TARGET, "job", id, task, attempt).in_scope(run)
}

/// The service has decided what becomes of the job.
pub(super) fn ended(subject: &Subject<'_>, verdict: &Verdict) {
    let (Subject { queue, task, attempt, .. }, job) = (subject, subject.id.0);
    match verdict {
        Verdict::Succeeded { took, .. } => {
            tracing::debug!(queue, task, job, attempt, ?took, "succeeded")
        }
        Verdict::Failed(failed) => match &**failed {
            FailedAttempt { cause, retry_in: Some(pause), .. } => {
                tracing::warn!(queue, task, job, attempt, retry_in = ?pause, "failed: {cause}");
            }
            FailedAttempt { cause, .. } => {
                tracing::error!(queue, task, job, attempt, "dead: {cause}")
            }
        },
        Verdict::Released => tracing::trace!(queue, task, job, attempt, "handed back"),
        Verdict::Alone => {
            tracing::warn!(queue, task, job, attempt, "lost too often; running it alone")
        }
    }
}

/// The service has taken this many jobs from services whose leases had ended.
pub(super) fn reaped(jobs: u64) {
    tracing::warn!(jobs, "another service has lost its lease");
}

pub(super) fn stopping(within: Duration) {
    tracing::info!("shutting down; running jobs have {within:?} to finish");
}

/// It is no error, because several programs may share the configuration file.
pub(super) fn unknown_task(task: &str) {
    tracing::warn!(task, "the configuration file has options for a task that this program lacks");
}

/// Something keeps the service from its work, and no caller is there to be told.
pub(super) fn trouble(doing: &str, cause: &dyn Display) {
    if tracing::enabled!(tracing::Level::ERROR) {
        tracing::error!("{doing}: {cause}");
    } else {
        let _closed = writeln!(io::stderr(), "taskyard: {doing}: {cause}");
    }
}

/// Paces and reports the attempts at something that keeps failing.
#[derive(Default)]
pub(super) struct Outage {
    failures: u32,
}

impl Outage {
    /// Returns how long to pause. Reports grow rarer the longer it lasts.
    pub fn failed(&mut self, doing: &str, cause: &dyn Display) -> Duration {
        self.failures = self.failures.saturating_add(1);
        if self.failures == 1 || self.failures.is_multiple_of(64) {
            trouble(doing, cause);
        }
        let longest = Duration::from_millis(25 << self.failures.min(5));
        longest.mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub fn end(&mut self) {
        if std::mem::take(&mut self.failures) > 0 {
            tracing::info!("the service works again");
        }
    }
}
