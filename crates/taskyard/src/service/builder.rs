//! Configuring and starting a service.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

use serde::Serialize;

use super::call::{self, Handler, Preparer};
use super::catalog::Catalog;
use super::config::ScheduleSection;
use super::control::Shared;
use super::{Service, observe, scheduler, steward};
use crate::queue::store::Retention;
use crate::queue::{Rules, SCHEDULED_QUEUE, check_name};
use crate::task::Options;
use crate::{Error, ErrorKind, Pool, PoolBuilder, Queue};

const SHORTEST_LEASE: Duration = Duration::from_millis(100);

type PoolSetting = Box<dyn Fn(PoolBuilder) -> PoolBuilder + Send + Sync>;

pub(super) struct Settings {
    concurrency: usize,
    pub queue_concurrency: BTreeMap<String, usize>,
    pub only_queues: Option<BTreeSet<String>>,
    pub is_only_declared: bool,
    pub lease: Duration,
    pub shutdown_timeout: Duration,
    pub retention: Retention,
    pub job_defaults: Options,
    /// What a configuration file says in place of tasks' attributes.
    pub task_options: BTreeMap<String, Options>,
    pub is_scheduling: bool,
    /// A configuration file's schedules, and the tasks that it declares as programs.
    pub schedules: BTreeMap<String, ScheduleSection>,
    pub programs: BTreeSet<String>,
    pool_settings: Vec<PoolSetting>,
}

impl Settings {
    pub fn serves(&self, queue: &str) -> bool {
        match &self.only_queues {
            Some(only) => only.contains(queue),
            None => self.is_scheduling || queue != SCHEDULED_QUEUE,
        }
    }

    pub fn concurrency_of(&self, queue: &str) -> usize {
        self.queue_concurrency.get(queue).copied().unwrap_or(self.concurrency)
    }

    pub fn pool_for(&self, name: &str, queue: &Queue) -> Result<Pool, Error> {
        let builder = self.pool_settings.iter().fold(Pool::builder(), |builder, set| set(builder));
        builder.concurrency(self.concurrency_of(name)).fenced().store(queue.referral()).build()
    }

    fn check(&self) -> Result<(), String> {
        if self.concurrency == 0 || self.queue_concurrency.values().any(|&workers| workers == 0) {
            return Err("`concurrency` must be more than zero".into());
        }
        if self.job_defaults.timeout == Some(Duration::ZERO) {
            return Err("`timeout` must be more than zero".into());
        }
        if self.lease < SHORTEST_LEASE {
            return Err(format!("`lease` must be at least {SHORTEST_LEASE:?}"));
        }
        if self.only_queues.as_ref().is_some_and(BTreeSet::is_empty) {
            return Err("`only_queues` names no queue; leave it out to serve them all".into());
        }
        let mut names = self.only_queues.iter().flatten().chain(self.queue_concurrency.keys());
        names.try_for_each(|name| check_name("queue", name))
    }
}

/// The settings of a [`Service`] that is yet to be started.
#[must_use = "call `start` to get the service"]
pub struct ServiceBuilder {
    queue: Queue,
    pub(super) settings: Settings,
    declared: Vec<(String, Preparer)>,
    /// The rules of the configuration file, if there is one.
    pub(super) rules: Option<Rules>,
}

impl ServiceBuilder {
    pub(super) fn new(queue: &Queue) -> Self {
        let settings = Settings {
            concurrency: thread::available_parallelism().map_or(1, NonZero::get),
            queue_concurrency: BTreeMap::new(),
            only_queues: None,
            is_only_declared: false,
            lease: Duration::from_secs(30),
            shutdown_timeout: Duration::from_secs(25),
            retention: Retention { jobs: 100_000, age: Duration::from_hours(24) },
            job_defaults: Options {
                timeout: Some(Duration::from_hours(1)),
                retries: Some(10),
                backoff: Some(Duration::from_secs(1)),
            },
            task_options: BTreeMap::new(),
            is_scheduling: true,
            schedules: BTreeMap::new(),
            programs: BTreeSet::new(),
            pool_settings: Vec::new(),
        };
        Self { queue: queue.clone(), settings, declared: Vec::new(), rules: None }
    }

    /// The store that the service will serve.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The most workers of each named queue. The default is one per core.
    pub fn concurrency(mut self, workers: usize) -> Self {
        self.settings.concurrency = workers;
        self
    }

    /// The most workers of one named queue, in place of [`concurrency`](Self::concurrency).
    pub fn queue_concurrency(mut self, queue: impl Into<String>, workers: usize) -> Self {
        self.settings.queue_concurrency.insert(queue.into(), workers);
        self
    }

    /// Serves only the queues with these names. By default it serves all, including later ones.
    pub fn only_queues(mut self, queues: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings.only_queues = Some(queues.into_iter().map(Into::into).collect());
        self
    }

    /// Whether the service takes part in [schedules](macro@crate::scheduled), as it does by default.
    ///
    /// If not, it declares and fires none, and serves the queue `scheduled` only if
    /// [`only_queues`](Self::only_queues) names it.
    pub fn scheduling(mut self, scheduling: bool) -> Self {
        self.settings.is_scheduling = scheduling;
        self
    }

