//! Looking at a store, and changing what is in it.

use std::time::{Duration, SystemTime};
use std::{iter, mem};

use bytesize::ByteSize;

use super::store::Change;
use super::{Counts, Cursor, Filter, HeldTag, JobId, JobInfo, Limits, Minute, Page, Queue};
use super::{MOST_BYTES, QueueInfo, QueueRule, ScheduleInfo, ServiceInfo, check_name};
use crate::{Error, ErrorKind};

/// How many jobs are fetched or changed in one step, when there may be very many.
const STEP: usize = 1000;

impl Queue {
    /// How many jobs there are in each state, in all queues together.
    pub fn counts(&self) -> Result<Counts, Error> {
        Ok(self.queues()?.iter().map(QueueInfo::counts).sum())
    }

    /// Every named queue that has been used, by name.
    pub fn queues(&self) -> Result<Vec<QueueInfo>, Error> {
        self.store().queue_list()
    }

    /// The job with this id, unless it has been pruned or deleted.
    pub fn job(&self, id: JobId) -> Result<Option<JobInfo>, Error> {
        Ok(self.store().job_get(&[id])?.pop())
    }

    /// Like [`job`](Self::job), but [in brief](Page::jobs), however large its values are.
    pub fn job_in_brief(&self, id: JobId) -> Result<Option<JobInfo>, Error> {
        let from = Cursor(id.0.saturating_add(1));
        Ok(self.page(&Filter::new(), Some(from), 1)?.jobs.pop().filter(|job| job.id == id))
    }

    /// Up to `limit` jobs that pass `filter`, from the start or from an earlier page's `next`.
    pub fn page(&self, filter: &Filter, from: Option<Cursor>, limit: usize) -> Result<Page, Error> {
        self.store().job_list(filter, from, limit.max(1))
    }

    /// Every job that passes `filter`, [in brief](Page::jobs), fetched a page at a time.
    pub fn jobs(&self, filter: &Filter) -> impl Iterator<Item = Result<JobInfo, Error>> + use<> {
        self.pages(filter).flat_map(|page| match page {
            Ok(jobs) => jobs.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        })
    }

    pub(super) fn pages(
        &self,
        filter: &Filter,
    ) -> impl Iterator<Item = Result<Vec<JobInfo>, Error>> + use<> {
        let (queue, filter, mut from) = (self.clone(), filter.clone(), Some(None));
        iter::from_fn(move || {
            let page = queue.page(&filter, mem::take(&mut from)?, STEP);
            from = page.as_ref().ok().and_then(|page| page.next).map(Some);
            Some(page.map(|page| page.jobs))
        })
    }

    /// Cancels a job that has not ended, and returns whether there was one.
    ///
    /// A running job is killed by its service, and stays running until that is done. If it succeeds
    /// first, it has succeeded.
    pub fn cancel(&self, id: JobId) -> Result<bool, Error> {
        self.change(id, Change::Cancel)
    }

    /// Runs a dead or cancelled job again, with all its retries and at the end of its tag; or ends a
    /// job's wait for its time or its retry. Returns whether there was such a job.
    pub fn retry(&self, id: JobId) -> Result<bool, Error> {
        self.change(id, Change::Retry)
    }

    /// Removes a job that is not running, and returns whether there was one.
    pub fn delete(&self, id: JobId) -> Result<bool, Error> {
        self.change(id, Change::Delete)
    }

    fn change(&self, id: JobId, change: Change) -> Result<bool, Error> {
        Ok(self.store().job_change(&[id], change)? > 0)
    }

    /// [Cancels](Self::cancel) each job that passes `filter`, and returns how many.
    pub fn cancel_all(&self, filter: &Filter) -> Result<u64, Error> {
        // The last of a tag first, or each would start as the one before it goes.
        self.change_all(filter, false, Change::Cancel)
    }

    /// [Retries](Self::retry) each job that passes `filter`, the oldest first, and returns how many.
    pub fn retry_all(&self, filter: &Filter) -> Result<u64, Error> {
        self.change_all(filter, true, Change::Retry)
    }

    /// [Deletes](Self::delete) each job that passes `filter`, and returns how many.
    pub fn delete_all(&self, filter: &Filter) -> Result<u64, Error> {
        self.change_all(filter, false, Change::Delete)
    }

    fn change_all(
        &self,
        filter: &Filter,
        is_oldest_first: bool,
        change: Change,
    ) -> Result<u64, Error> {
        let change_page = |jobs: Result<Vec<JobInfo>, Error>| {
            let ids: Vec<_> = jobs?.iter().map(|job| job.id).collect();
            self.store().job_change(&ids, change)
        };
        self.pages(&Filter { is_oldest_first, ..filter.clone() }).map(change_page).sum()
    }

