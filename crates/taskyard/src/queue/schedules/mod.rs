//! Looking at a store's schedules, and changing them. Services fire them.

mod definition;
mod entry;
mod info;

use std::collections::BTreeMap;

use super::store::{Millis, NewJob, ScheduleWrite, StoredSchedule, Written, millis_of};
use super::{JobId, Queue, ServiceInfo, Storable};
use crate::schedule::Timing;
use crate::{Error, ErrorKind, Job};
pub(crate) use definition::{Definition, RunOptions, SCHEDULED_QUEUE, wrong_schedule};
pub(crate) use entry::{Entry, SCHEDULES_AT_ONCE, read_changes};
pub use info::{LastRun, ScheduleInfo};

impl Queue {
    /// Every schedule in the store, by name.
    pub fn schedules(&self) -> Result<Vec<ScheduleInfo>, Error> {
        let mut latest = BTreeMap::new();
        let keep = |stored: StoredSchedule| drop(latest.insert(stored.name.clone(), stored));
        let now = read_changes(self.store(), &mut 0, keep)?;
        let services = self.live_services()?;
        let describe = |stored| Ok(ScheduleInfo::of(Entry::read(stored)?, &services, now));
        latest.into_values().map(describe).collect()
    }

    /// The schedule with this name, if there is one.
    pub fn schedule(&self, name: &str) -> Result<Option<ScheduleInfo>, Error> {
        let Some(entry) = self.schedule_entry(name)? else { return Ok(None) };
        Ok(Some(ScheduleInfo::of(entry, &self.live_services()?, millis_of(self.now()?))))
    }

    /// Stores a schedule that runs `job` at each of its times, until it is removed. Any service that
    /// knows the task fires it.
    ///
    /// Adding a name again changes its definition and keeps its place in time, so a program may do
    /// this at each start. A name that a live service declares is refused, and so is a job with a
    /// `delay`, an `at` or a `unique` key.
    ///
    /// ```
    /// use taskyard::{Queue, Timing, task};
    ///
    /// #[task]
    /// fn send_digest(user: u64) {}
    ///
    /// let queue = Queue::open("memory:")?;
    /// let mondays = Timing::cron("0 8 * * MON").zone("America/Chicago");
    /// queue.add_schedule("digest-7", mondays, send_digest::job(7))?;
    /// assert_eq!(queue.schedules()?[0].next.len(), 5);
    /// # anyhow::Ok(())
    /// ```
    pub fn add_schedule<C: Storable>(
        &self,
        name: &str,
        timing: Timing,
        job: impl Into<Job<C>>,
    ) -> Result<(), Error> {
        self.define_schedule(name, &definition_of(name, timing, job.into())?)
    }

    /// Like [`add_schedule`](Self::add_schedule).
    pub fn add_schedule_async<C: Storable, J: Into<Job<C>>>(
        &self,
        name: &str,
        timing: Timing,
        job: J,
    ) -> impl Future<Output = Result<(), Error>> + Send {
        let (definition, name) = (definition_of(name, timing, job.into()), name.to_owned());
        self.unblock(move |queue| queue.define_schedule(&name, &definition?))
    }

    fn define_schedule(&self, name: &str, definition: &Definition) -> Result<(), Error> {
        let table = definition.timetable(name)?;
        let define = |old: Option<Entry>, now| {
            old.as_ref().map_or(Ok(()), |old| self.refuse_if_declared(old))?;
            let mut entry = Entry::define(old, name, definition, &table, now);
            entry.document.declared_by = None;
            Ok(entry.write())
        };
        self.change_schedule(name, define).map(drop)
    }

