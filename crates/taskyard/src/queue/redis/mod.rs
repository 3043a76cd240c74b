//! The store on a Redis or Valkey server.
//!
//! Each operation is one script, on a fixed set of keys in one hash slot. What a script costs is
//! mostly the commands that it runs, so jobs that are alike are stored, claimed and finished as one
//! *run*, whose arguments Lua only ever cuts at offsets. `lua/runs.lua` has the rest.

mod discovery;
mod enqueue;
mod exchange;
mod fault;
mod ledger;
mod link;
mod news;
mod record;
mod reports;
mod schedules;
mod scripts;
mod search;
mod server;
#[cfg(test)]
mod tests;
mod url;
mod wire;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use parking_lot::Mutex;
use redis::{FromRedisValue, Value};

use super::store::*;
use super::{Cursor, Filter, HeldTag, JobId, JobInfo, Minute, Missing, Page, QueueInfo, Rules};
use super::{ServiceId, ServiceInfo};
use crate::{Error, ErrorKind};
use enqueue::KnownRules;
use fault::Fault;
use ledger::Ledger;
use link::{Call, Link};
use news::News;
use scripts::Effect;
pub(super) use url::RedisUrl;
use wire::Writer;

/// The most jobs that one call prunes, beyond as many as it finishes.
const PRUNE_STEP: usize = 1024;
/// One call imports no further job once it has this many bytes.
const IMPORT_BYTES: usize = 1 << 20;

pub(crate) struct Redis {
    link: Arc<Link>,
    news: News,
    rules: Mutex<Arc<KnownRules>>,
    /// An exchange takes its own out while it runs.
    ledgers: Mutex<HashMap<(ServiceId, String), Ledger>>,
    /// If the server loses the store, the next one goes on from this id, and with these rules.
    highest_id: AtomicU64,
}

impl Redis {
    pub fn open(url: RedisUrl, missing: Missing) -> Result<Self, Error> {
        let link = Arc::new(Link::new(url));
        let open = || {
            if !link.standing()?.is_durable && !link.url.is_relaxed {
                let problem = "the server would lose jobs in a restart; set its `appendonly` to `yes`, \
                               give it a replica, or add `?durability=relaxed` to the URL";
                return Err(Fault::Refused(ErrorKind::Config, problem.into()));
            }
            let rules = Mutex::new(Arc::new(KnownRules::parse("{}".into())?));
            let news = News::new(Arc::clone(&link));
            let store = Self {
                link: Arc::clone(&link),
                news,
                rules,
                ledgers: Mutex::default(),
                highest_id: AtomicU64::new(0),
            };
            store.create(missing)?;
            store.update_rules(&|_| {})?;
            Ok(store)
        };
        open().map_err(|fault| fault.harmless().into_error(&link.url.name))
    }

    fn create(&self, missing: Missing) -> Result<(), Fault> {
        let call = self.link.call(&scripts::CREATE).arg(missing == Missing::Create);
        let call = call.arg(self.highest_id.load(Ordering::Relaxed)).arg(&self.rules.lock().json);
        let (kind, problem) = match &*wire::decode::<String>(self.link.send(&call)?)? {
            scripts::FORMAT => return Ok(()),
            "missing" => (ErrorKind::NotFound, "the server has none under this `prefix`"),
            other if other.starts_with("taskyard ") => {
                (ErrorKind::Incompatible, "it was made by a newer version of taskyard")
            }
            _ => (ErrorKind::Incompatible, "its keys hold something else; choose another `prefix`"),
        };
        Err(Fault::Refused(kind, problem.into()))
    }

    fn note(&self, id: JobId) -> JobId {
        self.highest_id.fetch_max(id.0, Ordering::Relaxed);
        id
    }

