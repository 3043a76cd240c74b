//! A schedule as it is read from a store and written back.

use serde::{Deserialize, Serialize};

use super::Definition;
use crate::queue::store::*;
use crate::queue::{JobId, ServiceId, ServiceInfo};
use crate::schedule::{Cursor, Ending, Timetable};
use crate::{Error, ErrorKind};

/// How many schedules are read or written in one step.
pub(crate) const SCHEDULES_AT_ONCE: usize = 256;

/// What a store keeps of a schedule without reading it, as JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Document {
    pub definition: Definition,
    pub cursor: Cursor,
    pub is_paused: bool,
    /// The services that declare this very definition. `None` for a schedule that was added by a call.
    pub declared_by: Option<Vec<u64>>,
    /// A run that was enqueued for another task or queue than the definition now has.
    pub stray_run: Option<JobId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub name: String,
    /// `None` until it is stored.
    pub revision: Option<Revision>,
    pub document: Document,
    pub current: Option<JobId>,
    pub last: Option<EndedRun>,
}

impl Entry {
    pub fn read(stored: StoredSchedule) -> Result<Self, Error> {
        let StoredSchedule { name, revision, record } = stored;
        let ScheduleRecord { document, current, last } = record;
        let document = serde_json::from_str(&document).map_err(|cause| {
            Error::new(ErrorKind::Store, format_args!("cannot read schedule `{name}`: {cause}"))
        })?;
        Ok(Self { name, revision: Some(revision), document, current, last })
    }

    /// Gives the schedule this definition, whose timetable is `table`. Its past stays, as does a pause.
    pub fn define(
        old: Option<Self>,
        name: &str,
        definition: &Definition,
        table: &Timetable,
        now: Millis,
    ) -> Self {
        let definition = definition.clone();
        let Some(mut entry) = old else {
            let cursor = table.start(now);
            let document = Document {
                definition,
                cursor,
                is_paused: false,
                declared_by: None,
                stray_run: None,
            };
            return Self { name: name.into(), revision: None, document, current: None, last: None };
        };
        let Document { definition: old, cursor, stray_run, .. } = &mut entry.document;
        *cursor = table.take_over(*cursor, &old.timing, &definition.timing, now);
        if (&old.task, &old.queue) != (&definition.task, &definition.queue) {
            *stray_run = entry.current;
        }
        *old = definition;
        entry
    }

    pub fn ending(&self) -> Option<Ending> {
        self.last.map(|EndedRun { claimed_at, ended_at, .. }| Ending { claimed_at, ended_at })
    }

    /// Those of the services that declare it.
    pub fn declarers(&self, services: &[ServiceInfo]) -> impl Iterator<Item = ServiceId> {
        let declared_by = self.document.declared_by.as_deref().unwrap_or_default();
        services.iter().map(|service| service.id).filter(|id| declared_by.contains(&id.0))
    }

    /// Stores it as it is now, unless somebody else was quicker.
    pub fn write(self) -> ScheduleWrite {
        let Self { name, revision, document, current, last } = self;
        let document = serde_json::to_string(&document).expect("it has only text and numbers");
        let record = Some(ScheduleRecord { document, current, last });
        ScheduleWrite { name, expected: revision, record, run: None }
    }

    /// Like [`write`](Self::write), with a run that is due at `time`.
    pub fn write_with_run(self, time: Millis) -> ScheduleWrite {
        let run = Some(self.document.definition.run(&self.name, time_of(time)));
        ScheduleWrite { run, ..self.write() }
    }
}

/// Visits the schedules that have changed since `after`, and moves that on. One that changes
/// meanwhile is visited again. Returns the store's time.
pub(crate) fn read_changes(
    store: &dyn Store,
    after: &mut Revision,
    mut visit: impl FnMut(StoredSchedule),
) -> Result<Millis, Error> {
    loop {
        let (page, now) = store.schedule_list(*after, SCHEDULES_AT_ONCE)?;
        let is_last = page.len() < SCHEDULES_AT_ONCE;
        *after = page.last().map_or(*after, |schedule| schedule.revision);
        page.into_iter().for_each(&mut visit);
        if is_last {
            return Ok(now);
        }
    }
}
