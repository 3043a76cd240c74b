//! The state of a pool, behind its lock. Any thread that holds the lock moves jobs along; the
//! supervisor also makes rounds.

mod board;
mod deadlines;
mod job;
mod lobby;
mod placement;
mod round;
mod staffing;
mod suspension;
mod worker;

use std::cell::Cell;
use std::sync::Arc;
use std::task::Waker;

use super::link::Lease;
use super::relay::Relay;
use super::settings::Settings;
use super::transport::{Channel, Spinner};
use super::{Status, events};
use crate::os::Nanos;
use crate::task::{Failure, FailureKind};
use board::Board;
use job::Place;
pub(crate) use job::{GroupId, JobId, Outcome, Owner, Parcel};
use placement::Pace;
pub(super) use round::Plan;
use round::Round;
pub(super) use staffing::Death;
use staffing::Staffing;
use suspension::Suspension;
use worker::{Corrupt, Worker};

pub(crate) struct Dispatcher {
    pub board: Board,
    workers: Vec<Worker>,
    /// The worker that got the latest job.
    latest: usize,
    pace: Pace,
    settings: Arc<Settings>,
    relay: Arc<Relay>,
    /// Wakes the supervisor.
    alarm: Waker,
    round: Round,
    staffing: Staffing,
    suspension: Suspension,
    /// The deadline of fenced jobs.
    fence: Nanos,
    pub(super) spinner: Spinner,
    /// Threads that are spinning for an outcome.
    pub(super) spinning: usize,
}

impl Dispatcher {
    pub(super) fn new(settings: Arc<Settings>, relay: Arc<Relay>, alarm: Waker) -> Self {
        Self {
            board: Board::default(),
            workers: Vec::new(),
            latest: 0,
            pace: Pace::default(),
            settings,
            relay,
            alarm,
            round: Round::default(),
            staffing: Staffing::default(),
            suspension: Suspension::default(),
            fence: 0,
            spinner: Spinner::default(),
            spinning: 0,
        }
    }

    /// Accepts a job, or records why it could not be made ready.
    #[inline(always)]
    pub fn submit(&mut self, parcel: Result<Parcel, Failure>, owner: Owner) -> JobId {
        let is_leased = parcel.as_ref().is_ok_and(Parcel::is_leased);
        let id = self.board.add(parcel, owner);
        self.stop_failed_groups();
        self.round.is_attended = true;
        let needs_pump = match self.board.ready_len() {
            0 | 1 => !self.feed(),
            // Every worker was full a moment ago.
            waiting => is_leased || waiting % 16 == 0,
        };
        if needs_pump {
            self.pump();
        }
        id
    }

    pub fn is_full(&self) -> bool {
        self.settings
            .capacity
            .is_some_and(|capacity| self.board.backlog(self.settings.concurrency) >= capacity)
    }

    #[inline]
    fn has_room_for_waiters(&self) -> bool {
        !self.board.lobby.is_empty() && !self.is_full()
    }

    /// Reads results and sends jobs. Returns whether there were any results.
    #[inline]
    pub fn pump(&mut self) -> bool {
        let mut has_progressed = false;
        for index in 0..self.workers.len() {
            has_progressed |= self.collect(index);
        }
        self.dispatch();
        has_progressed
    }

    #[inline]
    fn collect(&mut self, index: usize) -> bool {
        let end = self.workers[index].answered();
        let mut has_progressed = false;
        loop {
            match self.workers[index].next_answer(end, &mut self.board, &self.relay) {
                Ok(Some(answer)) => {
                    has_progressed = true;
                    self.pace.record(answer.outcome.took);
                    self.board.totals.recycled += u64::from(answer.is_recycled);
                    self.end_attempt(answer.id, answer.outcome);
                }
                Ok(None) => break,
                Err(Corrupt) => {
                    self.take_back(index);
                    self.condemn_corrupt(index);
                    break;
                }
            }
        }
        if has_progressed {
            self.staffing.failed_starts = 0;
        }
        if has_progressed && self.workers[index].exit.is_some() {
            self.take_back(index);
            self.note_activity();
        }
        self.workers[index].acknowledge(&mut self.board.wakeups);
        has_progressed
    }

    #[inline(always)]
    fn end_attempt(&mut self, id: JobId, outcome: Outcome) {
        if outcome.result.is_err() {
            // There may be a retry to time.
            self.note_activity();
        }
        self.board.end_attempt(id, outcome);
        self.stop_failed_groups();
    }

