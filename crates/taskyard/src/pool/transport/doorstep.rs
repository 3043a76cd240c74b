//! Where a caller sleeps for a worker's next result, so that the worker can wake it directly. That
//! saves waking the supervisor first, which is what happens whenever this is missed.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::os;

#[repr(C, align(128))]
pub struct Doorstep {
    knocks: AtomicU32,
    is_occupied: AtomicU32,
}

impl Doorstep {
    /// Returns the ticket for `sleep`, or `None` if the system cannot do this.
    pub fn arrive(&self) -> Option<u32> {
        os::CAN_SLEEP_ON_MEMORY.then(|| {
            let ticket = self.knocks.load(SeqCst);
            self.is_occupied.store(1, SeqCst);
            ticket
        })
    }

    /// Sleeps until a knock, or for less. The caller must then read the worker's results, because
    /// a worker that has knocked does not ring for them.
    pub fn sleep(&self, ticket: u32) {
        os::sleep_while_equal(&self.knocks, ticket);
        self.is_occupied.swap(0, SeqCst);
    }

    pub fn knock(&self) {
        self.knocks.fetch_add(1, SeqCst);
        os::wake_sleepers(&self.knocks);
    }

    /// Returns whether a caller was there.
    #[inline]
    pub fn knock_if_occupied(&self) -> bool {
        let was_occupied =
            self.is_occupied.load(Relaxed) != 0 && self.is_occupied.swap(0, SeqCst) != 0;
        if was_occupied {
            self.knock();
        }
        was_occupied
    }
}
