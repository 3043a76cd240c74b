//! Times as stores keep them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::task::Start;

/// Milliseconds: a span, or a time since 1970.
pub(crate) type Millis = i64;

/// The end of the year 9999. Longer spans and later times are cut to it.
const LATEST: Millis = 253_402_300_799_999;

/// Rounds up.
pub(crate) fn millis_in(span: Duration) -> Millis {
    span.as_nanos().div_ceil(1_000_000).min(LATEST as u128) as Millis
}

/// Rounds down.
pub(crate) fn millis_of(time: SystemTime) -> Millis {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis().min(LATEST as u128) as Millis
}

pub(crate) fn duration_of(span: Millis) -> Duration {
    Duration::from_millis(span.clamp(0, LATEST) as u64)
}

pub(crate) fn time_of(time: Millis) -> SystemTime {
    UNIX_EPOCH + duration_of(time)
}

impl Start {
    /// When the job is due, given a reading of the clock that was rounded down. A time in the past
    /// counts as now, so that it jumps no queue.
    pub(crate) fn due(self, now: Millis) -> Millis {
        match self {
            Self::After(Duration::ZERO) => now,
            Self::After(delay) => (now + 1 + millis_in(delay)).min(LATEST),
            Self::At(time) => {
                millis_in(time.duration_since(UNIX_EPOCH).unwrap_or_default()).max(now)
            }
        }
    }
}
