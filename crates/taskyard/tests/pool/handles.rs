//! Waiting for, cancelling and detaching single jobs.

use std::thread;
use std::time::{Duration, Instant};

use taskyard::FailureKind::{Cancelled, Error};
use taskyard::{job, try_job};

use crate::support::processes::wait_for_end;
use crate::support::*;

#[test]
fn a_timed_wait_that_expires_leaves_the_job_running() {
    let (board, pool) = (Board::new(), pool(1));
    let mut handle = pool.spawn(board.hold("slow"));
    let worker = board.started("slow");
    assert!(handle.join_timeout(Duration::ZERO).is_none());
    let start = Instant::now();
    assert!(handle.join_timeout(MOMENT).is_none());
    assert!(start.elapsed() >= MOMENT);
    assert!(!handle.is_finished());

    board.release("slow");
    assert_eq!(handle.join_timeout(Duration::MAX).unwrap().unwrap(), worker);
}

#[test]
fn a_job_runs_and_finishes_without_being_joined() {
    let pool = pool(1);
    let handle = pool.spawn(job(21, |n| n * 2));
    wait_until("the job has finished", || handle.is_finished());
    handle.cancel();
    assert_eq!(handle.join().unwrap(), 42, "a cancellation that comes too late changes nothing");
}

#[test]
fn a_cancelled_job_that_was_queued_never_runs() {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    let running = pool.spawn(board.hold("running"));
    let [before, cancelled, after] =
        ["before", "cancelled", "after"].map(|n| pool.spawn(board.note(n)));
    let worker = board.started("running");

    cancelled.cancel();
    assert_eq!(assert_fails(cancelled.join(), Cancelled, "cancel").attempts(), 0);
    board.release("running");
    assert_eq!(running.join().unwrap(), worker);
    before.join().unwrap();
    after.join().unwrap();
    assert_eq!(board.lines()[2..], ["before", "after"]);
}

#[test]
fn a_cancelled_job_that_was_running_is_killed_and_not_retried() {
    let (board, pool) = (Board::new(), pool(1));
    let running = pool.spawn(board.hold("running").retries(3));
    let next = pool.spawn(pid_job());
    let worker = board.started("running");

    running.cancel();
    running.cancel();
    assert_eq!(assert_fails(running.join(), Cancelled, "cancel").attempts(), 1);
    wait_for_end(worker);
    next.join().unwrap();
    assert_eq!(pool.status().cancelled, 1);
}

#[test]
fn wait_reports_the_failures_of_detached_jobs_once() {
    let pool = pool(2);
    let failing = |n: u32| try_job(n, |n| Err::<(), _>(format!("job {n} failed").into()));
    let kept = pool.spawn(failing(100));
    assert_fails(pool.spawn(failing(101)).join(), Error, "101");
    (0..25).for_each(|n| drop(pool.spawn(failing(n).tag("in order"))));
    let cancelled = pool.spawn(job((), misdeeds::hang));
    cancelled.cancel();
    drop(cancelled);

    let failures = pool.wait().unwrap_err();
    assert_eq!(failures.count(), 25);
    assert_eq!(failures.first().to_string(), "job 0 failed");
    pool.wait().unwrap();

    drop(kept);
    assert_eq!(pool.wait().unwrap_err().first().to_string(), "job 100 failed");
}

#[test]
fn threads_share_a_pool_and_pass_handles_on() {
    let pool = pool(2);
    let clients: Vec<_> = (0..8u64)
        .map(|client| {
            let pool = pool.clone();
            thread::spawn(move || {
                for n in client * 1000..client * 1000 + 500 {
                    assert_eq!(pool.spawn(job(n, |n| n * 2)).join().unwrap(), n * 2);
                }
                pool.spawn(job(client, |client| client))
            })
        })
        .collect();
    assert!(clients.into_iter().map(|client| client.join().unwrap().join().unwrap()).eq(0..8));
}

#[test]
fn a_thread_that_waits_for_a_slow_job_holds_up_no_other() {
    let (board, pool) = (Board::new(), pool(2));
    thread::scope(|scope| {
        scope.spawn(|| pool.spawn(board.hold("slow")).join().unwrap());
        board.started("slow");
        (0..200).for_each(|n| assert_eq!(pool.spawn(job(n, |n| n)).join().unwrap(), n));
        board.release("slow");
    });
}

#[test]
fn no_wake_up_is_lost_whenever_either_side_falls_asleep() {
    let pool = pool(1);
    let spin = |micros| {
        let start = Instant::now();
        while start.elapsed() < Duration::from_micros(micros) {}
    };
    for n in 0..3000 {
        spin(n % 101);
        let outcome = pool.spawn(job(n % 97, spin)).join_timeout(DEADLINE);
        outcome.expect("the job has finished").unwrap();
    }
}
