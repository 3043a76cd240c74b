//! The store contract as tests. A store runs them all with `contract_tests!(new_site)`, where
//! `new_site` is a `fn() -> Site`. A fault found in any store becomes a case here.

pub mod by_hand;
pub mod claims;
pub mod enqueue;
pub mod leases;
pub mod random;
pub mod reports;
pub mod schedules;
pub mod tags;
pub mod wakeups;

use std::any::Any;
use std::ops::Deref;
use std::time::Duration;

use super::*;
use crate::queue::{JobState, Queue};
use crate::task::{Options, Start, Storage};
use crate::{Counts, FailureKind};

/// Where an empty store can be opened.
pub struct Site {
    pub url: String,
    /// Keeps the place alive until the test ends: a directory, a server.
    pub guard: Box<dyn Any>,
}

macro_rules! contract_tests {
    ($new_site:path) => {
        $crate::queue::store::contract::contract_tests! { $new_site;
            enqueue {
                a_job_comes_back_as_it_was_stored
                ids_rise_and_are_never_used_again
                a_refused_batch_stores_nothing_and_spares_the_others
                capacity_counts_the_jobs_that_wait
                rules_place_jobs_for_every_producer
                a_unique_key_is_held_until_its_job_is_claimed
                a_delayed_job_is_never_early
                a_large_batch_is_stored_whole
            }
            claims {
                jobs_go_by_priority_and_then_in_order
                unknown_tasks_and_other_queues_are_not_in_the_way
                a_claim_stops_at_its_limits
                outcomes_are_recorded_once
                a_failure_is_kept_and_retried_or_dead
                a_released_job_has_cost_nothing
                a_repeated_exchange_leaves_no_job_behind
                payloads_and_large_ids_pass_unchanged
                a_paused_queue_gives_nothing
            }
            tags {
                only_the_first_job_of_a_tag_is_ready
                a_delayed_or_retrying_job_holds_its_tag
                a_job_can_leave_any_place_in_its_line
                a_job_retried_by_hand_joins_the_end
                held_tags_are_listed_with_their_holders
            }
            leases {
                only_a_service_with_a_lease_claims
                the_jobs_of_a_reaped_service_are_lost_at_no_cost
                a_late_outcome_counts_unless_the_job_was_claimed_again
                a_job_lost_while_alone_says_so
                a_removed_service_releases_its_jobs
            }
            by_hand {
                a_waiting_job_is_cancelled_at_once
                a_running_job_is_cancelled_through_its_service
                a_retry_starts_afresh_or_ends_a_wait
                only_a_running_job_cannot_be_deleted
                finished_jobs_are_pruned_by_count_and_age
                pruning_spares_a_job_that_was_retried
                jobs_can_be_copied_to_another_store
            }
            reports {
                queues_tell_their_counts_and_oldest_job
                history_counts_outcomes_by_the_minute
                listings_filter_and_page
                listings_are_brief
            }
            schedules {
                a_schedule_is_written_only_at_the_expected_revision
                schedules_are_listed_by_their_latest_change
                a_run_is_enqueued_with_its_write_or_not_at_all
                every_end_of_a_run_reaches_its_schedule
                only_the_end_of_the_current_run_clears_it
                schedules_can_be_copied_to_another_store
                a_change_to_a_schedule_wakes_its_watchers
            }
            wakeups {
                watchers_are_woken_promptly_from_another_handle
                a_watcher_is_woken_even_if_nothing_happens
            }
            random {
                any_sequence_of_operations_keeps_the_books
            }
        }
    };
    ($new_site:path; $($module:ident { $($case:ident)* })*) => {$($(
        #[test]
        fn $case() {
            use $crate::queue::store::contract;
            contract::$module::$case(&contract::Rig::new($new_site));
        }
    )*)*};
}
pub(crate) use contract_tests;

const HOUR: Duration = Duration::from_hours(1);
const KEEP_ALL: Retention = Retention { jobs: u64::MAX, age: Duration::MAX };
/// The service that a rig registers.
const SERVICE: ServiceId = ServiceId(u64::MAX - 1);

/// A store with one registered service, and short ways to use it.
pub(crate) struct Rig {
    queue: Queue,
    tasks: Vec<String>,
    new_site: fn() -> Site,
    _guard: Box<dyn Any>,
}

impl Deref for Rig {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        &*self.queue.0.store
    }
}

/// Jobs that were claimed together.
struct Haul {
    token: Token,
    answer: Exchanged,
}

impl Haul {
    fn ids(&self) -> Vec<JobId> {
        self.answer.claimed.iter().map(|job| job.id).collect()
    }

    fn outcome(&self, id: JobId, verdict: Verdict) -> Outcome {
        Outcome { id, token: self.token, verdict }
    }

    fn all(&self, verdict: Verdict) -> Vec<Outcome> {
        self.ids().into_iter().map(|id| self.outcome(id, verdict.clone())).collect()
    }
}

