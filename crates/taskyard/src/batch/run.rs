//! One run of a batch: pull items, submit them, and hand their results to the callback.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::thread;
use std::time::Duration;

use futures_core::Stream;
use slab::Slab;

use super::checkpoint::Checkpoint;
use super::ledger::{Admission, Ledger, Ticket};
use super::sentinel::Sentinel;
use super::{Batch, Report, Reporter};
use crate::os::{self, Nanos};
use crate::pool::{Group, Outcome, Prepared};
use crate::task::{Call, Failure, FailureKind, Job, TaskError};
use crate::{Error, ErrorKind};

/// An executor gets its thread back after this many steps.
const STEPS: usize = 4096;
const LOOK_INTERVAL: Nanos = 1_000_000;

/// Runs `batch`. `unwrap` makes a job of each of the source's items.
pub(super) async fn run<S: Stream, C: Call>(
    batch: Batch<'_>,
    source: S,
    mut unwrap: impl FnMut(S::Item) -> Result<Job<C>, TaskError>,
    mut callback: impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
) -> Result<Report, Error> {
    let mut source = pin!(source);
    let mut run = Run::new(batch)?;
    let ended = poll_fn(|context| run.poll(context, source.as_mut(), &mut unwrap, &mut callback));
    let ended = ended.await;
    if ended.is_err() {
        // Their results could not be delivered, so they will run again in any case.
        run.group.kill();
        poll_fn(|context| run.poll_deserted(context)).await;
    }
    let saved = run.close_ledger();
    run.notice_signal();
    run.report(source.size_hint());
    ended.and(run.source_error.take().map_or(Ok(()), Err)).and(saved).map(|()| run.progress)
}

/// An item that has been pulled, and whose result the callback has not had.
struct Item<C> {
    call: C,
    ticket: Option<Ticket>,
    /// The memory that its arguments and result hold, roughly.
    weight: usize,
    /// Set while it waits for its turn in the input's order.
    outcome: Option<Outcome>,
}

struct Run<'a, C> {
    /// Declared before `group`, which its thread stops.
    sentinel: Sentinel,
    group: Group,
    ledger: Option<Ledger<'a>>,
    items: Slab<Item<C>>,
    /// The keys of `items`, if results are delivered in the input's order.
    order: Option<VecDeque<usize>>,
    weight: usize,
    /// The job that the pool's backlog had no room for, and its key.
    refused: (Option<Prepared>, usize),
    /// Counts the items before the resume point too.
    pulled: u64,
    has_pulled: bool,
    intake: Intake,
    fails_fast: bool,
    /// The pool starts none of its jobs any more.
    is_stopped: bool,
    source_error: Option<Error>,
    progress: Report,
    reporter: Option<Reporter<'a>>,
    began: Nanos,
    next_report: Option<Nanos>,
    next_look: Nanos,
}

#[derive(Clone, Copy, PartialEq)]
enum Intake {
    Open,
    Exhausted,
    /// The source may have more, but is not asked.
    Closed,
}

impl<'a, C: Call> Run<'a, C> {
    fn new(batch: Batch<'a>) -> Result<Self, Error> {
        let began = os::now();
        let skipped = batch.start.finished;
        let open = if batch.is_read_only { Checkpoint::peek } else { Checkpoint::open };
        let ledger = batch.checkpoint.map(|path| {
            Ledger::new::<C>(
                open(&path)?,
                batch.start,
                batch.before_save.filter(|_| !batch.is_read_only),
            )
        });
        let ledger = ledger.transpose()?;
        let group = Group::new(batch.pool);
        if batch.fails_fast {
            group.set_fail_fast();
        }
        let mut sentinel = Sentinel::start(group.brake()).map_err(|cause| {
            Error::new(ErrorKind::Startup, format_args!("cannot watch for signals: {cause}"))
        })?;
        let next_report = batch.reporter.as_ref().map(|reporter| began + reporter.interval);
        sentinel.set_deadline(next_report);
        Ok(Self {
            sentinel,
            group,
            ledger,
            items: Slab::new(),
            order: batch.keeps_order.then(VecDeque::new),
            weight: 0,
            refused: (None, 0),
            pulled: skipped,
            has_pulled: false,
            intake: Intake::Open,
            fails_fast: batch.fails_fast,
            is_stopped: false,
            source_error: None,
            progress: Report { skipped, ..Report::default() },
            reporter: batch.reporter,
            began,
            next_report,
            next_look: began,
        })
    }

