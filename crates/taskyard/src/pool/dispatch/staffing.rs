//! Workers coming and going: how many to start, and what a death means for the jobs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use humantime::format_duration;

use super::round::ROUND;
use super::worker::{Exit, Worker, count_restart, fenced_out};
use super::{Dispatcher, Outcome};
use crate::lanes::Turn;
use crate::os::{self, Nanos};
use crate::pool::link::{Link, WorkerId};
use crate::task::{Failure, FailureKind};

/// How long to make do with fewer workers after one could not be started.
const HIRING_PAUSE: Nanos = 100 * ROUND;
/// Three replacements within this time are a reason to keep spare processes.
const CHURN: Nanos = 50 * ROUND;
const SPARES: usize = 2;
const MOST_FAILED_STARTS: u32 = 5;

#[derive(Default)]
pub(super) struct Staffing {
    /// Processes that have been started, and wait for a free slot and a job.
    pub spares: VecDeque<Arc<Link>>,
    pub no_hiring_until: Option<Nanos>,
    /// Workers that have died unused since one last ran a job.
    pub failed_starts: u32,
    /// When the latest workers that had run a job ended, oldest first.
    replacements: [Option<Nanos>; 3],
    /// The tags of jobs whose threads could not be killed. They are held until those end.
    abandoned: Vec<(WorkerId, Turn)>,
}

/// How a worker ended.
pub(in crate::pool) enum Death {
    /// It and its descendants are gone. The text completes "the worker ...".
    Gone(String),
    /// It is a thread, and runs on.
    Abandoned,
}

impl Dispatcher {
    pub(super) fn may_hire(&self) -> bool {
        self.workers.len() < self.settings.concurrency
            && self.staffing.no_hiring_until.is_none()
            && !self.suspension.is_on()
    }

    /// While workers are being replaced in quick succession, the next ones are started ahead.
    pub(super) fn wanted_hires(&mut self, now: Nanos) -> usize {
        if self.staffing.no_hiring_until.is_some() || self.suspension.is_on() {
            return 0;
        }
        let waiting = self.board.peek().map_or(0, |_| self.board.ready_len());
        let is_churning = self.board.unfinished() > 0
            && self.staffing.replacements[0].is_some_and(|at| now < at + CHURN);
        let ahead = if is_churning { SPARES.min(self.settings.concurrency) } else { 0 };
        (waiting.min(self.settings.concurrency - self.workers.len()) + ahead)
            .saturating_sub(self.staffing.spares.len())
    }

    pub(in crate::pool) fn hired(&mut self, link: Arc<Link>) {
        self.staffing.spares.push_back(link);
        self.dispatch();
    }

    /// Gives a free slot to a process that has been started, and returns its index.
    pub(super) fn employ_spare(&mut self) -> Option<usize> {
        if self.workers.len() >= self.settings.concurrency {
            return None;
        }
        let link = self.staffing.spares.pop_front()?;
        let mut is_free = vec![true; self.workers.len() + 1];
        for worker in &self.workers {
            is_free.get_mut(worker.slot - 1).into_iter().for_each(|is_free| *is_free = false);
        }
        let slot = 1 + is_free.iter().take_while(|is_free| !**is_free).count();
        link.channel.gauges().fence.set(self.fence);
        self.workers.push(Worker::new(link, slot, self.settings.terms.recycle_after));
        Some(self.workers.len() - 1)
    }

    /// No worker could be started. `is_final` says that trying again at once would not help.
    pub(in crate::pool) fn hiring_failed(&mut self, cause: &str, is_final: bool) {
        // Those that exist may hold the last descriptors, even if they have yet to run a job.
        if !self.workers.is_empty() {
            self.staffing.no_hiring_until = Some(os::now() + HIRING_PAUSE);
            return;
        }
        if is_final {
            self.staffing.failed_starts = MOST_FAILED_STARTS;
        }
        self.fail_start(start_failure(cause));
    }