impl Rig {
    pub fn new(new_site: fn() -> Site) -> Self {
        let Site { url, guard } = new_site();
        let tasks = vec!["other".into(), "task".into()];
        let rig = Self { queue: Queue::open(url).unwrap(), tasks, new_site, _guard: guard };
        assert_eq!(rig.renew(SERVICE, HOUR), Renewal::Fresh);
        rig
    }

    /// Another handle on the store, as another process would have.
    fn reopen(&self) -> Queue {
        Queue::open_existing(self.url()).unwrap()
    }

    fn renew(&self, service: ServiceId, lease: Duration) -> Renewal {
        self.service_renew(service, &Profile::default(), lease).unwrap()
    }

    /// Ends the service's lease, reaps it and registers it anew.
    fn lose_claims(&self) -> u64 {
        self.renew(SERVICE, Duration::ZERO);
        let lost = self.service_reap().unwrap();
        assert_eq!(self.renew(SERVICE, HOUR), Renewal::Fresh);
        lost
    }

    fn try_add(&self, jobs: &[NewJob]) -> Result<Vec<JobId>, Error> {
        self.job_enqueue(&[jobs]).unwrap().pop().unwrap()
    }

    fn add<const N: usize>(&self, jobs: [NewJob; N]) -> [JobId; N] {
        self.try_add(&jobs).unwrap().try_into().unwrap()
    }

    fn exchange_with(&self, outcomes: &[Outcome], set: impl FnOnce(&mut Exchange<'_>)) -> Haul {
        let mut exchange = exchange(&self.tasks, outcomes);
        set(&mut exchange);
        Haul { token: exchange.token, answer: self.job_exchange(&exchange).unwrap() }
    }

    fn claim(&self, limit: usize) -> Haul {
        self.exchange_with(&[], |exchange| exchange.limit = limit)
    }

    /// Returns the jobs whose outcomes were refused.
    fn record(&self, outcomes: &[Outcome]) -> Vec<JobId> {
        self.exchange_with(outcomes, |_| ()).answer.refused
    }

    /// Claims all that is ready, and gives each job this verdict.
    fn run(&self, verdict: Verdict) -> Vec<JobId> {
        let haul = self.claim(1000);
        assert_eq!(self.record(&haul.all(verdict)), []);
        haul.ids()
    }

    fn change(&self, id: JobId, change: Change) -> bool {
        self.job_change(&[id], change).unwrap() == 1
    }

    fn advance(&self, by: Duration) {
        self.clock_advance(by).unwrap();
    }

    fn get(&self, id: JobId) -> JobInfo {
        self.queue.job(id).unwrap().unwrap()
    }

    fn state(&self, id: JobId) -> JobState {
        self.get(id).state
    }

    fn counts(&self) -> Counts {
        self.queue.counts().unwrap()
    }

    fn listed(&self, filter: Filter) -> Vec<JobId> {
        self.queue.jobs(&filter.oldest_first()).map(|job| job.unwrap().id).collect()
    }
}

/// One that claims nothing.
pub(crate) fn exchange<'a>(tasks: &'a [String], outcomes: &'a [Outcome]) -> Exchange<'a> {
    Exchange {
        service: SERVICE,
        queue: "default",
        outcomes,
        tasks,
        limit: 0,
        byte_limit: usize::MAX,
        token: Token(fastrand::u64(..)),
        is_repeat: false,
        retention: KEEP_ALL,
    }
}

pub(crate) fn job() -> NewJob {
    NewJob {
        task: "task".into(),
        args: "{}".into(),
        queue: None,
        priority: None,
        storage: &Storage::UNSET,
        start: Start::After(Duration::ZERO),
        tag: None,
        unique: None,
        options: Options::UNSET,
    }
}

impl NewJob {
    pub(crate) fn tag(self, tag: &str) -> Self {
        Self { tag: Some(tag.into()), ..self }
    }

    pub(crate) fn unique(self, key: &str) -> Self {
        Self { unique: Some(key.into()), ..self }
    }

    fn queue(self, queue: &str) -> Self {
        Self { queue: Some(queue.into()), ..self }
    }

    fn task(self, task: &'static str) -> Self {
        Self { task: task.into(), ..self }
    }

    pub(crate) fn args(self, args: impl Into<String>) -> Self {
        Self { args: args.into(), ..self }
    }

    pub(crate) fn priority(self, priority: i32) -> Self {
        Self { priority: Some(priority), ..self }
    }

    pub(crate) fn delay(self, delay: Duration) -> Self {
        Self { start: Start::After(delay), ..self }
    }
}

fn success() -> Verdict {
    Verdict::Succeeded { result: "null".into(), took: Duration::ZERO }
}

fn attempt(retry_in: Option<Duration>) -> FailedAttempt {
    let (cause, stderr) = ("it broke".into(), "last words".into());
    let took = Duration::from_millis(7);
    FailedAttempt { kind: FailureKind::Panic, cause, stderr, took, retry_in, is_loss: false }
}

pub(crate) fn retry_in(pause: Duration) -> Verdict {
    Verdict::Failed(Box::new(attempt(Some(pause))))
}

pub(crate) fn death() -> Verdict {
    Verdict::Failed(Box::new(attempt(None)))
}
