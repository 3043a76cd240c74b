//! The caller's hold on one task.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};

use super::scheduler::Scheduler;
use super::table::TaskId;

/// A task that has been deferred. Await it for its value, or give it to
/// [`Loop::block_on`](super::Loop::block_on). Dropping it detaches the task, which still runs.
///
/// # Panics
/// Awaiting it panics if the task panicked or was dropped with its loop.
pub struct Handle<T> {
    scheduler: Rc<Scheduler>,
    task: TaskId,
    output: PhantomData<fn() -> T>,
}

impl<T: 'static> Handle<T> {
    #[inline]
    pub(super) fn defer(scheduler: Rc<Scheduler>, task: impl Future<Output = T> + 'static) -> Self {
        let task = Box::pin(task);
        let task = scheduler.table().add(Some(task), true);
        Self { scheduler, task, output: PhantomData }
    }

    /// Whether the task has ended.
    pub fn is_finished(&self) -> bool {
        self.scheduler.table().has_ended(self.task)
    }
}

impl<T: 'static> Future for Handle<T> {
    type Output = T;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let Poll::Ready(value) = self.scheduler.table().take_value(self.task) else {
            let waker = context.waker().clone();
            let _earlier = self.scheduler.table().set_joiner(self.task, waker);
            return Poll::Pending;
        };
        let value = value.expect(
            "the awaited task has no value: it panicked, its loop was dropped, or it was awaited before",
        );
        Poll::Ready(*value.downcast().expect("a handle has its task's type"))
    }
}

impl<T> Drop for Handle<T> {
    #[inline]
    fn drop(&mut self) {
        let _unwanted = self.scheduler.table().release(self.task);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
