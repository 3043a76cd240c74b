//! The limits on time and memory, and the kills that enforce them.

use std::mem;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use bytesize::ByteSize;
use humantime::format_duration;

use super::round::ROUND;
use super::worker::Exit;
use super::{Dispatcher, Plan};
use crate::os::{self, Nanos};
use crate::pool::link::WorkerId;
use crate::task::{Failure, FailureKind};

impl Dispatcher {
    /// Holds a worker's oldest job to its deadline: for starting, or for ending.
    pub(super) fn inspect(&mut self, index: usize, now: Nanos, plan: &mut Plan) {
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

    pub(super) fn plan_exits(&mut self, now: Nanos, plan: &mut Plan) {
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
}
