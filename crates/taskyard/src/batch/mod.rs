//! Batches: any number of jobs, with a checkpoint to resume from and reports of progress.

mod canonical;
mod checkpoint;
mod done;
mod identity;
mod ledger;
mod report;
mod resume_point;
mod run;
mod sentinel;
mod source;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::pin::pin;
use std::task::Context;
use std::time::Duration;

use futures_core::Stream;

use crate::blocking::block_on;
use crate::os::{self, Nanos};
use crate::task::{Call, Failure, Job, TaskError};
use crate::{Error, Pool};
use ledger::Hook;
pub use report::Report;
pub use resume_point::ResumePoint;
use source::Blocking;

/// Runs a job for each item of a source, and can resume where an earlier run ended.
///
/// While it runs, the first Ctrl+C or SIGTERM starts nothing more and lets the running jobs end. A
/// second kills them, and a third acts as it would without the batch. The pool stays usable.
///
/// ```
/// use taskyard::{Batch, Pool, task};
///
/// #[task]
/// fn square(n: u64) -> u64 {
///     n * n
/// }
///
/// fn main() -> anyhow::Result<()> {
///     taskyard::init();
///     let (pool, directory) = (Pool::new()?, tempfile::tempdir()?);
///     let batch = || Batch::new(&pool).checkpoint(directory.path().join("squares.state"));
///     batch().run((0..100).map(square::job), |call, result| {
///         println!("{} squared is {}", call.n, result?);
///         Ok(())
///     })?;
///
///     let report = batch().run((0..150).map(square::job), |_, _| Ok(()))?;
///     assert_eq!((report.skipped, report.succeeded), (100, 50));
///     Ok(())
/// }
/// ```
#[must_use = "call `run` to run the batch"]
pub struct Batch<'a> {
    pool: &'a Pool,
    checkpoint: Option<PathBuf>,
    is_read_only: bool,
    start: ResumePoint,
    before_save: Option<Hook<'a>>,
    reporter: Option<Reporter<'a>>,
    keeps_order: bool,
    fails_fast: bool,
}

struct Reporter<'a> {
    interval: Nanos,
    callback: Box<dyn FnMut(&Report) + 'a>,
}

impl<'a> Batch<'a> {
    /// A batch on `pool`, with no checkpoint and no reports.
    pub fn new(pool: &'a Pool) -> Self {
        Self {
            pool,
            checkpoint: None,
            is_read_only: false,
            start: ResumePoint::default(),
            before_save: None,
            reporter: None,
            keeps_order: false,
            fails_fast: false,
        }
    }

    /// Skips the items that this file records as done, and records those that this run does.
    ///
    /// An item is known by its task and its arguments or [unique key](Job::unique), not by its place
    /// in the source. A closure without a key can be resumed only by the same build.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.checkpoint = Some(path.into());
        self
    }

    /// Skips what the checkpoint records, but neither creates nor changes it. For a dry run.
    pub fn read_only(mut self, is_read_only: bool) -> Self {
        self.is_read_only = is_read_only;
        self
    }

    /// Says that the source leaves out the items before `point`. They count as skipped.
    pub fn starting_at(mut self, point: ResumePoint) -> Self {
        self.start = point;
        self
    }

    /// Calls `flush` before items are recorded in the checkpoint, so that what the callback has
    /// buffered for them is written first. An error ends the batch, and they are not recorded.
    pub fn before_save(mut self, flush: impl FnMut() -> Result<(), TaskError> + 'a) -> Self {
        self.before_save = Some(Box::new(flush));
        self
    }

    /// Calls `report` at this interval, when the first signal comes, and at the end.
    pub fn report_every(mut self, interval: Duration, report: impl FnMut(&Report) + 'a) -> Self {
        let interval = os::nanos(interval.max(Duration::from_millis(1)));
        self.reporter = Some(Reporter { interval, callback: Box::new(report) });
        self
    }

    /// Gives the callback the results in the source's order, instead of as their jobs end.
    pub fn keep_order(mut self, keeps_order: bool) -> Self {
        self.keeps_order = keeps_order;
        self
    }

    /// Starts nothing more once a job has failed for good. The running jobs end as usual.
    pub fn fail_fast(mut self, fails_fast: bool) -> Self {
        self.fails_fast = fails_fast;
        self
    }

    /// Runs the jobs, and calls `callback` on this thread with each call and its result.
    ///
    /// An item is done once its job has succeeded and `callback` has returned `Ok`. An `Err` ends the
    /// batch and kills its running jobs. Jobs that a stop or a kill has cancelled are not passed on.
    ///
    /// Results and reports wait while `jobs` blocks. Give a source that can be idle for long to
    /// [`run_async`](Self::run_async).
    pub fn run<C: Call>(
        self,
        jobs: impl IntoIterator<Item: Into<Job<C>>>,
        callback: impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Result<Report, Error> {
        wait_for(self.run_async(Blocking(jobs.into_iter()), callback))
    }

    /// Like [`run`](Self::run), for a source that can fail. Its first error is returned, once the
    /// items before it have run.
    pub fn try_run<C: Call>(
        self,
        jobs: impl IntoIterator<Item = Result<impl Into<Job<C>>, impl Into<TaskError>>>,
        callback: impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Result<Report, Error> {
        wait_for(self.try_run_async(Blocking(jobs.into_iter()), callback))
    }

    /// Like [`run`](Self::run), for a stream, on any runtime. Results are delivered and saved, and
    /// reports are made, while the stream is pending.
    ///
    /// The future is not `Send`. Dropping it kills the running jobs and saves.
    pub async fn run_async<C: Call>(
        self,
        jobs: impl Stream<Item: Into<Job<C>>>,
        callback: impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Result<Report, Error> {
        run::run(self, jobs, |job| Ok(job.into()), callback).await
    }

    /// Like [`run_async`](Self::run_async), for a stream that can fail.
    pub async fn try_run_async<C: Call>(
        self,
        jobs: impl Stream<Item = Result<impl Into<Job<C>>, impl Into<TaskError>>>,
        callback: impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Result<Report, Error> {
        run::run(self, jobs, |job| job.map(Into::into).map_err(Into::into), callback).await
    }
}

fn wait_for<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    block_on(|waker| future.as_mut().poll(&mut Context::from_waker(waker)))
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("checkpoint", &self.checkpoint).finish_non_exhaustive()
    }
}