    /// Removes a schedule, and returns whether there was one. A run that it has enqueued stays.
    ///
    /// One that a live service declares is refused: pause it, or take it out of that service.
    pub fn remove_schedule(&self, name: &str) -> Result<bool, Error> {
        let remove = |entry: Entry, _| {
            self.refuse_if_declared(&entry)?;
            Ok(ScheduleWrite { record: None, ..entry.write() })
        };
        match self.change_existing_schedule(name, remove) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            removed => removed.map(|_| true),
        }
    }

    /// Keeps a schedule from firing, on every service and across restarts. A run that it has enqueued
    /// goes on. An unknown name is [`ErrorKind::NotFound`].
    pub fn pause_schedule(&self, name: &str) -> Result<(), Error> {
        let pause = |mut entry: Entry, _| {
            entry.document.is_paused = true;
            Ok(entry.write())
        };
        self.change_existing_schedule(name, pause).map(drop)
    }

    /// Undoes [`pause_schedule`](Self::pause_schedule). The times that it passed are not made up for.
    pub fn resume_schedule(&self, name: &str) -> Result<(), Error> {
        let resume = |mut entry: Entry, now| {
            let document = &mut entry.document;
            if std::mem::take(&mut document.is_paused) {
                document.cursor = document.definition.timetable(name)?.resume(document.cursor, now);
            }
            Ok(entry.write())
        };
        self.change_existing_schedule(name, resume).map(drop)
    }

    /// Enqueues a run of a schedule now, even of a paused one. An unknown name is
    /// [`ErrorKind::NotFound`].
    ///
    /// It waits for a run that is under way, unless they may overlap. If a run is already waiting to
    /// start, this returns that one.
    pub fn run_schedule(&self, name: &str) -> Result<JobId, Error> {
        let run =
            self.change_existing_schedule(name, |entry, now| Ok(entry.write_with_run(now)))?;
        Ok(run.expect("the write had a run"))
    }

    fn schedule_entry(&self, name: &str) -> Result<Option<Entry>, Error> {
        self.store().schedule_get(name)?.map(Entry::read).transpose()
    }

    fn live_services(&self) -> Result<Vec<ServiceInfo>, Error> {
        Ok(self.services()?.into_iter().filter(|service| !service.is_expired).collect())
    }

    fn refuse_if_declared(&self, entry: &Entry) -> Result<(), Error> {
        if entry.document.declared_by.is_some()
            && let Some(service) = entry.declarers(&self.live_services()?).next()
        {
            let problem = format_args!(
                "the running service {service} declares it; pause it, or change that service's \
                 code or configuration"
            );
            return Err(wrong_schedule(&entry.name, problem));
        }
        Ok(())
    }

    fn change_existing_schedule(
        &self,
        name: &str,
        change: impl Fn(Entry, Millis) -> Result<ScheduleWrite, Error>,
    ) -> Result<Option<JobId>, Error> {
        let missing =
            || Error::new(ErrorKind::NotFound, format_args!("there is no schedule `{name}`"));
        self.change_schedule(name, |entry, now| change(entry.ok_or_else(missing)?, now))
    }

    /// Reads, changes and writes, until nobody has come between.
    fn change_schedule(
        &self,
        name: &str,
        change: impl Fn(Option<Entry>, Millis) -> Result<ScheduleWrite, Error>,
    ) -> Result<Option<JobId>, Error> {
        loop {
            let now = millis_of(self.now()?);
            let write = change(self.schedule_entry(name)?, now)?;
            match self.store().schedule_write(&[write])?.pop() {
                Some(Written::Done(run)) => return Ok(run),
                Some(Written::Refused(refusal)) => return Err(refusal),
                Some(Written::Outdated) | None => {}
            }
        }
    }
}

fn definition_of<C: Storable>(
    name: &str,
    timing: Timing,
    job: Job<C>,
) -> Result<Definition, Error> {
    if job.unique.is_some() || job.placement.as_ref().is_some_and(|place| place.start.is_some()) {
        let problem = "its job cannot have `delay`, `at` or `unique`; the schedule decides these";
        return Err(wrong_schedule(name, problem));
    }
    Ok(Definition::new(NewJob::of(job)?, timing))
}
