//! The callers that wait for room in the backlog.
//!
//! Each job that ends invites one, because waking all would take quadratic time. That one may have
//! given up, so while room stays unused the supervisor invites more, twice as many each round.

use std::collections::VecDeque;
use std::task::Waker;

#[derive(Default)]
pub(crate) struct Lobby {
    waiting: VecDeque<Waker>,
    /// How many the last round invited, unless the backlog has been full since.
    invited: usize,
}

impl Lobby {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    /// For a caller that has found the backlog full.
    pub fn enter(&mut self, waker: &Waker) {
        self.invited = 0;
        if !self.waiting.iter().rev().take(16).any(|known| known.will_wake(waker)) {
            self.waiting.push_back(waker.clone());
        }
    }

    #[cold]
    pub(super) fn invite_one(&mut self, wakeups: &mut Vec<Waker>) {
        wakeups.extend(self.waiting.pop_front());
    }

    pub(super) fn invite_more(&mut self, wakeups: &mut Vec<Waker>) {
        self.invited = (2 * self.invited + 1).min(self.waiting.len());
        wakeups.extend(self.waiting.drain(..self.invited));
    }
}
