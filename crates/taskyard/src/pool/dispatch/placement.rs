//! Which worker gets which job.
//!
//! Quick jobs queue up in a worker's ring, so that it never waits for the parent. Slow ones go out
//! one at a time, so that they start in order.

use std::sync::atomic::Ordering::Relaxed;

use super::Dispatcher;
use super::job::JobId;
use super::round::ROUND;
use super::worker::Worker;
use crate::os::Nanos;
use crate::pool::link::Encoded;
use crate::pool::transport::WAKE_COST;
use crate::task::{Failure, FailureKind};

/// How much work may wait in a ring. It outlasts two rounds of the supervisor.
const WINDOW: Nanos = 3_000_000;
const MOST_SENT: usize = 1024;
/// What a job costs a worker beyond its own time.
const OVERHEAD: Nanos = 50;

/// How long the latest jobs took.
pub(super) struct Pace(Nanos);

impl Default for Pace {
    fn default() -> Self {
        Self(WINDOW)
    }
}

impl Pace {
    #[inline]
    pub fn record(&mut self, took: Nanos) {
        self.0 = (self.0 * 7 + took.min(2 * WINDOW)) / 8;
    }

    /// How long `jobs` are expected to take on one worker.
    #[inline]
    pub fn time_for(&self, jobs: usize) -> Nanos {
        jobs as Nanos * (self.0 + OVERHEAD)
    }

    /// How many jobs a worker may have at once.
    fn depth(&self) -> usize {
        (1 + WINDOW / self.time_for(1)).min(MOST_SENT as Nanos) as usize
    }
}

impl Dispatcher {
    /// Gives the next job to the worker that got the last one, if that is quicker than waking another.
    #[inline]
    pub(super) fn feed(&mut self) -> bool {
        let Some(id) = self.board.peek() else { return true };
        if !self.suits_latest(id) {
            return false;
        }
        self.send(self.latest, id);
        self.workers[self.latest].publish(&mut self.board.wakeups);
        true
    }

    /// Sends as many ready jobs as there is a good place for.
    #[inline]
    pub(super) fn dispatch(&mut self) {
        self.stop_failed_groups();
        if self.has_room_for_waiters() {
            self.note_activity();
        }
        if self.board.ready_len() == 0 {
            return;
        }
        let mut run_left = 0;
        while let Some(id) = self.board.peek() {
            let continues_run =
                run_left > 0 && self.workers[self.latest].accepts(&self.board.job(id).parcel);
            if !continues_run && !self.suits_latest(id) {
                let Some((index, run)) = self.choose(id) else { break };
                (self.latest, run_left) = (index, run);
            }
            run_left = run_left.saturating_sub(1);
            self.send(self.latest, id);
        }
        for worker in &mut self.workers {
            worker.publish(&mut self.board.wakeups);
        }
    }

    #[inline]
    fn suits_latest(&mut self, id: JobId) -> bool {
        let parcel = &self.board.job(id).parcel;
        self.workers.get(self.latest).is_some_and(|worker| {
            worker.is_prompt
                && self.pace.time_for(worker.load()) < WAKE_COST
                && !parcel.is_leased()
                && worker.accepts(parcel)
        })
    }

    /// A worker for the job, and how many jobs in a row it may have.
    fn choose(&mut self, id: JobId) -> Option<(usize, usize)> {
        let arguments = &mut self.board.job(id).parcel.arguments;
        if let Encoded::Leased(lease) = arguments {
            match self
                .workers
                .iter()
                .position(|worker| worker.link.id == lease.link.id && worker.exit.is_none())
            {
                Some(index) => return Some((index, 1)),
                None => arguments.make_own(),
            }
        }
        if let Some(index) = self.idle_worker(self.latest).or_else(|| self.employ_spare()) {
            return Some((index, 1));
        }
        if self.may_hire() {
            self.alert();
            return None;
        }
        let (depth, share) =
            (self.pace.depth(), self.board.ready_len() / (2 * self.workers.len().max(1)));
        let parcel = &self.board.job(id).parcel;
        let has_room =
            |(_, worker): &(usize, &Worker)| worker.load() < depth && worker.accepts(parcel);
        let (index, worker) = self
            .workers
            .iter()
            .enumerate()
            .filter(has_room)
            .min_by_key(|(_, worker)| worker.load())?;
        // Only quick jobs go out in runs: each choice looks at every worker.
        Some((index, share.min(depth / 8).min(depth - worker.load())))
    }

    pub(super) fn idle_worker(&mut self, preferred: usize) -> Option<usize> {
        let find = |workers: &[Worker]| {
            let idle = workers.iter().enumerate().filter(|(_, worker)| worker.is_idle());
            idle.min_by_key(|&(index, worker)| (!worker.is_prompt, index != preferred))
                .map(|(index, _)| index)
        };
        find(&self.workers).or_else(|| {
            self.workers.iter_mut().for_each(|worker| worker.reclaim_bulk(&mut self.board));
            find(&self.workers)
        })
    }

    #[inline(always)]
    fn send(&mut self, index: usize, id: JobId) {
        let level = self.log_level();
        match self.workers[index].send(id, &self.board.job(id).parcel, level) {
            Ok(()) => self.board.mark_sent(id),
            Err(cause) => self.board.withdraw(id, || {
                Failure::new(
                    FailureKind::Error,
                    format_args!("cannot send the job's arguments: {cause}"),
                )
            }),
        }
        self.note_activity();
    }

    /// Takes back jobs that wait behind a slow one, or that another worker could start now.
    pub(in crate::pool) fn rebalance(&mut self, now: Nanos) {
        let has_idle = self.workers.iter().any(|worker| worker.is_idle() && worker.is_prompt);
        let has_spare = self.may_hire()
            || self.workers.iter().any(|worker| worker.load() == 0 && worker.exit.is_none());
        for index in 0..self.workers.len() {
            let worker = &mut self.workers[index];
            let Some((_, position, is_claimed)) = worker.front() else { continue };
            if !is_claimed {
                let is_late = worker
                    .watched
                    .is_some_and(|(watched, since)| watched == position && now > since + 4 * ROUND);
                worker.is_prompt &= !is_late;
                if !worker.is_prompt && (has_idle || (has_spare && worker.load() > 1)) {
                    self.take_back(index);
                }
            } else if worker.load() > 1 || !worker.is_stalled {
                let running_for =
                    now.saturating_sub(worker.link.channel.gauges().started.load(Relaxed));
                let expected_wait = running_for + self.pace.time_for(worker.load() - 1);
                if running_for > 2 * ROUND
                    || (has_spare && worker.load() > 1 && expected_wait > 3 * WAKE_COST)
                {
                    self.take_back(index);
                    self.collect(index);
                    let worker = &mut self.workers[index];
                    if running_for > WAKE_COST
                        && worker.front().is_some_and(|(_, front, _)| front == position)
                    {
                        worker.is_stalled = true;
                        self.pace.record(running_for);
                    }
                }
            }
        }
        self.dispatch();
    }

    /// Whether a source of jobs should submit more to keep the workers busy.
    #[inline]
    pub fn is_hungry(&self) -> bool {
        let ready = self.board.ready_len();
        ready < self.settings.concurrency
            || (ready < MOST_SENT
                && self.pace.time_for(ready) < WINDOW * self.settings.concurrency as Nanos)
    }

    /// Whether a result is likely to come before this thread could sleep and wake.
    #[inline]
    pub(in crate::pool) fn expects_result_soon(&self) -> bool {
        self.pace.time_for(2) < WAKE_COST
            && self.workers.iter().any(|worker| worker.load() > 0 && !worker.is_stalled)
    }
}