    /// Keeps every service from starting jobs of the named queue. Running jobs finish.
    pub fn pause(&self, queue: &str) -> Result<(), Error> {
        self.store().queue_pause(checked(queue)?, true)
    }

    /// Undoes [`pause`](Self::pause).
    pub fn resume(&self, queue: &str) -> Result<(), Error> {
        self.store().queue_pause(checked(queue)?, false)
    }

    /// Sets what the named queue accepts, for every producer from now on.
    pub fn set_limits(&self, queue: &str, limits: Limits) -> Result<(), Error> {
        let queue = checked(queue)?;
        if limits.max_args > MOST_BYTES {
            let message = format!("`max_args` can be at most {}", ByteSize(MOST_BYTES));
            return Err(Error::new(ErrorKind::Config, message));
        }
        let rule = QueueRule { limits, is_from_file: false };
        let set = |rules: &mut super::Rules| _ = rules.queues.insert(queue.into(), rule.clone());
        self.store().rules_update(&set).map(drop)
    }

    /// The `limit` tags for which the most jobs are waiting, in the named queue or in all.
    pub fn held_tags(&self, queue: Option<&str>, limit: usize) -> Result<Vec<HeldTag>, Error> {
        self.store().tag_list_held(queue, limit)
    }

    /// Each queue's outcomes by the minute over the last `span`, of at most a week. Minutes without
    /// any are left out.
    pub fn history(&self, span: Duration) -> Result<Vec<Minute>, Error> {
        self.store().queue_history(span)
    }

    /// The services on this store, the oldest first.
    pub fn services(&self) -> Result<Vec<ServiceInfo>, Error> {
        self.store().service_list()
    }

    /// Names the store for people. It holds no password.
    pub fn name(&self) -> String {
        self.store().name()
    }

    /// The time on the store's clock.
    pub fn now(&self) -> Result<SystemTime, Error> {
        self.store().clock_now()
    }
}

fn checked(queue: &str) -> Result<&str, Error> {
    check_name("queue", queue)
        .map(|()| queue)
        .map_err(|problem| Error::new(ErrorKind::Config, problem))
}

/// Each entry gives the parameters, how to make owned values of them, and the call with those.
macro_rules! async_forms {
    ($($name:ident($($parameter:ident: $type:ty $(= $owned:expr)?),*) -> $output:ty
        => $blocking:ident($($argument:expr),*);)*) => {
        impl Queue {$(
            #[doc = concat!("Like [`", stringify!($blocking), "`](Self::", stringify!($blocking), ").")]
            pub async fn $name(&self, $($parameter: $type),*) -> Result<$output, Error> {
                $($(let $parameter = $owned;)?)*
                self.unblock(move |queue| queue.$blocking($($argument),*)).await
            }
        )*}
    };
}

async_forms! {
    counts_async() -> Counts => counts();
    queues_async() -> Vec<QueueInfo> => queues();
    job_in_brief_async(id: JobId) -> Option<JobInfo> => job_in_brief(id);
    job_async(id: JobId) -> Option<JobInfo> => job(id);
    page_async(filter: &Filter = filter.clone(), from: Option<Cursor>, limit: usize) -> Page
        => page(&filter, from, limit);
    cancel_async(id: JobId) -> bool => cancel(id);
    retry_async(id: JobId) -> bool => retry(id);
    delete_async(id: JobId) -> bool => delete(id);
    cancel_all_async(filter: &Filter = filter.clone()) -> u64 => cancel_all(&filter);
    retry_all_async(filter: &Filter = filter.clone()) -> u64 => retry_all(&filter);
    delete_all_async(filter: &Filter = filter.clone()) -> u64 => delete_all(&filter);
    pause_async(queue: &str = queue.to_owned()) -> () => pause(&queue);
    resume_async(queue: &str = queue.to_owned()) -> () => resume(&queue);
    set_limits_async(queue: &str = queue.to_owned(), limits: Limits) -> () => set_limits(&queue, limits);
    held_tags_async(queue: Option<&str> = queue.map(str::to_owned), limit: usize) -> Vec<HeldTag>
        => held_tags(queue.as_deref(), limit);
    history_async(span: Duration) -> Vec<Minute> => history(span);
    schedules_async() -> Vec<ScheduleInfo> => schedules();
    schedule_async(name: &str = name.to_owned()) -> Option<ScheduleInfo> => schedule(&name);
    remove_schedule_async(name: &str = name.to_owned()) -> bool => remove_schedule(&name);
    pause_schedule_async(name: &str = name.to_owned()) -> () => pause_schedule(&name);
    resume_schedule_async(name: &str = name.to_owned()) -> () => resume_schedule(&name);
    run_schedule_async(name: &str = name.to_owned()) -> JobId => run_schedule(&name);
    services_async() -> Vec<ServiceInfo> => services();
    now_async() -> SystemTime => now();
}
