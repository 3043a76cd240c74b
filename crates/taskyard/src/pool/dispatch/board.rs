//! Every job that the pool has accepted: whose turn it is, and who gets each outcome.
//! It knows nothing of workers.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem;
use std::task::Waker;
use std::time::Duration;

use slab::Slab;

use super::job::{Entry, GroupId, JobId, Outcome, Owner, Parcel, Place};
use super::lobby::Lobby;
use crate::lanes::{Lanes, Turn};
use crate::os::{self, Nanos};
use crate::pool::Status;
use crate::pool::link::Encoded;
use crate::task::{Backoff, Failure, FailureKind, Failures};

const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// Room for this many jobs takes too little memory to be worth giving back at once.
const KEPT_ENTRIES: usize = 4096;

/// Jobs whose outcomes go to one consumer, in the order they end.
#[derive(Default)]
pub(crate) struct GroupState {
    pub ended: VecDeque<(u64, Outcome)>,
    pub waker: Option<Waker>,
    /// Whether its first failure stops it.
    pub fails_fast: bool,
    pub(super) unfinished: usize,
    pub(super) is_stopped: bool,
    /// The consumer is gone.
    is_closed: bool,
    /// Its unfinished jobs when they were last listed. Keeping this current would slow every job.
    roll: Vec<JobId>,
}

#[derive(Default)]
pub(crate) struct Board {
    jobs: Slab<Entry>,
    next_serial: u32,
    ready: VecDeque<JobId>,
    tags: Lanes<JobId>,
    resting: BinaryHeap<Reverse<(Nanos, JobId)>>,
    pub groups: Slab<GroupState>,
    /// Groups that fail fast and have yet to be stopped.
    pub(super) failed_groups: Vec<GroupId>,
    unfinished: usize,
    /// The unfinished jobs that are blocked or resting.
    held: usize,
    pub(super) is_stopped: bool,
    pub(super) totals: Status,
    /// Failures of jobs that have no handle, until `wait` reports them.
    pub unseen: Option<Failures>,
    /// Woken when the last unfinished job ends.
    pub awaiting_idle: Vec<Waker>,
    pub lobby: Lobby,
    /// To be woken once the lock is released.
    pub wakeups: Vec<Waker>,
}

impl Board {
    #[inline]
    pub fn unfinished(&self) -> usize {
        self.unfinished
    }

    /// Jobs that only wait for a worker. May count some that were cancelled.
    #[inline]
    pub(super) fn ready_len(&self) -> usize {
        self.ready.len()
    }

    /// The jobs that could not run now even if all of `concurrency` workers were up.
    pub(super) fn backlog(&self, concurrency: usize) -> usize {
        self.held + (self.unfinished - self.held).saturating_sub(concurrency)
    }

    #[inline]
    pub(super) fn entry(&mut self, id: JobId) -> Option<&mut Entry> {
        self.jobs.get_mut(id.index as usize).filter(|entry| entry.serial == id.serial)
    }

    /// The entry of a job that is known to be on the board.
    #[inline]
    pub(super) fn job(&mut self, id: JobId) -> &mut Entry {
        &mut self.jobs[id.index as usize]
    }

    #[inline(always)]
    pub(super) fn add(&mut self, parcel: Result<Parcel, Failure>, owner: Owner) -> JobId {
        let mut is_stopped = self.is_stopped;
        if let Owner::Group { group, .. } = owner {
            self.groups[group].unfinished += 1;
            is_stopped |= self.groups[group].is_stopped;
        }
        let (mut parcel, refusal) = match parcel {
            Ok(_) if is_stopped => (Parcel::default(), Some(stopped())),
            Ok(parcel) => (parcel, None),
            Err(failure) => (Parcel::default(), Some(failure)),
        };
        self.unfinished += 1;
        self.next_serial = self.next_serial.wrapping_add(1);
        let id = JobId { serial: self.next_serial, index: self.jobs.vacant_key() as u32 };
        let entered = parcel.tag.take().map(|tag| self.tags.enter(tag, id));
        let (is_blocked, turn) =
            (matches!(entered, Some(None)), entered.flatten().map(|(turn, _)| turn));
        // Its worker takes no other job first, so others must not be in its way.
        let is_leased = parcel.is_leased();
        let place = if is_blocked { Place::Blocked } else { Place::Ready };
        self.jobs.insert(Entry { serial: id.serial, attempts: 0, parcel, turn, place, owner });
        match refusal {
            Some(failure) => self.settle(id, failure.into()),
            None if is_blocked => self.held += 1,
            None if is_leased => self.ready.push_front(id),
            None => self.ready.push_back(id),
        }
        id
    }

