//! A service's `metrics`. docs/telemetry.md lists them.

use std::cell::Cell;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use metrics::{Counter, Histogram, IntoF64, Unit, counter, gauge, histogram};
use metrics::{describe_counter, describe_gauge, describe_histogram};

use super::observe::Subject;
use crate::JobState;
use crate::queue::store::{Store, Verdict};

/// How often depths are read, and handles are renewed for a recorder that came late or forgets.
const REFRESH: Duration = Duration::from_secs(1);

/// The handles for one queue's jobs. Without a recorder, each is a `None` that ignores its calls.
#[derive(Default)]
pub(super) struct JobMeters {
    /// By the task's place in the catalog.
    tasks: HashMap<usize, TaskMeters>,
    since: Option<Instant>,
}

struct TaskMeters {
    waited: Histogram,
    ran: Histogram,
    succeeded: Counter,
    retried: Counter,
    dead: Counter,
}

impl JobMeters {
    pub fn refresh(&mut self, now: Instant) {
        if self.since.is_none_or(|since| now > since + REFRESH) {
            self.tasks.clear();
            self.since = Some(now);
        }
    }

    fn of(&mut self, subject: &Subject<'_>) -> &TaskMeters {
        self.tasks.entry(subject.task_index).or_insert_with(|| {
            let labels = [("queue", subject.queue.to_owned()), ("task", subject.task.to_owned())];
            let outcome = |name: &str| {
                let labels = [&labels[..], &[("outcome", name.to_owned())]].concat();
                counter!("taskyard_attempts_total", &labels)
            };
            TaskMeters {
                waited: histogram!("taskyard_job_wait_seconds", &labels),
                ran: histogram!("taskyard_job_run_seconds", &labels),
                succeeded: outcome("succeeded"),
                retried: outcome("retried"),
                dead: outcome("dead"),
            }
        })
    }

    pub fn claimed(&mut self, subject: &Subject<'_>, waited: Duration) {
        self.of(subject).waited.record(waited);
    }

    pub fn ended(&mut self, subject: &Subject<'_>, verdict: &Verdict) {
        let meters = self.of(subject);
        match verdict {
            Verdict::Succeeded { took, .. } => {
                meters.succeeded.increment(1);
                meters.ran.record(*took);
            }
            Verdict::Failed(failed) => {
                if failed.retry_in.is_some() { &meters.retried } else { &meters.dead }.increment(1);
                meters.ran.record(failed.took);
                let (queue, task) = (subject.queue.to_owned(), subject.task.to_owned());
                let kind = failed.kind.name();
                counter!("taskyard_failures_total", "queue" => queue, "task" => task, "kind" => kind)
                    .increment(1);
            }
            Verdict::Released | Verdict::Alone => {}
        }
    }
}

/// The gauges that describe the whole store.
#[derive(Default)]
pub(super) struct StoreMeters {
    read_at: Option<Instant>,
}

impl StoreMeters {
    /// Without a recorder, this leaves the store alone.
    pub fn refresh(&mut self, store: &dyn Store) {
        // The caller comes about once per interval, and sometimes a little early.
        if self.read_at.is_some_and(|at| at.elapsed() < REFRESH / 2) || !announce_presence() {
            return;
        }
        if self.read_at.replace(Instant::now()).is_none() {
            describe();
        }
        for queue in store.queue_list().iter().flatten() {
            let (name, counts) = (|| queue.name.clone(), queue.counts());
            for state in JobState::ALL {
                gauge!("taskyard_jobs", "queue" => name(), "state" => state.name())
                    .set(counts.of(state) as f64);
            }
            gauge!("taskyard_oldest_ready_seconds", "queue" => name())
                .set(queue.oldest_ready.unwrap_or_default());
            gauge!("taskyard_queue_paused", "queue" => name()).set(u8::from(queue.is_paused));
        }
    }
}

/// Sets the gauge that names the version, and returns whether a recorder took it.
///
/// `metrics` has no way to ask for a recorder, but converts a value only if there is one.
fn announce_presence() -> bool {
    struct One<'a>(&'a Cell<bool>);

    impl IntoF64 for One<'_> {
        fn into_f64(self) -> f64 {
            self.0.set(true);
            1.
        }
    }

    let is_taken = Cell::new(false);
    gauge!("taskyard_info", "version" => env!("CARGO_PKG_VERSION")).set(One(&is_taken));
    is_taken.get()
}

fn describe() {
    describe_gauge!("taskyard_jobs", "Jobs in the store");
    describe_gauge!("taskyard_oldest_ready_seconds", Unit::Seconds, "Wait of the oldest ready job");
    describe_gauge!("taskyard_queue_paused", "Whether the queue is paused");
    describe_histogram!("taskyard_job_wait_seconds", Unit::Seconds, "From due to claimed");
    describe_histogram!("taskyard_job_run_seconds", Unit::Seconds, "Run time of attempts");
    describe_counter!("taskyard_attempts_total", "Attempts, by what became of the job");
    describe_counter!("taskyard_failures_total", "Failed attempts, by the kind of failure");
    describe_counter!("taskyard_worker_restarts_total", "Workers that had to be replaced");
}
