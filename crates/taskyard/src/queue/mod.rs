//! Stored jobs: the handle through which programs use a store, and the stores themselves.

mod commit;
mod copy;
pub mod default;
mod filter;
mod manage;
mod records;
#[cfg(feature = "redis")]
mod redis;
mod rules;
mod schedules;
mod signal;
#[cfg(feature = "sqlite")]
mod sqlite;
mod storable;
pub(crate) mod store;
mod url;
mod wait;

use std::ffi::OsStr;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, ErrorKind, Job};
pub(crate) use default::Referral;
pub use filter::{Cursor, Filter, Page};
pub use records::{
    Attempt, Counts, HeldTag, JobId, JobInfo, JobState, Minute, QueueInfo, ServiceId, ServiceInfo,
};
pub use rules::Limits;
pub(crate) use rules::{DEFAULT_QUEUE, MOST_BYTES, QueueRule, Rules, TaskRule};
pub(crate) use schedules::{
    Definition, Entry, RunOptions, SCHEDULED_QUEUE, SCHEDULES_AT_ONCE, read_changes, wrong_schedule,
};
pub use schedules::{LastRun, ScheduleInfo};
pub(crate) use signal::Signal;
pub(crate) use storable::check_name;
pub use storable::{RawCall, Storable};
use store::{NewJob, Store};
pub(crate) use url::Missing;

/// A store of jobs, with all its named queues. A [`Service`](crate::Service) runs them.
///
/// Clones share the connection. Any number of processes can use one store.
///
/// ```
/// use taskyard::{Queue, Service, task};
///
/// #[task]
/// fn double(n: u32) -> u32 {
///     n * 2
/// }
///
/// fn main() -> anyhow::Result<()> {
///     taskyard::init();
///     let queue = Queue::open("memory:")?;
///     let id = queue.enqueue(double::job(21))?;
///     let _service = Service::builder(&queue).start()?;
///     assert_eq!(queue.wait::<u32>(id)??, 42);
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Queue(Arc<Inner>);

struct Inner {
    store: Arc<dyn Store>,
    commits: Mutex<commit::Commits>,
}

impl Queue {
    /// The most jobs that [`enqueue_all`](Self::enqueue_all) takes at once.
    pub const MAX_BATCH: usize = 100_000;

    /// Opens a store, and creates it if there is none.
    ///
    /// `url` is a path, a `sqlite:` URL, or `memory:` for a new store that ends with its last
    /// `Queue`. Options follow a `?` and are joined by `&`:
    ///
    /// | Option | Meaning |
    /// |---|---|
    /// | `durability=relaxed` | Commits do not wait for the disk. They survive a crash, but not a power cut. |
    /// | `access=group` | A new file is for its group too, not only for its owner. |
    ///
    /// With the `redis` feature it can also be `redis://HOST`, `redis+sentinel://HOST,HOST/NAME` or
    /// `redis+cluster://HOST,HOST`, with `rediss` for TLS. The manual's page on Redis has their options.
    pub fn open(url: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::open_from(Path::new(""), url.as_ref(), Missing::Create)
    }

    /// Like [`open`](Self::open), but a store that is not there is [`ErrorKind::NotFound`].
    pub fn open_existing(url: impl AsRef<OsStr>) -> Result<Self, Error> {
        Self::open_from(Path::new(""), url.as_ref(), Missing::Refuse)
    }

    /// Like [`open`](Self::open).
    pub async fn open_async(url: impl AsRef<OsStr>) -> Result<Self, Error> {
        let url = url.as_ref().to_owned();
        ::blocking::unblock(move || Self::open(url)).await
    }

    pub(crate) fn open_from(
        directory: &Path,
        url: &OsStr,
        missing: Missing,
    ) -> Result<Self, Error> {
        let store = url::open(url, directory, missing)?;
        Ok(Self(Arc::new(Inner { store, commits: Mutex::default() })))
    }

    #[inline]
    pub(crate) fn store(&self) -> &dyn Store {
        &*self.0.store
    }

    /// Runs `act` on a thread that may block.
    pub(crate) async fn unblock<T: Send + 'static>(
        &self,
        act: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> T {
        let queue = self.clone();
        ::blocking::unblock(move || act(&queue)).await
    }

    /// Stores a job. When this returns, the job is on disk.
    ///
    /// If a waiting job has the same [unique key](Job::unique), this returns that job's id instead.
    pub fn enqueue<C: Storable>(&self, job: impl Into<Job<C>>) -> Result<JobId, Error> {
        Ok(self.commit(vec![NewJob::of(job.into())?])?[0])
    }

    /// Like [`enqueue`](Self::enqueue). Once polled, it goes on even if the future is dropped.
    pub fn enqueue_async<C: Storable, J: Into<Job<C>>>(
        &self,
        job: J,
    ) -> impl Future<Output = Result<JobId, Error>> + Send {
        let job = NewJob::of(job.into());
        async move { Ok(self.commit_async(vec![job?]).await?[0]) }
    }

    /// Stores all of the jobs, or none. There can be up to [`MAX_BATCH`](Self::MAX_BATCH).
    pub fn enqueue_all<C: Storable>(
        &self,
        jobs: impl IntoIterator<Item: Into<Job<C>>>,
    ) -> Result<Vec<JobId>, Error> {
        self.commit(batch_of(jobs)?)
    }

    /// Like [`enqueue_all`](Self::enqueue_all). Once polled, it goes on even if the future is dropped.
    pub fn enqueue_all_async<C: Storable, I: IntoIterator<Item: Into<Job<C>>>>(
        &self,
        jobs: I,
    ) -> impl Future<Output = Result<Vec<JobId>, Error>> + Send {
        let jobs = batch_of(jobs);
        async move { self.commit_async(jobs?).await }
    }
}

fn batch_of<C: Storable>(
    jobs: impl IntoIterator<Item: Into<Job<C>>>,
) -> Result<Vec<NewJob>, Error> {
    let jobs = jobs.into_iter();
    let mut batch = Vec::with_capacity(jobs.size_hint().0.min(Queue::MAX_BATCH));
    for job in jobs {
        if batch.len() == Queue::MAX_BATCH {
            let message = format!("`enqueue_all` takes at most {} jobs at once", Queue::MAX_BATCH);
            return Err(Error::new(ErrorKind::TooLarge, message));
        }
        batch.push(NewJob::of(job.into())?);
    }
    Ok(batch)
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Queue").field(&self.store().name()).finish()
    }
}
