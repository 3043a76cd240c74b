//! A queue's pool, and every job that the service has claimed there and not yet accounted for.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::blocking::block_on;
use crate::os::Nanos;
use crate::pool::{self, Group};
use crate::queue::store::{Claimed, Exchanged, Outcome, Token, Verdict};
use crate::service::appetite::Appetite;
use crate::service::call::Errand;
use crate::service::control::{Orders, Seat, Shared};
use crate::service::meters::JobMeters;
use crate::service::observe::{self, Outage, Subject};
use crate::service::verdict::{self, SUSPICIOUS_LOSSES};
use crate::{Failure, FailureKind, JobId, Pool};

/// Beyond this many bytes of arguments, jobs are claimed only for free workers.
const MOST_BYTES_HELD: usize = 8 << 20;
/// How long after a job's death by SIGTERM the service's own may still come.
const DOUBT: Duration = Duration::from_millis(250);

/// A claimed job. Its options are all decided, and its arguments are gone once it is in the pool.
struct Claim {
    job: Claimed,
    token: Token,
}

struct Held {
    claim: Claim,
    in_pool: pool::JobId,
    bytes: usize,
}

pub(super) struct Crew<'a> {
    shared: &'a Shared,
    queue: &'a str,
    group: Group,
    pool: Pool,
    seat: Seat,
    appetite: Appetite,
    meters: JobMeters,
    /// In the pool.
    held: HashMap<JobId, Held>,
    bytes_held: usize,
    /// To run alone, one after the other.
    suspects: VecDeque<Claim>,
    /// Whether the outcomes say that the first suspect is about to.
    is_solo_announced: bool,
    /// Failures that count only if no shutdown has begun by the given time.
    doubted: Vec<(Instant, Claim, Verdict)>,
    outcomes: Vec<Outcome>,
    unrecorded_since: Option<Instant>,
    /// Of the pool: while it cannot start workers, nothing is claimed until the given time.
    outage: Outage,
    resting_until: Option<Instant>,
    /// The orders that have been carried out.
    epoch: u64,
    fence: Nanos,
    is_stopped: bool,
    is_killed: bool,
}

impl<'a> Crew<'a> {
    pub fn new(shared: &'a Arc<Shared>, queue: &'a str, pool: Pool) -> Self {
        Self {
            shared,
            queue,
            group: Group::new(&pool),
            seat: Seat::new(shared, &pool),
            pool,
            appetite: Appetite::new(shared.settings.concurrency_of(queue)),
            meters: JobMeters::default(),
            held: HashMap::default(),
            bytes_held: 0,
            suspects: VecDeque::new(),
            is_solo_announced: false,
            doubted: Vec::new(),
            outcomes: Vec::new(),
            unrecorded_since: None,
            outage: Outage::default(),
            resting_until: None,
            epoch: 0,
            fence: 0,
            is_stopped: false,
            is_killed: false,
        }
    }

    pub fn poll_ended(&mut self, waker: &Waker) -> Poll<()> {
        self.group.poll_ended(waker)
    }

    /// Does all that is due short of asking the store. Returns when more will be.
    pub fn tend(&mut self, orders: &Orders, now: Instant) -> Option<Instant> {
        self.meters.refresh(now);
        self.follow(orders, now);
        while let Some((id, outcome)) = self.group.pop() {
            self.ended(JobId(id), outcome, now);
        }
        let is_decided = |(until, ..): &mut (Instant, _, _)| self.is_stopped || *until <= now;
        for (_, claim, verdict) in self.doubted.extract_if(.., is_decided).collect::<Vec<_>>() {
            self.decide(&claim, if self.is_stopped { Verdict::Released } else { verdict });
        }
        if self.appetite.is_hoarding(self.held.len(), now) {
            self.recall_all();
        }
        self.take_turns();
        self.resting_until.take_if(|until| *until <= now);
        let doubt = self.doubted.first().map(|&(until, ..)| until);
        let kill = orders.deadline.filter(|_| !self.is_killed);
        [self.appetite.next_review(), self.resting_until, doubt, kill].into_iter().flatten().min()
    }