    #[inline]
    fn stop_failed_groups(&mut self) {
        while let Some(group) = self.board.failed_groups.pop() {
            self.stop(Some(group));
        }
    }

    fn take_back(&mut self, index: usize) {
        if self.workers[index].take_back(&mut self.board).is_err() {
            self.condemn_corrupt(index);
        }
    }

    /// Which of its jobs have started cannot be known, and none may run twice, so all of them fail.
    #[cold]
    fn condemn_corrupt(&mut self, index: usize) {
        let cause = "the worker was killed because it had corrupted the memory that it shares with the pool";
        self.workers[index].condemn(Failure::new(FailureKind::Crash, cause));
        self.alert();
    }

    /// Kills the worker if it is running `id`, and no other job with it.
    fn kill_running(&mut self, index: usize, id: JobId, failure: Failure) {
        self.take_back(index);
        self.collect(index);
        if self.workers[index].jobs().eq([id]) {
            self.workers[index].condemn(failure);
            self.alert();
        }
    }

    /// Ends a job wherever it is.
    pub fn cancel(&mut self, id: JobId) {
        self.recall(id);
        if let Some(index) = self.worker_with(id) {
            self.kill_running(index, id, cancelled());
        }
        self.dispatch();
    }

    /// Ends a job unless it is running. Either way it is not retried.
    pub fn recall(&mut self, id: JobId) {
        if let Some(index) = self.worker_with(id) {
            self.take_back(index);
        }
        self.board.withdraw(id, cancelled);
        self.dispatch();
    }

    fn worker_with(&mut self, id: JobId) -> Option<usize> {
        self.board.entry(id).filter(|entry| matches!(entry.place, Place::Sent))?;
        self.workers.iter().position(|worker| worker.jobs().any(|job| job == id))
    }

    /// The channel in which the job's result will be the next.
    pub(super) fn channel_answering(&self, id: JobId) -> Option<&Arc<Channel>> {
        self.workers
            .iter()
            .find(|worker| worker.jobs().next() == Some(id))
            .map(|worker| &worker.link.channel)
    }

    /// Moves the deadline of fenced jobs.
    pub fn set_fence(&mut self, deadline: Nanos) {
        self.fence = deadline;
        self.workers.iter().for_each(|worker| worker.link.channel.gauges().fence.set(deadline));
    }

    /// From now on no job of `group`, or of the whole pool, starts.
    pub fn stop(&mut self, group: Option<GroupId>) {
        match group {
            Some(group) => self.board.groups[group].is_stopped = true,
            None => self.board.is_stopped = true,
        }
        if group.is_some_and(|group| self.board.groups[group].unfinished == 0) {
            return;
        }
        for index in 0..self.workers.len() {
            self.take_back(index);
        }
        for id in self.board.members(group) {
            self.board.withdraw(id, board::stopped);
        }
        self.dispatch();
    }

    /// Like `stop`, and kills the running jobs.
    pub fn kill(&mut self, group: Option<GroupId>) {
        self.stop(group);
        if group.is_none_or(|group| self.board.groups[group].unfinished > 0) {
            for id in self.board.members(group) {
                self.cancel(id);
            }
        }
    }

    /// Sets an idle worker aside, so that long arguments can be encoded straight into its memory.
    pub(super) fn lease(&mut self) -> Option<Lease> {
        thread_local! {
            /// A thread that keeps to one worker shares a core and its cache with it.
            static PARTNER: Cell<usize> = const { Cell::new(0) };
        }
        self.pump();
        let index = (self.board.ready_len() == 0).then(|| self.idle_worker(PARTNER.get()))??;
        PARTNER.set(index);
        Some(Lease::for_arguments(&self.workers[index].link))
    }

    pub fn status(&mut self) -> Status {
        self.pump();
        let is_running =
            |worker: &&Worker| worker.front().is_some_and(|(_, _, is_claimed)| is_claimed);
        let running = self.workers.iter().filter(is_running).count() as u64;
        let queued = self.board.unfinished() as u64 - running;
        Status { queued, running, workers: self.workers.len() as u64, ..self.board.totals }
    }

    #[inline]
    fn log_level(&self) -> u8 {
        events::index_of(
            self.settings.log_level.unwrap_or_else(tracing::level_filters::LevelFilter::current),
        )
    }
}

fn cancelled() -> Failure {
    Failure::new(FailureKind::Cancelled, "the job was cancelled")
}
