//! The thread that stores a service's schedules and fires them.
//!
//! It follows the store's changes into a copy in memory, so that idle schedules cost nothing. Every
//! write is conditional on the revision in that copy. When services race, one wins, and the others
//! read what it wrote.

mod agenda;
mod declared;

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::control::Shared;
use super::observe::{self, Outage};
use crate::blocking::block_until;
use crate::queue::store::*;
use crate::queue::{Entry, SCHEDULES_AT_ONCE, Signal, read_changes};
use crate::schedule::{Step, Timetable};
use crate::{Error, JobId, JobState, ServiceInfo};
use agenda::Agenda;
use declared::Declarations;
pub(super) use declared::declarations;

/// The pause between looks at a schedule that waits for something which is not announced: another
/// service's end, or room in a queue.
const PATIENCE: Millis = 1000;
/// A time this shortly before a service's start may be about to be fired by another, and so does not
/// count as missed.
const HANDOVER: Millis = 250;
/// The copy is made afresh this often and after any error. That drops removed schedules, and notices
/// a store that has gone back to an earlier state.
const RELOAD_INTERVAL: Duration = Duration::from_secs(300);
const AT_ONCE: Millis = 0;

struct Scheduler {
    shared: Arc<Shared>,
    declared: Declarations,
    /// The stored schedules that this service declares, or that were added for one of its tasks.
    known: HashMap<String, Known>,
    agenda: Agenda,
    seen: Revision,
    next_reload: Instant,
    on_duty: Millis,
    /// Read at most once a round, and after the schedules, so that it has whoever they name.
    services: Option<Vec<ServiceInfo>>,
}

struct Known {
    entry: Entry,
    table: Timetable,
    was_refused: bool,
}

enum Plan {
    /// Until the schedule changes.
    Rest,
    LookAgain(Millis),
    Register(Entry),
    Write(ScheduleWrite),
}

/// Returns once the declared schedules are stored, and what was due has been enqueued.
pub(super) fn start(shared: &Arc<Shared>, declared: Declarations) -> Result<(), Error> {
    let mut scheduler = Scheduler {
        shared: Arc::clone(shared),
        declared,
        known: HashMap::default(),
        agenda: Agenda::default(),
        seen: 0,
        next_reload: Instant::now(),
        on_duty: millis_of(shared.store().clock_now()?) - HANDOVER,
        services: None,
    };
    while scheduler.declared.values().any(|declared| !declared.is_registered) {
        scheduler.round()?;
    }
    scheduler.round()?;
    shared.spawn("taskyard-timer", move |_| scheduler.run())
}

impl Scheduler {
    fn run(mut self) {
        let (change, notice, mut outage) = (Signal::new(), Signal::new(), Outage::default());
        self.shared.subscribe(notice.waker());
        while self.shared.orders().deadline.is_none() {
            // This wakes it every second too, in case the store's clock has jumped.
            self.shared.store().watch(Topic::Schedules, change.waker());
            match self.round() {
                Ok(wake_at) => {
                    outage.end();
                    block_until(wake_at, |waker| {
                        let poll = change.poll(waker);
                        if poll.is_ready() { poll } else { notice.poll(waker) }
                    });
                }
                Err(error) => {
                    self.next_reload = Instant::now();
                    let pause = outage.failed("firing schedules", &error);
                    block_until(Some(Instant::now() + pause), |waker| notice.poll(waker));
                }
            }
        }
    }

    /// Reads what has changed and does what is due. Returns when more will be.
    fn round(&mut self) -> Result<Option<Instant>, Error> {
        let shared = Arc::clone(&self.shared);
        if Instant::now() >= self.next_reload {
            (self.known, self.agenda, self.seen) = Default::default();
            self.declared.keys().for_each(|name| self.agenda.set(name, AT_ONCE));
            self.next_reload = Instant::now() + RELOAD_INTERVAL;
        }
        let mut seen = self.seen;
        let now = read_changes(shared.store(), &mut seen, |stored| self.learn(stored))?;
        let read_at = Instant::now();
        (self.seen, self.services) = (seen, None);
        for names in self.agenda.take_due(now).chunks(SCHEDULES_AT_ONCE) {
            self.attend(names, now)?;
        }
        Ok(self.agenda.first_time().and_then(|time| read_at.checked_add(duration_of(time - now))))
    }

    fn learn(&mut self, stored: StoredSchedule) {
        let name = stored.name.clone();
        self.known.remove(&name);
        match self.examine(stored) {
            Ok(Some(known)) => {
                self.agenda.set(&name, AT_ONCE);
                self.known.insert(name, known);
            }
            Ok(None) => {}
            Err(error) => {
                observe::trouble("leaving a schedule to other services", &error);
                self.declared.remove(&name);
            }
        }
    }

    /// `None` for a schedule that is not this service's to fire.
    fn examine(&self, stored: StoredSchedule) -> Result<Option<Known>, Error> {
        let entry = Entry::read(stored)?;
        let (definition, is_added) =
            (&entry.document.definition, entry.document.declared_by.is_none());
        let table = match self.declared.get(&entry.name) {
            // It is used only while the stored definition is this service's.
            Some(declared) => declared.table.clone(),
            None if is_added && self.shared.catalog.knows(&definition.task) => {
                definition.timetable(&entry.name)?
            }
            None => return Ok(None),
        };
        Ok(Some(Known { entry, table, was_refused: false }))
    }