    fn poll<S: Stream>(
        &mut self,
        context: &mut Context<'_>,
        mut source: Pin<&mut S>,
        unwrap: &mut impl FnMut(S::Item) -> Result<Job<C>, TaskError>,
        callback: &mut impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Poll<Result<(), Error>> {
        self.sentinel.register(context.waker());
        for _ in 0..STEPS {
            if self.notice_signal() {
                self.report(source.size_hint());
            }
            if self.sentinel.take_due() {
                self.tick(source.size_hint())?;
            }
            // The source may block, so whatever has ended is dealt with before it is asked.
            if let Some((item, outcome)) = self.next_ended() {
                self.deliver(item, outcome, callback)?;
            } else if self.refused.0.is_some() && self.submit(context).is_ready() {
            } else if self.wants_item()
                && let Poll::Ready(next) = source.as_mut().poll_next(context)
            {
                self.take(next.map(&mut *unwrap), context)?;
            } else if self.intake != Intake::Open && self.items.is_empty() {
                return Poll::Ready(Ok(()));
            } else {
                let was_wanted = self.wants_item();
                // Looking for outcomes also finds out whether the workers need more.
                if self.group.poll_ended(context.waker()).is_pending()
                    && (was_wanted || !self.wants_item())
                {
                    return Poll::Pending;
                }
            }
        }
        context.waker().wake_by_ref();
        Poll::Pending
    }

    #[inline]
    fn wants_item(&self) -> bool {
        self.intake == Intake::Open
            && self.refused.0.is_none()
            && self.group.wants_more()
            && self.group.may_run_ahead(self.items.len(), self.weight)
    }

    #[inline]
    fn take(
        &mut self,
        next: Option<Result<Job<C>, TaskError>>,
        context: &mut Context<'_>,
    ) -> Result<(), Error> {
        // The signal may have ended the program that feeds the source, in the middle of an item.
        if self.sentinel.signal().is_some() {
            self.intake = Intake::Closed;
            return Ok(());
        }
        let mut job = match next {
            Some(Ok(job)) => job,
            Some(Err(cause)) => {
                let cause = cause.context("the batch's source failed");
                self.source_error = Some(Error::new(ErrorKind::Source, cause));
                self.intake = Intake::Closed;
                return Ok(());
            }
            None => {
                self.intake = Intake::Exhausted;
                return Ok(());
            }
        };
        let key = job.unique.take();
        let admission =
            self.ledger.as_mut().map(|ledger| ledger.admit(&job.call, key)).transpose()?;
        self.pulled += 1;
        self.has_pulled = true;
        let (ticket, prepared) = match admission {
            Some(Admission::Skip) => {
                self.progress.skipped += 1;
                self.look_for_outcomes(context);
                return Ok(());
            }
            Some(Admission::Fail(ticket, cause)) => {
                let cause = format_args!("cannot send the job's arguments: {cause}");
                (Some(ticket), Err(Failure::new(FailureKind::Error, cause)))
            }
            Some(Admission::Run(ticket)) => (Some(ticket), self.group.shared().prepare(&mut job)),
            None => (None, self.group.shared().prepare(&mut job)),
        };
        let weight = prepared.as_ref().map_or(0, |parcel| parcel.arguments.len());
        self.weight += weight;
        let key = self.items.insert(Item { call: job.call, ticket, weight, outcome: None });
        self.order.iter_mut().for_each(|order| order.push_back(key));
        self.refused = (Some(prepared), key);
        let _tried_again = self.submit(context);
        Ok(())
    }

    #[inline]
    fn submit(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let (job, key) = &mut self.refused;
        self.group.poll_submit(job, *key as u64, context.waker()).map(drop)
    }

    /// Submitting fetches outcomes on the way, and a long stretch of skipped items submits nothing.
    #[inline]
    fn look_for_outcomes(&mut self, context: &mut Context<'_>) {
        if self.group.outstanding() > 0 && os::now() >= self.next_look {
            let _in_the_inbox = self.group.poll_ended(context.waker());
            self.next_look = os::now() + LOOK_INTERVAL;
        }
    }

    /// The next item for the callback.
    #[inline]
    fn next_ended(&mut self) -> Option<(Item<C>, Outcome)> {
        while let Some((key, outcome)) = self.group.pop() {
            if let Err(failure) = &outcome.result {
                self.notice_failure(failure);
            }
            if self.order.is_none() {
                return Some((self.items.remove(key as usize), outcome));
            }
            let item = &mut self.items[key as usize];
            item.weight += outcome.weight();
            self.weight += outcome.weight();
            item.outcome = Some(outcome);
        }
        let has_ended = |key: &mut usize| self.items[*key].outcome.is_some();
        let mut item = self.items.remove(self.order.as_mut()?.pop_front_if(has_ended)?);
        item.outcome.take().map(|outcome| (item, outcome))
    }

    #[inline]
    fn deliver(
        &mut self,
        item: Item<C>,
        outcome: Outcome,
        callback: &mut impl FnMut(C, Result<C::Output, Failure>) -> Result<(), TaskError>,
    ) -> Result<(), Error> {
        self.weight -= item.weight;
        let took = outcome.took;
        let result = self.group.shared().open(outcome);
        let failure = result.as_ref().err().map(Failure::kind);
        if failure != Some(FailureKind::Cancelled) {
            self.progress.failed += u64::from(failure.is_some());
            callback(item.call, result).map_err(|cause| Error::new(ErrorKind::Callback, cause))?;
            self.progress.succeeded += u64::from(failure.is_none());
        }
        let (Some(ledger), Some(ticket)) = (&mut self.ledger, item.ticket) else { return Ok(()) };
        if failure.is_some() {
            ledger.give_up(ticket);
        } else if ledger.finish(ticket, took) {
            ledger.save()?;
            self.set_alarm();
        }
        Ok(())
    }

    #[cold]
    fn notice_failure(&mut self, failure: &Failure) {
        let is_cancelled = failure.kind() == FailureKind::Cancelled;
        // With `fail_fast`, the failure that caused a cancellation comes before it.
        if (is_cancelled || self.fails_fast) && !std::mem::replace(&mut self.is_stopped, true) {
            self.progress.interrupted |= is_cancelled;
            self.close_intake();
        }
    }

    /// Returns whether the first signal has just come.
    #[inline]
    fn notice_signal(&mut self) -> bool {
        let is_new = self.progress.signal.is_none() && self.sentinel.signal().is_some();
        if is_new {
            (self.progress.signal, self.progress.interrupted) = (self.sentinel.signal(), true);
            // The sentinel may not have run yet, and the report that follows promises the stop.
            self.group.stop();
            self.close_intake();
        }
        is_new
    }

    fn close_intake(&mut self) {
        if self.intake == Intake::Open {
            self.intake = Intake::Closed;
        }
        // It is the latest item. Its ticket stays open, so the resume point stays before it.
        if self.refused.0.take().is_some() {
            self.items.remove(self.refused.1);
            self.order.as_mut().and_then(VecDeque::pop_back);
        }
    }

    fn tick(&mut self, size_hint: (usize, Option<usize>)) -> Result<(), Error> {
        let now = os::now();
        self.ledger.as_mut().map_or(Ok(()), |ledger| ledger.tick(now))?;
        if let Some(due) = self.next_report.filter(|&due| due <= now) {
            self.report(size_hint);
            // Reports that were missed, or that take longer than their interval, do not pile up.
            let interval = self.reporter.as_ref().map_or(1, |reporter| reporter.interval);
            self.next_report = Some(due + ((os::now() - due) / interval + 1) * interval);
        }
        self.set_alarm();
        Ok(())
    }

    fn set_alarm(&mut self) {
        let next_save = self.ledger.as_ref().and_then(|ledger| ledger.pause_ends);
        self.sentinel.set_deadline(next_save.into_iter().chain(self.next_report).min());
    }

    fn report(&mut self, (least, most): (usize, Option<usize>)) {
        self.progress.elapsed = Duration::from_nanos(os::now() - self.began);
        self.progress.total = match self.intake {
            Intake::Exhausted => Some(self.pulled),
            _ => self.pulled.checked_add(least as u64).filter(|_| most == Some(least)),
        };
        if let Some(reporter) = &mut self.reporter {
            (reporter.callback)(&self.progress);
        }
    }

    /// Ready when none of the jobs is left in the pool.
    fn poll_deserted(&mut self, context: &mut Context<'_>) -> Poll<()> {
        while self.group.outstanding() > 0 {
            if self.group.pop().is_none() {
                ready!(self.group.poll_ended(context.waker()));
            }
        }
        Poll::Ready(())
    }
}

impl<C> Run<'_, C> {
    fn close_ledger(&mut self) -> Result<(), Error> {
        self.ledger.take().map_or(Ok(()), |ledger| ledger.close(self.has_pulled))
    }
}

/// For a panic in the caller's code, or a future that is dropped.
impl<C> Drop for Run<'_, C> {
    fn drop(&mut self) {
        self.group.kill();
        // A hook that panicked during a panic would abort the program.
        self.ledger.take_if(|ledger| thread::panicking() && ledger.has_hook());
        let _nobody_to_tell = self.close_ledger();
    }
}
