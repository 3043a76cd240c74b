//! Reads the items on a thread of its own, so that nothing waits for an input that is idle.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Condvar, Mutex};
use std::task::{Poll, Waker};
use std::thread;

use super::lock;
use super::records::{Record, Records};

/// How far the thread reads ahead. If a pipe's end is within that, the total is known.
const MOST_AHEAD: usize = 16 << 20;
/// What a record takes beyond its bytes.
const OVERHEAD: usize = 64;

pub struct Input(Arc<Shared>);

#[derive(Default)]
struct Shared {
    queue: Mutex<Queue>,
    has_room: Condvar,
}

#[derive(Default)]
struct Queue {
    records: VecDeque<Record>,
    weight: usize,
    read: u64,
    total: Option<u64>,
    end: Option<io::Result<()>>,
    waker: Option<Waker>,
}

impl Input {
    pub fn start(file: File, terminator: u8) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let filled = Arc::clone(&shared);
        thread::Builder::new().name("input".into()).spawn(move || {
            let end = filled.fill(&file, terminator);
            let mut queue = lock(&filled.queue);
            queue.total = end.is_ok().then_some(queue.read);
            queue.end = Some(end);
            queue.waker.take().into_iter().for_each(Waker::wake);
        })?;
        Ok(Self(shared))
    }

    pub fn poll_next(&self, waker: &Waker) -> Poll<io::Result<Option<Record>>> {
        let mut queue = lock(&self.0.queue);
        if let Some(record) = queue.records.pop_front() {
            let before = queue.weight;
            queue.weight -= record.bytes.len() + OVERHEAD;
            if before > MOST_AHEAD / 2 && queue.weight <= MOST_AHEAD / 2 {
                self.0.has_room.notify_one();
            }
            return Poll::Ready(Ok(Some(record)));
        }
        queue.waker = Some(waker.clone());
        queue.end.take().map_or(Poll::Pending, |end| Poll::Ready(end.map(|()| None)))
    }

    /// The number of items in all, once it is known.
    pub fn total(&self) -> Option<u64> {
        lock(&self.0.queue).total
    }
}

impl Shared {
    fn fill(&self, mut file: &File, terminator: u8) -> io::Result<()> {
        let is_regular = file.metadata()?.is_file();
        let mut count_from = if is_regular { file.stream_position().ok() } else { None };
        let mut records = Records::new(file, terminator)?;
        while let Some(record) = records.next()? {
            let mut queue = lock(&self.queue);
            queue.weight += record.bytes.len() + OVERHEAD;
            queue.read += 1;
            queue.records.push_back(record);
            let (waker, is_full) = (queue.waker.take(), queue.weight > MOST_AHEAD);
            drop(queue);
            waker.into_iter().for_each(Waker::wake);
            if is_full {
                if let Some(offset) = count_from.take() {
                    let total = count(ReadAt { file, offset }, terminator)?;
                    lock(&self.queue).total = Some(total);
                }
                let is_full = |queue: &mut Queue| queue.weight > MOST_AHEAD / 2;
                drop(self.has_room.wait_while(lock(&self.queue), is_full));
            }
        }
        Ok(())
    }
}

fn count(input: impl Read, terminator: u8) -> io::Result<u64> {
    let (mut records, mut count) = (Records::new(input, terminator)?, 0);
    while records.next()?.is_some() {
        count += 1;
    }
    Ok(count)
}

/// Reads a file without moving its position.
struct ReadAt<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadAt<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|&read| self.offset += read as u64)
    }
}
