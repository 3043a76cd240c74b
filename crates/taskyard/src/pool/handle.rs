//! The caller's hold on one job.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::dispatch::{Dispatcher, JobId, Owner};
use super::shared::Shared;
use crate::blocking::{block_on, block_until};
use crate::task::Failure;

/// A job that has been spawned. [`join`](Self::join) it, or await it on any runtime.
///
/// Dropping the handle detaches the job: it still runs, and a failure comes out of
/// [`Pool::wait`](crate::Pool::wait).
pub struct Handle<T> {
    shared: Arc<Shared>,
    /// `None` once the outcome has been taken.
    id: Option<JobId>,
    output: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Handle<T> {
    #[inline]
    pub(super) fn new(shared: &Arc<Shared>, id: JobId) -> Self {
        Self { shared: Arc::clone(shared), id: Some(id), output: PhantomData }
    }

    /// Waits for the job to end.
    #[inline]
    pub fn join(mut self) -> Result<T, Failure> {
        block_on(|waker| {
            loop {
                let mut doorstep = None;
                let outcome = self.poll_outcome(|dispatcher, id| {
                    let channel = dispatcher.channel_answering(id);
                    doorstep = channel.and_then(|channel| {
                        Some((Arc::clone(channel), channel.gauges().doorstep.arrive()?))
                    });
                    doorstep
                        .as_ref()
                        .map_or_else(|| waker.clone(), |(channel, _)| Arc::clone(channel).into())
                });
                let Some((channel, ticket)) = doorstep else { return outcome };
                channel.gauges().doorstep.sleep(ticket);
                self.shared.lock().pump();
            }
        })
    }

    /// Waits for at most `limit`. `None` means that the job goes on, and can be waited for again.
    ///
    /// # Panics
    /// If the handle has already given its outcome.
    pub fn join_timeout(&mut self, limit: Duration) -> Option<Result<T, Failure>> {
        block_until(Instant::now().checked_add(limit), |waker| {
            self.poll_outcome(|_, _| waker.clone())
        })
    }

    /// Ends the job as [`Cancelled`](crate::FailureKind::Cancelled): a queued job never starts, and
    /// a running one is killed with every process it started. A job that has ended keeps its outcome.
    ///
    /// This returns at once; joining waits until the processes are gone.
    pub fn cancel(&self) {
        if let Some(id) = self.id {
            self.shared.lock().cancel(id);
        }
    }

    /// Whether [`join`](Self::join) would return at once.
    pub fn is_finished(&self) -> bool {
        self.id.is_none_or(|id| {
            let mut locked = self.shared.lock();
            locked.pump();
            locked.board.has_ended(id)
        })
    }

    #[inline]
    fn poll_outcome(
        &mut self,
        waker: impl FnOnce(&Dispatcher, JobId) -> Waker,
    ) -> Poll<Result<T, Failure>> {
        let id = self.id.expect("this handle has already given its job's outcome");
        let take = |dispatcher: &mut Dispatcher| dispatcher.board.take(id);
        let register = |dispatcher: &mut Dispatcher| {
            let waker = waker(dispatcher, id);
            dispatcher.board.register(&waker, |board| match board.owner(id) {
                Owner::Handle(waker) => Some(waker),
                _ => None,
            });
        };
        let outcome = ready!(self.shared.poll(take, register));
        self.id = None;
        Poll::Ready(self.shared.open(outcome))
    }
}

impl<T: DeserializeOwned> Future for Handle<T> {
    type Output = Result<T, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_outcome(|_, _| context.waker().clone())
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.shared.lock().board.detach(id);
        }
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
