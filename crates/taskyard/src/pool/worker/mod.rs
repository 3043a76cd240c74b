//! The worker's side: claim a job, run it, publish how it ended.

mod outbox;
mod panics;
mod transfer;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};

use serde::{Deserialize, Serialize};

use super::transport::{Awaiting, Fence, Header, Record, START, Spinner, WAKE_COST, flag, kind};
use crate::os::{self, Nanos, if_processes};
use crate::task::{Residence, Resident};
pub(super) use outbox::{Bell, Outbox};
pub(super) use panics::watch_panics;
use transfer::Transfer;

if_processes!({
    mod forward;
    mod process;
    mod spans;
    pub(super) use process::OwnProcess;
} else {});

/// What a worker needs to know of its pool.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Terms {
    pub context: Option<Vec<u8>>,
    #[cfg(feature = "queue")]
    pub store: Option<crate::queue::Referral>,
    pub recycle_after: Option<u64>,
    pub recycle_above: Option<u64>,
    pub kill_above: Option<u64>,
    /// With one core nobody spins, since the other side could not run meanwhile.
    pub cores: usize,
    /// Whether the keeper watches the fence.
    pub is_fenced: bool,
}

/// What only a worker with a process of its own does around a job.
pub(super) trait Surroundings {
    fn before_job(&mut self, _header: &Header) {}

    /// Whether the job that took `took` has written to stderr or logged.
    fn has_spoken(&mut self, _took: Nanos) -> bool {
        false
    }

    /// Writes out what jobs have printed without ending the line, which a later kill would lose.
    fn flush_stdout(&mut self) {}

    /// Whether the worker has leaked so much that it should be replaced.
    fn is_worn(&mut self, _now: Nanos) -> bool {
        false
    }
}

/// A worker that is a thread of the parent.
impl Surroundings for () {}

/// Runs jobs until the worker is dismissed or due for replacement.
pub(super) fn serve(outbox: &Arc<Outbox>, terms: &Arc<Terms>, surroundings: impl Surroundings) {
    let _states =
        Residence::begin(Rc::new(Tenant { outbox: Arc::clone(outbox), terms: Arc::clone(terms) }));
    let _reports = panics::report_to(outbox);
    let mut worker = Worker {
        outbox,
        terms,
        surroundings,
        published: START,
        next_position: START,
        is_streaming: false,
        spinner: Spinner::default(),
        was_quick: false,
        jobs_run: 0,
        bulk_sent: 0,
        buffer: Vec::new(),
    };
    while let Some((job, started)) = worker.next_job() {
        if !worker.run(job, started) {
            break;
        }
    }
}

struct Worker<'a, S> {
    outbox: &'a Outbox,
    terms: &'a Terms,
    surroundings: S,
    published: u64,
    next_position: u64,
    is_streaming: bool,
    spinner: Spinner,
    was_quick: bool,
    jobs_run: u64,
    bulk_sent: u64,
    buffer: Vec<u8>,
}

impl<'a, S: Surroundings> Worker<'a, S> {
    fn next_job(&mut self) -> Option<(Record<'a>, Nanos)> {
        let channel = &self.outbox.channel;
        let (cursors, jobs) = (channel.cursors(), channel.jobs());
        if self.is_streaming && self.was_quick && self.next_position >= self.published {
            Spinner::let_writer_get_ahead();
        }
        loop {
            let mut started = 0;
            let claimed = cursors.claim(&mut self.published, |position| {
                started = os::now();
                channel.gauges().started.store(started, Relaxed);
                jobs.header(position).map_or(0, |header| header.size())
            });
            if let Some(position) = claimed {
                let job = jobs.read(position).filter(|job| job.header.kind == kind::JOB);
                let job = job.expect("a job has overwritten the memory that taskyard uses");
                self.next_position = position + job.header.size();
                self.is_streaming = job.header.has(flag::STREAMING);
                return Some((job, started));
            }
            self.wait(Awaiting::Job, || cursors.has_job())?;
        }
    }

