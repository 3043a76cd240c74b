//! The service: it claims stored jobs, runs them in pools, and records how they end.
//!
//! One thread, the `steward`, keeps the lease and tidies the store. Each named queue has a pool and a
//! thread of its own, its `feeder`. The `scheduler` is a thread that enqueues the runs of
//! schedules. They meet only in `control`.

mod appetite;
mod builder;
mod call;
mod catalog;
mod config;
mod control;
mod feeder;
#[cfg_attr(not(feature = "metrics"), path = "no_meters.rs")]
mod meters;
mod observe;
mod scheduler;
mod signals;
mod steward;
mod verdict;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::blocking::block_on;
use crate::queue::Signal;
use crate::queue::store::Topic;
use crate::{Error, ErrorKind, Queue, QueueInfo, ServiceId};
pub use builder::ServiceBuilder;
pub use call::{Handler, job_id};
pub use config::{Config, Program};
use control::Shared;
pub use signals::SignalGuard;

/// Runs a store's jobs in worker processes. Any number of services can share a store.
///
/// Dropping it [shuts it down](Self::shutdown). See [`Queue`] for an example.
#[must_use = "dropping a service shuts it down"]
pub struct Service(Arc<Shared>);

impl Service {
    /// For a service on this store.
    pub fn builder(queue: &Queue) -> ServiceBuilder {
        ServiceBuilder::new(queue)
    }

    /// Reads a YAML or TOML file, and opens the store that it names. See [`Config`].
    pub fn from_config(path: impl AsRef<Path>) -> Result<ServiceBuilder, Error> {
        let config = Config::load(path)?;
        Ok(config.builder(&config.open_queue()?))
    }

    /// The store that it serves.
    pub fn queue(&self) -> &Queue {
        &self.0.queue
    }

    /// Its id among the store's [services](Queue::services).
    pub fn id(&self) -> ServiceId {
        self.0.id
    }

    /// Waits until no job that this service could run is ready, running or waiting for a retry.
    ///
    /// It does not wait for delayed jobs or paused queues. It outlasts an outage of the store.
    pub fn drain(&self) -> Result<(), Error> {
        self.drain_with(Retries::Awaited)
    }

    pub(crate) fn drain_with(&self, retries: Retries) -> Result<(), Error> {
        let signal = Signal::new();
        loop {
            self.queue().store().watch(Topic::Progress, signal.waker());
            if self.is_drained(self.queue().queues(), retries)? {
                return Ok(());
            }
            block_on(|waker| signal.poll(waker));
        }
    }

    /// Like [`drain`](Self::drain).
    pub async fn drain_async(&self) -> Result<(), Error> {
        let signal = Signal::new();
        loop {
            self.queue().store().watch(Topic::Progress, signal.waker());
            if self.is_drained(self.queue().queues_async().await, Retries::Awaited)? {
                return Ok(());
            }
            signal.raised().await;
        }
    }

    fn is_drained(
        &self,
        queues: Result<Vec<QueueInfo>, Error>,
        retries: Retries,
    ) -> Result<bool, Error> {
        let is_idle = |queue: &QueueInfo| {
            let mut known = queue.tasks.iter().filter(|(task, _)| self.0.catalog.knows(task));
            known.all(|(_, jobs)| {
                let retrying = if retries == Retries::Awaited { jobs.retrying } else { 0 };
                jobs.running == 0 && (queue.is_paused || jobs.ready + retrying == 0)
            })
        };
        let is_served = |queue: &&QueueInfo| self.0.settings.serves(&queue.name);
        if queues.is_ok_and(|queues| queues.iter().filter(is_served).all(is_idle)) {
            return Ok(true);
        }
        match self.0.orders().deadline {
            Some(_) => {
                Err(Error::new(ErrorKind::Stopped, "the service stopped before it had drained"))
            }
            None => Ok(false),
        }
    }

    /// Starts no more jobs, and lets running ones finish until the
    /// [deadline](ServiceBuilder::shutdown_timeout). The rest are killed and handed back at no cost.
    ///
    /// An error means that the store could not be told in time. Other services then take over the
    /// unrecorded jobs when the lease ends.
    pub fn shutdown(&self) -> Result<(), Error> {
        self.0.stop(self.0.settings.shutdown_timeout);
        self.0.await_end()
    }

    /// Like [`shutdown`](Self::shutdown).
    pub async fn shutdown_async(&self) -> Result<(), Error> {
        self.0.stop(self.0.settings.shutdown_timeout);
        let shared = Arc::clone(&self.0);
        ::blocking::unblock(move || shared.await_end()).await
    }

    /// Runs until SIGINT, SIGTERM or a [`shutdown`](Self::shutdown), and then shuts down. A second
    /// signal kills the running jobs at once. Afterwards, signals act as they did before.
    pub fn run_until_signal(&self) -> Result<(), Error> {
        let _interrupts = signals::obey(&self.0)?;
        self.0.await_end()
    }

    /// Makes SIGINT and SIGTERM begin the shutdown as in [`run_until_signal`](Self::run_until_signal),
    /// without waiting for them: during a [`drain`](Self::drain), say.
    pub fn obey_signals(&self) -> Result<SignalGuard, Error> {
        signals::obey(&self.0).map(SignalGuard)
    }

    /// Like [`run_until_signal`](Self::run_until_signal).
    pub async fn run_until_signal_async(&self) -> Result<(), Error> {
        let _interrupts = signals::obey(&self.0)?;
        let stop = Signal::new();
        self.0.subscribe(stop.waker());
        while self.0.orders().deadline.is_none() {
            stop.raised().await;
        }
        self.shutdown_async().await
    }
}

/// Whether draining waits for retries that are not due yet.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Retries {
    Awaited,
    Left,
}

impl Drop for Service {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.stop(Duration::ZERO);
        }
        let has_been_reported = self.0.is_end_reported();
        if !has_been_reported && let Err(error) = self.shutdown() {
            observe::trouble("shutting down", &error);
        }
    }
}

impl fmt::Debug for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("id", &self.id()).field("queue", self.queue()).finish()
    }
}
