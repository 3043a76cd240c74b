//! Jobs with callbacks that run on the caller's thread.

use std::cell::RefCell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::task::{Poll, Waker, ready};
use std::{fmt, thread};

use serde::de::DeserializeOwned;
use slab::Slab;

use super::Pool;
use super::callbacks::Callbacks;
use super::dispatch::Outcome;
use super::group::Group;
use super::shared::decode_result;
use crate::blocking::block_on;
use crate::task::{Call, Failure, Failures, Job};

impl Pool {
    /// Runs `body`, then the callbacks of the jobs that it added as those end, and returns when all have.
    ///
    /// Callbacks run on this thread, so they can borrow; they can also add jobs. If one panics, the
    /// scope kills its jobs and then unwinds. The error holds the failures that no callback took.
    ///
    /// ```
    /// # taskyard::init();
    /// # let pool = taskyard::Pool::new()?;
    /// let sum = std::cell::Cell::new(0);
    /// pool.scope(|s| {
    ///     for n in 1..=3 {
    ///         s.add(taskyard::job(n, |n| n * n)).then(|square| sum.set(sum.get() + square));
    ///     }
    /// })?;
    /// assert_eq!(sum.get(), 14);
    /// # anyhow::Ok(())
    /// ```
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, Failures> {
        let scope = Scope::new(self);
        let closer = Closer(&scope);
        let value = body(&scope);
        scope.wait();
        closer.finish(value)
    }

    /// Like [`scope`](Self::scope), but awaits the jobs. Dropping the future kills them.
    pub async fn scope_async<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> Result<R, Failures> {
        let scope = Scope::new(self);
        let closer = Closer(&scope);
        let value = body(&scope);
        poll_fn(|context| scope.poll_callbacks(context.waker())).await;
        closer.finish(value)
    }
}

/// Adds jobs to a [`Pool::scope`].
pub struct Scope<'scope, 'env: 'scope> {
    pool: Pool,
    group: RefCell<Group>,
    failures: RefCell<Option<Failures>>,
    /// Callbacks may borrow the scope itself, so its own destructor must not touch them. `Closer` does.
    jobs: ManuallyDrop<RefCell<Jobs<'scope>>>,
    env: PhantomData<&'env mut &'env ()>,
}

#[derive(Default)]
struct Jobs<'scope> {
    slots: Slab<Slot<'scope>>,
    /// Jobs that ended while their `ScopedJob` could still take callbacks, and now cannot.
    overdue: Vec<usize>,
}

#[derive(Default)]
struct Slot<'scope> {
    callbacks: Callbacks<'scope>,
    /// Its `ScopedJob` is gone.
    is_closed: bool,
    /// Kept until it is closed.
    outcome: Option<Box<Outcome>>,
}

impl<'scope> Scope<'scope, '_> {
    fn new(pool: &Pool) -> Self {
        let (group, failures) = (RefCell::new(Group::new(pool)), RefCell::new(None));
        Self {
            pool: pool.clone(),
            group,
            failures,
            jobs: ManuallyDrop::default(),
            env: PhantomData,
        }
    }

    /// Submits a job. Like [`Pool::spawn`], it blocks while the pool's backlog is full.
    #[inline]
    pub fn add<C: Call>(&'scope self, job: impl Into<Job<C>>) -> ScopedJob<'scope, C::Output> {
        let mut job = Some(self.pool.shared().prepare(&mut job.into()));
        let slot = self.jobs.borrow_mut().slots.insert(Slot::default());
        block_on(|waker| self.group.borrow_mut().poll_submit(&mut job, slot as u64, waker));
        ScopedJob { jobs: &self.jobs, slot, output: PhantomData }
    }

    /// Runs callbacks until every job that has been added so far has ended.
    pub fn wait(&self) {
        block_on(|waker| self.poll_callbacks(waker));
    }

    /// Like [`Pool::stop`], for this scope's jobs alone.
    pub fn stop(&self) {
        self.group.borrow().stop();
    }

    fn poll_callbacks(&self, waker: &Waker) -> Poll<()> {
        while let Some((slot, outcome)) = ready!(self.poll_due(waker)) {
            let callbacks = self.jobs.borrow_mut().slots.remove(slot).callbacks;
            if let Err(failure) = callbacks.call(self.pool.shared().receive(outcome)) {
                Failures::record(&mut self.failures.borrow_mut(), failure);
            }
        }
        Poll::Ready(())
    }

    #[inline(always)]
    fn poll_due(&self, waker: &Waker) -> Poll<Option<(usize, Outcome)>> {
        let (mut jobs, mut group) = (self.jobs.borrow_mut(), self.group.borrow_mut());
        if let Some(slot) = jobs.overdue.pop() {
            return Poll::Ready(jobs.slots[slot].outcome.take().map(|outcome| (slot, *outcome)));
        }
        while group.outstanding() > 0 {
            match group.pop().map(|(slot, outcome)| (slot as usize, outcome)) {
                Some((slot, outcome)) if jobs.slots[slot].is_closed => {
                    return Poll::Ready(Some((slot, outcome)));
                }
                Some((slot, outcome)) => jobs.slots[slot].outcome = Some(Box::new(outcome)),
                None => ready!(group.poll_ended(waker)),
            }
        }
        Poll::Ready(None)
    }
}