    /// Returns whether the worker goes on.
    fn run(&mut self, job: Record<'a>, started: Nanos) -> bool {
        self.surroundings.before_job(&job.header);
        let fence = job.header.has(flag::FENCED).then(|| &self.outbox.channel.gauges().fence);
        let mut exchange = Transfer::new(self.outbox, job, &mut self.buffer, self.bulk_sent);
        let may_start = fence.is_none_or(Fence::enter);
        let (kind, error) =
            match may_start.then(|| panics::catch(|| exchange.runner()?(&mut exchange))) {
                Some(Ok(Ok(()))) => (kind::SUCCESS, None),
                Some(Ok(Err(error))) => (kind::ERROR, Some(error)),
                Some(Err(panic)) => (kind::PANIC, Some(panic)),
                None => (kind::FENCED_OUT, None),
            };
        let is_caught = fence.is_some_and(|fence| !fence.leave());
        if let Some(error) = error {
            exchange.fail(&error);
        }
        let spilled = exchange.into_spilled();

        let now = os::now();
        let took = now.saturating_sub(started);
        self.was_quick = took < WAKE_COST / 2;
        self.jobs_run += 1;
        let is_last = kind == kind::PANIC
            || is_caught
            || self.terms.recycle_after == Some(self.jobs_run)
            || self.surroundings.is_worn(now);
        // Quick jobs share one flush, before the worker sleeps, and exiting flushes too.
        if !self.was_quick && !is_last {
            self.surroundings.flush_stdout();
        }
        let flags = flag::when(is_last, flag::LAST)
            | flag::when(spilled > 0, flag::BULK)
            | flag::when(self.surroundings.has_spoken(took), flag::SPOKE);
        self.bulk_sent += u64::from(spilled > 0);

        let header = Header { kind, flags, len: spilled.max(self.buffer.len()) as u32, word: took };
        self.publish(header).is_some() && !is_last
    }

    fn publish(&mut self, header: Header) -> Option<()> {
        let outbox = self.outbox;
        let end = loop {
            match outbox.try_send(header, &self.buffer) {
                Ok(end) => break end,
                Err(full_at) => self.wait(Awaiting::Collection, || outbox.collected() > full_at)?,
            }
        };
        let is_announced = outbox.announce(end);
        if header.has(flag::LAST) {
            if !is_announced {
                outbox.ring();
            }
        } else if header.kind != kind::SUCCESS {
            // The parent may stop the jobs behind this one, and it takes the end of stderr.
            self.wait(Awaiting::Collection, || outbox.collected() >= end)?;
        }
        Some(())
    }

    /// `None` if the worker is dismissed first.
    fn wait(&mut self, awaiting: Awaiting, is_ready: impl Fn() -> bool) -> Option<()> {
        if let Some(spin) =
            (self.terms.cores > 1 && self.was_quick).then(|| self.spinner.begin()).flatten()
        {
            let mut paid = false;
            while !paid && spin.pause() {
                paid = is_ready();
            }
            self.spinner.record(paid);
        }
        if self.was_quick && !is_ready() {
            self.surroundings.flush_stdout();
        }
        self.outbox.sleep_until(awaiting, is_ready)
    }
}

struct Tenant {
    outbox: Arc<Outbox>,
    terms: Arc<Terms>,
}

impl Resident for Tenant {
    fn context(&self) -> Option<&[u8]> {
        self.terms.context.as_deref()
    }

    #[cfg(feature = "queue")]
    fn store(&self) -> Option<&crate::queue::Referral> {
        self.terms.store.as_ref()
    }

    fn slot(&self) -> usize {
        self.outbox.channel.gauges().from_parent.slot.load(Relaxed) as usize
    }

    fn configuring(&self, busy: bool) {
        let gauges = self.outbox.channel.gauges();
        gauges.started.store(os::now(), Relaxed);
        gauges.configuring.store(busy.into(), Release);
    }
}
