//! What a store tells about its schedules.

use std::time::SystemTime;

use super::Entry;
use crate::queue::store::{Millis, time_of};
use crate::queue::{JobId, JobState, ServiceInfo};
use crate::schedule::{Timetable, Timing};

const TIMES_SHOWN: usize = 5;

/// A stored schedule. Times are on the store's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScheduleInfo {
    /// Its name.
    pub name: String,
    /// The name of the task that it runs.
    pub task: String,
    /// The arguments of each run, as JSON text.
    pub args: String,
    /// The name of the queue that its runs go to.
    pub queue: String,
    /// When it is due.
    pub timing: Timing,
    /// Whether somebody has [paused](crate::Queue::pause_schedule) it.
    pub is_paused: bool,
    /// Whether it comes from an attribute or a configuration file, instead of being
    /// [added](crate::Queue::add_schedule).
    pub is_declared: bool,
    /// Whether a live service looks after it. If none does, it does not fire.
    pub is_served: bool,
    /// The run that was enqueued last, until it ends.
    pub current: Option<JobId>,
    /// The run that ended last.
    pub last: Option<LastRun>,
    /// Its next five due times, of which the first may have passed. A paused schedule has none. A
    /// fixed delay has one, and none until its current run has ended.
    pub next: Vec<SystemTime>,
}

/// How a schedule's run ended. This is kept even after the job has been pruned.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LastRun {
    /// The job, which has the result or the cause of the failure.
    pub job: JobId,
    /// [`Succeeded`](JobState::Succeeded), [`Dead`](JobState::Dead) or
    /// [`Cancelled`](JobState::Cancelled).
    pub state: JobState,
    /// When a service last took it up, unless it was cancelled before that.
    pub started_at: Option<SystemTime>,
    /// When it ended.
    pub ended_at: SystemTime,
}

impl ScheduleInfo {
    /// `services` are the live ones.
    pub(super) fn of(entry: Entry, services: &[ServiceInfo], now: Millis) -> Self {
        let is_declared = entry.document.declared_by.is_some();
        let definition = &entry.document.definition;
        let is_served = match is_declared {
            true => entry.declarers(services).next().is_some(),
            false => services
                .iter()
                .any(|service| service.is_scheduling && service.tasks.contains(&definition.task)),
        };
        // A zone that this machine does not know leaves the times unknown, and hides nothing else.
        let table = Timetable::of(&definition.timing).ok().filter(|_| !entry.document.is_paused);
        let next = table.map_or_else(Vec::new, |table| {
            let (is_running, on_duty) = (entry.current.is_some(), if is_served { 0 } else { now });
            let times =
                table.upcoming(entry.document.cursor, entry.ending(), is_running, now, on_duty);
            times.take(TIMES_SHOWN).map(time_of).collect()
        });
        let Entry { name, document, current, last, .. } = entry;
        Self {
            name,
            task: document.definition.task,
            args: document.definition.args,
            queue: document.definition.queue,
            timing: document.definition.timing,
            is_paused: document.is_paused,
            is_declared,
            is_served,
            current,
            last: last.map(|run| LastRun {
                job: run.job,
                state: run.state,
                started_at: run.claimed_at.map(time_of),
                ended_at: time_of(run.ended_at),
            }),
            next,
        }
    }
}
