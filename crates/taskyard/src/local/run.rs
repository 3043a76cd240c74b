//! The loop.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, thread};

use super::Handle;
use super::current::{Current, LOOP, SCHEDULER, TIMERS, enter};
use super::scheduler::{Guest, Scheduler, no_guest};
use super::timers::Timers;
use crate::blocking::block_until;

/// Runs tasks in turn on one thread.
///
/// It works in passes. Each pass steps the tasks that were ready when it began, in the order in which
/// they were deferred. While none is ready, the thread is parked.
///
/// Clones are the same loop, and dropping the last one drops the tasks. A clone inside an unfinished
/// task counts too, as with `Rc`, so let tasks call [`defer`] instead of holding one.
#[derive(Clone)]
pub struct Loop(Rc<Core>);

struct Core {
    scheduler: Rc<Scheduler>,
    timers: Rc<Timers>,
    is_running: Cell<bool>,
}

impl Loop {
    /// A loop on the system's clock.
    pub fn new() -> Self {
        Self::on(Timers::real())
    }

    /// A loop whose sleeps take no real time, for tests.
    ///
    /// Its clock stands still while tasks are ready, and otherwise jumps to the end of the first
    /// sleep, without waiting for other threads or pool jobs. It also jumps after 10,000 passes in a
    /// row, so that a task that yields for ever does not stop time.
    pub fn with_virtual_clock() -> Self {
        Self::on(Timers::simulated())
    }

    fn on(timers: Timers) -> Self {
        let (scheduler, timers) = (Rc::default(), Rc::new(timers));
        Self(Rc::new(Core { scheduler, timers, is_running: Cell::new(false) }))
    }

    /// Adds a task, which first runs in the next pass.
    #[inline]
    pub fn defer<T: 'static>(&self, task: impl Future<Output = T> + 'static) -> Handle<T> {
        Handle::defer(Rc::clone(&self.0.scheduler), task)
    }

    /// Adds a task that calls `function`.
    pub fn defer_fn<T: 'static>(&self, function: impl FnOnce() -> T + 'static) -> Handle<T> {
        self.defer(async { function() })
    }

    /// Runs until every task has ended.
    ///
    /// # Panics
    /// If a task panics; a later call goes on with the other tasks. If called from one of this loop's
    /// own tasks.
    #[track_caller]
    pub fn run(&self) {
        self.0.refuse_if_running("run");
        let ran = self.0.run_until(|| self.0.scheduler.table().is_empty(), &mut no_guest);
        ran.unwrap_or_else(|panic| resume_unwind(panic));
    }

    /// Runs `future` as the newest task, and returns its value after the pass in which it ends. Other
    /// tasks run meanwhile, and those that are left stay for a later call.
    ///
    /// # Panics
    /// As [`run`](Self::run) does.
    #[track_caller]
    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.0.refuse_if_running("block_on");
        let mut future = pin!(future);
        let mut value = None;
        let has_ended = Cell::new(false);
        let guest = self.0.scheduler.table().add(None, false);
        let ran = self.0.run_until(|| has_ended.get(), &mut |context| {
            future.as_mut().poll(context).map(|output| {
                value = Some(output);
                has_ended.set(true);
            })
        });
        self.0.scheduler.table().dismiss(guest);
        ran.unwrap_or_else(|panic| resume_unwind(panic));
        value.expect("the future has ended")
    }

    /// The time since the loop was made, on its clock.
    pub fn elapsed(&self) -> Duration {
        self.0.timers.now()
    }
}

/// Adds a task to the loop that is running on this thread, as [`Loop::defer`] does.
///
/// # Panics
/// If there is none.
#[inline]
#[track_caller]
pub fn defer<T: 'static>(task: impl Future<Output = T> + 'static) -> Handle<T> {
    let scheduler = LOOP.with(Current::get);
    Handle::defer(
        scheduler.expect("`local::defer` was used outside a loop: use `Loop::defer`"),
        task,
    )
}

impl Core {
    #[track_caller]
    fn refuse_if_running(&self, method: &str) {
        assert!(
            !self.is_running.get(),
            "`Loop::{method}` was called from one of the loop's own tasks: await instead"
        );
    }

    fn enter(&self) -> impl Sized {
        (
            enter(&LOOP, &self.scheduler),
            enter(&SCHEDULER, &self.scheduler),
            enter(&TIMERS, &self.timers),
        )
    }

    fn run_until(&self, is_done: impl Fn() -> bool, guest: Guest<'_>) -> thread::Result<()> {
        let _entered = self.enter();
        self.is_running.set(true);
        let ran = catch_unwind(AssertUnwindSafe(|| {
            while !is_done() {
                self.timers.fire();
                if !self.scheduler.pass(usize::MAX, guest) && !self.timers.jump() {
                    self.park();
                }
            }
        }));
        self.is_running.set(false);
        ran
    }

    fn park(&self) {
        block_until(self.timers.wake_at(), |waker| {
            if self.scheduler.rest(waker) { Poll::Pending } else { Poll::Ready(()) }
        });
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let _entered = self.enter();
        if let Err(panic) = self.scheduler.close()
            && !thread::panicking()
        {
            resume_unwind(panic);
        }
    }
}

impl Default for Loop {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Loop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loop").finish_non_exhaustive()
    }
}
