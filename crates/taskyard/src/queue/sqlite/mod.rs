//! The store in a SQLite file.
//!
//! What a commit costs is mostly the pages that it writes. So a small enqueue only appends to `jobs`,
//! and the next transaction that needs more *files* those jobs: counts them, and puts them in line.
//! For the same reason consecutive ids share a row wherever they can.

mod bell;
mod by_hand;
mod enqueue;
mod entry;
mod exchange;
mod flow;
mod lock;
mod open;
mod prune;
mod ready;
mod reports;
mod schedules;
mod search;
mod services;
mod spans;
mod sql;
#[cfg(test)]
mod tests;
mod transaction;

use std::path::Path;
use std::task::Waker;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, ffi};

use super::store::*;
use super::url::SqliteUrl;
use super::{Cursor, Filter, HeldTag, JobId, JobInfo, Minute, Page, QueueInfo, Rules};
use super::{ServiceId, ServiceInfo};
use crate::os::TemporaryDirectory;
use crate::{Error, ErrorKind};
use bell::Bell;
use lock::LOCK_TIMEOUT;
use sql::{Begun, Sql};
use transaction::{Transaction, Writer};

/// Connections for reading that are kept open between uses.
const MOST_IDLE_READERS: usize = 4;

pub(crate) struct Sqlite {
    /// Its path is absolute, with no symbolic links.
    url: SqliteUrl,
    /// This lock is fair in the long run, so a busy service cannot starve its own producers.
    writer: Mutex<Writer>,
    readers: Mutex<Vec<Connection>>,
    bell: Bell,
    /// The home of a `memory:` store. It is last so that it goes after the connections.
    directory: Option<TemporaryDirectory>,
}

impl Sqlite {
    fn write<T>(
        &self,
        act: impl FnOnce(&mut Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.write_with(!self.url.is_relaxed, act)
    }

    fn write_with<T>(
        &self,
        is_synced: bool,
        act: impl FnOnce(&mut Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let busy = || rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_BUSY), None);
        let writer = self.writer.try_lock_for(LOCK_TIMEOUT).ok_or_else(busy);
        let (value, news) = writer
            .and_then(|mut writer| {
                writer.set_synced(is_synced).and_then(|()| writer.transact(&self.bell, act))
            })
            .map_err(|cause| failure(&self.url.path, &cause))?;
        news.into_iter().for_each(|channel| self.bell.ring(channel));
        Ok(value)
    }

    /// Like `write`, with every job filed first.
    fn write_filed<T>(
        &self,
        act: impl FnOnce(&mut Transaction<'_>) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        self.write(|transaction| transaction.file().and_then(|()| act(transaction)))
    }

    /// Gives `act` one moment's view of the store, and the time.
    fn read<T>(
        &self,
        act: impl FnOnce(&Connection, Millis) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let idle = self.readers.lock().pop();
        let attempt = || {
            let reader = idle.map_or_else(|| open::connect(&self.url.path), Ok)?;
            let snapshot = Begun::new(&reader, "BEGIN")?;
            let offset = reader.value("SELECT clock_offset FROM meta", [])?;
            let value = act(&reader, transaction::now(offset))?;
            snapshot.commit()?;
            let mut readers = self.readers.lock();
            if readers.len() < MOST_IDLE_READERS {
                readers.push(reader);
            }
            Ok(value)
        };
        attempt().map_err(|cause| failure(&self.url.path, &cause))
    }

    /// Like `read`, once the jobs enqueued so far are filed and those that are due are ready.
    fn read_settled<T>(
        &self,
        act: impl Fn(&Connection, Millis) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let if_settled = |reader: &Connection, now| {
            reports::is_settled(reader, now)?.then(|| act(reader, now)).transpose()
        };
        if let Some(value) = self.read(if_settled)? {
            return Ok(value);
        }
        self.write_filed(|transaction| transaction.rouse_everywhere())?;
        self.read(act)
    }
}

#[cold]
fn failure(path: &Path, cause: &rusqlite::Error) -> Error {
    let path = path.display();
    let message = match cause.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy) => format!(
            "the store {path} has been locked for {} s by another writer",
            LOCK_TIMEOUT.as_secs()
        ),
        Some(ErrorCode::SystemIoFailure) => {
            format!("the store {path}: {cause}; its disk may be full or failing")
        }
        _ => format!("the store {path}: {cause}"),
    };
    Error::new(ErrorKind::Store, message)
}

impl Store for Sqlite {
    fn url(&self) -> String {
        self.url.to_string()
    }

    fn name(&self) -> String {
        self.url.path.display().to_string()
    }

    fn is_temporary(&self) -> bool {
        self.directory.is_some()
    }

