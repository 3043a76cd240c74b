//! Keeps one queue's pool supplied with jobs, and the store informed of how they end.
//!
//! The thread that claims a job also submits it, which saves a wake-up. While it waits for the store,
//! the pool's own thread looks after the running jobs.

mod crew;

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::control::{Orders, Shared};
use super::observe::Outage;
use crate::blocking::{block_on, block_until};
use crate::queue::Signal;
use crate::queue::store::{Exchange, Exchanged, Outcome, Token, Topic};
use crate::{Error, Pool, os};
use crew::Crew;

/// How long outcomes may wait for others to share their commit, while the workers have enough to do.
const LINGER: Duration = Duration::from_millis(5);
/// The most bytes of arguments that one exchange claims.
const BYTE_LIMIT: usize = 4 << 20;

/// Serves the queue until the service stops. Without a pool, it starts one when there are jobs.
pub(super) fn serve(shared: &Arc<Shared>, queue: &str, pool: Option<Pool>) {
    let (work, notice) = (Signal::new(), Signal::new());
    shared.subscribe(notice.waker());
    let Some(pool) = pool.or_else(|| await_demand(shared, queue, &work, &notice)) else { return };
    let feeder = Feeder {
        shared,
        queue,
        crew: Crew::new(shared, queue, pool),
        work,
        notice,
        queue_orders: Signal::new(),
        may_have_work: true,
        may_have_orders: false,
        next_due: None,
        unsure: None,
        outage: Outage::default(),
        not_before: Instant::now(),
    };
    feeder.run();
}

fn await_demand(shared: &Shared, queue: &str, work: &Signal, notice: &Signal) -> Option<Pool> {
    let mut outage = Outage::default();
    while shared.orders().deadline.is_none() {
        shared.store().watch(Topic::Work(queue), work.waker());
        let hire = |answer: Exchanged| {
            let has_jobs = answer.has_more || answer.next_due.is_some();
            has_jobs.then(|| shared.settings.pool_for(queue, &shared.queue)).transpose()
        };
        match exchange(shared, queue, &[], 0, None).1.and_then(hire) {
            Ok(Some(pool)) => return Some(pool),
            Ok(None) => block_on(|waker| any([work.poll(waker), notice.poll(waker)])),
            Err(error) => {
                let pause = outage.failed(&format!("starting queue `{queue}`"), &error);
                block_until(Some(Instant::now() + pause), |waker| notice.poll(waker));
            }
        }
    }
    None
}

fn any<const N: usize>(polls: [Poll<()>; N]) -> Poll<()> {
    polls.into_iter().find(Poll::is_ready).unwrap_or(Poll::Pending)
}

/// Also returns the token that it used.
fn exchange(
    shared: &Shared,
    queue: &str,
    outcomes: &[Outcome],
    limit: usize,
    unsure: Option<Token>,
) -> (Token, Result<Exchanged, Error>) {
    let token = unsure.unwrap_or_else(|| Token(fastrand::u64(..)));
    let exchange = Exchange {
        service: shared.id,
        queue,
        outcomes,
        tasks: &shared.catalog.names,
        limit,
        byte_limit: BYTE_LIMIT,
        token,
        is_repeat: unsure.is_some(),
        retention: shared.settings.retention,
    };
    (token, shared.store().job_exchange(&exchange))
}

struct Feeder<'a> {
    shared: &'a Shared,
    queue: &'a str,
    crew: Crew<'a>,
    /// From the store, and from the service's other threads.
    work: Signal,
    queue_orders: Signal,
    notice: Signal,
    may_have_work: bool,
    may_have_orders: bool,
    next_due: Option<Instant>,
    /// The token of an exchange that failed, and so may or may not have claimed jobs.
    unsure: Option<Token>,
    outage: Outage,
    not_before: Instant,
}

impl Feeder<'_> {
    fn run(mut self) {
        loop {
            let (orders, now) = (self.shared.orders(), Instant::now());
            let next_duty = self.crew.tend(&orders, now);
            if orders.deadline.is_some() && self.crew.is_settled() {
                return;
            }
            let mut wake_at = self.next_exchange(&orders, now);
            if wake_at.is_some_and(|at| at <= now) {
                if let Err(error) = self.exchange(&orders)
                    && orders.deadline.is_some_and(|deadline| deadline <= now)
                {
                    return self.shared.fail(error);
                }
            } else {
                wake_at = wake_at.into_iter().chain(next_duty).min();
            }
            block_until(wake_at, |waker| self.listen(waker));
        }
    }

    fn listen(&mut self, waker: &Waker) -> Poll<()> {
        let polls = [
            self.work.poll(waker),
            self.notice.poll(waker),
            self.queue_orders.poll(waker),
            self.crew.poll_ended(waker),
        ];
        // A notice may be of a new lease, or of the end of a solo.
        self.may_have_work |= polls[0].is_ready() || polls[1].is_ready();
        self.may_have_orders |= polls[2].is_ready();
        any(polls)
    }

    fn room(&self, orders: &Orders) -> usize {
        let may_claim =
            orders.deadline.is_none() && orders.soloist.is_none() && os::boot_time() < orders.fence;
        if may_claim { self.crew.room() } else { 0 }
    }

    /// When there will be a reason for an exchange, if nothing happens before.
    fn next_exchange(&self, orders: &Orders, now: Instant) -> Option<Instant> {
        let is_hungry = self.crew.is_hungry();
        let linger = if is_hungry { Duration::ZERO } else { LINGER };
        let to_record = self.crew.unrecorded_since().map(|since| since + linger);
        let to_claim = if self.may_have_work { Some(now) } else { self.next_due };
        let to_claim = to_claim.filter(|_| is_hungry && self.room(orders) > 0);
        let to_ask = (self.may_have_orders || self.unsure.is_some()).then_some(now);
        let not_before = orders.deadline.map_or(self.not_before, |at| at.min(self.not_before));
        [to_record, to_claim, to_ask].into_iter().flatten().min().map(|at| at.max(not_before))
    }

    fn exchange(&mut self, orders: &Orders) -> Result<(), Error> {
        let (store, began) = (self.shared.store(), Instant::now());
        store.watch(Topic::Work(self.queue), self.work.waker());
        store.watch(Topic::Orders(self.queue), self.queue_orders.waker());
        let room = self.room(orders);
        let limit = if room > 0 && self.crew.begin_work() { room } else { 0 };
        let (token, answer) =
            exchange(self.shared, self.queue, self.crew.outcomes(), limit, self.unsure.take());
        let now = Instant::now();
        let answer = answer.inspect_err(|error| {
            self.unsure = Some(token);
            self.not_before =
                now + self.outage.failed(&format!("serving queue `{}`", self.queue), error);
        })?;
        self.outage.end();
        (self.may_have_work, self.may_have_orders) = (answer.has_more, false);
        // The store read its clock before it waited for the disk.
        self.next_due = answer.next_due.and_then(|wait| began.checked_add(wait));
        self.crew.exchanged(answer, token, now - began);
        Ok(())
    }
}
