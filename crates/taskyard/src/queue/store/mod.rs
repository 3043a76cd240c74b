//! The contract between a store and all that is above it. `contract/` is the same as tests.
//!
//! A store does atomic steps and decides nothing: whether and when to retry, how much to claim and
//! when to reap are the service's business.
//!
//! # Time
//!
//! Every time is on the store's own clock, plus what [`Store::clock_advance`] has added, in whole
//! milliseconds. A due time is rounded up, so that no job is early.
//!
//! # A job's life
//!
//! ```text
//! blocked ──> delayed ──> ready ──> running ──> succeeded
//!    └───────────────────> ^ ^──────── │ ─────> dead
//!                          └ retrying <┘        cancelled (from any state on the left)
//! ```
//!
//! Blocked, delayed and retrying all show as [`JobState::Scheduled`](super::JobState). A delayed or
//! retrying job whose time has come counts as ready in every answer. Where very many come due at
//! once, a store may take several calls to catch up.
//!
//! - **Order.** Ready jobs are claimed by falling priority. Within a priority, jobs that were ready
//!   as they were enqueued go by id. Any other goes no later than if it had been enqueued when it
//!   became ready.
//! - **Tags** belong to a queue. The unfinished jobs of a tag stand in line, and all but the first
//!   are blocked. A job leaves the line when it ends or is deleted.
//! - **Unique keys** belong to a queue and a task. A job takes its key when it is enqueued, and gives
//!   it up when it is claimed, ends or is deleted. One that is released or lost before its first
//!   failure takes the key again if it is free.
//! - **Claims.** A running job has the token of the exchange that claimed it. It keeps that token if
//!   it is lost with its service, until it is claimed again or changed by hand. An outcome counts
//!   only if its token is the job's, and then uses the token up, so sending it twice is harmless.
//!
//! # Schedules
//!
//! A store keeps each schedule as a [`ScheduleRecord`], and does one thing to it unasked. When a job
//! whose unique key is [`RUN_KEY_PREFIX`] and a schedule's name succeeds, dies, is cancelled or is
//! deleted before it has ended, then in the same step, if that schedule exists: the job becomes its
//! `last`, its `current` is cleared if it is this job, and it gets a new revision. It does not matter
//! whether the job still holds the key. An import of a job that has already ended does nothing.
//!
//! # Failure
//!
//! A call that returns `Ok` is as durable as the store's URL asks, except that a store may forget
//! claims and leases in a failure that ends every service too.
//!
//! Every call has a deadline. Its work is bounded by its arguments, whatever the backlog. Calls may
//! come from many threads at once.

#[cfg(test)]
pub(super) mod contract;
mod messages;
mod schedules;
mod time;

use std::task::Waker;
use std::time::{Duration, SystemTime};

use super::{Cursor, Filter, HeldTag, JobId, JobInfo, Minute, Page, QueueInfo, Rules};
use super::{ServiceId, ServiceInfo};
use crate::Error;
pub(crate) use messages::*;
pub(crate) use schedules::*;
pub(crate) use time::{Millis, duration_of, millis_in, millis_of, time_of};

/// The longest that a watcher sleeps, for changes whose maker could not announce them.
pub(crate) const FALLBACK_POLL: Duration = Duration::from_secs(1);
/// How long [`Store::queue_history`] reaches back at least.
pub(crate) const HISTORY_KEPT: Duration = Duration::from_secs(7 * 24 * 3600);

/// For each batch of an enqueue, its jobs' ids or why it was refused.
pub(crate) type Enqueued = Vec<Result<Vec<JobId>, Error>>;

pub(crate) trait Store: Send + Sync {
    /// A URL with which a worker process can open this store, from any working directory.
    fn url(&self) -> String;

    /// Names the store in messages. It holds no password.
    fn name(&self) -> String;

    /// Whether it is deleted when this is dropped.
    fn is_temporary(&self) -> bool {
        false
    }

    fn clock_now(&self) -> Result<SystemTime, Error>;

    /// Moves the clock on for every user of the store, and wakes every watcher. The ends of leases
    /// move with it, because live services time theirs on the real clock.
    fn clock_advance(&self, by: Duration) -> Result<(), Error>;

    /// Stores each batch wholly or not at all, in order. They come together to share a commit.
    ///
    /// The store's current [`Rules`] place each job and limit its queue. A job whose unique key is
    /// held, even by an earlier job of its batch, is not stored, needs no room, and gets the holder's
    /// id. After an outer error, either nothing is stored or the error says that this is unknown.
    fn job_enqueue(&self, batches: &[&[NewJob]]) -> Result<Enqueued, Error>;