    /// How long after the service's last sign of life others take over its jobs. The default is 30 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.settings.lease = lease;
        self
    }

    /// How long a [shutdown](Service::shutdown) lets running jobs go on. The default is 25 s.
    pub fn shutdown_timeout(mut self, limit: Duration) -> Self {
        self.settings.shutdown_timeout = limit;
        self
    }

    /// How many succeeded and cancelled jobs the store keeps. The default is 100,000.
    pub fn keep_jobs(mut self, jobs: u64) -> Self {
        self.settings.retention.jobs = jobs;
        self
    }

    /// How long the store keeps succeeded and cancelled jobs. The default is 24 h.
    pub fn keep_for(mut self, age: Duration) -> Self {
        self.settings.retention.age = age;
        self
    }

    /// The [time limit](crate::Job::timeout) of jobs that have none of their own. The default is 1 h.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.job_defaults.timeout = Some(limit);
        self
    }

    /// The [retries](crate::Job::retries) of jobs that set none. The default is 10.
    pub fn retries(mut self, retries: u32) -> Self {
        self.settings.job_defaults.retries = Some(retries);
        self
    }

    /// The [pause before a first retry](crate::Job::backoff), for jobs that set none. The default is
    /// 1 s. Pauses triple up to 6 h.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.settings.job_defaults.backoff = Some(first);
        self
    }

    /// See [`PoolBuilder::recycle_above`].
    pub fn recycle_above(self, bytes: u64) -> Self {
        self.workers(move |pool| pool.recycle_above(bytes))
    }

    /// See [`PoolBuilder::kill_above`].
    pub fn kill_above(self, bytes: u64) -> Self {
        self.workers(move |pool| pool.kill_above(bytes))
    }

    /// See [`PoolBuilder::recycle_after`].
    pub fn recycle_after(self, jobs: u64) -> Self {
        self.workers(move |pool| pool.recycle_after(jobs))
    }

    /// See [`PoolBuilder::context`].
    pub fn context(self, value: impl Serialize + Send + Sync + 'static) -> Self {
        self.workers(move |pool| pool.context(&value))
    }

    /// See [`PoolBuilder::in_process`]. A job that cannot be killed may overlap with its tag's next.
    pub fn in_process(self, in_process: bool) -> Self {
        self.workers(move |pool| pool.in_process(in_process))
    }

    /// Sets up each queue's pool in other ways: its environment, directory, output or log level.
    /// The service's own settings decide concurrency, time limits and retries.
    pub fn workers(
        mut self,
        set: impl Fn(PoolBuilder) -> PoolBuilder + Send + Sync + 'static,
    ) -> Self {
        self.settings.pool_settings.push(Box::new(set));
        self
    }

    /// Adds a task that no attribute defines. `handler` runs the stored jobs that have this name.
    pub fn declare(mut self, task: impl Into<String>, handler: impl Handler) -> Self {
        let task = task.into();
        self.declared.push((task.clone(), call::declared(task, handler)));
        self
    }

    /// Runs only the [declared](Self::declare) tasks, and no task or schedule that an attribute defines.
    pub fn only_declared(mut self) -> Self {
        self.settings.is_only_declared = true;
        self
    }

    /// Checks the settings, takes a lease and begins to run jobs. The store becomes the process's
    /// [default queue](Queue::current), unless one has been chosen.
    pub fn start(self) -> Result<Service, Error> {
        let service = self.start_aside()?;
        service.queue().set_default_of_service();
        Ok(service)
    }

    /// Like [`start`](Self::start).
    pub async fn start_async(self) -> Result<Service, Error> {
        ::blocking::unblock(move || self.start()).await
    }

    /// Starts the service, and leaves the default queue alone.
    pub(crate) fn start_aside(self) -> Result<Service, Error> {
        let Self { queue, settings, declared, rules } = self;
        let catalog = settings.check().and_then(|()| Catalog::new(&settings, declared));
        let catalog = catalog.map_err(|problem| Error::new(ErrorKind::Config, problem))?;
        let schedules =
            settings.is_scheduling.then(|| scheduler::declarations(&settings, &catalog));
        let schedules = schedules.transpose()?;
        let overridden = settings.task_options.keys().filter(|it| !settings.programs.contains(*it));
        overridden.filter(|task| !catalog.knows(task)).for_each(|task| observe::unknown_task(task));
        if let Some(new) = rules {
            queue.store().rules_update(&|rules| {
                rules.queues.retain(|name, rule| !rule.is_from_file || !settings.serves(name));
                rules.tasks.retain(|name, _| !catalog.knows(name));
                rules.extend(&new);
            })?;
        }
        let shared = Arc::new(Shared::new(queue, settings, catalog));
        steward::start(&shared)?;
        let service = Service(shared);
        schedules.map_or(Ok(()), |declared| scheduler::start(&service.0, declared))?;
        Ok(service)
    }
}

impl fmt::Debug for ServiceBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServiceBuilder").field("queue", &self.queue).finish_non_exhaustive()
    }
}
