//! Configuring and starting a pool.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, thread};

use serde::Serialize;
use tracing::level_filters::LevelFilter;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use super::relay::Relay;
use super::settings::{Output, Program, Settings};
use super::worker::Terms;
use super::{Pool, host};
use crate::codec::{self, Sink};
use crate::task::Options;
use crate::{Error, ErrorKind};

/// The settings of a [`Pool`] that is yet to be built.
#[must_use = "call `build` to get the pool"]
pub struct PoolBuilder {
    settings: Settings,
    stderr: Output,
    in_process: bool,
    context_error: Option<codec::Error>,
}

impl PoolBuilder {
    pub(super) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let settings = Settings {
            concurrency: cores,
            capacity: None,
            job_defaults: Options::UNSET,
            start_timeout: Duration::from_secs(10),
            log_level: None,
            terms: Terms { cores, ..Terms::default() },
            program: Program::default(),
        };
        Self { settings, stderr: Output::Inherit, in_process: false, context_error: None }
    }

    /// The most workers, and so the most jobs that run at once. The default is one per core.
    pub fn concurrency(mut self, workers: usize) -> Self {
        self.settings.concurrency = workers;
        self
    }

    /// The most jobs that may wait. Beyond it [`Pool::spawn`] blocks and [`Pool::try_spawn`] refuses.
    pub fn capacity(mut self, jobs: usize) -> Self {
        self.settings.capacity = Some(jobs);
        self
    }

    /// The [time limit](crate::Job::timeout) of jobs that have none of their own.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.settings.job_defaults.timeout = Some(limit);
        self
    }

    /// The [retries](crate::Job::retries) of jobs that set none. The default is none.
    pub fn retries(mut self, retries: u32) -> Self {
        self.settings.job_defaults.retries = Some(retries);
        self
    }

    /// The [pause before a first retry](crate::Job::backoff), for jobs that set none. The default is 100 ms.
    pub fn backoff(mut self, first: Duration) -> Self {
        self.settings.job_defaults.backoff = Some(first);
        self
    }

    /// Replaces a worker, between jobs, when it and its descendants use more than this many bytes.
    ///
    /// By default a worker is replaced when it has grown by 256 MiB since its first job.
    pub fn recycle_above(mut self, bytes: u64) -> Self {
        self.settings.terms.recycle_above = Some(bytes);
        self
    }

    /// Kills a running job when its worker and that worker's descendants use more than this many bytes.
    pub fn kill_above(mut self, bytes: u64) -> Self {
        self.settings.terms.kill_above = Some(bytes);
        self
    }

    /// Replaces a worker after this many jobs. With 1, each job gets a new process.
    pub fn recycle_after(mut self, jobs: u64) -> Self {
        self.settings.terms.recycle_after = Some(jobs);
        self
    }

    /// A value that tasks and `configure` can read with [`context`](crate::context).
    pub fn context(mut self, value: impl Serialize) -> Self {
        let encoded = self.settings.terms.context.insert(Vec::new());
        self.context_error = codec::encode(&value, Sink::new(encoded)).err();
        self
    }

    /// Another executable for the workers. It must call [`init`](crate::init), and it can run only
    /// named tasks.
    pub fn program(mut self, path: impl Into<PathBuf>) -> Self {
        self.settings.program.path = Some(path.into());
        self
    }

    /// The workers' arguments. By default this program gets its own again, and another gets none.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.settings.program.args = Some(args.into_iter().map(Into::into).collect());
        self
    }

    /// Sets an environment variable in the workers, on top of those they inherit.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.settings.program.env.push((name.into(), value.into()));
        self
    }

    /// The workers' working directory.
    pub fn current_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.settings.program.directory = Some(directory.into());
        self
    }

    /// Where the workers' stdout goes.
    pub fn stdout(mut self, output: impl Into<Output>) -> Self {
        self.settings.program.stdout = output.into();
        self
    }

    /// Where the workers' stderr goes.
    pub fn stderr(mut self, output: impl Into<Output>) -> Self {
        self.stderr = output.into();
        self
    }

    /// The most verbose `tracing` events that workers send. By default, those that this process's
    /// subscriber wants.
    pub fn log_level(mut self, level: impl Into<LevelFilter>) -> Self {
        self.settings.log_level = Some(level.into());
        self
    }

    /// How long a worker may take to reach [`init`](crate::init), and to exit. `configure` gets this
    /// on top of its job's time limit. The default is 10 s.
    pub fn start_timeout(mut self, limit: Duration) -> Self {
        self.settings.start_timeout = limit;
        self
    }

    /// Runs jobs on threads of this process, for debuggers and coverage tools.
    ///
    /// Nothing is isolated: a crash ends the program, a job that times out or is cancelled is
    /// reported but runs on, and the settings for memory and for the worker program have no effect.
    pub fn in_process(mut self, in_process: bool) -> Self {
        self.in_process = in_process;
        self
    }

    /// Has the keeper kill fenced jobs that outlast [`Pool::set_fence`].
    #[cfg_attr(not(feature = "queue"), allow(dead_code, reason = "only services use it"))]
    pub(crate) fn fenced(mut self) -> Self {
        self.settings.terms.is_fenced = true;
        self
    }

    /// Tells the workers where their jobs enqueue.
    #[cfg(feature = "queue")]
    pub(crate) fn store(mut self, store: crate::queue::Referral) -> Self {
        self.settings.terms.store = Some(store);
        self
    }

    /// Checks the settings and that workers can be started. The workers themselves start on demand.
    pub fn build(self) -> Result<Pool, Error> {
        self.check().map_err(|problem| Error::new(ErrorKind::Config, problem))?;
        let subscriber = Some(dispatcher::get_default(Dispatch::clone))
            .filter(|current| !current.is::<NoSubscriber>());
        let relay = Arc::new(Relay::new(self.stderr, subscriber.clone()));
        let settings = Arc::new(self.settings);
        let host = match self.in_process {
            true => Ok(host::threads(&settings, subscriber)),
            false => host::isolated(&settings, &relay, subscriber),
        };
        host.and_then(|host| Pool::start(settings, relay, host)).map_err(|cause| {
            Error::new(ErrorKind::Startup, format_args!("cannot start workers: {cause}"))
        })
    }

    fn check(&self) -> Result<(), String> {
        let Settings { concurrency, capacity, job_defaults, start_timeout, terms, .. } =
            &self.settings;
        let zeros = [
            ("concurrency", *concurrency == 0),
            ("capacity", *capacity == Some(0)),
            ("timeout", job_defaults.timeout == Some(Duration::ZERO)),
            ("start_timeout", start_timeout.is_zero()),
            ("recycle_after", terms.recycle_after == Some(0)),
            ("kill_above", terms.kill_above == Some(0)),
        ];
        if let Some((setting, _)) = zeros.iter().find(|(_, is_zero)| *is_zero) {
            return Err(format!(
                "`{setting}` must be more than zero; leave it out to get the default"
            ));
        }
        self.context_error
            .as_ref()
            .map_or(Ok(()), |cause| Err(format!("the `context` cannot be sent: {cause}")))
    }
}

impl fmt::Debug for PoolBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PoolBuilder")
            .field("concurrency", &self.settings.concurrency)
            .finish_non_exhaustive()
    }
}
