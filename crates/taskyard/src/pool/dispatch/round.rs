//! The supervisor's rounds: when it makes one, and what it is to do after it.

use std::mem;

use super::Dispatcher;
use super::worker::Worker;
use crate::os::Nanos;
use crate::pool::link::WorkerId;

/// While jobs flow, the supervisor looks this often, so submitting one need not wake it.
pub(super) const ROUND: Nanos = 1_000_000;
/// Memory that a burst took is given back after this long without a new job.
const TIDY_AFTER: Nanos = 200 * ROUND;
#[derive(Default)]
pub(super) struct Round {
    /// A job has been sent since the last round.
    is_active: bool,
    /// A caller has moved jobs along since the last round, and has not gone to sleep.
    pub is_attended: bool,
    /// The supervisor's next round is at most `ROUND` away.
    is_ticking: bool,
    is_alerted: bool,
    tidy_at: Option<Nanos>,
    is_closing: bool,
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
    pub(super) fn is_due(&mut self, deadline: Nanos, now: Nanos) -> bool {
        if now < deadline {
            self.wake_by(deadline);
        }
        now >= deadline
    }
}

impl Dispatcher {
    /// Has the supervisor make a round now.
    pub(super) fn alert(&mut self) {
        if !mem::replace(&mut self.round.is_alerted, true) {
            self.board.wakeups.push(self.alarm.clone());
        }
    }

    #[inline]
    pub(super) fn note_activity(&mut self) {
        self.round.is_active = true;
        if !self.round.is_ticking {
            self.alert();
        }
    }

    /// Says whether a caller is about to move jobs along, or to sleep.
    #[inline]
    pub(in crate::pool) fn set_attended(&mut self, is_attended: bool) {
        self.round.is_attended = is_attended;
    }

    /// Begins a round, during which alerts are needless. Returns whether jobs wait for the parent
    /// while no caller attends to them.
    pub(in crate::pool) fn begin_round(&mut self) -> bool {
        self.round.is_alerted = true;
        !mem::take(&mut self.round.is_attended) && self.has_backlog()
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
        self.staffing.no_hiring_until.take_if(|until| plan.is_due(*until, now));
        self.pump();
        if self.suspension.is_wanted != self.suspension.is_on() {
            plan.suspend = Some(self.suspension.is_wanted);
        }
        if !self.suspension.is_on() {
            (0..self.workers.len()).for_each(|index| self.inspect(index, now, &mut plan));
            self.rebalance(now);
        }
        if self.round.is_closing && self.board.unfinished() == 0 {
            self.workers.iter_mut().for_each(|worker| worker.dismiss(&mut self.board.wakeups));
            plan.is_over = self.workers.is_empty();
        }
        if self.has_room_for_waiters() {
            self.board.lobby.invite_more(&mut self.board.wakeups);
            self.round.is_active = true;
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
        let is_watchful = !self.suspension.is_on() && self.workers.iter().any(has_unstarted);
        self.round.is_ticking =
            mem::take(&mut self.round.is_active) || is_watchful || plan.hire > 0;
        if self.round.is_ticking {
            plan.wake_by(now + ROUND);
            self.round.tidy_at = Some(now + TIDY_AFTER);
        } else if self.round.tidy_at.take_if(|at| plan.is_due(*at, now)).is_some() {
            self.tidy(now, &mut plan);
        }
        self.round.is_alerted = false;
        plan
    }

    /// Gives back what a burst of jobs took.
    fn tidy(&mut self, now: Nanos, plan: &mut Plan) {
        self.board.shrink();
        plan.kill.extend(self.staffing.spares.drain(..).map(|spare| spare.id));
        for worker in &mut self.workers {
            worker.reclaim_bulk(&mut self.board);
            if worker.is_idle() {
                worker.link.channel.bulk().trim();
            } else if worker.exit.is_none() {
                // Nothing announces the end of a long job, or of reading its result.
                plan.wake_by(*self.round.tidy_at.insert(now + TIDY_AFTER));
            }
        }
    }

    /// Has the supervisor end once every job has.
    pub(in crate::pool) fn close(&mut self) {
        self.round.is_closing = true;
        self.suspension.is_wanted = false;
        self.alert();
    }
}
