//! What time and the death of workers mean for jobs. The supervisor brings the facts and carries
//! out the plan.

use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::task::Waker;
use std::time::Duration;

use bytesize::ByteSize;
use humantime::format_duration;

use super::worker::{Exit, Worker, fenced_out};
use super::{Dispatcher, Outcome};
use crate::os::{self, Nanos};
use crate::pool::link::{Link, WorkerId};
use crate::pool::transport::WAKE_COST;
use crate::task::{Failure, FailureKind};

/// While jobs flow, the supervisor looks this often, so submitting one need not wake it.
const ROUND: Nanos = 1_000_000;
/// Memory that a burst took is given back after this long without a new job.
const TIDY_AFTER: Nanos = 200 * ROUND;
/// How long to make do with fewer workers after one could not be started.
const HIRING_PAUSE: Nanos = 100 * ROUND;
/// Three replacements within this time are a reason to keep spare processes.
const CHURN: Nanos = 50 * ROUND;
const SPARES: usize = 2;
const MOST_FAILED_STARTS: u32 = 5;

#[derive(Default)]
pub(super) struct Watch {
    /// A job has been sent since the last round.
    is_active: bool,
    /// A caller has moved jobs along since the last round, and has not gone to sleep.
    pub is_attended: bool,
    /// The supervisor's next round is at most `ROUND` away.
    is_ticking: bool,
    is_alerted: bool,
    tidy_at: Option<Nanos>,
    no_hiring_until: Option<Nanos>,
    pub failed_starts: u32,
    /// When the latest workers that had run a job ended, oldest first.
    replacements: [Option<Nanos>; 3],
    is_closing: bool,
    wants_suspension: bool,
    suspended_since: Option<Nanos>,
    awaiting_suspension: Vec<Waker>,
}

/// What the supervisor is to do next.
#[derive(Default)]
pub(in crate::pool) struct Plan {
    pub hire: usize,
    pub kill: Vec<WorkerId>,
    /// Workers whose memory is to be read.
    pub measure: Vec<WorkerId>,
    /// Whether the workers are to be stopped or continued, if that has changed.
    pub suspend: Option<bool>,
    pub wake_at: Option<Nanos>,
    pub is_over: bool,
}

impl Plan {
    pub fn wake_by(&mut self, time: Nanos) {
        self.wake_at = Some(self.wake_at.map_or(time, |earlier| earlier.min(time)));
    }

    /// Whether `deadline` has passed. If not, the supervisor wakes for it.
    fn is_due(&mut self, deadline: Nanos, now: Nanos) -> bool {
        if now < deadline {
            self.wake_by(deadline);
        }
        now >= deadline
    }
}

/// How a worker ended.
pub(in crate::pool) enum Death {
    /// It and its descendants are gone. The text completes "the worker ...".
    Gone(String),
    /// It is a thread, and runs on.
    Abandoned,
}

impl Dispatcher {
    /// Has the supervisor make a round now.
    pub(super) fn alert(&mut self) {
        if !mem::replace(&mut self.watch.is_alerted, true) {
            self.board.wakeups.push(self.alarm.clone());
        }
    }

    #[inline]
    pub(super) fn note_activity(&mut self) {
        self.watch.is_active = true;
        if !self.watch.is_ticking {
            self.alert();
        }
    }

    /// Says whether a caller is about to move jobs along, or to sleep.
    #[inline]
    pub(in crate::pool) fn set_attended(&mut self, is_attended: bool) {
        self.watch.is_attended = is_attended;
    }

    /// Begins a round, during which alerts are needless. Returns whether jobs wait for the parent
    /// while no caller attends to them.
    pub(in crate::pool) fn begin_round(&mut self) -> bool {
        self.watch.is_alerted = true;
        !mem::take(&mut self.watch.is_attended) && self.has_backlog()
    }

    /// Whether any job has yet to be sent to a worker.
    pub(in crate::pool) fn has_backlog(&self) -> bool {
        self.board.unfinished() > self.workers.iter().map(Worker::load).sum()
    }

