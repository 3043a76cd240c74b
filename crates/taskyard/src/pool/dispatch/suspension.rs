//! Freezing the workers together with their jobs' clocks.

use std::mem;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;

use super::Dispatcher;
use super::worker::Exit;
use crate::os::Nanos;

#[derive(Default)]
pub(super) struct Suspension {
    pub is_wanted: bool,
    since: Option<Nanos>,
    waiters: Vec<Waker>,
}

impl Suspension {
    pub fn is_on(&self) -> bool {
        self.since.is_some()
    }
}

impl Dispatcher {
    pub(in crate::pool) fn want_suspension(&mut self, wanted: bool) {
        self.suspension.is_wanted = wanted;
        self.board.wakeups.append(&mut self.suspension.waiters);
        self.alert();
    }

    /// Whether the workers are stopped, or running, as wanted. If not, `waker` learns when they are.
    pub(in crate::pool) fn poll_suspension(&mut self, waker: &Waker) -> bool {
        let is_settled = self.suspension.is_wanted == self.suspension.is_on();
        if !is_settled {
            self.suspension.waiters.push(waker.clone());
        }
        is_settled
    }

    /// Call after stopping the workers, and before continuing them: their clocks are moved on.
    pub(in crate::pool) fn set_suspended(&mut self, is_suspended: bool, now: Nanos) {
        if let Some(since) = mem::replace(&mut self.suspension.since, is_suspended.then_some(now)) {
            for worker in &mut self.workers {
                let moved_on = |started: Nanos| Some(started.saturating_add(now - since).min(now));
                let _always =
                    worker.link.channel.gauges().started.fetch_update(Relaxed, Relaxed, moved_on);
                worker.watched = None;
                if let Some(Exit::Retiring { deadline }) = &mut worker.exit {
                    *deadline = None;
                }
            }
        }
        self.board.wakeups.append(&mut self.suspension.waiters);
    }
}
