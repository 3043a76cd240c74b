//! What Linux and macOS have in common. `system` holds the rest.

mod process;
mod signals;
mod socket;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
mod system;
mod tree;

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::time::{ClockId, clock_gettime};

use super::Nanos;
pub(crate) use process::{
    BuildId, Ending, Pid, Standard, fork, has_children, inheritable_descriptors, kill_group, kill_tree, process_exists, lead_session,
    main_stack_size, own_command, parent_pid, reap, redirect, set_stopped, take_stdin, take_variable,
};
pub(super) use signals::Diversion;
pub(crate) use signals::{ChildExits, outlast_termination};
pub(crate) use socket::Socket;
pub(crate) use system::{adopt_orphans, can_fork, die_with_parent, own_executable, set_process_name, thread_count};
pub(crate) use tree::{ProcessTable, TreeMeter};

/// A monotonic clock that reads the same in every process.
#[inline]
pub(crate) fn now() -> Nanos {
    read_clock(ClockId::Monotonic)
}

/// Like `now`, but it also counts the time for which the machine was suspended.
pub(crate) fn boot_time() -> Nanos {
    read_clock(system::CLOCK_WITH_SUSPEND)
}

#[inline]
fn read_clock(clock: ClockId) -> Nanos {
    let time = clock_gettime(clock);
    time.tv_sec as Nanos * 1_000_000_000 + time.tv_nsec as Nanos
}

/// Waits until one of `sources` can be read or has been closed, and says which.
pub(crate) fn wait_readable(sources: &[BorrowedFd<'_>], limit: Option<Duration>) -> Vec<bool> {
    let mut polled: Vec<_> = sources.iter().map(|source| PollFd::new(source, PollFlags::IN)).collect();
    // macOS refuses a long limit, and every caller loops.
    let limit = limit.and_then(|limit| limit.min(Duration::from_secs(3600)).try_into().ok());
    let _interrupted = poll(&mut polled, limit.as_ref());
    polled.iter().map(|source| !source.revents().is_empty()).collect()
}

/// A pipe whose reader never blocks.
pub(crate) fn draining_pipe() -> io::Result<(io::PipeReader, io::PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    Ok((reader, writer))
}

/// How much has been written to `pipe` and not read. Zero where only the reader can tell.
pub(crate) fn unread_bytes(pipe: impl AsFd) -> u64 {
    rustix::io::ioctl_fionread(pipe).unwrap_or(0)
}

/// This process's stderr, without the lock of `io::stderr`, which the program may hold for long.
pub(crate) fn unlocked_stderr() -> impl io::Write {
    struct Unlocked;

    impl io::Write for Unlocked {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            Ok(rustix::io::write(io::stderr(), bytes)?)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    Unlocked
}
