//! A deadline after which jobs that must not overlap with another machine's may no longer run.
//!
//! The parent moves the deadline on as it renews its lease. The worker starts no fenced job after
//! it, and the keeper kills one that is still running, so neither depends on the parent being alive.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use crate::os::{self, Nanos};

const OUTSIDE: u64 = 0;
const INSIDE: u64 = 1;
const CAUGHT: u64 = 2;

#[repr(C, align(128))]
pub struct Fence {
    /// On the clock of `os::boot_time`.
    deadline: AtomicU64,
    state: AtomicU64,
}

impl Fence {
    pub fn set(&self, deadline: Nanos) {
        self.deadline.store(deadline, SeqCst);
    }

    /// `None` once the deadline has passed.
    pub fn time_left(&self) -> Option<Nanos> {
        self.deadline.load(SeqCst).checked_sub(os::boot_time())
    }

    /// The worker's call before a fenced job. Returns whether the job may start.
    pub fn enter(&self) -> bool {
        // In this order, the keeper cannot miss a job that saw time left.
        self.state.store(INSIDE, SeqCst);
        self.time_left().is_some()
    }

    /// The worker's call after a fenced job. False if it is being killed, and must claim no other.
    pub fn leave(&self) -> bool {
        self.state.compare_exchange(INSIDE, OUTSIDE, SeqCst, SeqCst).is_ok()
    }

    /// The keeper's call. Returns whether to kill the worker.
    pub fn catch_overdue(&self) -> bool {
        self.time_left().is_none()
            && self.state.compare_exchange(INSIDE, CAUGHT, SeqCst, SeqCst).is_ok()
    }

    pub fn has_caught(&self) -> bool {
        self.state.load(SeqCst) == CAUGHT
    }
}