    fn follow(&mut self, orders: &Orders, now: Instant) {
        // This comes before the fence moves, or a job that another service now has could start.
        if mem::replace(&mut self.epoch, orders.epoch) != orders.epoch {
            self.recall_all();
            self.release_suspects(|_| true);
            let tagged = self.held.values().filter(|held| held.claim.job.is_tagged);
            tagged.for_each(|held| self.group.cancel(held.in_pool));
        }
        if mem::replace(&mut self.fence, orders.fence) != orders.fence {
            self.pool.set_fence(orders.fence);
        }
        let Some(deadline) = orders.deadline else { return };
        self.release_suspects(|_| true);
        if !mem::replace(&mut self.is_stopped, true) {
            self.group.stop();
        }
        if now >= deadline && !mem::replace(&mut self.is_killed, true) {
            self.group.kill();
        }
    }

    /// The latest first, since the pool sends on whatever is left after each.
    fn recall_all(&self) {
        let mut jobs: Vec<_> = self.held.values().map(|held| held.in_pool).collect();
        jobs.sort_unstable();
        jobs.into_iter().rev().for_each(|job| self.group.recall(job));
    }

    fn release_suspects(&mut self, is_released: impl Fn(JobId) -> bool) {
        for (place, suspect) in mem::take(&mut self.suspects).into_iter().enumerate() {
            if is_released(suspect.job.id) {
                self.is_solo_announced &= place > 0;
                self.decide(&suspect, Verdict::Released);
            } else {
                self.suspects.push_back(suspect);
            }
        }
    }

    /// A suspect starts only when every other job's end is on record, and so is its own start.
    fn take_turns(&mut self) {
        let is_quiet = self.is_quiet();
        if is_quiet {
            self.seat.end_work();
        }
        match self.suspects.pop_front() {
            Some(suspect) => {
                if self.seat.begin_solo() && is_quiet {
                    self.decide(&suspect, Verdict::Alone);
                    self.is_solo_announced = true;
                }
                self.suspects.push_front(suspect);
            }
            None if is_quiet => self.seat.end_solo(),
            None => {}
        }
    }

    fn is_quiet(&self) -> bool {
        self.held.is_empty() && self.doubted.is_empty() && self.outcomes.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        self.is_quiet() && self.suspects.is_empty()
    }

    pub fn is_hungry(&self) -> bool {
        self.appetite.is_hungry(self.held.len())
    }

    /// How many jobs it wants.
    pub fn room(&self) -> usize {
        let free_workers =
            || self.shared.settings.concurrency_of(self.queue).saturating_sub(self.held.len());
        match self.resting_until {
            Some(_) => 0,
            None if self.bytes_held > MOST_BYTES_HELD => free_workers(),
            None => self.appetite.room(self.held.len()),
        }
    }

    pub fn begin_work(&mut self) -> bool {
        self.seat.begin_work()
    }

    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    pub fn unrecorded_since(&self) -> Option<Instant> {
        self.unrecorded_since
    }

    /// The store has recorded the outcomes, and gave this answer.
    pub fn exchanged(&mut self, answer: Exchanged, token: Token, took: Duration) {
        self.outcomes.clear();
        self.unrecorded_since = None;
        if mem::take(&mut self.is_solo_announced)
            && let Some(suspect) = self.suspects.pop_front()
            && !answer.refused.contains(&suspect.job.id)
        {
            self.submit(suspect);
        }
        answer.claimed.into_iter().for_each(|job| self.accept(Claim { job, token }));
        self.appetite.exchanged(took, self.held.len());
        if answer.is_paused {
            self.recall_all();
        }
        self.release_suspects(|id| answer.is_paused || answer.cancelling.contains(&id));
        let cancelling = answer.cancelling.iter().filter_map(|id| self.held.get(id));
        cancelling.for_each(|held| self.group.cancel(held.in_pool));
    }

