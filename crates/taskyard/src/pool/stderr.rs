//! The parent's end of a worker's stderr.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, PoisonError};

use super::relay::Relay;

const TAIL: usize = 8 << 10;
/// As much as a pipe can be made to hold. A process may still be writing, so a drain has to stop.
const LONGEST_DRAIN: usize = 1 << 20;

pub(super) struct StderrPipe {
    /// Does not block.
    pub reader: PipeReader,
    relay: Arc<Relay>,
    tail: Mutex<Tail>,
}

#[derive(Default)]
struct Tail {
    bytes: VecDeque<u8>,
    total: u64,
}

impl StderrPipe {
    pub fn new(reader: PipeReader, relay: Arc<Relay>) -> Self {
        Self { reader, relay, tail: Mutex::default() }
    }

    /// Passes on what is in the pipe. False once every writer has closed it.
    ///
    /// `progress` is the worker's `stderr_read` gauge.
    pub fn drain(&self, progress: &AtomicU64) -> bool {
        let mut tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        let mut chunk = [0; 16 << 10];
        for _ in 0..LONGEST_DRAIN / chunk.len() {
            progress.store(tail.total * 2 + 1, SeqCst);
            let read = (&self.reader).read(&mut chunk);
            tail.total += read.as_ref().map_or(0, |&len| len as u64);
            progress.store(tail.total * 2, SeqCst);
            let bytes = match read {
                Ok(0) => return false,
                Ok(len) => &chunk[..len],
                Err(error) => return error.kind() == io::ErrorKind::WouldBlock,
            };
            self.relay.stderr(bytes);
            tail.bytes.extend(&bytes[bytes.len().saturating_sub(TAIL)..]);
            let excess = tail.bytes.len().saturating_sub(TAIL);
            tail.bytes.drain(..excess);
        }
        true
    }

    /// The end of what has been read, leaving out the first `skipped` bytes ever written.
    pub fn tail(&self, skipped: u64) -> String {
        let mut tail = self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        let start = (tail.bytes.len() as u64).saturating_sub(tail.total.saturating_sub(skipped));
        String::from_utf8_lossy(&tail.bytes.make_contiguous()[start as usize..]).into_owned()
    }
}
