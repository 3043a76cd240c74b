//! Linux.

use std::ffi::CStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use rustix::net::{RecvFlags, SendFlags};
use rustix::process::{self, Signal};
use rustix::time::ClockId;

use super::Pid;
use super::process::open_descriptors;
use super::tree::Process;

pub(super) const CLOCK_WITH_SUSPEND: ClockId = ClockId::Boottime;
pub(super) const DESCRIPTORS: &str = "/proc/self/fd";
pub(super) const NO_SIGPIPE: SendFlags = SendFlags::NOSIGNAL;
pub(super) const RECEIVE_PRIVATELY: RecvFlags = RecvFlags::CMSG_CLOEXEC;

pub(super) fn silence_sigpipe(_: &UnixStream) -> io::Result<()> {
    Ok(())
}

pub(super) fn keep_private(_: &OwnedFd) {}

/// This path stays valid when a deploy replaces the file.
pub(crate) fn own_executable() -> io::Result<PathBuf> {
    Ok("/proc/self/exe".into())
}

/// Makes this process the parent of any descendant whose own parent ends.
pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(process::set_child_subreaper(Some(process::getpid()))?)
}

/// Has this process killed when the thread that started it ends.
pub(crate) fn die_with_parent() -> io::Result<()> {
    Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?)
}

/// The name in `ps`, which would otherwise be `exe`.
pub(crate) fn set_process_name(name: &CStr) {
    let _ = rustix::thread::set_name(name);
}

/// Whether a fork would share nothing that a new program would not: this is the only thread, and
/// each descriptor is one of `ours` or is among those that were `inherited`.
pub(crate) fn can_fork(ours: &[BorrowedFd<'_>], inherited: &[RawFd]) -> bool {
    let is_harmless = |(fd, inheritable): (RawFd, bool)| {
        ours.iter().any(|own| own.as_raw_fd() == fd) || (inheritable && inherited.contains(&fd))
    };
    fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
        && open_descriptors().into_iter().all(is_harmless)
}

/// How many threads this process has.
pub(crate) fn thread_count() -> Option<u64> {
    // The directory has a link for each, beside its own two.
    fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

pub(super) fn processes() -> impl Iterator<Item = Process> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let mut buffer = [0; 128];
        let stat = read_start(pid, "stat", &mut buffer)?;
        // The line is `pid (name) state parent ...`, and a name can hold anything.
        let mut fields = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?.split_whitespace();
        Some(Process { pid, is_zombie: fields.next()? == "Z", parent: fields.next()?.parse().ok()? })
    })
}

pub(super) fn private_memory(pid: Pid) -> Option<u64> {
    let mut buffer = [0; 128];
    let mut pages = str::from_utf8(read_start(pid, "statm", &mut buffer)?).ok()?.split(' ').map(str::parse::<u64>);
    let (resident, shared) = (pages.nth(1)?.ok()?, pages.next()?.ok()?);
    Some(resident.saturating_sub(shared) * rustix::param::page_size() as u64)
}

fn read_start<'a>(pid: Pid, file: &str, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let length = File::open(format!("/proc/{pid}/{file}")).ok()?.read(buffer).ok()?;
    Some(&buffer[..length])
}
