//! How a schedule's cursor moves. Times are milliseconds since 1970.

use std::iter;

use serde::{Deserialize, Serialize};
use taskyard_timing::Rhythm;

use super::Timing;

/// A time that is this far behind was missed even by a service that was running, because its machine
/// slept or its store was away.
const MOST_LATENESS: i64 = 60_000;
/// Long enough for a store to commit twice.
const LEAD: i64 = 25;
/// For a calendar that has run out.
const NEVER: i64 = i64::MAX;

/// Where a schedule stands. It is stored, and so outlasts every service.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    /// When the schedule was first stored.
    since: i64,
    fired_at: Option<i64>,
    /// No earlier time is due.
    due: i64,
}

/// How the latest run to end lay in time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ending {
    pub claimed_at: Option<i64>,
    pub ended_at: i64,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Step {
    WaitUntil(i64),
    /// Enqueue a run, and move on to this cursor.
    Fire(Cursor),
    /// Move on without a run.
    Skip(Cursor),
}

/// A [`Timing`] that has been checked.
#[derive(Clone, Debug)]
pub(crate) struct Timetable {
    rhythm: Rhythm,
    /// With a millisecond added for the clock's rounding, unless it is zero.
    initial_delay: i64,
    overlap: bool,
    catch_up: bool,
}

impl Timetable {
    pub fn of(timing: &Timing) -> Result<Self, String> {
        let rhythm = timing.keys().rhythm().map_err(|problem| problem.message)?;
        let initial_delay = match timing.initial_delay.unwrap_or_default().as_nanos() {
            0 => 0,
            nanos => nanos.div_ceil(1_000_000) as i64 + 1,
        };
        Ok(Self { rhythm, initial_delay, overlap: timing.overlap, catch_up: timing.catch_up })
    }

    /// The cursor of a new schedule.
    pub fn start(&self, now: i64) -> Cursor {
        let earliest = now + self.initial_delay;
        let due = match self.rhythm {
            Rhythm::Delay(_) | Rhythm::Rate(_) => earliest,
            Rhythm::Cron(_) => self.after(earliest, earliest),
        };
        Cursor { since: now, fired_at: None, due }
    }

    /// The cursor of a schedule whose timing goes from `old` to `new`, which is this timetable's.
    pub fn take_over(&self, cursor: Cursor, old: &Timing, new: &Timing, now: i64) -> Cursor {
        let is_same_start = cursor.fired_at.is_some() || old.initial_delay == new.initial_delay;
        if is_same_start && old.has_rhythm_of(new) {
            return cursor;
        }
        let due = match (&self.rhythm, cursor.fired_at) {
            (Rhythm::Delay(_) | Rhythm::Rate(_), None) => self.start(cursor.since).due,
            (Rhythm::Delay(span) | Rhythm::Rate(span), Some(fired_at)) => fired_at + span,
            // It looks back only if the old timing was overdue, so a deploy loses no run and adds none.
            (Rhythm::Cron(_), fired_at) => {
                let earliest = fired_at.unwrap_or(cursor.since + self.initial_delay);
                self.after(cursor.due, earliest.max(now.min(cursor.due - 1)))
            }
        };
        Cursor { due, ..cursor }
    }

    /// The cursor of a schedule that was paused until `now`. Times that it passed are not made up for.
    pub fn resume(&self, cursor: Cursor, now: i64) -> Cursor {
        let due = match self.rhythm {
            _ if cursor.due > now => cursor.due,
            Rhythm::Delay(_) => now,
            Rhythm::Rate(_) | Rhythm::Cron(_) => self.after(cursor.due, now),
        };
        Cursor { due, ..cursor }
    }

    /// What to do at `now`, for a service that has been looking after the schedule since `on_duty`.
    /// Unless runs may overlap, the caller first waits for the latest to end.
    pub fn step(&self, cursor: Cursor, last: Option<Ending>, now: i64, on_duty: i64) -> Step {
        let due = self.due(cursor, last);
        if due > now {
            return Step::WaitUntil(due);
        }
        let next = Cursor { due: self.after(due, now), ..cursor };
        if !self.catch_up && due < on_duty.max(now - MOST_LATENESS) {
            return Step::Skip(next);
        }
        Step::Fire(Cursor { fired_at: Some(now), ..next })
    }

    /// How long before its time a run is enqueued, so that only its claim is left to do then.
    pub fn lead(&self) -> i64 {
        match self.rhythm {
            // If the service stopped in between, the run would start after the downtime.
            _ if !self.catch_up => 0,
            // The run before must have started, or the two would become one.
            Rhythm::Rate(interval) if self.overlap => LEAD.min(interval / 4),
            _ => LEAD,
        }
    }

    /// The times at which runs are due, as far as they can be known. The first may have passed.
    pub fn upcoming(
        &self,
        cursor: Cursor,
        last: Option<Ending>,
        is_running: bool,
        now: i64,
        on_duty: i64,
    ) -> impl Iterator<Item = i64> {
        let is_delay = matches!(self.rhythm, Rhythm::Delay(_));
        let first = match self.step(cursor, last, now, on_duty) {
            _ if is_delay && is_running => None,
            Step::WaitUntil(due) | Step::Skip(Cursor { due, .. }) => Some(due),
            Step::Fire(next) if is_running && !self.overlap && !self.catch_up => Some(next.due),
            Step::Fire(_) => Some(self.due(cursor, last)),
        };
        let following = move |&due: &i64| (!is_delay).then(|| self.after(due, due.max(now)));
        iter::successors(first, following).take_while(|&due| due != NEVER)
    }

    /// The cursor's time, with what the last run means for it.
    fn due(&self, cursor: Cursor, last: Option<Ending>) -> i64 {
        let Some(last) = last else { return cursor.due };
        let covered = match self.rhythm {
            // A run by hand does not cut the initial delay short, nor prolong it.
            Rhythm::Delay(_) if cursor.fired_at.is_none() => None,
            Rhythm::Delay(delay) => return cursor.due.max(last.ended_at + 1 + delay),
            _ if !self.catch_up && !self.overlap => Some(last.ended_at),
            // A run that was taken up late has itself made up for the times before that.
            _ => last.claimed_at,
        };
        covered
            .filter(|&time| time >= cursor.due)
            .map_or(cursor.due, |time| self.after(cursor.due, time))
    }

    /// The first time that is later than `time`. A grid goes through `due`, which is not later.
    fn after(&self, due: i64, time: i64) -> i64 {
        match &self.rhythm {
            Rhythm::Delay(delay) => time + delay,
            Rhythm::Rate(interval) => time + interval - (time - due) % interval,
            Rhythm::Cron(calendar) => calendar.after(time).unwrap_or(NEVER),
        }
    }
}
