//! Waiting without sleeping, for as long as that pays.

use std::hint;

use super::WAKE_COST;
use crate::os::{self, Nanos};

/// Long enough for a sleeping partner to wake and answer, after which neither needs to sleep.
const PATIENCE: Nanos = WAKE_COST * 3 / 2;
const HEAD_START: Nanos = 3_000;
const MOST_SKIPS: u32 = 128;

/// Remembers whether spinning has been paying. It does not when the partner has no core to run on.
#[derive(Default)]
pub struct Spinner {
    skips_left: u32,
    skips_after_failure: u32,
}

impl Spinner {
    /// A reader that looks after every record takes the writer's cache lines away each time, and
    /// slows it to one record per trip between the cores.
    pub fn let_writer_get_ahead() {
        let until = os::now() + HEAD_START;
        while os::now() < until {
            hint::spin_loop();
        }
    }

    /// A spin, unless too many have failed lately.
    #[inline]
    pub fn begin(&mut self) -> Option<Spin> {
        if self.skips_left > 0 {
            self.skips_left -= 1;
            return None;
        }
        let began = os::now();
        Some(Spin { began, give_up_at: began + PATIENCE })
    }

    #[inline]
    pub fn record(&mut self, paid: bool) {
        if paid {
            self.skips_after_failure = 0;
        } else {
            self.skips_left = self.skips_after_failure;
            self.skips_after_failure = (self.skips_after_failure * 2 + 1).min(MOST_SKIPS);
        }
    }
}

pub struct Spin {
    began: Nanos,
    give_up_at: Nanos,
}

impl Spin {
    /// Pauses for a moment. False once it is time to sleep.
    #[inline]
    pub fn pause(&self) -> bool {
        // Each look takes a cache line from the partner, so leave it time to write several records.
        for _ in 0..8 {
            hint::spin_loop();
        }
        os::now() < self.give_up_at
    }

    /// Allows more time, up to a limit, because the partner is at work.
    pub fn extend(&mut self) {
        self.give_up_at = (os::now() + PATIENCE).min(self.began + 4 * PATIENCE);
    }
}
