//! The parent's account of one worker. Nothing that it reads from shared memory is trusted.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Waker;
use std::{io, mem};

use super::board::Board;
use super::job::{JobId, Outcome, Owner, Parcel, Place};
use crate::codec;
use crate::os::Nanos;
use crate::pool::link::{Encoded, Lease, Link};
use crate::pool::relay::Relay;
use crate::pool::transport::{Header, LONGEST_INLINE, Record, START, flag, kind};
use crate::task::{Failure, FailureKind, TaskError};

/// A job in the worker's ring.
#[derive(Clone, Copy)]
struct Sent {
    id: JobId,
    position: u64,
}

/// Why a worker gets no more jobs.
pub(super) enum Exit {
    /// It exits by itself, and is killed if it has not by the deadline.
    Retiring { deadline: Option<Nanos> },
    /// It is being killed. Any job that it has started and not answered ends with the failure.
    Condemned { failure: Failure, is_kill_sent: bool },
}

#[cold]
#[cfg_attr(not(feature = "metrics"), allow(unused_variables))]
pub(super) fn count_restart(reason: &'static str) {
    #[cfg(feature = "metrics")]
    metrics::counter!("taskyard_worker_restarts_total", "reason" => reason).increment(1);
}

/// The worker's shared memory makes no sense.
pub(super) struct Corrupt;

pub(super) struct Answer {
    pub id: JobId,
    pub outcome: Outcome,
    /// The worker exits after this job, because of its memory or its number of jobs.
    pub is_recycled: bool,
}

pub(super) struct Worker {
    pub link: Arc<Link>,
    pub slot: usize,
    /// Oldest first. Results come in the same order.
    sent: VecDeque<Sent>,
    written: u64,
    published: u64,
    read: u64,
    collected: u64,
    jobs_left: u64,
    /// The job whose result was left in the bulk area for its handle to read.
    lent_to: Option<JobId>,
    pub exit: Option<Exit>,
    /// It has answered a job, and has not since been slow to start one.
    pub is_prompt: bool,
    pub has_answered: bool,
    /// Its running job has turned out slow, so nothing is queued behind it.
    pub is_stalled: bool,
    /// The job at the front, and when the supervisor first saw it there.
    pub watched: Option<(u64, Nanos)>,
}

impl Worker {
    pub fn new(link: Arc<Link>, slot: usize, most_jobs: Option<u64>) -> Self {
        link.channel.gauges().from_parent.slot.store(slot as u64, Relaxed);
        Self {
            link,
            slot,
            sent: VecDeque::new(),
            written: START,
            published: START,
            read: START,
            collected: START,
            jobs_left: most_jobs.unwrap_or(u64::MAX),
            lent_to: None,
            exit: None,
            is_prompt: false,
            has_answered: false,
            is_stalled: false,
            watched: None,
        }
    }

    /// The jobs that it has been sent and has not answered.
    #[inline]
    pub fn load(&self) -> usize {
        self.sent.len()
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.sent.is_empty() && self.exit.is_none() && !self.link.is_leased()
    }

    pub fn jobs(&self) -> impl Iterator<Item = JobId> {
        self.sent.iter().map(|sent| sent.id)
    }

    /// The oldest unanswered job: its id, its position, and whether the worker has claimed it.
    pub fn front(&self) -> Option<(JobId, u64, bool)> {
        let front = self.sent.front()?;
        Some((front.id, front.position, self.link.channel.cursors().claimed() > front.position))
    }

    #[inline]
    pub fn accepts(&self, parcel: &Parcel) -> bool {
        let header = header_for(parcel, 0);
        match self.sent.front() {
            None => self.is_idle(),
            Some(oldest) => {
                self.exit.is_none()
                    && !self.is_stalled
                    && (self.sent.len() as u64) < self.jobs_left
                    && !header.has(flag::BULK)
                    && header.fits(self.written, oldest.position)
            }
        }
    }