    /// Ends a round.
    pub(in crate::pool) fn plan(&mut self, now: Nanos) -> Plan {
        let mut plan = Plan::default();
        if let Some(due) = self.board.rouse_resting(now) {
            plan.wake_by(due);
        }
        self.watch.no_hiring_until.take_if(|until| plan.is_due(*until, now));
        self.pump();
        if self.watch.wants_suspension != self.watch.suspended_since.is_some() {
            plan.suspend = Some(self.watch.wants_suspension);
        }
        if self.watch.suspended_since.is_none() {
            (0..self.workers.len()).for_each(|index| self.inspect(index, now, &mut plan));
            self.rebalance(now);
        }
        if self.watch.is_closing && self.board.unfinished() == 0 {
            self.workers.iter_mut().for_each(|worker| worker.dismiss(&mut self.board.wakeups));
            plan.is_over = self.workers.is_empty();
        }
        self.plan_exits(now, &mut plan);
        plan.hire = self.wanted_hires(now);
        // Results that were read during this round may have set more retries.
        if let Some(due) = self.board.rouse_resting(0) {
            plan.wake_by(due);
        }

        let has_unstarted = |worker: &Worker| {
            worker.load() > 1 || worker.front().is_some_and(|(_, _, claimed)| !claimed)
        };
        let is_watchful =
            self.watch.suspended_since.is_none() && self.workers.iter().any(has_unstarted);
        self.watch.is_ticking =
            mem::take(&mut self.watch.is_active) || is_watchful || plan.hire > 0;
        if self.watch.is_ticking {
            plan.wake_by(now + ROUND);
            self.watch.tidy_at = Some(now + TIDY_AFTER);
        } else if self.watch.tidy_at.take_if(|at| plan.is_due(*at, now)).is_some() {
            self.board.shrink();
            plan.kill.extend(self.spares.drain(..).map(|spare| spare.id));
            self.workers
                .iter()
                .filter(|worker| worker.is_idle())
                .for_each(|worker| worker.link.channel.bulk().trim());
            // Nothing announces the end of a long job, or of reading its result.
            if self.workers.iter().any(|worker| worker.exit.is_none() && !worker.is_idle()) {
                plan.wake_by(*self.watch.tidy_at.insert(now + TIDY_AFTER));
            }
        }
        self.watch.is_alerted = false;
        plan
    }

    /// Holds a worker's oldest job to its deadline: for starting, or for ending.
    fn inspect(&mut self, index: usize, now: Nanos, plan: &mut Plan) {
        let worker = &mut self.workers[index];
        let (Some((id, position, is_claimed)), None) = (worker.front(), &worker.exit) else {
            return;
        };
        worker.watched.take_if(|(watched, _)| *watched != position);
        let (_, first_seen) = *worker.watched.get_or_insert((position, now));
        let start_timeout = os::nanos(self.settings.start_timeout);

        if !is_claimed {
            if plan.is_due(first_seen + start_timeout, now) {
                self.give_up_on(index);
            }
            return;
        }
        if self.settings.terms.kill_above.is_some() {
            plan.measure.push(worker.link.id);
        }
        let timeout = self.board.job(id).parcel.timeout;
        let gauges = worker.link.channel.gauges();
        let is_configuring = gauges.configuring.load(Acquire) != 0;
        let started = Some(gauges.started.load(Relaxed))
            .filter(|&started| started <= os::now())
            .unwrap_or(first_seen);
        if timeout == 0 {
        } else if !is_configuring && plan.is_due(started + timeout, now) {
            let cause = format!(
                "the job timed out after {}",
                format_duration(Duration::from_nanos(timeout))
            );
            self.kill_running(index, id, Failure::new(FailureKind::Timeout, cause));
        } else if is_configuring && plan.is_due(started + timeout + start_timeout, now) {
            let limit = format_duration(Duration::from_nanos(timeout + start_timeout));
            let cause = format!(
                "`configure` timed out after {limit}; the pool's `start_timeout` gives it more time"
            );
            self.kill_running(index, id, Failure::new(FailureKind::Timeout, cause));
        } else if is_configuring {
            // The job's own clock starts when `configure` ends, and nothing announces that.
            plan.wake_by(now + timeout.max(ROUND));
        }
    }

    /// Kills a worker that has not started its job in all the time allowed.
    fn give_up_on(&mut self, index: usize) {
        self.take_back(index);
        let worker = &mut self.workers[index];
        if worker.load() > 0 {
            return;
        }
        let cause =
            format!("it did not answer within {}", format_duration(self.settings.start_timeout));
        let failure = start_failure(&cause).with_stderr(worker.link.stderr_tail());
        worker.condemn(failure.clone());
        if !worker.has_answered {
            self.watch.failed_starts = MOST_FAILED_STARTS;
            self.fail_start(failure);
        }
    }

