//! Runs queued actions: each tag is a task on a scheduler that makes one pass per poll.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker, ready};

use super::action::{Action, Cause};
use super::alarm::Alarm;
use super::current::{Current, SCHEDULER, TIMERS, enter};
use super::queues::Backlog;
use super::scheduler::{Scheduler, no_guest};
use super::timers::Timers;
use super::{ActionFailure, ConsumeError, Outcome};
use crate::lanes::Turn;

/// Outside a loop, a pass is cut into polls of this many steps. tokio's resources stop working after
/// 128 uses in one poll, and the steps that follow would all be wasted.
const FOREIGN_STEPS: usize = 64;

/// The future of [`Queues::consume`](super::Queues::consume).
#[must_use = "futures do nothing unless they are awaited"]
pub struct Consume {
    backlog: Rc<Backlog>,
    /// Its key in `backlog.waiting`.
    place: Option<u64>,
    consumer: Option<Consumer>,
}

impl Consume {
    pub(super) fn new(backlog: Rc<Backlog>) -> Self {
        Self { backlog, place: None, consumer: None }
    }

    fn stop_waiting(&mut self) {
        let _waker =
            self.place.take().map(|place| self.backlog.waiting.borrow_mut().remove(&place));
    }
}

impl Future for Consume {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome> {
        let this = self.get_mut();
        this.stop_waiting();
        if this.backlog.is_in_action.get() {
            return Poll::Ready(Outcome::refused(ConsumeError::InsideAction));
        }
        if this.consumer.is_none() && this.backlog.is_consumed.get() {
            let waker = context.waker().clone();
            let place = this.backlog.waits.replace(this.backlog.waits.get() + 1);
            this.backlog.waiting.borrow_mut().insert(*this.place.insert(place), waker);
            return Poll::Pending;
        }
        ready!(this.consumer.get_or_insert_with(|| Consumer::new(&this.backlog)).poll(context));
        this.consumer = None;
        this.backlog.lanes.borrow_mut().shrink();
        Poll::Ready(Outcome::of(this.backlog.failures.take()))
    }
}

impl Drop for Consume {
    fn drop(&mut self) {
        self.stop_waiting();
    }
}

impl fmt::Debug for Consume {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Consume").finish_non_exhaustive()
    }
}

/// The right to run the actions, which one `Consume` has at a time.
struct Consumer {
    backlog: Rc<Backlog>,
    scheduler: Rc<Scheduler>,
    /// The timers of the loop that polled last.
    host: Option<Rc<Timers>>,
    /// These two stand in for a loop's timers on other runtimes.
    timers: Rc<Timers>,
    alarm: Alarm,
}

impl Consumer {
    fn new(backlog: &Rc<Backlog>) -> Self {
        backlog.is_consumed.set(true);
        Self {
            backlog: Rc::clone(backlog),
            scheduler: Rc::default(),
            host: None,
            timers: Rc::new(Timers::real()),
            alarm: Alarm::default(),
        }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let host = TIMERS.with(Current::get);
        let is_foreign = host.is_none();
        if host.as_ref().map(Rc::as_ptr) != self.host.as_ref().map(Rc::as_ptr) {
            // Sleeps move to the timers that now run when they are polled.
            self.scheduler.wake_all();
            self.host = host;
        }
        {
            let _timers = is_foreign.then(|| enter(&TIMERS, &self.timers));
            let _scheduler = enter(&SCHEDULER, &self.scheduler);
            self.backlog.idle.take();
            self.take_up_tags();
            self.timers.fire();
            let limit = if is_foreign { FOREIGN_STEPS } else { usize::MAX };
            self.scheduler.pass(limit, &mut no_guest);
            self.take_up_tags();
        }
        if self.scheduler.table().is_empty() {
            return Poll::Ready(());
        }
        if self.scheduler.rest(context.waker()) {
            self.backlog.idle.set(Some(context.waker().clone()));
            if let Some(time) = self.timers.wake_at() {
                self.alarm.set(time, context.waker());
            }
        } else {
            context.waker().wake_by_ref();
        }
        Poll::Pending
    }

    fn take_up_tags(&self) {
        for (turn, action) in self.backlog.heads.take() {
            let backlog = Rc::clone(&self.backlog);
            let lane = Lane { backlog, turn, action: Some(action), has_started: false };
            self.scheduler.table().add(Some(Box::pin(lane)), false);
        }
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        // The lanes hand their tags back, and those were in use before these.
        let newer = self.backlog.heads.take();
        self.scheduler.close().expect("a lane catches its actions' panics");
        self.backlog.heads.borrow_mut().extend(newer);

        self.backlog.idle.take();
        self.backlog.is_consumed.set(false);
        self.backlog.waiting.take().into_values().for_each(Waker::wake);
    }
}

/// Runs the actions of one tag, starting at most one per pass so that no tag starves another.
struct Lane {
    backlog: Rc<Backlog>,
    turn: Turn,
    /// The one that holds the tag.
    action: Option<Action>,
    has_started: bool,
}

impl Lane {
    /// Drops the action that has started, and passes the tag to the next.
    fn advance(&mut self) {
        let action = self.action.take();
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| drop(action))) {
            self.fail(Cause::of_panic(panic));
        }
        self.action = self.backlog.lanes.borrow_mut().pass(self.turn);
        self.has_started = false;
    }

    fn fail(&self, cause: Cause) {
        let tag = self.backlog.lanes.borrow().tag(self.turn).to_owned();
        self.backlog.failures.borrow_mut().push(ActionFailure { tag, cause });
    }
}

impl Future for Lane {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let this = self.get_mut();
        let action = this.action.as_mut().expect("a lane ends with its last action");
        this.has_started = true;
        this.backlog.is_in_action.set(true);
        let polled = catch_unwind(AssertUnwindSafe(|| action.as_mut().step(context)));
        this.backlog.is_in_action.set(false);

        if let Some(cause) =
            ready!(polled.unwrap_or_else(|panic| Some(Cause::of_panic(panic)).into()))
        {
            this.fail(cause);
        }
        this.advance();
        if this.action.is_none() {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if self.has_started {
            self.advance();
        }
        if let Some(head) = self.action.take() {
            self.backlog.heads.borrow_mut().push((self.turn, head));
        }
    }
}