    /// Writes a job that this worker accepts, or whose arguments are in its bulk area already.
    #[inline]
    pub fn send(&mut self, id: JobId, parcel: &Parcel, level: u8) -> io::Result<()> {
        let header = header_for(parcel, level | flag::when(self.sent.len() > 1, flag::STREAMING));
        let channel = &self.link.channel;
        let inline: &[u8] = match &parcel.arguments {
            Encoded::Own(bytes) if !header.has(flag::BULK) => bytes,
            Encoded::Own(bytes) => channel.bulk().write(0, bytes).map(|()| &[])?,
            Encoded::Leased(_) => &[],
        };
        channel.jobs().write(self.written, header, inline);
        self.sent.push_back(Sent { id, position: self.written });
        self.written += header.size();
        channel.jobs().prepare_ahead(self.written, header, self.sent[0].position);
        Ok(())
    }

    /// Lets the worker see what `send` has written.
    #[inline]
    pub fn publish(&mut self, wakeups: &mut Vec<Waker>) {
        if self.published != self.written {
            self.published = self.written;
            if self.link.channel.cursors().publish(self.written) {
                // Ahead of the supervisor, which would otherwise take the free core.
                wakeups.insert(0, self.link.bell.clone());
            }
        }
    }

    /// Returns the unstarted jobs to the board. Those that stay have been started.
    pub fn take_back(&mut self, board: &mut Board) -> Result<(), Corrupt> {
        if self.sent.is_empty() {
            return Ok(());
        }
        let claimed = self.link.channel.cursors().take_back(self.published);
        let started = match self.sent.binary_search_by_key(&claimed, |sent| sent.position) {
            Ok(started) => started,
            Err(_) if claimed == self.published => self.sent.len(),
            Err(_) => return Err(Corrupt),
        };
        for unstarted in self.sent.drain(started..).rev() {
            board.give_back(unstarted.id);
        }
        Ok(())
    }

    /// Forgets the oldest job, which will never be answered.
    pub fn pop_lost(&mut self) -> Option<JobId> {
        self.sent.pop_front().map(|sent| sent.id)
    }

    /// How far there is something to read. Reading stops there, however fast the worker writes.
    #[inline]
    pub fn answered(&self) -> u64 {
        self.link.channel.cursors().answered()
    }

    #[inline(always)]
    pub fn next_answer(
        &mut self,
        end: u64,
        board: &mut Board,
        relay: &Relay,
    ) -> Result<Option<Answer>, Corrupt> {
        while self.read != end {
            let record = self.link.channel.results().read(self.read).ok_or(Corrupt)?;
            let header = record.header;
            if self.read + header.size() > end {
                return Err(Corrupt);
            }
            if header.kind == kind::EVENT {
                relay.event(record.inline, &self.link.channel);
                self.read += header.size();
                continue;
            }
            let id = self.sent.front().ok_or(Corrupt)?.id;
            let outcome = self.outcome(id, &record, board)?;
            self.read += header.size();
            self.sent.pop_front();
            if matches!(outcome.result, Ok(Encoded::Leased(_))) {
                self.lent_to = Some(id);
            }
            self.jobs_left = self.jobs_left.saturating_sub(1);
            (self.is_prompt, self.has_answered, self.is_stalled) = (true, true, false);
            if header.has(flag::LAST) {
                self.exit.get_or_insert(Exit::Retiring { deadline: None });
                count_restart(if header.kind == kind::PANIC { "panic" } else { "recycled" });
            }
            let is_recycled = header.has(flag::LAST) && header.kind != kind::PANIC;
            return Ok(Some(Answer { id, outcome, is_recycled }));
        }
        Ok(None)
    }

    #[inline(always)]
    fn outcome(
        &self,
        id: JobId,
        record: &Record<'_>,
        board: &mut Board,
    ) -> Result<Outcome, Corrupt> {
        let header = record.header;
        if header.kind != kind::SUCCESS || header.has(flag::BULK | flag::SPOKE) {
            return self.unusual_outcome(id, record, board);
        }
        let arguments = mem::take(&mut board.job(id).parcel.arguments);
        Ok(Outcome {
            result: Ok(arguments.reuse_for(record.inline)),
            spoke: false,
            took: header.word,
        })
    }

