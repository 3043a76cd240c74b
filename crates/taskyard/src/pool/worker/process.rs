//! What a worker with a process of its own watches: its stderr, its events and its memory.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::{io, mem, process, thread};

use super::forward::Forwarding;
use super::{Outbox, Surroundings, Terms};
use crate::os::{self, Nanos, TreeMeter};
use crate::pool::transport::{Channel, Header, flag};

/// The growth since its first job after which a worker is replaced, unless a limit is set.
const DEFAULT_GROWTH: u64 = 256 << 20;
/// A worker adopts its jobs' orphans, but cannot reap them without stealing exit statuses.
const MOST_ZOMBIES: usize = 64;
/// Memory cannot grow much in this time, and reading it takes a few microseconds.
const MEMORY_INTERVAL: Nanos = 1_000_000;
/// A job that takes less has made no system call.
const SHORTEST_WRITE: Nanos = 250;

pub struct OwnProcess<'a> {
    channel: &'a Channel,
    terms: &'a Terms,
    events: Forwarding,
    stderr_seen: u64,
    meter: TreeMeter,
    next_reading: Nanos,
    first_reading: Option<u64>,
    /// How many threads there were before the first job.
    own_threads: Option<u64>,
}

impl<'a> OwnProcess<'a> {
    pub fn new(outbox: &'a Arc<Outbox>, terms: &'a Terms, own_threads: Option<u64>) -> Self {
        Self {
            channel: &outbox.channel,
            terms,
            events: Forwarding::new(Arc::clone(outbox)),
            stderr_seen: 0,
            meter: TreeMeter::default(),
            next_reading: 0,
            first_reading: None,
            own_threads,
        }
    }

    /// All that has been written to stderr: what the parent has read, and what is still in the pipe.
    fn stderr_written(&self) -> u64 {
        let read = &self.channel.gauges().from_parent.stderr_read;
        for _ in 0..100 {
            let before = read.load(SeqCst);
            let unread = os::unread_bytes(io::stderr());
            if before.is_multiple_of(2) && read.load(SeqCst) == before {
                return before / 2 + unread;
            }
            thread::yield_now();
        }
        read.load(SeqCst) / 2
    }
}

impl Surroundings for OwnProcess<'_> {
    #[inline]
    fn before_job(&mut self, header: &Header) {
        self.events.set_level(header.flags & flag::LEVEL);
        self.channel.gauges().stderr_mark.store(self.stderr_seen, Relaxed);
    }

    #[inline]
    fn has_spoken(&mut self, took: Nanos) -> bool {
        let has_logged = self.events.has_sent_more();
        if took < SHORTEST_WRITE {
            return has_logged;
        }
        let written = self.stderr_written();
        has_logged | (mem::replace(&mut self.stderr_seen, written) != written)
    }

    fn flush_stdout(&mut self) {
        // A thread that a job has left may hold stdout's lock for ever, and there is no `try_lock`.
        if self.own_threads.is_some() && os::thread_count() == self.own_threads {
            let _closed = io::stdout().flush();
        }
    }

    #[inline]
    fn is_worn(&mut self, now: Nanos) -> bool {
        if now < self.next_reading {
            return false;
        }
        self.next_reading = now + MEMORY_INTERVAL;
        let pid = process::id();
        let (memory, zombies) = match os::has_children() {
            true => (self.meter.of_tree(pid), self.meter.zombies(pid)),
            false => (TreeMeter::of_process(pid), 0),
        };
        let first = *self.first_reading.get_or_insert(memory);
        let limit = self.terms.recycle_above.unwrap_or(first + DEFAULT_GROWTH);
        // Over the limit for kills, the next job would die for what this one left behind.
        memory > limit.min(self.terms.kill_above.unwrap_or(u64::MAX)) || zombies > MOST_ZOMBIES
    }
}