/// Ends a scope, also when it is left early.
struct Closer<'a, 'scope, 'env>(&'a Scope<'scope, 'env>);

impl Closer<'_, '_, '_> {
    fn finish<R>(self, value: R) -> Result<R, Failures> {
        let mut failures = self.0.failures.take();
        // These belong to jobs whose `ScopedJob` was leaked.
        for (_, slot) in self.0.jobs.take().slots {
            if let Some(outcome) = slot.outcome
                && let Err(failure) = outcome.result
            {
                Failures::record(&mut failures, failure);
            }
        }
        failures.map_or(Ok(value), Err)
    }
}

impl Drop for Closer<'_, '_, '_> {
    fn drop(&mut self) {
        let mut group = self.0.group.borrow_mut();
        group.kill();
        while thread::panicking() && group.outstanding() > 0 {
            block_on(|waker| group.poll_ended(waker));
            while group.pop().is_some() {}
        }
        drop(group);
        drop(self.0.jobs.take());
    }
}

/// A job in a [`Scope`], to which callbacks can be added.
pub struct ScopedJob<'scope, T> {
    jobs: &'scope RefCell<Jobs<'scope>>,
    slot: usize,
    output: PhantomData<fn() -> T>,
}

impl<'scope, T: DeserializeOwned> ScopedJob<'scope, T> {
    /// Gets the result if the job succeeds.
    #[inline]
    pub fn then(self, callback: impl FnOnce(T) + 'scope) -> Self {
        self.extend(|callbacks| callbacks.add_then(|encoded| decode_result(encoded).map(callback)))
    }

    /// Takes a failure that is an `E`: a task's [typed](crate::TaskError::typed) error, or
    /// [`Failure`] for any. Only the first callback that fits is called.
    pub fn catch<E: Catch>(self, callback: impl FnOnce(E) + 'scope) -> Self {
        self.extend(|callbacks| {
            callbacks.add_catch(|failure| E::from_failure(failure).map(callback).is_some())
        })
    }

    /// Takes a timeout, before any [`catch`](Self::catch).
    pub fn timeout(self, callback: impl FnOnce() + 'scope) -> Self {
        self.extend(|callbacks| callbacks.add_timeout(callback))
    }

    #[inline]
    fn extend(self, add: impl FnOnce(&mut Callbacks<'scope>)) -> Self {
        add(&mut self.jobs.borrow_mut().slots[self.slot].callbacks);
        self
    }
}

impl<T> Drop for ScopedJob<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let mut jobs = self.jobs.borrow_mut();
        // There is no slot if a callback owned this, and is dropped as the scope ends.
        let Some(slot) = jobs.slots.get_mut(self.slot) else { return };
        slot.is_closed = true;
        if slot.outcome.is_some() {
            jobs.overdue.push(self.slot);
        }
    }
}

/// What [`ScopedJob::catch`] can take: [`Failure`], or an error type that serde can read.
#[diagnostic::on_unimplemented(
    message = "`catch` cannot take a `{Self}`",
    note = "take a `taskyard::Failure`, or an error type that derives `Serialize` and `Deserialize`"
)]
pub trait Catch: Sized {
    /// `None` if the failure is not of this type.
    fn from_failure(failure: &Failure) -> Option<Self>;
}

impl Catch for Failure {
    fn from_failure(failure: &Failure) -> Option<Self> {
        Some(failure.clone())
    }
}

#[diagnostic::do_not_recommend]
impl<E: DeserializeOwned> Catch for E {
    fn from_failure(failure: &Failure) -> Option<Self> {
        failure.downcast()
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for ScopedJob<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScopedJob").finish_non_exhaustive()
    }
}