    #[inline(never)]
    fn unusual_outcome(
        &self,
        id: JobId,
        record: &Record<'_>,
        board: &mut Board,
    ) -> Result<Outcome, Corrupt> {
        let header = record.header;
        let failure_kind = match header.kind {
            kind::SUCCESS => None,
            kind::ERROR => Some(FailureKind::Error),
            kind::PANIC => Some(FailureKind::Panic),
            kind::FENCED_OUT => return Ok(fenced_out().into()),
            _ => return Err(Corrupt),
        };
        let spoke = header.has(flag::SPOKE);
        let encoded = match header.has(flag::BULK) {
            true => self.long_result(id, header.len as usize, board),
            false => Ok(Encoded::Own(record.inline.to_vec())),
        };
        let result = match (encoded, failure_kind) {
            (Ok(encoded), None) => Ok(encoded),
            (Ok(encoded), Some(kind)) => {
                let error = TaskError(encoded.read(codec::decode).map_err(|_| Corrupt)?);
                Err(Failure::from_error(kind, error))
            }
            (Err(cause), _) => Err(Failure::new(
                FailureKind::Error,
                format_args!("cannot read the job's result: {cause}"),
            )),
        };
        if spoke && result.is_ok() {
            self.link.drain_stderr();
        }
        let result = result.map_err(|failure| {
            if spoke { failure.with_stderr(self.link.stderr_tail()) } else { failure }
        });
        Ok(Outcome { result, spoke, took: header.word })
    }

    #[cold]
    fn long_result(&self, id: JobId, len: usize, board: &mut Board) -> io::Result<Encoded> {
        let entry = board.job(id);
        // The result has replaced these.
        if let Encoded::Leased(_) = entry.parcel.arguments {
            entry.parcel.arguments = Encoded::default();
        }
        let mut result = Encoded::Leased(Lease::of_result(&self.link, len)?);
        // A job behind this one may need the area at any moment.
        if !matches!(entry.owner, Owner::Handle(_)) || self.sent.len() > 1 {
            result.make_own();
        }
        Ok(result)
    }

    /// Copies out a result that no handle has come for, so that the worker is free again.
    pub fn reclaim_bulk(&mut self, board: &mut Board) {
        if let Some(entry) = self.lent_to.take().and_then(|id| board.entry(id))
            && let Place::Ended(Outcome { result: Ok(result), .. }) = &mut entry.place
        {
            result.make_own();
        }
    }

    /// Tells the worker how far its results have been read.
    #[inline]
    pub fn acknowledge(&mut self, wakeups: &mut Vec<Waker>) {
        if self.collected != self.read {
            self.collected = self.read;
            if self.link.channel.cursors().collect(self.read) {
                wakeups.push(self.link.bell.clone());
            }
        }
    }

    /// Asks the worker to exit when it has no job.
    pub fn dismiss(&mut self, wakeups: &mut Vec<Waker>) {
        if self.exit.is_none() {
            self.exit = Some(Exit::Retiring { deadline: None });
            self.link.channel.gauges().from_parent.dismissed.store(1, Relaxed);
            wakeups.push(self.link.bell.clone());
        }
    }

    /// Call after `take_back`. The first reason stands.
    pub fn condemn(&mut self, failure: Failure) {
        if !matches!(self.exit, Some(Exit::Condemned { .. })) {
            self.exit = Some(Exit::Condemned { failure, is_kill_sent: false });
        }
    }
}

#[inline]
fn header_for(parcel: &Parcel, flags: u8) -> Header {
    let len = parcel.arguments.len();
    let flags = flags
        | flag::when(len > LONGEST_INLINE, flag::BULK)
        | flag::when(parcel.is_retry, flag::RETRY)
        | flag::when(parcel.is_fenced, flag::FENCED);
    Header { kind: kind::JOB, flags, len: len as u32, word: parcel.runner as u64 }
}

pub(super) fn fenced_out() -> Failure {
    Failure::new(
        FailureKind::Cancelled,
        "the job was interrupted because its lease could not be renewed",
    )
}
