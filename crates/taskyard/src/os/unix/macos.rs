//! macOS. It cannot adopt orphans or follow a parent's death, and its libraries do not survive a fork.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::os::fd::{BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::{env, io, mem, ptr};

use rustix::io::{FdFlags, fcntl_setfd};
use rustix::net::{RecvFlags, SendFlags, sockopt};
use rustix::time::ClockId;

use super::Pid;
use super::tree::Process;

pub(super) const CLOCK_WITH_SUSPEND: ClockId = ClockId::Monotonic;
pub(super) const DESCRIPTORS: &str = "/dev/fd";
pub(super) const NO_SIGPIPE: SendFlags = SendFlags::empty();
pub(super) const RECEIVE_PRIVATELY: RecvFlags = RecvFlags::empty();

pub(super) fn silence_sigpipe(socket: &UnixStream) -> io::Result<()> {
    Ok(sockopt::set_socket_nosigpipe(socket, true)?)
}

pub(super) fn keep_private(descriptor: &OwnedFd) {
    let _ = fcntl_setfd(descriptor, FdFlags::CLOEXEC);
}

pub(crate) fn own_executable() -> io::Result<PathBuf> {
    env::current_exe()
}

pub(crate) fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub(crate) fn thread_count() -> Option<u64> {
    None
}

pub(crate) fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub(crate) fn set_process_name(_: &CStr) {}

pub(crate) fn can_fork(_ours: &[BorrowedFd<'_>], _inherited: &[RawFd]) -> bool {
    false
}

pub(super) fn processes() -> impl Iterator<Item = Process> {
    // SAFETY: with no buffer the call only counts; then it writes at most the buffer's size in bytes.
    let pids = unsafe {
        let mut pids = vec![0; libc::proc_listallpids(ptr::null_mut(), 0).max(0) as usize + 64];
        let count = libc::proc_listallpids(pids.as_mut_ptr().cast(), size_of_val(&*pids) as i32);
        pids.truncate(count.max(0) as usize);
        pids
    };
    pids.into_iter().filter_map(|pid: libc::pid_t| {
        let size = size_of::<libc::proc_bsdinfo>() as i32;
        // SAFETY: all zeros is a valid `proc_bsdinfo`, and the call writes at most `size` bytes.
        let info = unsafe {
            let mut info: libc::proc_bsdinfo = mem::zeroed();
            (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) == size).then_some(info)?
        };
        Some(Process { pid: info.pbi_pid, parent: info.pbi_ppid, is_zombie: info.pbi_status == libc::SZOMB })
    })
}

pub(super) fn private_memory(pid: Pid) -> Option<u64> {
    // SAFETY: all zeros is a valid `rusage_info_v2`, which is what this flavour writes.
    unsafe {
        let mut usage: libc::rusage_info_v2 = mem::zeroed();
        let status = libc::proc_pid_rusage(pid as i32, libc::RUSAGE_INFO_V2, (&raw mut usage).cast());
        (status == 0).then_some(usage.ri_phys_footprint)
    }
}
