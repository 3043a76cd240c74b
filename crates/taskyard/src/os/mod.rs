//! Processes, shared memory and clocks: the only code that knows which system it runs on.

#[cfg(feature = "sqlite")]
mod files;
mod interrupts;
mod shared_memory;
#[cfg(feature = "sqlite")]
mod temporary;
mod tick;

#[cfg(feature = "sqlite")]
pub(crate) use files::{create_like, create_private, path_from_bytes};
pub(crate) use interrupts::{Interrupts, Tally};
#[cfg(feature = "sqlite")]
pub(crate) use shared_memory::nap_while_equal;
pub(crate) use shared_memory::{
    CAN_SLEEP_ON_MEMORY, Mapping, anonymous_file, lengthen, sleep_while_equal, wake_sleepers,
};
#[cfg(feature = "sqlite")]
pub(crate) use temporary::TemporaryDirectory;
pub(crate) use tick::tick;

/// Keeps the first items on systems that have worker processes, and the rest elsewhere.
macro_rules! if_processes {
    ({ $($with:item)* } else { $($without:item)* }) => {
        $(#[cfg(any(target_os = "linux", target_os = "macos"))] $with)*
        $(#[cfg(not(any(target_os = "linux", target_os = "macos")))] $without)*
    };
}
pub(crate) use if_processes;

if_processes!({
    mod unix;
    pub(crate) use unix::*;
    pub(crate) const HAS_PROCESSES: bool = true;
} else {
    mod console;
    use console::Diversion;
    pub(crate) const HAS_PROCESSES: bool = false;

    pub(crate) use now as boot_time;
    pub(crate) use std::env::current_exe as own_executable;
    pub(crate) use std::io::stderr as unlocked_stderr;

    /// Nanoseconds since the first call.
    pub(crate) fn now() -> Nanos {
        static ORIGIN: std::sync::LazyLock<std::time::Instant> = std::sync::LazyLock::new(std::time::Instant::now);
        nanos(ORIGIN.elapsed())
    }
});

/// A reading of [`now`], or the distance between two.
pub(crate) type Nanos = u64;

/// `duration` in nanoseconds. The cap, over a century, leaves room to add a few without overflow.
#[inline]
pub(crate) const fn nanos(duration: std::time::Duration) -> Nanos {
    const CAP: Nanos = Nanos::MAX / 4;
    if duration.as_secs() < CAP / 1_000_000_000 { duration.as_nanos() as Nanos } else { CAP }
}