    /// The job whose turn it is.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<JobId> {
        loop {
            let id = *self.ready.front()?;
            if self.entry(id).is_some_and(|entry| matches!(entry.place, Place::Ready)) {
                return Some(id);
            }
            self.ready.pop_front();
        }
    }

    /// Marks the job that `peek` returned as sent.
    #[inline]
    pub(super) fn mark_sent(&mut self, id: JobId) {
        self.ready.pop_front();
        self.job(id).place = Place::Sent;
    }

    /// Puts a job that was sent but not started first in line.
    pub(super) fn give_back(&mut self, id: JobId) {
        let entry = self.job(id);
        entry.place = Place::Ready;
        entry.parcel.arguments.make_own();
        self.ready.push_front(id);
    }

    /// Records how an attempt ended. A failed job that has retries left runs again later.
    #[inline(always)]
    pub(super) fn end_attempt(&mut self, id: JobId, outcome: Outcome) {
        let entry = self.job(id);
        entry.attempts += 1;
        if let Err(failure) = &outcome.result {
            let backoff = Backoff {
                retries: entry.parcel.retries,
                first: entry.parcel.backoff,
                longest: LONGEST_BACKOFF,
            };
            if let Some(pause) = backoff.after(entry.attempts, failure.report().retry) {
                entry.parcel.set_attempt(entry.attempts.saturating_add(1));
                entry.place = Place::Resting;
                // Its source may have other jobs for the meantime.
                let group = entry.group();
                self.wakeups.extend(group.and_then(|group| self.groups[group].waker.take()));
                self.held += 1;
                self.resting.push(Reverse((os::now() + os::nanos(pause), id)));
                return;
            }
        }
        self.settle(id, outcome);
    }

    /// Makes ready the jobs whose retry is due, and returns when the next one is.
    pub(super) fn rouse_resting(&mut self, now: Nanos) -> Option<Nanos> {
        loop {
            let Reverse((due, id)) = *self.resting.peek()?;
            if self.entry(id).is_some_and(|entry| matches!(entry.place, Place::Resting)) {
                if due > now {
                    return Some(due);
                }
                self.release(id);
            }
            self.resting.pop();
        }
    }

    /// Ends a job that is in no worker's ring, and keeps one that is from being retried.
    pub(super) fn withdraw(&mut self, id: JobId, failure: impl FnOnce() -> Failure) {
        let Some(entry) = self.entry(id) else { return };
        entry.parcel.retries = 0;
        match entry.place {
            Place::Sent | Place::Ended(_) => return,
            Place::Blocked | Place::Resting => self.held -= 1,
            Place::Ready => {}
        }
        self.settle(id, failure().into());
        if self.ready.len() > 2 * self.unfinished + 64 {
            let mut ready = mem::take(&mut self.ready);
            ready.retain(|&id| {
                self.entry(id).is_some_and(|entry| matches!(entry.place, Place::Ready))
            });
            self.ready = ready;
        }
    }

    /// The unfinished jobs of `group`, or of the whole pool, oldest first.
    pub(super) fn members(&mut self, group: Option<GroupId>) -> Vec<JobId> {
        let mut ids = match group {
            Some(group) => self.roll_of(group),
            None => {
                let jobs =
                    self.jobs.iter().filter(|(_, job)| !matches!(job.place, Place::Ended(_)));
                jobs.map(|(index, job)| JobId { serial: job.serial, index: index as u32 }).collect()
            }
        };
        ids.sort_unstable();
        ids
    }

    fn roll_of(&mut self, group: GroupId) -> Vec<JobId> {
        let mut roll = mem::take(&mut self.groups[group].roll);
        roll.retain(|&id| self.entry(id).is_some());
        if roll.len() == self.groups[group].unfinished {
            self.groups[group].roll.clone_from(&roll);
            return roll;
        }
        // Groups tend to end together, so one search of the board serves them all.
        self.groups.iter_mut().for_each(|(_, group)| group.roll.clear());
        for (index, entry) in &self.jobs {
            if let Some(group) = entry.group() {
                self.groups[group].roll.push(JobId { serial: entry.serial, index: index as u32 });
            }
        }
        self.groups[group].roll.clone()
    }

    /// Lets the next job of the tag go ahead.
    pub(super) fn pass_tag(&mut self, turn: Turn) {
        while let Some(next) = self.tags.pass(turn) {
            if self.entry(next).is_some_and(|entry| matches!(entry.place, Place::Blocked)) {
                self.job(next).turn = Some(turn);
                return self.release(next);
            }
        }
    }

    fn release(&mut self, id: JobId) {
        self.job(id).place = Place::Ready;
        self.held -= 1;
        self.ready.push_back(id);
    }

    /// Ends a job for good and tells its owner.
    #[inline(always)]
    fn settle(&mut self, id: JobId, mut outcome: Outcome) {
        let entry = &mut self.jobs[id.index as usize];
        outcome.result = outcome.result.map_err(|failure| failure.with_attempts(entry.attempts));
        match outcome.result.as_ref().map_err(Failure::kind) {
            Ok(_) => self.totals.succeeded += 1,
            Err(FailureKind::Cancelled) => self.totals.cancelled += 1,
            Err(kind) => {
                self.totals.failed += 1;
                self.totals.timed_out += u64::from(kind == FailureKind::Timeout);
            }
        }
        let turn = entry.turn.take();
        match entry.owner {
            Owner::Handle(ref mut waker) => {
                self.wakeups.extend(waker.take());
                entry.parcel.arguments = Encoded::default();
                entry.place = Place::Ended(outcome);
            }
            Owner::Group { group, token } => {
                self.jobs.remove(id.index as usize);
                self.deliver(group, token, outcome);
            }
            Owner::Nobody => {
                self.jobs.remove(id.index as usize);
                self.discard(outcome);
            }
        }
        if let Some(turn) = turn {
            self.pass_tag(turn);
        }
        self.unfinished -= 1;
        if !self.lobby.is_empty() {
            self.lobby.invite_one(&mut self.wakeups);
        }
        if self.unfinished == 0 {
            self.wakeups.append(&mut self.awaiting_idle);
        }
    }

    #[inline(always)]
    fn deliver(&mut self, id: GroupId, token: u64, outcome: Outcome) {
        let group = &mut self.groups[id];
        group.unfinished -= 1;
        if !group.is_closed {
            let has_failed = outcome
                .result
                .as_ref()
                .is_err_and(|failure| failure.kind() != FailureKind::Cancelled);
            if has_failed && mem::take(&mut group.fails_fast) {
                self.failed_groups.push(id);
            }
            group.ended.push_back((token, outcome));
            return self.wakeups.extend(group.waker.take());
        }
        if group.unfinished == 0 {
            self.groups.remove(id);
        }
        self.discard(outcome);
    }

    /// For an outcome that nobody will look at.
    pub fn discard(&mut self, outcome: Outcome) {
        if let Err(failure) = outcome.result {
            Failures::record(&mut self.unseen, failure);
        }
    }

    /// The outcomes of jobs that are still running will be treated like those of detached jobs.
    pub fn close_group(&mut self, id: GroupId) {
        self.groups[id].is_closed = true;
        self.failed_groups.retain(|&failed| failed != id);
        for (_, outcome) in mem::take(&mut self.groups[id].ended) {
            self.discard(outcome);
        }
        if self.groups[id].unfinished == 0 {
            self.groups.remove(id);
        }
    }

    #[inline]
    pub fn has_ended(&mut self, id: JobId) -> bool {
        matches!(self.job(id).place, Place::Ended(_))
    }

    #[inline]
    pub fn owner(&mut self, id: JobId) -> &mut Owner {
        &mut self.job(id).owner
    }

    /// Removes a job that has a handle, if it has ended.
    #[inline(always)]
    pub fn take(&mut self, id: JobId) -> Option<Outcome> {
        let entry = self.has_ended(id).then(|| self.jobs.remove(id.index as usize))?;
        // The supervisor tidies after the last job, which may be long before the last join.
        if self.jobs.is_empty() && self.jobs.capacity() > KEPT_ENTRIES {
            self.shrink();
        }
        match entry.place {
            Place::Ended(outcome) => Some(outcome),
            _ => None,
        }
    }

    pub fn detach(&mut self, id: JobId) {
        match self.take(id) {
            Some(outcome) => self.discard(outcome),
            // A waker may own anything, so it is not dropped under the lock.
            None => {
                if let Owner::Handle(waker) = mem::replace(self.owner(id), Owner::Nobody) {
                    self.wakeups.extend(waker);
                }
            }
        }
    }

    /// Has `waker` woken with whatever `slot` is for.
    #[inline]
    pub fn register(
        &mut self,
        waker: &Waker,
        slot: impl FnOnce(&mut Self) -> Option<&mut Option<Waker>>,
    ) {
        let replaced = slot(self).and_then(|slot| slot.replace(waker.clone()));
        self.wakeups.extend(replaced.filter(|replaced| !replaced.will_wake(waker)));
    }

    /// Gives back the memory that a burst of jobs took.
    pub(super) fn shrink(&mut self) {
        self.jobs.shrink_to_fit();
        self.ready.shrink_to_fit();
        self.resting.shrink_to_fit();
        self.tags.shrink();
    }
}

pub(super) fn stopped() -> Failure {
    Failure::new(FailureKind::Cancelled, "the job was cancelled by a stop before it could start")
}