    /// Kills a worker that has not started its job in all the time allowed.
    pub(super) fn give_up_on(&mut self, index: usize) {
        self.take_back(index);
        let worker = &mut self.workers[index];
        if worker.load() > 0 {
            return;
        }
        let cause =
            format!("it did not answer within {}", format_duration(self.settings.start_timeout));
        let failure = start_failure(&cause).with_stderr(worker.link.stderr_tail());
        worker.condemn(failure.clone());
        if !worker.has_answered {
            self.staffing.failed_starts = MOST_FAILED_STARTS;
            self.fail_start(failure);
        }
    }

    /// Jobs wait for the workers that exist. With none, they fail rather than wait for ever.
    fn fail_start(&mut self, failure: Failure) {
        self.staffing.failed_starts += 1;
        let is_working = |worker: &Worker| {
            worker.exit.is_none()
                && (worker.has_answered || worker.front().is_some_and(|(_, _, claimed)| claimed))
        };
        if self.workers.iter().any(is_working) {
            self.staffing.no_hiring_until = Some(os::now() + HIRING_PAUSE);
        } else if self.staffing.failed_starts >= MOST_FAILED_STARTS {
            while let Some(id) = self.board.peek() {
                self.board.withdraw(id, || failure.clone());
            }
        }
    }

    pub(in crate::pool) fn died(&mut self, id: WorkerId, death: Death) {
        self.staffing.spares.retain(|spare| spare.id != id);
        let Some(index) = self.workers.iter().position(|worker| worker.link.id == id) else {
            if let Some(at) = self.staffing.abandoned.iter().position(|(worker, _)| *worker == id) {
                let (_, turn) = self.staffing.abandoned.swap_remove(at);
                self.board.pass_tag(turn);
            }
            return;
        };
        self.collect(index);
        let had_jobs = self.workers[index].load() > 0;
        self.take_back(index);
        let mut worker = self.workers.swap_remove(index);
        worker.reclaim_bulk(&mut self.board);
        let stderr = worker.link.stderr_tail();
        let has_started = worker.has_answered || worker.load() > 0;
        if has_started {
            self.staffing.failed_starts = 0;
            self.staffing.replacements =
                [self.staffing.replacements[1], self.staffing.replacements[2], Some(os::now())];
        }

        match &worker.exit {
            Some(Exit::Retiring { .. }) => {}
            Some(Exit::Condemned { failure, .. }) => count_restart(failure.kind().name()),
            None => count_restart(FailureKind::Crash.name()),
        }
        let failure = match (worker.exit.take(), &death) {
            (Some(Exit::Condemned { failure, .. }), _) => failure,
            _ if worker.link.channel.gauges().fence.has_caught() => fenced_out(),
            (None, Death::Gone(how)) if had_jobs && !has_started => {
                return self.fail_start(
                    start_failure(&format!("it {how} before its first job")).with_stderr(stderr),
                );
            }
            (_, Death::Gone(how)) => crash(how, &stderr),
            (_, Death::Abandoned) => return,
        };
        let took = os::now().saturating_sub(worker.link.channel.gauges().started.load(Relaxed));
        while let Some(job) = worker.pop_lost() {
            if let Death::Abandoned = death {
                let entry = self.board.job(job);
                entry.parcel.retries = 0;
                self.staffing.abandoned.extend(entry.turn.take().map(|turn| (id, turn)));
            }
            self.end_attempt(
                job,
                Outcome {
                    result: Err(failure.clone().with_stderr(stderr.clone())),
                    spoke: true,
                    took,
                },
            );
        }
    }
}

fn start_failure(cause: &str) -> Failure {
    Failure::new(FailureKind::Crash, format_args!("cannot start a worker: {cause}"))
}

/// Rust aborts on a stack overflow and on a failed allocation, and only stderr tells them apart.
fn crash(how: &str, stderr: &str) -> Failure {
    let last_words = |text| how.contains("SIGABRT") && stderr.contains(text);
    if last_words("fatal runtime error: stack overflow") {
        Failure::new(FailureKind::Crash, format_args!("stack overflow: the worker {how}"))
    } else if last_words("memory allocation of ") {
        Failure::new(
            FailureKind::OutOfMemory,
            format_args!("a memory allocation failed: the worker {how}"),
        )
    } else {
        Failure::new(FailureKind::Crash, format_args!("the worker {how}"))
    }
}
