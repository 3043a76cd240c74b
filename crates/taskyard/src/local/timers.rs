//! A clock, real or virtual, and the sleeps that wait on it. A time is the distance from its start.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::os::{self, Nanos};

/// While the first deadline is further off than this, the clock is read only once per tick.
const FAR: Duration = Duration::from_millis(100);

/// A virtual clock jumps after this many passes even though tasks are ready, or a task that yields
/// until a sleep has ended would never see it end.
const PATIENCE: u32 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TimerId {
    deadline: Duration,
    serial: u64,
}

pub(super) struct Timers {
    clock: Clock,
    pending: RefCell<BTreeMap<TimerId, Waker>>,
    started: Cell<u64>,
}

enum Clock {
    Real {
        start: Instant,
        /// A tick during which nothing falls due.
        quiet_tick: Cell<Option<Nanos>>,
    },
    Virtual {
        now: Cell<Duration>,
        /// For how many passes a sleep has waited for the clock to move.
        passes: Cell<u32>,
    },
}

impl Timers {
    pub fn real() -> Self {
        Self::on(Clock::Real { start: Instant::now(), quiet_tick: Cell::default() })
    }

    pub fn simulated() -> Self {
        Self::on(Clock::Virtual { now: Cell::default(), passes: Cell::default() })
    }

    fn on(clock: Clock) -> Self {
        Self { clock, pending: RefCell::default(), started: Cell::default() }
    }

    pub fn now(&self) -> Duration {
        match &self.clock {
            Clock::Real { start, .. } => start.elapsed(),
            Clock::Virtual { now, .. } => now.get(),
        }
    }

    pub fn start(&self, length: Duration, waker: Waker) -> TimerId {
        let serial = self.started.replace(self.started.get() + 1);
        let timer = TimerId { deadline: self.now().saturating_add(length), serial };
        let mut pending = self.pending.borrow_mut();
        match &self.clock {
            Clock::Real { quiet_tick, .. } => quiet_tick.set(None),
            Clock::Virtual { passes, .. } if pending.is_empty() => passes.set(0),
            Clock::Virtual { .. } => {}
        }
        pending.insert(timer, waker);
        timer
    }

    /// Returns whether `timer` has yet to fire. In that case it will wake `waker`.
    pub fn renew(&self, timer: TimerId, waker: &Waker) -> bool {
        let is_same = self.pending.borrow().get(&timer).map(|stored| stored.will_wake(waker));
        if is_same == Some(false) {
            let waker = waker.clone();
            let _earlier = self.pending.borrow_mut().insert(timer, waker);
        }
        is_same.is_some()
    }

    pub fn cancel(&self, timer: TimerId) {
        let _waker = self.pending.borrow_mut().remove(&timer);
    }

    pub fn remaining(&self, timer: TimerId) -> Duration {
        timer.deadline.saturating_sub(self.now())
    }

    fn first_deadline(&self) -> Option<Duration> {
        self.pending.borrow().first_key_value().map(|(timer, _)| timer.deadline)
    }

    /// Wakes the sleeps that are due. To be called before each pass.
    #[inline]
    pub fn fire(&self) {
        if self.pending.borrow().is_empty() {
            return;
        }
        match &self.clock {
            Clock::Real { start, quiet_tick } => {
                let tick = os::tick();
                if tick.is_none() || tick != quiet_tick.get() {
                    let now = start.elapsed();
                    self.fire_until(now);
                    let is_quiet = self.first_deadline().is_none_or(|first| first > now + FAR);
                    quiet_tick.set(tick.filter(|_| is_quiet));
                }
            }
            Clock::Virtual { passes, .. } => {
                if passes.replace(passes.get() + 1) == PATIENCE {
                    self.jump();
                }
            }
        }
    }

    fn fire_until(&self, now: Duration) {
        let next_due = || {
            let mut pending = self.pending.borrow_mut();
            Some(pending.first_entry().filter(|first| first.key().deadline <= now)?.remove())
        };
        while let Some(waker) = next_due() {
            waker.wake();
        }
    }

    /// Moves a virtual clock to its first deadline. Returns whether there was such a thing to do.
    pub fn jump(&self) -> bool {
        let (Clock::Virtual { now, passes }, Some(first)) = (&self.clock, self.first_deadline())
        else {
            return false;
        };
        now.set(first);
        passes.set(0);
        self.fire_until(first);
        true
    }

    /// When a thread that now goes idle must be back. `None` is never.
    pub fn wake_at(&self) -> Option<Instant> {
        let Clock::Real { start, quiet_tick } = &self.clock else { return None };
        // An idle machine may not tick.
        quiet_tick.set(None);
        start.checked_add(self.first_deadline()?)
    }
}
