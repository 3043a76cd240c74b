//! Memory that two processes map.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU32;

use memmap2::{MmapOptions, MmapRaw};
#[cfg(target_os = "linux")]
use rustix::thread::futex;

/// A file without a name. It is not in `/dev/shm`, which is small in containers.
#[cfg(target_os = "linux")]
pub(crate) fn anonymous_file() -> io::Result<File> {
    use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

    let file = memfd_create("taskyard", MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING)?;
    // A worker that could shrink the file could kill the parent with SIGBUS.
    fcntl_add_seals(&file, SealFlags::SHRINK)?;
    Ok(file.into())
}

/// A file without a name.
#[cfg(not(target_os = "linux"))]
pub(crate) fn anonymous_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Grows a file of shared memory. Past the limit on file size, the system would kill this process.
pub(crate) fn lengthen(file: &File, len: usize) -> io::Result<()> {
    #[cfg(unix)]
    if rustix::process::getrlimit(rustix::process::Resource::Fsize)
        .current
        .is_some_and(|limit| limit < len as u64)
    {
        let needed = bytesize::ByteSize(len as u64);
        let problem =
            format!("{needed} of shared memory is over the limit on file size (`ulimit -f`)");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    }
    file.set_len(len as u64)
}

/// Whether the next two functions do anything.
pub(crate) const CAN_SLEEP_ON_MEMORY: bool = cfg!(target_os = "linux");

/// Sleeps if `word` holds `value`, until some process calls `wake_sleepers`, or for less.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn sleep_while_equal(word: &AtomicU32, value: u32) {
    #[cfg(target_os = "linux")]
    let _changed_or_interrupted = futex::wait(word, futex::Flags::empty(), value, None);
}

/// Like `sleep_while_equal`, for at most `limit`. Where it cannot be woken it sleeps only briefly.
#[cfg(feature = "sqlite")]
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn nap_while_equal(word: &AtomicU32, value: u32, limit: std::time::Duration) {
    #[cfg(target_os = "linux")]
    let _ended = futex::wait(word, futex::Flags::empty(), value, limit.try_into().ok().as_ref());
    #[cfg(not(target_os = "linux"))]
    std::thread::sleep(limit.min(std::time::Duration::from_millis(10)));
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub(crate) fn wake_sleepers(word: &AtomicU32) {
    #[cfg(target_os = "linux")]
    let _count = futex::wake(word, futex::Flags::empty(), i32::MAX as u32);
}

/// A writable view of part of a file, shared with whoever else maps it.
pub(crate) struct Mapping(MmapRaw);

impl Mapping {
    /// The file must be at least `offset + len` bytes long.
    pub fn new(file: &File, offset: usize, len: usize) -> io::Result<Self> {
        let map = MmapOptions::new().offset(offset as u64).len(len).map_raw(file)?;
        // A process that a job forks must not become a second writer.
        #[cfg(target_os = "linux")]
        map.advise(memmap2::Advice::DontFork)?;
        Ok(Self(map))
    }

    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.0.as_mut_ptr()
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The memory as atomic words. The mapping must start at a multiple of four bytes.
    #[cfg(feature = "sqlite")]
    pub fn words(&self) -> &[AtomicU32] {
        let start = self.start().cast::<AtomicU32>();
        assert!(start.is_aligned());
        // SAFETY: the memory is aligned and stays mapped for as long as `self`. Any bits are a valid
        // atomic, and others may change one at any time.
        unsafe { std::slice::from_raw_parts(start, self.len() / size_of::<AtomicU32>()) }
    }

    /// Unmaps the memory and, where the system can, frees it in every process.
    pub fn discard(self) {
        // SAFETY: this consumes the mapping, so nothing in this process refers to its contents.
        #[cfg(target_os = "linux")]
        let _ = unsafe { self.0.unchecked_advise(memmap2::UncheckedAdvice::Remove) };
    }
}
