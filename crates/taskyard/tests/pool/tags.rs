//! Jobs with one tag run in order, one at a time, and hold up nothing else.

use std::thread;
use std::time::Duration;

use taskyard::FailureKind::{Cancelled, Crash};
use taskyard::{job, try_job};

use crate::support::misdeeds::abort;
use crate::support::*;

#[test]
fn each_tag_keeps_its_order_without_overlap() {
    let (board, pool) = (Board::new(), pool(4));
    thread::scope(|scope| {
        for tag in 0..5 {
            let (board, pool) = (&board, &pool);
            scope.spawn(move || {
                for n in 0..200 {
                    let step = job((board.clone(), tag, n), |(board, tag, n): (Board, u8, u32)| {
                        board.post(format!("{tag}:{}", 2 * n));
                        thread::yield_now();
                        board.post(format!("{tag}:{}", 2 * n + 1));
                    });
                    drop(pool.spawn(step.tag(tag)));
                }
            });
        }
    });
    pool.wait().unwrap();
    let lines = board.lines();
    for tag in 0..5 {
        let steps = lines.iter().filter_map(|line| line.strip_prefix(&format!("{tag}:")));
        assert_eq!(Vec::from_iter(steps), Vec::from_iter((0..400).map(|n| n.to_string())));
    }
}

#[test]
fn other_jobs_pass_a_long_line_behind_one_tag() {
    let (board, pool) = (Board::new(), pool(2));
    warm_up(&pool);
    drop(pool.spawn(board.hold("first").tag("busy")));
    let line: Vec<_> = (0..5000).map(|n| pool.spawn(job(n, |n| n).tag("busy"))).collect();
    board.started("first");

    pool.spawn(pid_job().tag("other")).join().unwrap();
    worker_pid(&pool);
    assert!(!line.iter().any(|handle| handle.is_finished()));
    board.release("first");
    assert!(line.into_iter().map(|handle| handle.join().unwrap()).eq(0..5000));
}

#[test]
fn a_tagged_job_does_not_wait_behind_another_tags_slow_one() {
    let (board, pool) = (Board::new(), pool(2));
    warm_up(&pool);
    let slow = pool.spawn(board.hold("slow").tag("slow"));
    let quick = pool.run((0..500).map(|n| job(n, |n| n).tag(n % 7)));
    assert!(quick.map(Result::unwrap).eq(0..500));
    board.release("slow");
    slow.join().unwrap();
}

#[test]
fn a_job_that_fails_frees_its_tag() {
    let pool = pool(2);
    let (crash, next) = (pool.spawn(job((), abort).tag("t")), pool.spawn(pid_job().tag("t")));
    next.join().unwrap();
    assert_fails(crash.join(), Crash, "");
}

#[test]
fn cancelling_a_waiting_job_does_not_let_the_next_one_overtake() {
    let (board, pool) = (Board::new(), pool(2));
    let first = pool.spawn(board.hold("first").tag("t"));
    let second = pool.spawn(board.note("second").tag("t"));
    let mut third = pool.spawn(pid_job().tag("t"));
    let worker = board.started("first");

    second.cancel();
    assert_fails(second.join(), Cancelled, "");
    assert!(third.join_timeout(MOMENT).is_none());

    first.cancel();
    assert_ne!(third.join().unwrap(), worker);
    assert!(processes::has_ended(worker));
    assert_eq!(board.count("second"), 0);
}

#[test]
fn a_job_holds_its_tag_while_it_waits_for_a_retry() {
    let (board, pool) = (Board::new(), pool(2));
    let failing = try_job(board.clone(), |board| {
        board.post("first");
        Err::<(), _>("again".into())
    });
    let failing = pool.spawn(failing.tag("t").retries(2).backoff(Duration::from_millis(10)));
    pool.spawn(board.note("second").tag("t")).join().unwrap();
    assert_eq!(board.lines(), ["first", "first", "first", "second"]);
    failing.join().unwrap_err();
}

#[test]
fn a_tag_holds_across_spawn_run_and_scope() {
    let (board, pool) = (Board::new(), pool(3));
    drop(pool.spawn(job(MOMENT, thread::sleep).tag("t")));
    drop(pool.spawn(board.note("spawn").tag("t")));
    pool.scope(|scope| {
        scope.add(board.note("scope").tag("t"));
        pool.run([board.note("run").tag("t")]).for_each(Result::unwrap);
    })
    .unwrap();
    assert_eq!(board.lines(), ["spawn", "scope", "run"]);
}
