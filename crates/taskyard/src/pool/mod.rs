//! The pool: jobs in supervised worker processes.
#![cfg_attr(
    not(any(target_os = "linux", target_os = "macos")),
    allow(dead_code, reason = "only threads are used")
)]

mod builder;
mod callbacks;
mod dispatch;
mod events;
mod group;
mod handle;
#[cfg(any(test, fuzzing))]
pub(crate) mod havoc;
mod host;
mod link;
mod relay;
mod results;
mod scope;
mod settings;
mod shared;
mod status;
mod stderr;
mod submit;
mod supervisor;
mod transport;
mod worker;

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};
use std::thread::{self, JoinHandle};
use std::{error, fmt};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::blocking::block_on;
use crate::task::{Call, Closure, Failures, Job, job};
use crate::{Error, os};
pub use builder::PoolBuilder;
use dispatch::{Dispatcher, Owner};
#[allow(unused_imports)]
pub(crate) use dispatch::{JobId, Outcome};
#[cfg(feature = "queue")]
pub(crate) use events::JOB_TARGET;
pub(crate) use group::{Brake, Group};
pub use handle::Handle;
use host::Host;
pub use host::{TestWorker, init};
use relay::Relay;
pub use results::{Completions, Results};
pub use scope::{Catch, Scope, ScopedJob};
pub use settings::Output;
use settings::Settings;
use shared::{Locked, Shared, enlist};
pub use status::Status;
pub(crate) use submit::Prepared;

/// Runs jobs in worker processes. A job that crashes, hangs or leaks harms no other job.
///
/// Clones share the workers. Dropping the last one waits for the jobs that the pool has accepted, or
/// kills them if the thread is panicking, and logs any failures that nobody has seen.
///
/// ```
/// use taskyard::{FailureKind, Pool, job};
///
/// taskyard::init();
/// let pool = Pool::new()?;
/// let crash = pool.spawn(job((), |()| std::process::exit(3)));
/// let answer = pool.spawn(job(21, |n| n * 2));
/// assert_eq!(crash.join().map(|()| ()).unwrap_err().kind(), FailureKind::Crash);
/// assert_eq!(answer.join()?, 42);
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct Pool(Arc<Owned>);

/// What ends with the last `Pool`. Handles keep only `shared`.
struct Owned {
    shared: Arc<Shared>,
    supervisor: Option<JoinHandle<()>>,
}

/// The job that [`Pool::try_spawn`] refused because the backlog is at its capacity.
pub struct Full<C>(pub Job<C>);

