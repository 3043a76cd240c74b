//! The thread that keeps a service's lease, starts its feeders and tidies the store.

use std::process;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::control::Shared;
use super::feeder;
use super::meters::StoreMeters;
use super::observe::{self, Outage};
use crate::blocking::block_until;
use crate::queue::store::{Profile, Renewal, Topic};
use crate::queue::{DEFAULT_QUEUE, Signal};
use crate::{Error, Pool, os};

/// The longest time between two looks for dead services and for jobs to prune.
const TIDY_INTERVAL: Duration = Duration::from_secs(1);

struct Steward {
    shared: Arc<Shared>,
    profile: Profile,
    next_renewal: Instant,
    next_tidying: Instant,
    /// After an outage every lease looks expired, and the other services get time to renew theirs.
    spare_others_until: Instant,
    may_have_new_queues: bool,
    outage: Outage,
    meters: StoreMeters,
}

/// Fails, with nothing left running, if workers cannot be started or the store cannot be written.
pub(super) fn start(shared: &Arc<Shared>) -> Result<(), Error> {
    let only = shared.settings.only_queues.as_ref();
    let first = only.and_then(|only| only.first()).map_or(DEFAULT_QUEUE, String::as_str).to_owned();
    let pool = shared.settings.pool_for(&first, &shared.queue)?;
    let profile = Profile {
        host: gethostname::gethostname().to_string_lossy().into_owned(),
        pid: process::id(),
        queues: [(first.clone(), shared.settings.concurrency_of(&first))].into(),
        tasks: shared.catalog.names.clone(),
        is_scheduling: shared.settings.is_scheduling,
    };
    let now = Instant::now();
    let mut steward = Steward {
        shared: Arc::clone(shared),
        profile,
        next_renewal: now,
        next_tidying: now,
        spare_others_until: now,
        may_have_new_queues: true,
        outage: Outage::default(),
        meters: StoreMeters::default(),
    };
    steward.renew()?;
    shared.spawn("taskyard-lease", move |_| steward.run())?;
    hire(shared, first, Some(pool)).inspect_err(|_| shared.stop(Duration::ZERO))
}

fn hire(shared: &Arc<Shared>, queue: String, pool: Option<Pool>) -> Result<(), Error> {
    shared.spawn("taskyard-queue", move |shared| feeder::serve(shared, &queue, pool))
}

impl Steward {
    fn run(mut self) {
        let (new_queue, notice) = (Signal::new(), Signal::new());
        self.shared.subscribe(notice.waker());
        loop {
            let is_stopping = self.shared.orders().deadline.is_some();
            if is_stopping && self.shared.threads() == 1 {
                break;
            }
            let wake_at = match self.do_chores(is_stopping, &new_queue) {
                Ok(()) if is_stopping => self.next_renewal,
                Ok(()) => self.next_renewal.min(self.next_tidying),
                Err(error) => {
                    let pause = self.outage.failed("keeping the lease", &error);
                    Instant::now() + pause.min(self.renewal_interval())
                }
            };
            block_until(Some(wake_at), |waker| {
                let poll = new_queue.poll(waker);
                self.may_have_new_queues |= poll.is_ready();
                if poll.is_ready() { poll } else { notice.poll(waker) }
            });
        }
        // A feeder that gave up has jobs whose fate it could not record. Those count as lost.
        if !self.shared.has_failed()
            && let Err(error) = self.shared.store().service_remove(self.shared.id)
        {
            observe::trouble("giving up the lease", &error);
        }
    }

    fn do_chores(&mut self, is_stopping: bool, new_queue: &Signal) -> Result<(), Error> {
        if Instant::now() >= self.next_renewal {
            self.renew()?;
        }
        if !is_stopping && self.may_have_new_queues {
            self.shared.store().watch(Topic::Queues, new_queue.waker());
            self.discover()?;
            self.may_have_new_queues = false;
        }
        if !is_stopping && Instant::now() >= self.next_tidying {
            self.meters.refresh(self.shared.store());
            self.reap()?;
            let has_more = self.shared.store().job_prune(self.shared.settings.retention)?;
            let pause = match has_more {
                true => Duration::from_millis(5),
                false => self.renewal_interval().min(TIDY_INTERVAL),
            };
            self.next_tidying = Instant::now() + pause;
        }
        self.outage.end();
        Ok(())
    }

    fn renewal_interval(&self) -> Duration {
        (self.shared.settings.lease / 4).min(Duration::from_hours(1))
    }

    fn renew(&mut self) -> Result<(), Error> {
        let lease = self.shared.settings.lease;
        // The store begins the lease after this moment. A tenth is left for killing fenced jobs.
        let (sent, fence) = (Instant::now(), os::boot_time() + os::nanos(lease) / 10 * 9);
        let renewal = self.shared.store().service_renew(self.shared.id, &self.profile, lease)?;
        let was_out_of_touch = self.shared.orders().epoch > 0
            && (renewal != Renewal::InTime
                || self.next_renewal.elapsed() > self.renewal_interval());
        if was_out_of_touch {
            self.spare_others_until = Instant::now() + 2 * self.renewal_interval();
        }
        self.shared.renewed(fence, renewal == Renewal::Fresh);
        self.next_renewal = sent + self.renewal_interval();
        Ok(())
    }

    fn reap(&mut self) -> Result<(), Error> {
        if self.shared.store().service_list()?.iter().any(|service| service.is_expired) {
            // This tells whether the fault lies with the others, and keeps it from reaping itself.
            self.renew()?;
            if Instant::now() >= self.spare_others_until {
                let jobs = self.shared.store().service_reap()?;
                observe::reaped(jobs);
            }
        }
        Ok(())
    }

    fn discover(&mut self) -> Result<(), Error> {
        let settings = &self.shared.settings;
        for queue in self.shared.store().queue_list()? {
            if settings.serves(&queue.name) && !self.profile.queues.contains_key(&queue.name) {
                hire(&self.shared, queue.name.clone(), None)?;
                self.profile
                    .queues
                    .insert(queue.name.clone(), settings.concurrency_of(&queue.name));
                self.next_renewal = self.next_renewal.min(Instant::now());
            }
        }
        Ok(())
    }
}
