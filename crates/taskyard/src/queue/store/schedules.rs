//! What a store keeps of a schedule, and how that is changed.

use super::{Millis, NewJob};
use crate::Error;
use crate::queue::{JobId, JobState};

/// A job whose unique key is this, followed by a schedule's name, is a *run* of that schedule.
pub(crate) const RUN_KEY_PREFIX: &str = "taskyard.schedule:";

/// Orders all changes to a store's schedules. Each change takes a higher one, from 1 on.
pub(crate) type Revision = u64;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoredSchedule {
    pub name: String,
    /// That of its latest change.
    pub revision: Revision,
    pub record: ScheduleRecord,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ScheduleRecord {
    /// The definition and the cursor: text that a store gives back byte for byte, and never reads.
    pub document: String,
    /// The run that was enqueued last, until it ends.
    pub current: Option<JobId>,
    /// The run that ended last.
    pub last: Option<EndedRun>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct EndedRun {
    pub job: JobId,
    /// Succeeded, dead or cancelled. A run that is deleted before it ends counts as cancelled.
    pub state: JobState,
    /// When it was last claimed, if ever: its `started_at` as it was before this ending.
    pub claimed_at: Option<Millis>,
    pub ended_at: Millis,
}

/// Creates, replaces or removes one schedule, if nothing has changed it since it was read.
#[derive(Clone, Debug)]
pub(crate) struct ScheduleWrite {
    pub name: String,
    /// The revision that it must have. `None` if it must not exist.
    pub expected: Option<Revision>,
    /// `None` removes it, and leaves its runs alone.
    pub record: Option<ScheduleRecord>,
    /// Enqueued in the same step, just as by `job_enqueue`. The id that this gives, even if it is that
    /// of the key's holder, is stored as the record's `current`.
    pub run: Option<NewJob>,
}

#[derive(Debug)]
pub(crate) enum Written {
    /// With the run's id, if there was a run.
    Done(Option<JobId>),
    /// The revision was not the expected one. Nothing was done.
    Outdated,
    /// The queue's limits refused the run. Nothing was done.
    Refused(Error),
}
