//! Starting, ending and reaping processes.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::{AsFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::{env, fmt, io};

use rustix::process::{self, Resource, Signal, WaitId, WaitIdOptions, WaitOptions};
use serde::{Deserialize, Serialize};

use super::{ProcessTable, system};

pub(crate) type Pid = u32;

/// Tells one executable from another, and from a later build at the same path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BuildId {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

impl BuildId {
    /// This program's, as of the first call.
    pub fn own() -> Option<Self> {
        static OWN: LazyLock<Option<BuildId>> = LazyLock::new(|| {
            let file = fs::metadata(system::own_executable().ok()?).ok()?;
            let modified = (file.mtime(), file.mtime_nsec());
            Some(BuildId { device: file.dev(), inode: file.ino(), size: file.size(), modified })
        });
        *OWN
    }
}

/// A command that starts this program again, as yet without arguments.
pub(crate) fn own_command() -> io::Result<Command> {
    let mut command = Command::new(system::own_executable()?);
    command.arg0(env::args_os().next().unwrap_or_default());
    Ok(command)
}

/// Returns the child's id in the parent, and `None` in the child.
///
/// # Safety
/// No other thread may hold a lock or be changing anything that the child will use.
pub(crate) unsafe fn fork() -> io::Result<Option<Pid>> {
    // SAFETY: the caller's promise.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(None),
        child => Ok(Some(child as Pid)),
    }
}

/// Leaves the terminal's reach and starts a process group that can be killed as one.
pub(crate) fn lead_session() -> io::Result<()> {
    Ok(process::setsid().map(drop)?)
}

pub(crate) fn parent_pid() -> Pid {
    std::os::unix::process::parent_id()
}

pub(crate) fn process_exists(pid: Pid) -> bool {
    process::Pid::from_raw(pid as i32).is_some_and(|pid| process::test_kill_process(pid) != Err(rustix::io::Errno::SRCH))
}

/// Kills `root` first, so that it cannot react to the death of the others.
pub(crate) fn kill_tree(root: Pid, table: &ProcessTable) {
    for pid in [root].into_iter().chain(table.descendants(root)) {
        signal_with_group(pid, Signal::KILL);
    }
}

/// Kills what is left of the process group that `leader` led.
pub(crate) fn kill_group(leader: Pid) {
    let _empty = process::Pid::from_raw(leader as i32).map(|group| process::kill_process_group(group, Signal::KILL));
}

/// Stops or continues `pid`, and the group that it leads.
pub(crate) fn set_stopped(pid: Pid, stopped: bool) {
    signal_with_group(pid, if stopped { Signal::STOP } else { Signal::CONT });
}

fn signal_with_group(pid: Pid, signal: Signal) {
    let Some(pid) = process::Pid::from_raw(pid as i32) else { return };
    // It may be gone already, or lead no group.
    let _ = process::kill_process(pid, signal);
    let _ = process::kill_process_group(pid, signal);
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Ending {
    Exited(i32),
    Signalled(i32),
}

impl From<ExitStatus> for Ending {
    fn from(status: ExitStatus) -> Self {
        status.signal().map_or_else(|| Self::Exited(status.code().unwrap_or(-1)), Self::Signalled)
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exited(code) => write!(f, "exited with exit code {code}"),
            Self::Signalled(number) => match signal_hook::low_level::signal_name(number) {
                Some(name) => write!(f, "was killed by signal {number} ({name})"),
                None => write!(f, "was killed by signal {number}"),
            },
        }
    }
}

/// Collects any child that has ended, without waiting.
pub(crate) fn reap() -> Option<(Pid, Ending)> {
    let (pid, status) = process::wait(WaitOptions::NOHANG).ok()??;
    Some((pid.as_raw_pid() as Pid, ExitStatus::from_raw(status.as_raw()).into()))
}

/// Whether this process has a child, running or not. Nobody's exit status is taken.
pub(crate) fn has_children() -> bool {
    process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT).is_ok()
}

/// As much stack as the main thread may use, and no less than 8 MiB.
pub(crate) fn main_stack_size() -> usize {
    process::getrlimit(Resource::Stack).current.unwrap_or(0).clamp(8 << 20, 1 << 30) as usize
}

/// The open descriptors that a new program would inherit.
pub(crate) fn inheritable_descriptors() -> Vec<RawFd> {
    open_descriptors().into_iter().filter(|&(_, inheritable)| inheritable).map(|(fd, _)| fd).collect()
}

/// Each open descriptor above the standard three, and whether a new program would inherit it.
pub(super) fn open_descriptors() -> Vec<(RawFd, bool)> {
    let listing = fs::read_dir(system::DESCRIPTORS).into_iter().flatten().flatten();
    // The listing has a descriptor of its own, which is closed before the next step.
    let numbers: Vec<RawFd> = listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: F_GETFD only reads, and fails for a number that is not open.
    let flags = |fd| (fd, unsafe { libc::fcntl(fd, libc::F_GETFD) });
    let open = numbers.into_iter().map(flags).filter(|&(fd, flags)| fd > 2 && flags >= 0);
    open.map(|(fd, flags)| (fd, flags & libc::FD_CLOEXEC == 0)).collect()
}

#[derive(Clone, Copy)]
pub(crate) enum Standard {
    Output,
    Error,
}

pub(crate) fn redirect(stream: Standard, to: impl AsFd) -> io::Result<()> {
    Ok(match stream {
        Standard::Output => rustix::stdio::dup2_stdout(to),
        Standard::Error => rustix::stdio::dup2_stderr(to),
    }?)
}

/// Moves standard input to a private descriptor, and leaves an empty input in its place.
pub(crate) fn take_stdin() -> io::Result<OwnedFd> {
    let taken = io::stdin().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    Ok(taken)
}

/// Reads an environment variable and removes it, so that children do not see it.
pub(crate) fn take_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    // SAFETY: this happens at the top of `main`. Threads that exist by then, such as an async
    // runtime's, have nothing to do yet, and Rust code reads the environment under a lock.
    unsafe { env::remove_var(name) };
    Some(value)
}
