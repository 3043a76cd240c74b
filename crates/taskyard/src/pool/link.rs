//! The parent's connection to one worker, and values that live in that worker's bulk area.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::Waker;

use super::stderr::StderrPipe;
use super::transport::{Awaiting, Channel};

/// Numbers a pool's workers. No number is used twice.
pub(super) type WorkerId = u64;

pub(super) struct Link {
    pub id: WorkerId,
    pub channel: Arc<Channel>,
    /// Wakes the worker.
    pub bell: Waker,
    /// A worker that is a thread has none.
    pub stderr: Option<StderrPipe>,
}

impl Link {
    /// False once nothing more can come.
    pub fn drain_stderr(&self) -> bool {
        self.stderr
            .as_ref()
            .is_some_and(|pipe| pipe.drain(&self.channel.gauges().from_parent.stderr_read))
    }

    /// The end of what the worker's latest job wrote to stderr.
    pub fn stderr_tail(&self) -> String {
        self.drain_stderr();
        let mark = self.channel.gauges().stderr_mark.load(Relaxed);
        self.stderr.as_ref().map(|pipe| pipe.tail(mark)).unwrap_or_default()
    }

    #[inline]
    pub fn is_leased(&self) -> bool {
        self.channel.bulk_leased.load(Acquire)
    }
}

/// Room for the arguments of most jobs.
const SHORT: usize = 56;
const MOST_SPARE: usize = 2048;

thread_local! {
    /// Short buffers whose results have been read. Allocating one is a fifth of what a tiny job costs.
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Encoded arguments or an encoded result.
pub(crate) enum Encoded {
    Own(Vec<u8>),
    /// Left where it is, which saves copying a long value.
    Leased(Lease),
}

impl Encoded {
    /// An empty buffer to encode into.
    #[inline]
    pub(super) fn buffer() -> Vec<u8> {
        let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
        spare.unwrap_or_else(|| Vec::with_capacity(SHORT))
    }

    /// Drops the value, and keeps its memory for `buffer`.
    #[inline]
    pub(super) fn recycle(self) {
        if let Self::Own(mut buffer) = self
            && buffer.capacity() == SHORT
        {
            buffer.clear();
            let _exiting = SPARE.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MOST_SPARE {
                    spare.push(buffer);
                }
            });
        }
    }

    /// A copy of `bytes`, in this value's memory unless that would waste much of it.
    #[inline(always)]
    pub(super) fn reuse_for(self, bytes: &[u8]) -> Self {
        match self {
            Self::Own(mut room) if room.capacity() <= 2 * (SHORT + bytes.len()) => {
                room.clear();
                room.extend_from_slice(bytes);
                Self::Own(room)
            }
            _ => Self::Own(bytes.to_vec()),
        }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Own(bytes) => bytes.len(),
            Self::Leased(lease) => lease.len as usize,
        }
    }

    #[inline]
    pub fn read<T>(&self, read: impl FnOnce(&[u8]) -> T) -> T {
        match self {
            Self::Own(bytes) => read(bytes),
            Self::Leased(lease) => read(lease.link.channel.bulk().bytes(self.len())),
        }
    }

    /// Ends the lease, if there is one.
    pub(super) fn make_own(&mut self) {
        if let Self::Leased(_) = self {
            *self = Self::Own(self.read(<[u8]>::to_vec));
        }
    }
}

impl Default for Encoded {
    #[inline]
    fn default() -> Self {
        Self::Own(Vec::new())
    }
}

/// The use of a worker's bulk area. An idle worker gets no other job while it lasts.
pub(crate) struct Lease {
    pub(super) link: Arc<Link>,
    len: u32,
    holds_result: bool,
}

impl Lease {
    /// The worker must have no job and no other lease.
    pub(super) fn for_arguments(link: &Arc<Link>) -> Self {
        Self::new(link, 0, false)
    }

    /// For the result that the worker has said is `len` bytes long.
    pub(super) fn of_result(link: &Arc<Link>, len: usize) -> io::Result<Self> {
        let lease = Self::new(link, len, true);
        link.channel.bulk().reach(len)?;
        Ok(lease)
    }

    fn new(link: &Arc<Link>, len: usize, holds_result: bool) -> Self {
        link.channel.bulk_leased.store(true, Relaxed);
        Self { link: Arc::clone(link), len: len as u32, holds_result }
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.link.channel.bulk().write(self.len as usize, bytes)?;
        self.len += bytes.len() as u32;
        Ok(())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let channel = &self.link.channel;
        channel.bulk_leased.store(false, Release);
        if self.holds_result {
            channel.gauges().from_parent.bulk_released.fetch_add(1, Release);
            if channel.cursors().rouse(Awaiting::Collection) {
                self.link.bell.wake_by_ref();
            }
        }
    }
}
