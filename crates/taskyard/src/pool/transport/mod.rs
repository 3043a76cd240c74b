//! How jobs and results cross between the parent and one worker. `docs/architecture.md` has the protocol.

mod bulk;
mod channel;
mod cursors;
mod doorstep;
mod fence;
mod ring;
mod spin;

/// `cursors` takes its atomics from here, so that a model checker can supply its own.
use std::sync::atomic;

pub(super) use bulk::Bulk;
pub(super) use channel::Channel;
pub(super) use cursors::{Awaiting, START};
pub(super) use fence::Fence;
pub(super) use ring::{Header, LONGEST_INLINE, Record};
pub(super) use spin::Spinner;

use crate::os::Nanos;

/// The first byte of a record's header. No kind is zero, so zeroed memory is no record.
pub(super) mod kind {
    /// The word is the runner's offset, or zero if the bytes begin with the task's name.
    pub const JOB: u8 = 0xA1;
    /// For these three, the word is the time that the job took.
    pub const SUCCESS: u8 = 0xA2;
    pub const ERROR: u8 = 0xA3;
    pub const PANIC: u8 = 0xA4;
    /// A fenced job that was claimed after the deadline, and not run.
    pub const FENCED_OUT: u8 = 0xA6;
    /// A `tracing` event.
    pub const EVENT: u8 = 0xA5;
}

/// The second byte of a record's header. A bit can mean one thing on a job and another on a result.
pub(super) mod flag {
    /// The bytes are in the bulk area.
    pub const BULK: u8 = 1 << 7;
    /// On a result: the worker claims nothing more, and exits.
    pub const LAST: u8 = 1 << 6;
    /// On a result: the job wrote to stderr or logged.
    pub const SPOKE: u8 = 1 << 5;
    /// On a job: it may run only until the deadline of the fence.
    pub const FENCED: u8 = 1 << 4;
    /// On a job: its bytes end with the number of the attempt, a little-endian `u32`.
    pub const RETRY: u8 = 1 << 3;
    /// On a job: it was sent behind others, so more are likely to follow.
    pub const STREAMING: u8 = 1 << 6;
    /// On a job: the most verbose level of events that the parent wants.
    pub const LEVEL: u8 = 0b111;

    #[inline]
    pub const fn when(condition: bool, flag: u8) -> u8 {
        if condition { flag } else { 0 }
    }
}

/// Work that takes less than this is not worth waking another process for.
pub(super) const WAKE_COST: Nanos = 40_000;