    fn accept(&mut self, mut claim: Claim) {
        // The job was given away while this service was out of touch, and is still running here.
        if let Some(held) = self.held.get_mut(&claim.job.id) {
            held.claim.token = claim.token;
            return;
        }
        let job = &mut claim.job;
        let task = &self.shared.catalog.tasks[job.task];
        job.options.retries = job.options.retries.or(job.is_run.then_some(task.run_retries));
        job.options = job.options.or(&task.options);
        let subject = self.subject(job);
        observe::claimed(&subject, job.waited);
        self.meters.claimed(&subject, job.waited);
        if job.was_alone {
            let verdict = verdict::of_loss(&job.options, job.failures);
            self.decide(&claim, verdict);
        } else if job.losses >= SUSPICIOUS_LOSSES {
            self.suspects.push_back(claim);
        } else {
            self.submit(claim);
        }
    }

    fn submit(&mut self, mut claim: Claim) {
        let job = &mut claim.job;
        let (id, bytes) = (job.id, job.args.len());
        let errand = Errand(id, job.failures.saturating_add(1), mem::take(&mut job.args));
        let once = crate::task::Options { retries: Some(0), ..job.options };
        let mut prepared = (self.shared.catalog.tasks[job.task].prepare)(&self.group, errand, once);
        prepared.iter_mut().for_each(|parcel| parcel.is_fenced = job.is_tagged);
        let mut prepared = Some(prepared);
        let in_pool = block_on(|waker| self.group.poll_submit(&mut prepared, id.0, waker));
        self.bytes_held += bytes;
        self.held.insert(id, Held { claim, in_pool, bytes });
    }

    fn ended(&mut self, id: JobId, outcome: pool::Outcome, now: Instant) {
        let Held { claim, bytes, .. } = self.held.remove(&id).expect("the pool ends each job once");
        self.bytes_held -= bytes;
        let took = Duration::from_nanos(outcome.took);
        let failure = match self.group.shared().open(outcome) {
            Ok(result) => {
                self.ran(took);
                return self.decide(&claim, Verdict::Succeeded { result, took });
            }
            Err(failure) => failure,
        };
        if failure.kind() == FailureKind::Cancelled {
            return self.decide(&claim, Verdict::Released);
        }
        if failure.attempts() == 0 {
            self.rest(&failure, now);
            return self.decide(&claim, Verdict::Released);
        }
        self.ran(took);
        let verdict = verdict::of_failure(&failure, took, &claim.job.options, claim.job.failures);
        match verdict::may_be_shutdown(&failure) {
            true => self.doubted.push((now + DOUBT, claim, verdict)),
            false => self.decide(&claim, verdict),
        }
    }

    fn ran(&mut self, took: Duration) {
        self.appetite.job_ended(took);
        self.outage.end();
    }

    #[cold]
    fn rest(&mut self, failure: &Failure, now: Instant) {
        if self.resting_until.is_none() {
            let doing = format!("starting a job of queue `{}`", self.queue);
            self.resting_until = Some(now + self.outage.failed(&doing, failure));
        }
    }

    fn decide(&mut self, claim: &Claim, verdict: Verdict) {
        let subject = self.subject(&claim.job);
        observe::ended(&subject, &verdict);
        self.meters.ended(&subject, &verdict);
        self.unrecorded_since.get_or_insert_with(Instant::now);
        self.outcomes.push(Outcome { id: claim.job.id, token: claim.token, verdict });
    }

    fn subject(&self, job: &Claimed) -> Subject<'a> {
        let (task, attempt) =
            (&self.shared.catalog.names[job.task], job.failures.saturating_add(1));
        Subject { queue: self.queue, task, task_index: job.task, id: job.id, attempt }
    }
}

impl Drop for Crew<'_> {
    /// Jobs are left only if the feeder has given up, and then nobody could record their ends.
    fn drop(&mut self) {
        self.pool.kill();
    }
}
