//! Random mixes of faults, tags, retries, cancellations and recycling.

use std::time::Duration;
use std::{process, thread};

use proptest::collection::vec;
use proptest::option;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde::{Deserialize, Serialize};
use taskyard::{Failure, FailureKind, Pool, TaskError, try_job};

use crate::support::*;

const MILLISECOND: Duration = Duration::from_millis(1);
const TAGS: u8 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum Act {
    Succeed,
    Dawdle,
    Fail,
    Panic,
    Abort,
    Exit,
    Hang,
}

impl Act {
    fn failure(self) -> Option<FailureKind> {
        match self {
            Act::Succeed | Act::Dawdle => None,
            Act::Fail => Some(FailureKind::Error),
            Act::Panic => Some(FailureKind::Panic),
            Act::Abort | Act::Exit => Some(FailureKind::Crash),
            Act::Hang => Some(FailureKind::Timeout),
        }
    }
}

#[derive(Clone, Debug)]
struct Plan {
    /// What each attempt does. The job has a retry for each act but the first.
    acts: Vec<Act>,
    tag: Option<u8>,
    /// How many more jobs are submitted before this one is cancelled.
    cancel_after: Option<usize>,
}

#[derive(Clone, Debug)]
struct Mix {
    workers: usize,
    recycle_after: Option<u64>,
    capacity: Option<usize>,
    warm: bool,
    plans: Vec<Plan>,
}

fn mixes() -> impl Strategy<Value = Mix> {
    let act = prop_oneof![
        10 => Just(Act::Succeed),
        2 => Just(Act::Dawdle),
        2 => Just(Act::Fail),
        1 => Just(Act::Panic),
        1 => Just(Act::Abort),
        1 => Just(Act::Exit),
    ];
    // A short timeout could hit any attempt on a busy machine, so a job hangs always or never.
    let acts = prop_oneof![15 => vec(act, 1..=3), 1 => vec(Just(Act::Hang), 1..=2)];
    let plan = (acts, option::of(0..TAGS), option::weighted(0.15, 0..10usize))
        .prop_map(|(acts, tag, cancel_after)| Plan { acts, tag, cancel_after });
    (1..=4usize, option::of(1..8u64), option::of(1..8usize), any::<bool>(), vec(plan, 1..60))
        .prop_map(|(workers, recycle_after, capacity, warm, plans)| Mix {
            workers,
            recycle_after,
            capacity,
            warm,
            plans,
        })
}

/// Posts `ID starts`, and `ID runs` for as long as it goes on.
fn perform((board, id, acts): (Board, usize, Vec<Act>)) -> Result<usize, TaskError> {
    let act = acts[board.count(&format!("{id} starts"))];
    board.post(format!("{id} starts"));
    let beats = match act {
        Act::Hang => usize::MAX,
        Act::Dawdle => 3,
        _ => 0,
    };
    for _ in 0..beats {
        thread::sleep(MILLISECOND);
        board.post(format!("{id} runs"));
    }
    match act {
        Act::Fail => Err(format!("job {id} failed").into()),
        Act::Panic => panic!("job {id} failed"),
        Act::Abort => process::abort(),
        Act::Exit => process::exit(0),
        _ => Ok(id),
    }
}

fn build(mix: &Mix) -> Pool {
    let mut builder = builder(mix.workers).backoff(MILLISECOND);
    if let Some(jobs) = mix.recycle_after {
        builder = builder.recycle_after(jobs);
    }
    if let Some(jobs) = mix.capacity {
        builder = builder.capacity(jobs);
    }
    let pool = builder.build().unwrap();
    if mix.warm && mix.recycle_after.is_none() {
        warm_up(&pool);
    }
    pool
}

fn run(pool: &Pool, board: &Board, plans: &[Plan]) -> Vec<Result<usize, Failure>> {
    let mut handles = Vec::new();
    for (id, plan) in plans.iter().enumerate() {
        let mut job = try_job((board.clone(), id, plan.acts.clone()), perform)
            .retries(plan.acts.len() as u32 - 1);
        if let Some(tag) = plan.tag {
            job = job.tag(tag);
        }
        if plan.acts[0] == Act::Hang {
            job = job.timeout(10 * MILLISECOND);
        }
        handles.push(pool.spawn(job));
        for (earlier, handle) in handles.iter().enumerate() {
            if plans[earlier].cancel_after == Some(id - earlier) {
                handle.cancel();
            }
        }
    }
    handles.into_iter().map(|mut handle| handle.join_timeout(DEADLINE).expect("an end")).collect()
}

fn check_job(id: usize, plan: &Plan, outcome: &Result<usize, Failure>, starts: usize) {
    let success = plan.acts.iter().position(|act| act.failure().is_none());
    let attempts = success.map_or(plan.acts.len(), |index| index + 1);
    match outcome {
        Ok(result) => assert!(success.is_some() && (*result, starts) == (id, attempts), "job {id}"),
        Err(failure) if failure.kind() == FailureKind::Cancelled => {
            assert!(plan.cancel_after.is_some() && starts <= attempts, "job {id}: {starts} starts");
        }
        Err(failure) => {
            let made = failure.attempts() as usize;
            // A cancellation that comes as an attempt fails only takes the retries away.
            assert!(made == attempts || plan.cancel_after.is_some() && made < attempts, "job {id}");
            let last = plan.acts[made - 1];
            assert_eq!(Some(failure.kind()), last.failure(), "job {id}: {failure}");
            // A job may time out before its first line.
            assert!(starts == made || last == Act::Hang && starts < made, "job {id}: {starts}");
            if matches!(last, Act::Fail | Act::Panic) {
                assert!(failure.to_string().contains(&format!("job {id} failed")), "{failure}");
            }
        }
    }
}

fn check(mix: &Mix) {
    let (board, pool) = (Board::new(), build(mix));
    let warmed = pool.status().succeeded;
    let outcomes = run(&pool, &board, &mix.plans);
    pool.wait().unwrap();
    let status = pool.status();
    drop(pool);

    for (id, (plan, outcome)) in mix.plans.iter().zip(&outcomes).enumerate() {
        check_job(id, plan, outcome, board.count(&format!("{id} starts")));
    }

    let posters: Vec<usize> =
        board.lines().iter().map(|line| line.split_once(' ').unwrap().0.parse().unwrap()).collect();
    for tag in 0..TAGS {
        let tagged = posters.iter().filter(|&&id| mix.plans[id].tag == Some(tag));
        assert!(tagged.is_sorted(), "tag {tag} is out of order in {posters:?}");
    }

    let kinds: Vec<_> = outcomes.iter().filter_map(|o| Some(o.as_ref().err()?.kind())).collect();
    let count = |kind| kinds.iter().filter(|&&other| other == kind).count() as u64;
    assert_eq!((status.queued, status.running), (0, 0));
    assert_eq!(status.succeeded - warmed, (outcomes.len() - kinds.len()) as u64);
    assert_eq!(status.failed + status.cancelled, kinds.len() as u64);
    assert_eq!(status.cancelled, count(FailureKind::Cancelled));
    assert_eq!(status.timed_out, count(FailureKind::Timeout));
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer or different run.
#[test]
fn each_job_ends_as_planned_runs_no_more_than_asked_and_keeps_its_tags_order() {
    let config = proptest::test_runner::contextualize_config(Config {
        cases: 32,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_time: 10_000,
        failure_persistence: None,
        ..Config::default()
    });
    let verdict = TestRunner::new(config).run(&mixes(), |mix| {
        check(&mix);
        Ok(())
    });
    verdict.unwrap_or_else(|failure| panic!("{failure}"));
}