    fn clock_now(&self) -> Result<SystemTime, Error> {
        self.read(|_, now| Ok(time_of(now)))
    }

    fn clock_advance(&self, by: Duration) -> Result<(), Error> {
        self.write(|transaction| transaction.advance_clock(millis_in(by)))
    }

    fn job_enqueue(&self, batches: &[&[NewJob]]) -> Result<Enqueued, Error> {
        self.write(|transaction| batches.iter().map(|jobs| transaction.enqueue(jobs)).collect())
    }

    fn job_exchange(&self, exchange: &Exchange<'_>) -> Result<Exchanged, Error> {
        // A power cut that loses a claim also ends its job, which has to run again either way.
        let is_synced = !self.url.is_relaxed && !exchange.outcomes.is_empty();
        self.write_with(is_synced, |transaction| {
            transaction.file()?;
            transaction.exchange(exchange)
        })
    }

    fn job_change(&self, ids: &[JobId], change: Change) -> Result<u64, Error> {
        self.write_filed(|transaction| {
            ids.iter().map(|&id| transaction.change(id.0 as i64, change).map(u64::from)).sum()
        })
    }

    fn job_get(&self, ids: &[JobId]) -> Result<Vec<JobInfo>, Error> {
        self.read_settled(|reader, _| {
            let get = |id: &JobId| search::job(reader, id.0 as i64, search::Detail::Full);
            ids.iter().filter_map(|id| get(id).transpose()).collect()
        })
    }

    fn job_list(
        &self,
        filter: &Filter,
        after: Option<Cursor>,
        limit: usize,
    ) -> Result<Page, Error> {
        self.read_settled(|reader, _| search::page(reader, filter, after, limit))
    }

    fn job_import(&self, jobs: &[JobInfo]) -> Result<(), Error> {
        self.write_filed(|transaction| jobs.iter().try_for_each(|job| transaction.import(job)))
    }

    fn job_prune(&self, retention: Retention) -> Result<bool, Error> {
        self.write(|transaction| {
            transaction.prune_history()?;
            transaction.prune(retention, prune::STEP)
        })
    }

    fn queue_list(&self) -> Result<Vec<QueueInfo>, Error> {
        self.read_settled(reports::queues)
    }

    fn queue_pause(&self, queue: &str, is_paused: bool) -> Result<(), Error> {
        self.write(|transaction| transaction.pause(queue, is_paused))
    }

    fn queue_history(&self, span: Duration) -> Result<Vec<Minute>, Error> {
        self.read(|reader, now| reports::history(reader, now - millis_in(span)))
    }

    fn tag_list_held(&self, queue: Option<&str>, limit: usize) -> Result<Vec<HeldTag>, Error> {
        self.read_settled(|reader, _| reports::held_tags(reader, queue, limit))
    }

    fn rules_update(&self, change: &dyn Fn(&mut Rules)) -> Result<Rules, Error> {
        self.write(|transaction| transaction.update_rules(change))
    }

    fn service_renew(
        &self,
        service: ServiceId,
        profile: &Profile,
        lease: Duration,
    ) -> Result<Renewal, Error> {
        // No lease outlives a power cut.
        self.write_with(false, |transaction| transaction.renew(service, profile, lease))
    }

    fn service_reap(&self) -> Result<u64, Error> {
        self.write_filed(|transaction| transaction.reap())
    }

    fn service_remove(&self, service: ServiceId) -> Result<(), Error> {
        self.write_filed(|transaction| transaction.remove_service(service.0 as i64, 0))?;
        // SQLite folds its log into the file as the last connection closes, and the default queue's
        // never does. People back up and move a stopped program's file without its log.
        let writer = self.writer.try_lock_for(LOCK_TIMEOUT);
        let _the_log_keeps_it = writer.map(|writer| open::fold_log(&writer.connection));
        Ok(())
    }

    fn service_list(&self) -> Result<Vec<ServiceInfo>, Error> {
        self.read(services::list)
    }

    fn schedule_get(&self, name: &str) -> Result<Option<StoredSchedule>, Error> {
        self.read(|reader, _| schedules::get(reader, name))
    }

    fn schedule_list(
        &self,
        after: Revision,
        limit: usize,
    ) -> Result<(Vec<StoredSchedule>, Millis), Error> {
        self.read(|reader, now| Ok((schedules::list(reader, after, limit)?, now)))
    }

    fn schedule_write(&self, writes: &[ScheduleWrite]) -> Result<Vec<Written>, Error> {
        self.write(|transaction| {
            writes.iter().map(|write| transaction.write_schedule(write)).collect()
        })
    }

    fn watch(&self, topic: Topic<'_>, waker: &Waker) {
        self.bell.watch(topic.into(), waker);
    }
}
