//! A job runs again only if it asked to.

use std::time::{Duration, Instant};

use taskyard::FailureKind::{Cancelled, Crash, Error, Timeout};
use taskyard::{Closure, Job, TaskError, job, task, try_job};

use crate::support::misdeeds::{abort, hang};
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

/// A job that fails its first `failures` runs.
fn flaky(board: &Board, failures: usize) -> Job<Closure<(Board, usize), usize>> {
    try_job((board.clone(), failures), |(board, failures)| {
        board.post("ran");
        match board.count("ran") {
            run if run <= failures => Err(format!("run {run} failed").into()),
            run => Ok(run),
        }
    })
}

#[test]
fn there_are_none_by_default() {
    let (board, pool) = (Board::new(), pool(2));
    assert_fails(pool.spawn(flaky(&board, 1)).join(), Error, "run 1 failed");
    drop(pool);
    assert_eq!(board.count("ran"), 1);
}

#[test]
fn a_job_that_recovers_counts_as_one_success() {
    let (board, pool) = (Board::new(), pool(1));
    assert_eq!(pool.spawn(flaky(&board, 2).retries(5).backoff(Duration::ZERO)).join().unwrap(), 3);
    let status = pool.status();
    assert_eq!((status.succeeded, status.failed), (1, 0));
}

#[test]
fn pauses_triple_and_the_last_failure_is_reported() {
    let board = Board::new();
    let pool = builder(1).retries(2).backoff(MOMENT / 2).build().unwrap();
    let start = Instant::now();
    let failure = assert_fails(pool.spawn(flaky(&board, 9)).join(), Error, "run 3 failed");
    assert_eq!(failure.attempts(), 3);
    assert!(start.elapsed() >= 2 * MOMENT);
}

#[test]
fn crashes_and_timeouts_are_retried() {
    let pool = builder(1).retries(2).backoff(Duration::ZERO).build().unwrap();
    assert_eq!(assert_fails(pool.spawn(job((), abort)).join(), Crash, "").attempts(), 3);
    let slow = job((), hang).timeout(MOMENT / 10);
    assert_eq!(assert_fails(pool.spawn(slow).join(), Timeout, "").attempts(), 3);
}

#[task(retries = 1)]
fn refuse() -> Result<(), TaskError> {
    Err("refused".into())
}

#[test]
fn the_job_wins_over_the_attribute_and_that_over_the_pool() {
    let pool = builder(1).retries(5).backoff(Duration::ZERO).build().unwrap();
    assert_eq!(pool.spawn(refuse::job()).join().unwrap_err().attempts(), 2);
    assert_eq!(pool.spawn(refuse::job().retries(0)).join().unwrap_err().attempts(), 1);
}

#[test]
fn an_error_can_refuse_a_retry_or_choose_its_pause() {
    let pool = builder(1).retries(1).backoff(HOUR).build().unwrap();
    let never = try_job((), |()| Err::<(), _>(TaskError::new("no").permanent()));
    let soon = try_job((), |()| Err::<(), _>(TaskError::new("no").retry_in(Duration::ZERO)));
    assert_eq!(pool.spawn(never).join().unwrap_err().attempts(), 1);
    assert_eq!(pool.spawn(soon).join().unwrap_err().attempts(), 2);
}

#[test]
fn a_pause_frees_the_worker_and_ends_with_cancel_or_stop() {
    let (board, pool) = (Board::new(), builder(1).retries(1).backoff(HOUR).build().unwrap());
    let [cancelled, stopped] = [(); 2].map(|()| pool.spawn(flaky(&board, 9)));
    wait_until("both have run", || board.count("ran") == 2);
    worker_pid(&pool);

    cancelled.cancel();
    assert_fails(cancelled.join(), Cancelled, "");
    pool.stop();
    stopped.join().unwrap_err();
    assert_eq!(board.count("ran"), 2);
}

#[test]
fn a_job_knows_its_attempt() {
    let pool = builder(1).retries(5).backoff(Duration::ZERO).build().unwrap();
    for length in [0, 100_000] {
        let third = try_job(vec![7u8; length], |data| match taskyard::attempt() {
            attempt @ 3.. => Ok((attempt, data)),
            _ => Err("not yet".into()),
        });
        assert_eq!(pool.spawn(third).join().unwrap(), (3, vec![7; length]));
        assert_eq!(pool.spawn(job((), |()| taskyard::attempt())).join().unwrap(), 1);
    }
}
