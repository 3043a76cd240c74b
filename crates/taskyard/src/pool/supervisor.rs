//! The pool's own thread. It does all that callers should not wait for: it starts, kills and
//! measures workers, and moves jobs along while no caller does.

use std::time::Duration;

use super::dispatch::Plan;
use super::host::{Host, StartError};
use super::link::WorkerId;
use super::shared::Shared;
use crate::os::{self, Nanos};

const MEMORY_INTERVAL: Nanos = 10_000_000;

pub(super) fn supervise(shared: &Shared, mut host: Box<dyn Host>) {
    let mut deaths = Vec::new();
    let (mut next_id, mut next_reading): (WorkerId, Nanos) = (0, 0);
    loop {
        let mut locked = shared.lock();
        let is_unattended = locked.begin_round();
        for (id, death) in deaths.drain(..) {
            locked.died(id, death);
        }
        let mut is_busy = false;
        if is_unattended {
            let before = locked.board.unfinished();
            (locked, _) =
                shared.attend(locked, |dispatcher| (!dispatcher.has_backlog()).then_some(()));
            is_busy = locked.board.unfinished() + 16 < before && locked.expects_result_soon();
        }
        let now = os::now();
        let mut plan = locked.plan(now);
        drop(locked);
        if plan.is_over {
            return;
        }

        if !plan.kill.is_empty() {
            host.kill(&plan.kill);
        }
        is_busy |= suspend(shared, &mut *host, &plan);
        is_busy |= hire(shared, &mut *host, plan.hire, &mut next_id);
        if !plan.measure.is_empty() {
            if now >= next_reading {
                let readings = host.measure(&plan.measure);
                shared.lock().measured(readings, now);
                next_reading = now + MEMORY_INTERVAL.max((os::now() - now) * 20);
            }
            plan.wake_by(next_reading);
        }
        let limit =
            if is_busy { Some(0) } else { plan.wake_at.map(|at| at.saturating_sub(os::now())) };
        host.wait(limit.map(Duration::from_nanos), &mut deaths);
    }
}

/// Returns whether anything changed.
fn suspend(shared: &Shared, host: &mut dyn Host, plan: &Plan) -> bool {
    let Some(is_suspended) = plan.suspend else { return false };
    if is_suspended {
        host.suspend(true);
    }
    shared.lock().set_suspended(is_suspended, os::now());
    if !is_suspended {
        host.suspend(false);
    }
    true
}

/// Returns whether another round is needed at once.
fn hire(shared: &Shared, host: &mut dyn Host, wanted: usize, next_id: &mut WorkerId) -> bool {
    for _ in 0..wanted {
        *next_id += 1;
        match host.start(*next_id) {
            Ok(link) => shared.lock().hired(link),
            Err(StartError::Busy) => break,
            Err(StartError::Failed { cause, is_final }) => {
                shared.lock().hiring_failed(&cause, is_final);
                return true;
            }
        }
    }
    false
}
