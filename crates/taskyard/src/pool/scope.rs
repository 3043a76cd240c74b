//! Jobs with callbacks that run on the caller's thread.

use std::cell::RefCell;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem::{self, ManuallyDrop};
use std::task::{Poll, Waker, ready};
use std::{fmt, thread};

use serde::de::DeserializeOwned;
use slab::Slab;
use smallvec::SmallVec;

use super::Pool;
use super::dispatch::Outcome;
use super::group::Group;
use super::link::Encoded;
use super::shared::decode_result;
use crate::blocking::block_on;
use crate::task::{Call, Failure, FailureKind, Failures, Job};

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
    overdue: Vec<(Callbacks<'scope>, Box<Outcome>)>,
}

enum Slot<'scope> {
    Open,
    EndedOpen(Box<Outcome>),
    Closed(Callbacks<'scope>),
}

type Callbacks<'scope> = SmallVec<[Callback<'scope>; 1]>;
type OnResult<'scope> = Box<dyn FnOnce(&Encoded) -> Result<(), Failure> + 'scope>;

enum Callback<'scope> {
    Then(OnResult<'scope>),
    /// Returns whether the failure was of its type.
    Catch(Box<dyn FnOnce(&Failure) -> bool + 'scope>),
    Timeout(Box<dyn FnOnce() + 'scope>),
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
        let slot = self.jobs.borrow_mut().slots.insert(Slot::Open);
        block_on(|waker| self.group.borrow_mut().poll_submit(&mut job, slot as u64, waker));
        ScopedJob { jobs: &self.jobs, slot, callbacks: Callbacks::new(), output: PhantomData }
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
        while let Some((callbacks, outcome)) = ready!(self.poll_due(waker)) {
            if let Err(failure) = call_back(callbacks, self.pool.shared().receive(outcome)) {
                Failures::record(&mut self.failures.borrow_mut(), failure);
            }
        }
        Poll::Ready(())
    }

    #[inline]
    fn poll_due(&self, waker: &Waker) -> Poll<Option<(Callbacks<'scope>, Outcome)>> {
        let (mut jobs, mut group) = (self.jobs.borrow_mut(), self.group.borrow_mut());
        if let Some((callbacks, outcome)) = jobs.overdue.pop() {
            return Poll::Ready(Some((callbacks, *outcome)));
        }
        while group.outstanding() > 0 {
            let Some((slot, outcome)) = group.pop() else {
                ready!(group.poll_ended(waker));
                continue;
            };
            if let Slot::Closed(callbacks) =
                mem::replace(&mut jobs.slots[slot as usize], Slot::Open)
            {
                jobs.slots.remove(slot as usize);
                return Poll::Ready(Some((callbacks, outcome)));
            }
            jobs.slots[slot as usize] = Slot::EndedOpen(Box::new(outcome));
        }
        Poll::Ready(None)
    }
}

/// Returns the failure if no callback took it.
#[inline]
fn call_back(
    mut callbacks: Callbacks<'_>,
    result: Result<Encoded, Failure>,
) -> Result<(), Failure> {
    let delivered = result.and_then(|encoded| {
        while let Some(at) =
            callbacks.iter().position(|callback| matches!(callback, Callback::Then(_)))
        {
            if let Callback::Then(then) = callbacks.remove(at) {
                then(&encoded)?;
            }
        }
        encoded.recycle();
        Ok(())
    });
    let Err(failure) = delivered else { return Ok(()) };
    callbacks.sort_by_key(|callback| !matches!(callback, Callback::Timeout(_)));
    let is_taken = callbacks.into_iter().any(|callback| match callback {
        Callback::Timeout(timeout) => {
            (failure.kind() == FailureKind::Timeout).then(timeout).is_some()
        }
        Callback::Catch(catch) => catch(&failure),
        Callback::Then(_) => false,
    });
    if is_taken { Ok(()) } else { Err(failure) }
}

/// Ends a scope, also when it is left early.
struct Closer<'a, 'scope, 'env>(&'a Scope<'scope, 'env>);

impl Closer<'_, '_, '_> {
    fn finish<R>(self, value: R) -> Result<R, Failures> {
        let mut failures = self.0.failures.take();
        // These belong to jobs whose `ScopedJob` was leaked.
        for (_, slot) in self.0.jobs.take().slots {
            if let Slot::EndedOpen(outcome) = slot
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
    callbacks: Callbacks<'scope>,
    output: PhantomData<fn() -> T>,
}

impl<'scope, T: DeserializeOwned> ScopedJob<'scope, T> {
    /// Gets the result if the job succeeds.
    #[inline]
    pub fn then(mut self, callback: impl FnOnce(T) + 'scope) -> Self {
        self.callbacks
            .push(Callback::Then(Box::new(|encoded| decode_result(encoded).map(callback))));
        self
    }

    /// Takes a failure that is an `E`: a task's [typed](crate::TaskError::typed) error, or
    /// [`Failure`] for any. Only the first callback that fits is called.
    pub fn catch<E: Catch>(mut self, callback: impl FnOnce(E) + 'scope) -> Self {
        self.callbacks.push(Callback::Catch(Box::new(|failure| {
            E::from_failure(failure).map(callback).is_some()
        })));
        self
    }

    /// Takes a timeout, before any [`catch`](Self::catch).
    pub fn timeout(mut self, callback: impl FnOnce() + 'scope) -> Self {
        self.callbacks.push(Callback::Timeout(Box::new(callback)));
        self
    }
}

impl<T> Drop for ScopedJob<'_, T> {
    #[inline]
    fn drop(&mut self) {
        let callbacks = mem::take(&mut self.callbacks);
        let mut jobs = self.jobs.borrow_mut();
        match jobs.slots.get_mut(self.slot) {
            Some(slot @ Slot::Open) => *slot = Slot::Closed(callbacks),
            Some(_) => {
                if let Slot::EndedOpen(outcome) = jobs.slots.remove(self.slot) {
                    jobs.overdue.push((callbacks, outcome));
                }
            }
            // The scope is ending. A callback may own another `ScopedJob`, which will look here too.
            None => drop(jobs),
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
