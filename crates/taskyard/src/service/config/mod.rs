//! The configuration file.

mod environment;
mod file;
mod schedule;
mod values;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use super::{Service, ServiceBuilder};
use crate::queue::{Limits, Missing, QueueRule, Rules, TaskRule};
use crate::task::Options;
use crate::{Error, ErrorKind, Queue};
use file::{File, TaskSection};
pub(super) use schedule::ScheduleSection;

/// A configuration file, with the environment's overrides. The manual lists its keys.
///
/// ```
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("taskyard.yml");
/// std::fs::write(&path, "store: jobs.db\nqueues:\n  mail: { concurrency: 2, capacity: 50 }\n")?;
/// let queue = taskyard::Config::load(&path)?.open_queue()?;
/// assert!(directory.path().join("jobs.db").exists());
/// # anyhow::Ok(())
/// ```
#[derive(Clone)]
pub struct Config {
    path: PathBuf,
    directory: PathBuf,
    /// What a relative path to the store counts from.
    store_directory: PathBuf,
    store: Option<OsString>,
    file: File,
}

/// The program that a configuration file declares as a task, with its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program<'a> {
    /// `command:`, which is run once for each job.
    Command {
        /// The program and its arguments, with their placeholders.
        words: &'a [String],
        /// `allow_options:`, whether a job's value may make an argument begin with `-`.
        allows_options: bool,
    },
    /// `worker:`, which stays and is sent one job after another.
    Worker(&'a [String]),
}

impl Config {
    /// Reads a file as TOML if its name ends in `.toml`, and otherwise as YAML.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path.as_ref(), env::vars_os())
    }

    fn load_with(
        path: &Path,
        variables: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self, Error> {
        let in_file = |problem: String| wrong(format!("{}: {problem}", path.display()));
        let bytes = fs::read(path).map_err(|cause| in_file(cause.to_string()))?;
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if is_malformed {
            let line = text.split('\u{fffd}').next().unwrap_or_default().split('\n').count();
            return Err(in_file(format!(
                "line {line} is not UTF-8; save the file in that encoding"
            )));
        }
        let is_toml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml"));
        let written = File::parse(&text, is_toml).map_err(in_file)?;
        let file = environment::apply(&written, variables).map_err(wrong)?;
        let mut directory =
            std::path::absolute(path).map_err(|cause| in_file(cause.to_string()))?;
        directory.pop();
        let store_directory =
            if file.store == written.store { directory.clone() } else { PathBuf::new() };
        let store = file.store.clone().map(Into::into);
        Ok(Self { path: path.to_owned(), directory, store_directory, store, file })
    }

    /// Names another store in place of the file's. A relative path counts from the working directory.
    #[must_use]
    pub fn with_store(self, url: impl Into<OsString>) -> Self {
        Self { store: Some(url.into()), store_directory: PathBuf::new(), ..self }
    }

    /// The directory that the file is in.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Opens or creates the store, and gives it the file's limits and its tasks' queues and
    /// priorities. A relative path counts from the file's directory.
    pub fn open_queue(&self) -> Result<Queue, Error> {
        let queue = self.open(Missing::Create)?;
        let new = self.rules();
        queue.store().rules_update(&|rules| rules.extend(&new))?;
        Ok(queue)
    }

    /// Opens the store like [`Queue::open_existing`], and changes nothing in it.
    pub fn open_existing_queue(&self) -> Result<Queue, Error> {
        self.open(Missing::Refuse)
    }

    fn open(&self, missing: Missing) -> Result<Queue, Error> {
        let url = self.store.as_deref().ok_or_else(|| {
            let path = self.path.display();
            wrong(format!("{path}: `store` is missing; set it there, or set TASKYARD_STORE"))
        })?;
        Queue::open_from(&self.store_directory, url, missing)
    }

    /// The tasks that the file declares as programs. A service runs those only once they are
    /// [declared](ServiceBuilder::declare) to it, as `taskyard serve` does.
    pub fn programs(&self) -> impl Iterator<Item = (&str, Program<'_>)> {
        self.file.tasks().filter_map(|(name, task)| Some((name, task.program()?)))
    }

    /// A builder with the file's settings, for a service on `queue`.
    pub fn builder(&self, queue: &Queue) -> ServiceBuilder {
        fn set<T>(
            builder: ServiceBuilder,
            value: Option<T>,
            setter: impl FnOnce(ServiceBuilder, T) -> ServiceBuilder,
        ) -> ServiceBuilder {
            match value {
                Some(value) => setter(builder, value),
                None => builder,
            }
        }
        let file = &self.file;
        let (workers, keep) = (file.workers.unwrap_or_default(), file.keep.unwrap_or_default());
        let mut it = Service::builder(queue);
        it = set(it, file.only_queues.clone(), ServiceBuilder::only_queues);
        it = set(it, file.scheduling, ServiceBuilder::scheduling);
        it = set(it, file.lease, |it, lease| it.lease(lease.0));
        it = set(it, file.shutdown_timeout, |it, limit| it.shutdown_timeout(limit.0));
        it = set(it, keep.jobs, ServiceBuilder::keep_jobs);
        it = set(it, keep.age, |it, age| it.keep_for(age.0));
        it = set(it, workers.concurrency, |it, workers| it.concurrency(workers.get()));
        it = set(it, workers.timeout, |it, limit| it.timeout(limit.0));
        it = set(it, workers.retries, ServiceBuilder::retries);
        it = set(it, workers.backoff, |it, first| it.backoff(first.0));
        it = set(it, workers.recycle_above, |it, bytes| it.recycle_above(bytes.0));
        it = set(it, workers.kill_above, |it, bytes| it.kill_above(bytes.0));
        it = set(it, workers.recycle_after, |it, jobs| it.recycle_after(jobs.get()));
        for (name, queue) in file.queues() {
            it =
                set(it, queue.concurrency, |it, workers| it.queue_concurrency(name, workers.get()));
        }
        let options = |task: &TaskSection| Options {
            timeout: task.timeout.map(|limit| limit.0),
            retries: task.retries,
            backoff: task.backoff.map(|first| first.0),
        };
        it.settings.task_options =
            file.tasks().map(|(name, task)| (name.into(), options(task))).collect();
        it.settings.schedules =
            file.schedules().map(|(name, it)| (name.into(), it.clone())).collect();
        it.settings.programs = self.programs().map(|(name, _)| name.into()).collect();
        it.rules = Some(self.rules());
        it
    }

    fn rules(&self) -> Rules {
        let mut rules = Rules::default();
        for (name, queue) in self.file.queues() {
            if queue.capacity.is_some() || queue.max_args.is_some() {
                let max_args = queue.max_args.map_or(Limits::default().max_args, |bytes| bytes.0);
                let limits = Limits { capacity: queue.capacity.map(Into::into), max_args };
                rules.queues.insert(name.into(), QueueRule { limits, is_from_file: true });
            }
        }
        for (name, task) in self.file.tasks() {
            if task.queue.is_some() || task.priority.is_some() {
                let queue = task.queue.clone().map(Into::into);
                rules.tasks.insert(name.into(), TaskRule { queue, priority: task.priority });
            }
        }
        rules
    }
}

fn wrong(problem: String) -> Error {
    Error::new(ErrorKind::Config, problem)
}

/// The store's URL is left out, since it may hold a password.
impl std::fmt::Debug for Config {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Config").field("path", &self.path).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests;