    fn attend(&mut self, names: &[String], now: Millis) -> Result<(), Error> {
        let (mut writes, mut are_registrations) = (Vec::new(), Vec::new());
        for name in names {
            let plan = self.plan(name, now)?;
            let is_registration = matches!(plan, Plan::Register(_));
            match plan {
                Plan::Rest => {}
                Plan::LookAgain(time) => self.agenda.set(name, time),
                Plan::Register(entry) => writes.push(entry.write()),
                Plan::Write(write) => writes.push(write),
            }
            are_registrations.resize(writes.len(), is_registration);
        }
        if writes.is_empty() {
            return Ok(());
        }
        let answers = self.shared.store().schedule_write(&writes)?;
        for ((write, is_registration), answer) in writes.iter().zip(are_registrations).zip(answers)
        {
            let name = &write.name;
            match answer {
                Written::Done(_) => {
                    if let Some(declared) = self.declared.get_mut(name) {
                        declared.is_registered |= is_registration;
                    }
                }
                Written::Outdated => {
                    self.known.remove(name);
                    self.agenda.set(name, AT_ONCE);
                    if let Some(stored) = self.shared.store().schedule_get(name)? {
                        self.learn(stored);
                    }
                }
                Written::Refused(error) => {
                    let known = self.known.get_mut(name);
                    if known.is_some_and(|known| !std::mem::replace(&mut known.was_refused, true)) {
                        observe::trouble(&format!("firing schedule `{name}`"), &error);
                    }
                    self.agenda.set(name, now + PATIENCE);
                }
            }
        }
        Ok(())
    }

    fn plan(&mut self, name: &str, now: Millis) -> Result<Plan, Error> {
        if let Some(plan) = self.plan_registration(name, now)? {
            return Ok(plan);
        }
        let Some(Known { entry, table, .. }) = self.known.get(name) else { return Ok(Plan::Rest) };
        let document = &entry.document;
        if document.is_paused {
            return Ok(Plan::Rest);
        }
        match entry.current.filter(|_| !document.definition.timing.overlap) {
            Some(run) if document.stray_run == Some(run) => {
                self.cancel_if_stranded(run)?;
                return Ok(Plan::LookAgain(now + PATIENCE));
            }
            Some(_) => return Ok(Plan::Rest),
            None => {}
        }
        let moved_to = |cursor| {
            let mut entry = entry.clone();
            entry.document.cursor = cursor;
            entry
        };
        let step_at =
            |time| (time, table.step(document.cursor, entry.ending(), time, self.on_duty));
        let (time, step) = match step_at(now) {
            (_, Step::WaitUntil(due)) if due - table.lead() <= now => step_at(due),
            step => step,
        };
        Ok(match step {
            Step::WaitUntil(due) => Plan::LookAgain(due - table.lead()),
            Step::Fire(cursor) => Plan::Write(moved_to(cursor).write_with_run(time)),
            Step::Skip(cursor) => Plan::Write(moved_to(cursor).write()),
        })
    }

    /// `None` unless this service declares the schedule, and the store does not say so.
    fn plan_registration(&mut self, name: &str, now: Millis) -> Result<Option<Plan>, Error> {
        let Some(declared) = self.declared.get(name) else { return Ok(None) };
        let (id, stored) = (self.shared.id.0, self.known.get(name).map(|known| &known.entry));
        let same = stored.filter(|entry| entry.document.definition == declared.definition);
        let is_listed =
            |entry: &Entry| entry.document.declared_by.iter().flatten().any(|&it| it == id);
        if declared.is_registered && same.is_some_and(is_listed) {
            return Ok(None);
        }
        // A service counts until it is reaped: just after an outage, every lease looks expired.
        let services = cached_services(&mut self.services, &self.shared)?;
        let declarers = stored.iter().flat_map(|entry| entry.declarers(services));
        let mut others: Vec<_> =
            declarers.map(|other| other.0).filter(|&other| other != id).collect();
        if same.is_none() {
            if declared.is_registered && !others.is_empty() {
                return Ok(Some(Plan::LookAgain(now + PATIENCE)));
            }
            others.clear();
        }
        let mut entry =
            Entry::define(stored.cloned(), name, &declared.definition, &declared.table, now);
        others.push(id);
        entry.document.declared_by = Some(others);
        Ok(Some(Plan::Register(entry)))
    }

    /// A run of an earlier definition must not hold up its schedule for ever.
    fn cancel_if_stranded(&mut self, run: JobId) -> Result<(), Error> {
        let store = self.shared.store();
        let Some(job) = store.job_get(&[run])?.pop() else { return Ok(()) };
        let can_run = |service: &ServiceInfo| {
            service.tasks.contains(&job.task) && service.queues.contains_key(&job.queue)
        };
        let services = cached_services(&mut self.services, &self.shared)?;
        if job.state != JobState::Running && !services.iter().any(can_run) {
            store.job_change(&[run], Change::Cancel)?;
        }
        Ok(())
    }
}

fn cached_services<'a>(
    cache: &'a mut Option<Vec<ServiceInfo>>,
    shared: &Shared,
) -> Result<&'a [ServiceInfo], Error> {
    Ok(match cache {
        Some(services) => services,
        None => cache.insert(shared.store().service_list()?),
    })
}
