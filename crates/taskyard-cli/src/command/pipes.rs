//! Reading several pipes on one thread.

use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;

/// How often a program is checked for having ended while its children keep its pipes open.
pub const TICK: Duration = Duration::from_millis(100);

/// The reading ends of a program's pipes. Each is `None` once it has ended.
pub struct Pipes<const N: usize> {
    readers: [Option<PipeReader>; N],
    buffer: Vec<u8>,
}

impl<const N: usize> Pipes<N> {
    pub fn new(readers: [Option<OwnedFd>; N]) -> Self {
        Self { readers: readers.map(|reader| reader.map(PipeReader::from)), buffer: Vec::new() }
    }

    pub fn is_open(&self, index: usize) -> bool {
        self.readers[index].is_some()
    }

    /// Waits up to a [`TICK`] for bytes, or for room in `writable`. Gives `take` each pipe's index and
    /// all that the pipe holds, and returns whether anything happened.
    pub fn read(
        &mut self,
        writable: Option<BorrowedFd<'_>>,
        take: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<bool> {
        self.read_within(TICK, writable, take)
    }

    /// Like `read`, without waiting.
    pub fn drain(&mut self, take: impl FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        self.read_within(Duration::ZERO, None, take).map(drop)
    }

    fn read_within(
        &mut self,
        limit: Duration,
        writable: Option<BorrowedFd<'_>>,
        mut take: impl FnMut(usize, &[u8]) -> io::Result<()>,
    ) -> io::Result<bool> {
        let readers = self.readers.iter().flatten().map(|fd| PollFd::new(fd, PollFlags::IN));
        let writer = writable.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::OUT));
        let mut polled: Vec<_> = readers.chain(writer).collect();
        let count = retry_on_intr(|| poll(&mut polled, limit.try_into().ok().as_ref()))?;
        let events: Vec<_> = polled.iter().map(PollFd::revents).collect();

        let open = self.readers.iter_mut().enumerate().filter(|(_, reader)| reader.is_some());
        for ((index, place), events) in open.zip(events).filter(|(_, events)| !events.is_empty()) {
            let Some(reader) = place else { continue };
            if events.contains(PollFlags::IN) && unread_bytes(reader, &mut self.buffer)? {
                take(index, &self.buffer)?;
            } else {
                *place = None;
            }
        }
        Ok(count > 0)
    }
}

/// Replaces `buffer` with all that `pipe` holds, without waiting. Returns whether there was anything.
pub fn unread_bytes(mut pipe: &PipeReader, buffer: &mut Vec<u8>) -> io::Result<bool> {
    buffer.resize(rustix::io::ioctl_fionread(pipe)? as usize, 0);
    pipe.read_exact(buffer)?;
    Ok(!buffer.is_empty())
}

/// Waits for bytes. Returns false if no more will come than `pipe` holds.
pub fn wait_readable(pipe: impl AsFd) -> io::Result<bool> {
    let mut polled = [PollFd::new(&pipe, PollFlags::IN)];
    retry_on_intr(|| poll(&mut polled, None))?;
    Ok(!polled[0].revents().contains(PollFlags::HUP))
}
