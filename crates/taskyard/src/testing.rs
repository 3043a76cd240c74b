//! For your own tests: see what was enqueued, run it in this process, and move the clock.
//!
//! ```
//! use std::time::Duration;
//!
//! use taskyard::background;
//! use taskyard::testing::TestQueue;
//!
//! #[background(delay = "1h")]
//! fn remind(user: u32) -> String {
//!     format!("reminded {user}")
//! }
//!
//! let queue = TestQueue::new();
//! let id = remind(7)?;
//! assert_eq!(queue.enqueued::<remind>()[0].user, 7);
//!
//! assert_eq!(queue.run_ready().succeeded, 0);
//! queue.advance(Duration::from_secs(3600));
//! assert_eq!(queue.run_ready().succeeded, 1);
//! assert_eq!(queue.wait::<String>(id)??, "reminded 7");
//! # anyhow::Ok(())
//! ```

use std::marker::PhantomData;
use std::ops::Deref;
use std::time::Duration;

use crate::queue::default::Scope;
use crate::service::Retries;
use crate::{Counts, Error, Filter, NamedTask, Queue, Service, ServiceBuilder};

/// A new temporary store that is this thread's [default queue](Queue::current) until it is dropped,
/// so tests that run in parallel do not see each other's jobs. It is also a [`Queue`].
///
/// Its methods panic where the store fails. For code on other threads, see
/// [`Queue::as_default`] and [`Queue::as_default_async`].
pub struct TestQueue {
    queue: Queue,
    _scope: Scope,
    _this_thread: PhantomData<*const ()>,
}

impl TestQueue {
    /// An empty store.
    #[track_caller]
    #[allow(clippy::new_without_default, reason = "it has an effect")]
    pub fn new() -> Self {
        let queue = Queue::open("memory:").expect("a temporary store");
        Self { _scope: queue.enter(), queue, _this_thread: PhantomData }
    }

    /// The calls of the task `T` that have not ended, the oldest first.
    #[track_caller]
    pub fn enqueued<T: NamedTask>(&self) -> Vec<T> {
        let listed = self.jobs(&Filter::new().task(T::NAME).oldest_first());
        let in_full: Result<Vec<_>, Error> = listed.map(|job| self.job(job?.id)).collect();
        let jobs = in_full.expect("the store's jobs").into_iter().flatten();
        jobs.filter(|job| !job.state.has_ended())
            .map(|job| serde_json::from_str(&job.args).expect("arguments that fit the task"))
            .collect()
    }

    /// Runs jobs [in this process](crate::PoolBuilder::in_process), one at a time in each queue, until
    /// none is ready. Retries that are not due stay scheduled. Returns the store's counts.
    #[track_caller]
    pub fn run_ready(&self) -> Counts {
        self.run_ready_with(|service| service)
    }

    /// Like [`run_ready`](Self::run_ready), with other settings, such as a context. With
    /// [`scheduling(true)`](ServiceBuilder::scheduling), the schedules that are due run too.
    #[track_caller]
    pub fn run_ready_with(&self, set: impl FnOnce(ServiceBuilder) -> ServiceBuilder) -> Counts {
        let builder = set(Service::builder(self).concurrency(1).in_process(true).scheduling(false));
        let run = || {
            let service = builder.start_aside()?;
            service.drain_with(Retries::Left)?;
            service.shutdown()?;
            self.counts()
        };
        run().expect("a service on the temporary store")
    }

    /// Moves the store's clock on. See [`advance_clock`].
    #[track_caller]
    pub fn advance(&self, by: Duration) {
        advance_clock(self, by).expect("the store's clock moves");
    }
}

impl Deref for TestQueue {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.queue
    }
}

/// Moves any store's clock on, for good and for every process, so that delays, retries and
/// retention run out. Time limits and leases stay on the real clock.
pub fn advance_clock(queue: &Queue, by: Duration) -> Result<(), Error> {
    // Due times are rounded up to the next millisecond, and the clock is rounded down.
    queue.store().clock_advance(by.saturating_add(Duration::from_millis(1)))
}