    /// Records outcomes, in order for each job, and then claims ready jobs, in one step.
    ///
    /// It claims nothing from a paused queue, or for a service without an unexpired lease.
    fn job_exchange(&self, exchange: &Exchange<'_>) -> Result<Exchanged, Error>;

    /// Makes the change to each job that is in a state for it, in order. Returns to how many.
    fn job_change(&self, ids: &[JobId], change: Change) -> Result<u64, Error>;

    /// Those of the jobs that exist, in full and in the order asked for.
    fn job_get(&self, ids: &[JobId]) -> Result<Vec<JobInfo>, Error>;

    /// At most `limit` jobs past the cursor, by id, in the brief form that [`Page`] describes. It
    /// returns within about 100 ms, with a cursor that has moved on.
    fn job_list(&self, filter: &Filter, after: Option<Cursor>, limit: usize)
    -> Result<Page, Error>;

    /// Stores jobs as [`job_get`](Self::job_get) gave them from another store, whatever the limits.
    /// None of the ids may be in use, and later ids are above every id and turn among them.
    ///
    /// An unfinished job joins the end of its tag, so the caller sends them by rising `turn`. It then
    /// is blocked, waits for its due time or is ready, even if it was running. It takes its unique
    /// key like a released job.
    fn job_import(&self, jobs: &[JobInfo]) -> Result<(), Error>;

    /// Deletes some of the succeeded and cancelled jobs that are beyond `retention`, those that ended
    /// first, and old history. Returns whether there may be more to delete.
    fn job_prune(&self, retention: Retention) -> Result<bool, Error>;

    /// Every queue that ever had a job or was paused, by name, as of one moment. Its cost does not
    /// depend on the number of jobs.
    fn queue_list(&self) -> Result<Vec<QueueInfo>, Error>;

    fn queue_pause(&self, queue: &str, is_paused: bool) -> Result<(), Error>;

    /// The minutes that overlap the last `span` and had any outcome, by time and then queue.
    fn queue_history(&self, span: Duration) -> Result<Vec<Minute>, Error>;

    /// The tags with the most blocked jobs, of one queue or all, the longest line first.
    fn tag_list_held(&self, queue: Option<&str>, limit: usize) -> Result<Vec<HeldTag>, Error>;

    /// Changes the rules atomically, and returns them. `change` may be called more than once.
    fn rules_update(&self, change: &dyn Fn(&mut Rules)) -> Result<Rules, Error>;

    /// Writes the service's record, with a lease that ends `lease` from now.
    fn service_renew(
        &self,
        service: ServiceId,
        profile: &Profile,
        lease: Duration,
    ) -> Result<Renewal, Error>;

    /// Removes the services whose leases have ended. Their running jobs are lost: each is ready
    /// again with one more loss, or cancelled if that was asked for. Returns how many jobs.
    fn service_reap(&self) -> Result<u64, Error>;

    /// Removes a service, and releases any jobs that it still has.
    fn service_remove(&self, service: ServiceId) -> Result<(), Error>;

    /// Every service that has not been removed, the oldest first.
    fn service_list(&self) -> Result<Vec<ServiceInfo>, Error>;

    fn schedule_get(&self, name: &str) -> Result<Option<StoredSchedule>, Error>;

    /// The first `limit` schedules whose revisions are above `after`, by revision, and the time. A
    /// removal does not show. Its cost does not depend on how many schedules it leaves out.
    fn schedule_list(
        &self,
        after: Revision,
        limit: usize,
    ) -> Result<(Vec<StoredSchedule>, Millis), Error>;

    /// Does each write wholly or not at all, in order, and answers each. A record that is stored gets
    /// a new revision. They come together to share a commit, at most 256 of them.
    ///
    /// To copy schedules, list them, and write their records with nothing `expected`.
    fn schedule_write(&self, writes: &[ScheduleWrite]) -> Result<Vec<Written>, Error>;

    /// Wakes `waker` once: promptly after the next change to `topic` that any process commits once
    /// this has returned, and within [`FALLBACK_POLL`] in any case. So a caller watches, looks, and
    /// sleeps. It does not block, and watching twice with one waker is the same as once.
    fn watch(&self, topic: Topic<'_>, waker: &Waker);
}