impl Pool {
    /// A pool with one worker per core and no time limit.
    pub fn new() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// For a pool with other settings.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::new()
    }

    /// Whether this platform has worker processes. Where it does not, pools run
    /// [in process](PoolBuilder::in_process).
    pub const fn is_supported() -> bool {
        os::HAS_PROCESSES
    }

    fn start(
        settings: Arc<Settings>,
        relay: Arc<Relay>,
        host: Box<dyn Host>,
    ) -> Result<Self, String> {
        let shared = Arc::new(Shared::new(settings, relay, host.alarm(), host.is_same_build()));
        let supervised = Arc::clone(&shared);
        let thread = thread::Builder::new().name("taskyard-pool".into());
        let supervisor = thread
            .spawn(move || supervisor::supervise(&supervised, host))
            .map_err(|cause| cause.to_string())?;
        Ok(Self(Arc::new(Owned { shared, supervisor: Some(supervisor) })))
    }

    #[inline]
    fn shared(&self) -> &Shared {
        &self.0.shared
    }

    /// Submits a job. It blocks only while the backlog is at its [capacity](PoolBuilder::capacity).
    #[inline]
    pub fn spawn<C: Call>(&self, job: impl Into<Job<C>>) -> Handle<C::Output> {
        let job = self.shared().prepare(&mut job.into());
        self.accept(block_on(|waker| self.shared().poll_room(waker)), job)
    }

    /// Like [`spawn`](Self::spawn), but awaits room in the backlog.
    pub async fn spawn_async<C: Call>(&self, job: impl Into<Job<C>>) -> Handle<C::Output> {
        let mut job = Some(self.shared().prepare(&mut job.into()));
        let mut accept = |waker: &Waker| {
            self.shared().poll_room(waker).map(|locked| Some(self.accept(locked, job.take()?)))
        };
        poll_fn(|context| accept(context.waker())).await.expect("polled to its end once")
    }

    /// Like [`spawn`](Self::spawn), but gives the job back if the backlog is at its capacity.
    pub fn try_spawn<C: Call>(&self, job: impl Into<Job<C>>) -> Result<Handle<C::Output>, Full<C>> {
        let mut job = job.into();
        let prepared = self.shared().prepare(&mut job);
        let mut locked = self.shared().lock();
        if locked.is_full() {
            locked.pump();
        }
        if !locked.is_full() {
            return Ok(self.accept(locked, prepared));
        }
        job.tag = job.tag.or(prepared.ok().and_then(|parcel| parcel.tag));
        Err(Full(job))
    }

    #[inline(always)]
    fn accept<T: DeserializeOwned>(&self, mut locked: Locked<'_>, job: Prepared) -> Handle<T> {
        Handle::new(&self.0.shared, locked.submit(job, Owner::Handle(None)))
    }

    /// Runs a closure on each item, and yields the results in input order.
    ///
    /// Like that of [`job`], the closure cannot capture anything.
    #[rustfmt::skip]
    #[allow(clippy::type_complexity, reason = "an alias cannot hold `impl Trait`")]
    pub fn map<I, R>(&self, items: I, run: fn(I::Item) -> R) // capture nothing: put it in the items
    -> Results<impl Iterator<Item = Job<Closure<I::Item, R>>> + use<I, R>, Closure<I::Item, R>>
    where
        I: IntoIterator<Item: Serialize + DeserializeOwned + 'static>,
        R: Serialize + DeserializeOwned + 'static,
    {
        self.run(items.into_iter().map(move |item| job(item, run)))
    }

    /// Runs each job, and yields the results in input order.
    pub fn run<I: IntoIterator<Item: Into<Job<C>>>, C: Call>(
        &self,
        jobs: I,
    ) -> Results<I::IntoIter, C> {
        Results::new(self, jobs.into_iter())
    }

    /// Runs each job, and yields each result, with the job's index, as soon as it has ended.
    pub fn run_unordered<I: IntoIterator<Item: Into<Job<C>>>, C: Call>(
        &self,
        jobs: I,
    ) -> Completions<I::IntoIter, C> {
        Completions::new(self, jobs.into_iter())
    }

    /// Waits until no job is queued or running.
    ///
    /// The error holds the failures of detached jobs since the last call.
    pub fn wait(&self) -> Result<(), Failures> {
        block_on(|waker| self.poll_idle(waker))
    }

    /// Like [`wait`](Self::wait).
    pub async fn wait_async(&self) -> Result<(), Failures> {
        poll_fn(|context| self.poll_idle(context.waker())).await
    }

    fn poll_idle(&self, waker: &Waker) -> Poll<Result<(), Failures>> {
        let check = |dispatcher: &mut Dispatcher| {
            (dispatcher.board.unfinished() == 0)
                .then(|| dispatcher.board.unseen.take().map_or(Ok(()), Err))
        };
        let register =
            |dispatcher: &mut Dispatcher| enlist(&mut dispatcher.board.awaiting_idle, waker);
        let outcome = ready!(self.shared().poll(check, register));
        self.shared().relay.catch_up();
        Poll::Ready(outcome)
    }

    /// Starts no job after it returns. Running jobs finish; the others, and any that are submitted
    /// later, end as [`Cancelled`](crate::FailureKind::Cancelled).
    pub fn stop(&self) {
        self.shared().lock().stop(None);
    }

    /// Like [`stop`](Self::stop), and kills the running jobs, which end as cancelled too.
    pub fn kill(&self) {
        self.shared().lock().kill(None);
    }

    /// Freezes the workers and their descendants, and stops their jobs' clocks, as Ctrl+Z would.
    pub fn suspend(&self) {
        self.shared().lock().want_suspension(true);
        // The caller may be about to stop this process too, and the supervisor with it.
        block_on(|waker| {
            if self.shared().lock().poll_suspension(waker) {
                Poll::Ready(())
            } else {
                Poll::Pending
            }
        });
    }

    /// Undoes [`suspend`](Self::suspend).
    pub fn resume(&self) {
        self.shared().lock().want_suspension(false);
    }

    /// Lets fenced jobs run until `deadline`, a reading of `os::boot_time`. Before the first call, none may.
    #[cfg_attr(not(feature = "queue"), allow(dead_code, reason = "only services use it"))]
    pub(crate) fn set_fence(&self, deadline: os::Nanos) {
        debug_assert!(
            self.shared().settings.terms.is_fenced,
            "the pool was not built with `fenced`"
        );
        self.shared().lock().set_fence(deadline);
    }

    /// What the pool is doing and has done.
    pub fn status(&self) -> Status {
        self.shared().lock().status()
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let mut locked = self.shared.lock();
        if thread::panicking() {
            locked.kill(None);
        }
        locked.close();
        drop(locked);
        // The supervisor gets here if a waker that it drops owns the last `Pool`.
        if let Some(supervisor) =
            self.supervisor.take().filter(|other| other.thread().id() != thread::current().id())
        {
            let _reported_by_hook = supervisor.join();
            self.shared.relay.flush();
            self.shared.report_unseen();
        }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pool").field(&self.status()).finish()
    }
}

impl<C> fmt::Debug for Full<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Full").finish_non_exhaustive()
    }
}

impl<C> fmt::Display for Full<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the pool's backlog is at its capacity")
    }
}

impl<C> error::Error for Full<C> {}
