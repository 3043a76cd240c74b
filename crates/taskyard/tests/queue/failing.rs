//! Jobs that fail, in each way.

use std::hint::black_box;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use taskyard::testing::{TestQueue, advance_clock};
use taskyard::{FailureKind, Job, JobState, TaskError, task};

use crate::running::square;
use crate::support::*;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Fault {
    Error,
    Panic,
    Abort,
    Hang,
    Leak,
    Permanent,
    RetryIn(Duration),
    NotANumber,
}

#[task]
fn fail(fault: Fault) -> Result<f64, TaskError> {
    eprintln!("attempt {}", taskyard::attempt());
    match fault {
        Fault::Error => Err(TaskError::new("inner").context("outer")),
        Fault::Panic => panic!("on purpose"),
        Fault::Abort => std::process::abort(),
        Fault::Hang | Fault::Leak => {
            let _memory =
                black_box(vec![1u8; if matches!(fault, Fault::Leak) { 200 << 20 } else { 0 }]);
            thread::sleep(PATIENCE);
            Ok(0.0)
        }
        Fault::Permanent => Err(TaskError::new("never").permanent()),
        Fault::RetryIn(pause) => Err(TaskError::new("later").retry_in(pause)),
        Fault::NotANumber => Ok(f64::NAN),
    }
}

#[test]
fn each_failure_is_retried_and_kept_while_its_neighbours_succeed() {
    let yard = Yard::new();
    let _service = yard.service().retries(1).kill_above(100 << 20).start().unwrap();
    for (job, kind, cause, attempts) in [
        (fail::job(Fault::Error), FailureKind::Error, "outer: inner", 2),
        (fail::job(Fault::Panic), FailureKind::Panic, "on purpose", 2),
        (fail::job(Fault::Abort), FailureKind::Crash, "SIGABRT", 2),
        (fail::job(Fault::Hang).timeout(50 * MOMENT), FailureKind::Timeout, "500ms", 2),
        (fail::job(Fault::Leak), FailureKind::OutOfMemory, "100", 2),
        (fail::job(Fault::Permanent), FailureKind::Error, "never", 1),
        (fail::job(Fault::NotANumber), FailureKind::Error, "NaN", 1),
    ] {
        yard.queue.enqueue_all((0..100).map(square::job)).unwrap();
        let id = yard.queue.enqueue(job.tag("t")).unwrap();
        let next = yard.queue.enqueue(square::job(3).tag("t").retries(0)).unwrap();
        yard.queue.enqueue_all((0..100).map(|n| square::job(n).retries(0))).unwrap();

        let failure = yard.result::<f64>(id).unwrap_err();
        assert!(failure.to_string().contains(cause), "{failure}");
        assert_eq!((failure.kind(), failure.attempts()), (kind, attempts));
        for (attempt, number) in yard.job(id).attempts.iter().zip(1..) {
            assert!(
                attempt.kind == kind && attempt.stderr.contains(&format!("attempt {number}")),
                "{attempt:?}"
            );
        }
        assert_eq!(yard.result::<u64>(next).unwrap(), 9);
    }
    _service.drain().unwrap();
    let counts = yard.queue.counts().unwrap();
    assert_eq!((counts.succeeded, counts.dead), (7 * 201, 7));
}

#[test]
fn retries_are_counted_across_a_restart_with_growing_pauses() {
    let yard = Yard::new();
    let job = succeed_at::job(yard.journal.clone(), u32::MAX).retries(2).backoff(HOUR);
    let id = yard.queue.enqueue(job).unwrap();
    for (failures, least) in [(1, HOUR), (2, 3 * HOUR)] {
        let service = yard.start();
        await_that("it has failed", || yard.job(id).failures == failures);
        drop(service);
        let job = yard.job(id);
        let pause = job.due_at.duration_since(job.attempts.last().unwrap().ended_at).unwrap();
        assert!((least..least * 5 / 4 + MOMENT).contains(&pause), "{pause:?}");
        advance_clock(&yard.queue, pause).unwrap();
    }
    yard.start().drain().unwrap();
    let job = yard.job(id);
    assert_eq!(
        (job.state, job.attempts.len(), yard.journal.count("attempt")),
        (JobState::Dead, 3, 3)
    );
}

#[test]
fn by_default_a_job_is_retried_ten_times_and_a_task_can_choose_the_pause() {
    let queue = TestQueue::new();
    let plain = queue.enqueue(fail::job(Fault::Error)).unwrap();
    let choosy = queue.enqueue(fail::job(Fault::RetryIn(1000 * HOUR))).unwrap();
    for _ in 0..10 {
        assert_eq!(queue.run_ready().retrying, 2);
        queue.advance(8 * HOUR);
    }
    assert_eq!(queue.run_ready().dead, 1);
    assert_eq!([plain, choosy].map(|id| queue.job(id).unwrap().unwrap().failures), [11, 1]);
}

#[test]
fn arguments_that_no_longer_decode_fail_that_job_alone() {
    let yard = Yard::new();
    let jobs = [r#"{"n":"two"}"#, r#"{"n":2}"#].map(|args| Job::raw("square", args).tag("t"));
    let ids = yard.queue.enqueue_all(jobs).unwrap();
    let _service = yard.start();
    let failure = yard.result::<u64>(ids[0]).unwrap_err();
    assert!(
        failure.to_string().starts_with("cannot read the job's arguments: invalid type"),
        "{failure}"
    );
    assert_eq!((failure.attempts(), yard.result::<u64>(ids[1]).unwrap()), (1, 4));
    assert!(
        yard.result::<String>(ids[1])
            .unwrap_err()
            .to_string()
            .starts_with("cannot read the job's result")
    );
}

#[test]
fn jobs_lose_no_retry_while_no_worker_can_start() {
    let yard = Yard::new();
    let home = yard.path("home");
    std::fs::create_dir(&home).unwrap();
    let directory = home.clone();
    let service = yard.service().workers(move |pool| pool.current_dir(&directory)).start().unwrap();
    std::fs::remove_dir(&home).unwrap();
    let id = yard.queue.enqueue(square::job(2).retries(0).queue("started later")).unwrap();
    assert!(yard.queue.wait_timeout::<u64>(id, 20 * MOMENT).unwrap().is_none());
    std::fs::create_dir(&home).unwrap();
    service.drain().unwrap();
    assert_eq!(yard.result::<u64>(id).unwrap(), 4);
}
