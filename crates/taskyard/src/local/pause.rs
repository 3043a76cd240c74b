//! The ways in which a task lets the others run.

use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, mem};

use super::current::{Current, TIMERS};
use super::timers::{TimerId, Timers};

/// Yields one turn: the task goes on in the next pass. It works on any runtime.
#[inline]
pub fn next() -> Next {
    Next { has_yielded: false }
}

/// The future of [`next`].
#[derive(Debug)]
#[must_use = "futures do nothing unless they are awaited"]
pub struct Next {
    has_yielded: bool,
}

impl Future for Next {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if mem::replace(&mut self.has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

/// Lets the other tasks run for `length`, counted from when it is first awaited. A zero sleep does
/// not yield.
///
/// # Panics
/// If it is awaited neither in a [`Loop`](super::Loop) nor in an action of [`Queues`](super::Queues).
pub fn sleep(length: Duration) -> Sleep {
    Sleep { length, timer: None }
}

/// The time since the running loop was made, on its clock. In an action that is consumed outside a
/// loop, it counts from the start of `consume`.
///
/// # Panics
/// Where [`sleep`] does.
#[track_caller]
pub fn elapsed() -> Duration {
    current_timers("elapsed").now()
}

#[track_caller]
fn current_timers(function: &str) -> Rc<Timers> {
    let Some(timers) = TIMERS.with(Current::get) else {
        panic!(
            "`local::{function}` was used outside a loop: it works in the tasks of a `Loop` and the \
             actions of `Queues`"
        )
    };
    timers
}

/// The future of [`sleep`].
#[must_use = "futures do nothing unless they are awaited"]
pub struct Sleep {
    /// What is left to sleep while there is no timer.
    length: Duration,
    timer: Option<(Rc<Timers>, TimerId)>,
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let current = current_timers("sleep");
        match self.timer.take() {
            Some((timers, timer)) if Rc::ptr_eq(&timers, &current) => {
                if timers.renew(timer, context.waker()) {
                    self.timer = Some((timers, timer));
                    return Poll::Pending;
                }
                self.length = Duration::ZERO;
            }
            // It began in another loop, which may never run again.
            Some((timers, timer)) => {
                self.length = timers.remaining(timer);
                timers.cancel(timer);
            }
            None => {}
        }
        if self.length.is_zero() {
            return Poll::Ready(());
        }
        let timer = current.start(self.length, context.waker().clone());
        self.timer = Some((current, timer));
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        if let Some((timers, timer)) = &self.timer {
            timers.cancel(*timer);
        }
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep").field("length", &self.length).finish_non_exhaustive()
    }
}