    fn send(&self, call: &Call) -> Result<Value, Fault> {
        let began = Instant::now();
        loop {
            let reply = self.link.send(call);
            let has_time = || began.elapsed() < self.link.url.timeout;
            match reply {
                Err(Fault::NoStore) if has_time() => {
                    self.create(Missing::Create).map_err(Fault::harmless)?;
                    tracing::error!(
                        store = self.link.url.name,
                        "the server lost the store, which is now empty"
                    );
                }
                Err(Fault::OutOfMemory) if has_time() && self.make_room()? => {}
                Err(fault) if call.effect() != Effect::AddsJobs => return Err(fault.harmless()),
                reply => return reply,
            }
        }
    }

    fn ask<T: FromRedisValue>(&self, call: &Call) -> Result<T, Fault> {
        wire::decode(self.send(call)?)
    }

    /// Finished jobs give way to new ones, or a full server would stay full after it was drained.
    fn make_room(&self) -> Result<bool, Fault> {
        Ok(self.prune(Retention { jobs: 0, age: Duration::ZERO })?.1)
    }

    /// Returns whether there may be more to delete, and whether any job was deleted.
    fn prune(&self, retention: Retention) -> Result<(bool, bool), Fault> {
        let call = self.link.call(&scripts::TIDY).arg(retention.jobs).arg(millis_in(retention.age));
        self.ask(&call.arg(PRUNE_STEP).arg(millis_in(HISTORY_KEPT)))
    }

    fn update_rules(&self, change: &dyn Fn(&mut Rules)) -> Result<Rules, Fault> {
        let mut call = self.link.call(&scripts::RULES);
        loop {
            let (is_swapped, json): (bool, _) = self.ask(&call)?;
            let current = Arc::new(KnownRules::parse(json)?);
            *self.rules.lock() = Arc::clone(&current);
            let mut rules = current.rules.clone();
            if !is_swapped {
                change(&mut rules);
            }
            if rules == current.rules {
                return Ok(rules);
            }
            call = self
                .link
                .call(&scripts::RULES)
                .arg(&current.json)
                .arg(wire::to_json(&rules))
                .lasting();
        }
    }

    fn import(&self, jobs: &[JobInfo]) -> Result<(), Fault> {
        let mut jobs = jobs.iter().peekable();
        while jobs.peek().is_some() {
            let (mut call, mut bytes) = (self.link.call(&scripts::IMPORT).lasting(), 0);
            while bytes < IMPORT_BYTES
                && let Some(job) = jobs.next()
            {
                if job.id.0.max(job.turn) > wire::HIGHEST_ID / 2 {
                    let problem = format!("the id of job {} is too high for Redis", job.id);
                    return Err(Fault::Refused(ErrorKind::TooLarge, problem));
                }
                let parts = record::write_job(job);
                bytes += parts.iter().map(Vec::len).sum::<usize>();
                call.command.arg(parts);
            }
            call.allow_for(bytes, 0);
            self.send(&call)?;
        }
        Ok(())
    }

    fn reap(&self) -> Result<u64, Fault> {
        let mut lost = 0;
        loop {
            let (jobs, has_more): (u64, bool) = self.ask(&self.link.call(&scripts::DISMISS))?;
            lost += jobs;
            if !has_more {
                return Ok(lost);
            }
        }
    }

    fn reported<T>(&self, result: Result<T, Fault>) -> Result<T, Error> {
        result.map_err(|fault| fault.into_error(&self.link.url.name))
    }

    fn run<T: FromRedisValue>(&self, call: Call) -> Result<T, Error> {
        self.reported(self.ask(&call))
    }
}

impl Store for Redis {
    fn url(&self) -> String {
        self.link.url.text.clone()
    }

    fn name(&self) -> String {
        self.link.url.name.clone()
    }

    fn clock_now(&self) -> Result<SystemTime, Error> {
        self.run(self.link.call(&scripts::CLOCK)).map(time_of)
    }

    fn clock_advance(&self, by: Duration) -> Result<(), Error> {
        self.run(self.link.call(&scripts::CLOCK).arg(millis_in(by)).lasting())
    }

