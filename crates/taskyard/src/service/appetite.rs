//! How many jobs to claim beyond one for each worker.
//!
//! Quick jobs are claimed in batches, which share a commit. Slow ones are claimed only for a free
//! worker, so that they spread over all services, keep their unique keys and yield to priorities.

use std::time::{Duration, Instant};

/// How much work may wait for each worker, unless the store is slower than this.
const WINDOW: Duration = Duration::from_millis(10);
const MOST_AHEAD: usize = 2048;
/// How often it is checked that waiting jobs are getting their turn.
const REVIEW: Duration = Duration::from_millis(50);

pub(super) struct Appetite {
    workers: usize,
    /// How long the latest jobs and exchanges took.
    job_time: Duration,
    exchange_time: Duration,
    /// Earned by finishing jobs, and lost when the queue runs dry: the next ones may be slow.
    credit: usize,
    /// When the next review is due, and how many jobs have ended since the last.
    review: Option<(Instant, usize)>,
}

impl Appetite {
    pub fn new(workers: usize) -> Self {
        Self {
            workers,
            job_time: Duration::ZERO,
            exchange_time: Duration::ZERO,
            credit: 0,
            review: None,
        }
    }

    pub fn job_ended(&mut self, took: Duration) {
        self.job_time = if self.credit == 0 { took } else { (self.job_time * 15 + took) / 16 };
        self.credit = (self.credit + 4).min(MOST_AHEAD);
        self.review.iter_mut().for_each(|(_, ended)| *ended += 1);
    }

    pub fn exchanged(&mut self, took: Duration, held: usize) {
        self.exchange_time = (self.exchange_time * 3 + took.min(REVIEW)) / 4;
        if held == 0 {
            self.credit = 0;
        }
    }

    fn ahead(&self) -> usize {
        let window = WINDOW.max(2 * self.exchange_time);
        let per_worker = window.div_duration_f64(self.job_time.max(Duration::from_nanos(1)));
        self.credit.min((per_worker as usize).saturating_mul(self.workers))
    }

    /// How many jobs to claim when the pool has `held`.
    pub fn room(&self, held: usize) -> usize {
        (self.workers + self.ahead()).saturating_sub(held)
    }

    /// Whether the workers would run out of jobs if an exchange were put off.
    pub fn is_hungry(&self, held: usize) -> bool {
        held <= self.workers + self.ahead() / 2
    }

    /// Whether the jobs that wait should go back to the store, because the running ones are slow.
    pub fn is_hoarding(&mut self, held: usize, now: Instant) -> bool {
        let waiting = held.saturating_sub(self.workers);
        let is_hoarding = match self.review {
            Some((due, _)) if waiting > 0 && now < due => return false,
            Some((_, ended)) => waiting > 4 * ended,
            None => false,
        };
        self.review = (waiting > 0).then_some((now + REVIEW, 0));
        self.credit = if is_hoarding { 0 } else { self.credit };
        is_hoarding
    }

    pub fn next_review(&self) -> Option<Instant> {
        self.review.map(|(due, _)| due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(jobs: usize, each: Duration) -> Appetite {
        let mut appetite = Appetite::new(2);
        (0..jobs).for_each(|_| appetite.job_ended(each));
        appetite
    }

    #[test]
    fn only_quick_jobs_are_claimed_ahead() {
        assert_eq!(Appetite::new(2).room(0), 2);
        assert_eq!(after(1000, Duration::from_millis(50)).room(1), 1);
        assert_eq!(after(1000, Duration::from_millis(1)).room(2), 20);
        assert_eq!(after(1000, Duration::from_micros(1)).room(2), MOST_AHEAD);
    }

    #[test]
    fn a_queue_that_ran_dry_starts_small_again() {
        let mut appetite = after(1000, Duration::from_micros(1));
        appetite.exchanged(Duration::ZERO, 0);
        assert_eq!(appetite.room(0), 2);
    }

    #[test]
    fn jobs_that_wait_behind_slow_ones_go_back() {
        let (mut appetite, start) = (after(1000, Duration::from_micros(1)), Instant::now());
        assert!(!appetite.is_hoarding(100, start));
        (0..50).for_each(|_| appetite.job_ended(Duration::from_micros(1)));
        assert!(!appetite.is_hoarding(100, start + REVIEW));
        assert!(appetite.is_hoarding(100, start + 2 * REVIEW));
        assert_eq!(appetite.room(2), 0);
    }
}