    fn plan_exits(&mut self, now: Nanos, plan: &mut Plan) {
        let grace = os::nanos(self.settings.start_timeout);
        for worker in &mut self.workers {
            if let Some(Exit::Retiring { deadline }) = &mut worker.exit
                && plan.is_due(*deadline.get_or_insert(now + grace), now)
            {
                worker.condemn(Failure::new(FailureKind::Crash, "the worker did not exit in time"));
            }
            if let Some(Exit::Condemned { is_kill_sent, .. }) = &mut worker.exit
                && !mem::replace(is_kill_sent, true)
            {
                plan.kill.push(worker.link.id);
            }
        }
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

    pub(super) fn may_hire(&self) -> bool {
        self.workers.len() < self.settings.concurrency
            && self.watch.no_hiring_until.is_none()
            && self.watch.suspended_since.is_none()
    }

    pub(in crate::pool) fn hired(&mut self, link: Arc<Link>) {
        self.spares.push_back(link);
        self.dispatch();
    }

    /// Gives a free slot to a process that has been started, and returns its index.
    pub(super) fn employ_spare(&mut self) -> Option<usize> {
        if self.workers.len() >= self.settings.concurrency {
            return None;
        }
        let link = self.spares.pop_front()?;
        let mut is_free = vec![true; self.workers.len() + 1];
        for worker in &self.workers {
            is_free.get_mut(worker.slot - 1).into_iter().for_each(|is_free| *is_free = false);
        }
        let slot = 1 + is_free.iter().take_while(|is_free| !**is_free).count();
        link.channel.gauges().fence.set(self.fence);
        self.workers.push(Worker::new(link, slot, self.settings.terms.recycle_after));
        Some(self.workers.len() - 1)
    }

    /// While workers are being replaced in quick succession, the next ones are started ahead.
    fn wanted_hires(&mut self, now: Nanos) -> usize {
        if self.watch.no_hiring_until.is_some() || self.watch.suspended_since.is_some() {
            return 0;
        }
        let waiting = self.board.peek().map_or(0, |_| self.board.ready_len());
        let is_churning = self.board.unfinished() > 0
            && self.watch.replacements[0].is_some_and(|at| now < at + CHURN);
        let ahead = if is_churning { SPARES.min(self.settings.concurrency) } else { 0 };
        (waiting.min(self.settings.concurrency - self.workers.len()) + ahead)
            .saturating_sub(self.spares.len())
    }

    /// No worker could be started. `is_final` says that trying again at once would not help.
    pub(in crate::pool) fn hiring_failed(&mut self, cause: &str, is_final: bool) {
        // Those that exist may hold the last descriptors, even if they have yet to run a job.
        if !self.workers.is_empty() {
            self.watch.no_hiring_until = Some(os::now() + HIRING_PAUSE);
            return;
        }
        if is_final {
            self.watch.failed_starts = MOST_FAILED_STARTS;
        }
        self.fail_start(start_failure(cause));
    }

    /// Jobs wait for the workers that exist. With none, they fail rather than wait for ever.
    fn fail_start(&mut self, failure: Failure) {
        self.watch.failed_starts += 1;
        let is_working = |worker: &Worker| {
            worker.exit.is_none()
                && (worker.has_answered || worker.front().is_some_and(|(_, _, claimed)| claimed))
        };
        if self.workers.iter().any(is_working) {
            self.watch.no_hiring_until = Some(os::now() + HIRING_PAUSE);
        } else if self.watch.failed_starts >= MOST_FAILED_STARTS {
            while let Some(id) = self.board.peek() {
                self.board.withdraw(id, || failure.clone());
            }
        }
    }

    /// `readings` were taken at `time`.
    pub(in crate::pool) fn measured(&mut self, readings: Vec<(WorkerId, u64)>, time: Nanos) {
        let Some(limit) = self.settings.terms.kill_above else { return };
        self.pump();
        for (worker, bytes) in readings.into_iter().filter(|&(_, bytes)| bytes > limit) {
            let Some(index) = self.workers.iter().position(|known| known.link.id == worker) else {
                continue;
            };
            let worker = &self.workers[index];
            if let Some((id, _, true)) = worker.front()
                && worker.link.channel.gauges().started.load(Relaxed) < time
            {
                let (bytes, limit) = (ByteSize(bytes), ByteSize(limit));
                let cause = format!("the job used {bytes} of memory, over its limit of {limit}");
                self.kill_running(index, id, Failure::new(FailureKind::OutOfMemory, cause));
            }
        }
    }

    pub(in crate::pool) fn died(&mut self, id: WorkerId, death: Death) {
        self.spares.retain(|spare| spare.id != id);
        let Some(index) = self.workers.iter().position(|worker| worker.link.id == id) else {
            if let Some(at) = self.abandoned.iter().position(|(worker, _)| *worker == id) {
                let (_, tag) = self.abandoned.swap_remove(at);
                self.board.pass_tag(&tag);
            }
            return;
        };
        self.collect(index);
        let had_jobs = self.workers[index].load() > 0;
        self.take_back(index);
        let mut worker = self.workers.swap_remove(index);
        worker.reclaim_bulk(&mut self.board);
        let stderr = worker.link.stderr_tail();
        let has_started = worker.has_answered || worker.load() > 0;
        if has_started {
            self.watch.failed_starts = 0;
            self.watch.replacements =
                [self.watch.replacements[1], self.watch.replacements[2], Some(os::now())];
        }

        let (failure, spoke) = match (worker.exit.take(), &death) {
            (Some(Exit::Condemned { failure, .. }), _) => (failure, false),
            _ if worker.link.channel.gauges().fence.has_caught() => (fenced_out(), false),
            (None, Death::Gone(how)) if had_jobs && !has_started => {
                return self.fail_start(
                    start_failure(&format!("it {how} before its first job")).with_stderr(stderr),
                );
            }
            (_, Death::Gone(how)) => (crash(how, &stderr), !stderr.is_empty()),
            (_, Death::Abandoned) => return,
        };
        let took = os::now().saturating_sub(worker.link.channel.gauges().started.load(Relaxed));
        while let Some(job) = worker.pop_lost() {
            if let Death::Abandoned = death {
                let parcel = &mut self.board.job(job).parcel;
                parcel.retries = 0;
                self.abandoned.extend(parcel.tag.take().map(|tag| (id, tag)));
            }
            self.end_attempt(
                job,
                Outcome { result: Err(failure.clone().with_stderr(stderr.clone())), spoke, took },
            );
        }
    }

    /// Has the supervisor end once every job has.
    pub(in crate::pool) fn close(&mut self) {
        self.watch.is_closing = true;
        self.watch.wants_suspension = false;
        self.alert();
    }

    /// Whether the workers are stopped, or running, as wanted. If not, `waker` learns when they are.
    pub(in crate::pool) fn poll_suspension(&mut self, waker: &Waker) -> bool {
        let is_settled = self.watch.wants_suspension == self.watch.suspended_since.is_some();
        if !is_settled {
            self.watch.awaiting_suspension.push(waker.clone());
        }
        is_settled
    }

    pub(in crate::pool) fn want_suspension(&mut self, wanted: bool) {
        self.watch.wants_suspension = wanted;
        self.board.wakeups.append(&mut self.watch.awaiting_suspension);
        self.alert();
    }

    /// Call after stopping the workers, and before continuing them: their clocks are moved on.
    pub(in crate::pool) fn set_suspended(&mut self, is_suspended: bool, now: Nanos) {
        if let Some(since) =
            mem::replace(&mut self.watch.suspended_since, is_suspended.then_some(now))
        {
            for worker in &mut self.workers {
                let moved_on = |started: Nanos| Some(started.saturating_add(now - since).min(now));
                let _always =
                    worker.link.channel.gauges().started.fetch_update(Relaxed, Relaxed, moved_on);
                worker.watched = None;
                if let Some(Exit::Retiring { deadline }) = &mut worker.exit {
                    *deadline = None;
                }
            }
        }
        self.board.wakeups.append(&mut self.watch.awaiting_suspension);
    }
}

fn start_failure(cause: &str) -> Failure {
    Failure::new(FailureKind::Crash, format_args!("cannot start a worker: {cause}"))
}

/// Rust aborts on a stack overflow and on a failed allocation, and only stderr tells them apart.
fn crash(how: &str, stderr: &str) -> Failure {
    let last_words = |text| how.contains("SIGABRT") && stderr.contains(text);
    if last_words("fatal runtime error: stack overflow") {
        Failure::new(FailureKind::Crash, format_args!("stack overflow: the worker {how}"))
    } else if last_words("memory allocation of ") {
        Failure::new(
            FailureKind::OutOfMemory,
            format_args!("a memory allocation failed: the worker {how}"),
        )
    } else {
        Failure::new(FailureKind::Crash, format_args!("the worker {how}"))
    }
}