    fn job_enqueue(&self, batches: &[&[NewJob]]) -> Result<Enqueued, Error> {
        self.reported(self.enqueue(batches))
    }

    fn job_exchange(&self, exchange: &Exchange<'_>) -> Result<Exchanged, Error> {
        self.reported(self.exchange(exchange))
    }

    fn job_change(&self, ids: &[JobId], change: Change) -> Result<u64, Error> {
        let name = match change {
            Change::Cancel => "cancel",
            Change::Retry => "retry",
            Change::Delete => "delete",
        };
        self.run(self.link.call(&scripts::CHANGE).arg(name).arg(wire::write_ids(ids)).lasting())
    }

    fn job_get(&self, ids: &[JobId]) -> Result<Vec<JobInfo>, Error> {
        self.reported(self.get(ids))
    }

    fn job_list(
        &self,
        filter: &Filter,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Page, Error> {
        self.reported(self.page(filter, after, limit))
    }

    fn job_import(&self, jobs: &[JobInfo]) -> Result<(), Error> {
        self.reported(self.import(jobs))
    }

    fn job_prune(&self, retention: Retention) -> Result<bool, Error> {
        Ok(self.reported(self.prune(retention))?.0)
    }

    fn queue_list(&self) -> Result<Vec<QueueInfo>, Error> {
        self.reported(self.queues())
    }

    fn queue_pause(&self, queue: &str, is_paused: bool) -> Result<(), Error> {
        self.run(
            self.link
                .call(&scripts::PAUSE)
                .arg(Writer::new().name(queue).0)
                .arg(is_paused)
                .lasting(),
        )
    }

    fn queue_history(&self, span: Duration) -> Result<Vec<Minute>, Error> {
        self.reported(self.history(span))
    }

    fn tag_list_held(&self, queue: Option<&str>, limit: usize) -> Result<Vec<HeldTag>, Error> {
        self.reported(self.held_tags(queue, limit))
    }

    fn rules_update(&self, change: &dyn Fn(&mut Rules)) -> Result<Rules, Error> {
        self.reported(self.update_rules(change))
    }

    /// It waits for a replica: a new primary that had missed it would reap the service early.
    fn service_renew(
        &self,
        service: ServiceId,
        profile: &Profile,
        lease: Duration,
    ) -> Result<Renewal, Error> {
        let call =
            self.link.call(&scripts::RENEW).arg(&service.0.to_be_bytes()).arg(millis_in(lease));
        Ok(match self.run(call.arg(wire::to_json(profile)).lasting())? {
            0u8 => Renewal::Fresh,
            1 => Renewal::Late,
            _ => Renewal::InTime,
        })
    }

    fn service_reap(&self) -> Result<u64, Error> {
        self.reported(self.reap())
    }

    fn service_remove(&self, service: ServiceId) -> Result<(), Error> {
        self.ledgers.lock().retain(|(owner, _), _| *owner != service);
        self.run(self.link.call(&scripts::DISMISS).arg(&service.0.to_be_bytes()))
    }

    fn service_list(&self) -> Result<Vec<ServiceInfo>, Error> {
        self.reported(self.services())
    }

    fn schedule_get(&self, name: &str) -> Result<Option<StoredSchedule>, Error> {
        Ok(self.reported(self.schedules(self.link.call(&scripts::SCHEDULES).arg(name)))?.0.pop())
    }

    fn schedule_list(
        &self,
        after: Revision,
        limit: usize,
    ) -> Result<(Vec<StoredSchedule>, Millis), Error> {
        let call = self.link.call(&scripts::SCHEDULES).arg(&after.to_be_bytes());
        self.reported(self.schedules(call.arg(limit.min(1 << 31))))
    }

    fn schedule_write(&self, writes: &[ScheduleWrite]) -> Result<Vec<Written>, Error> {
        self.reported(self.write_schedules(writes))
    }

    fn watch(&self, topic: Topic<'_>, waker: &Waker) {
        self.news.watch(topic, waker);
    }
}
