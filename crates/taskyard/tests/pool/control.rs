//! Stopping, suspending, counting and dropping a pool, and its backlog.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;

use taskyard::FailureKind::Cancelled;
use taskyard::{Full, job, try_job};

use crate::support::misdeeds::{abort, hang};
use crate::support::processes::wait_for_end;
use crate::support::*;

#[test]
fn stop_lets_running_jobs_finish_and_cancels_the_rest() {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    let running = pool.spawn(board.hold("running").tag("t"));
    let mut rest: Vec<_> = (0..100).map(|_| pool.spawn(board.note("ran"))).collect();
    rest.push(pool.spawn(board.note("ran").tag("t")));
    board.started("running");

    pool.stop();
    rest.push(pool.spawn(board.note("ran")));
    rest.into_iter().for_each(|handle| _ = assert_fails(handle.join(), Cancelled, "stop"));
    board.release("running");
    running.join().unwrap();
    pool.wait().unwrap();
    assert_eq!((board.count("ran"), pool.status().cancelled), (0, 102));
}

#[test]
fn no_job_starts_after_stop_returns_however_fast_they_flow() {
    for _ in 0..10 {
        let (board, pool) = (Board::new(), pool(2));
        let handles: Vec<_> = (0..1000).map(|_| pool.spawn(board.note("ran"))).collect();
        board.wait_for("ran");
        pool.stop();
        board.post("stopped");

        let succeeded = handles.into_iter().filter_map(|handle| handle.join().ok()).count();
        let late = board.lines().into_iter().skip_while(|line| line != "stopped").count() - 1;
        assert!(late <= 2, "{late} jobs ended after the stop, on 2 workers");
        assert_eq!(board.count("ran"), succeeded);
    }
}

#[test]
fn kill_ends_running_jobs_too() {
    let (board, pool) = (Board::new(), pool(1));
    let (running, queued) = (pool.spawn(board.hold("running")), pool.spawn(pid_job()));
    let worker = board.started("running");
    pool.kill();
    assert_fails(running.join(), Cancelled, "");
    assert_fails(queued.join(), Cancelled, "");
    wait_for_end(worker);
    pool.wait().unwrap();
}

#[test]
fn suspending_freezes_jobs_and_their_clocks_until_the_pool_is_resumed() {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    let limit = 10 * MOMENT;
    let running = pool.spawn(board.hold("running").timeout(limit));
    let mut queued = pool.spawn(board.note("ran"));
    let worker = board.started("running");
    pool.suspend();
    processes::wait_until_stopped(worker);
    board.release("running");
    assert!(queued.join_timeout(limit + MOMENT).is_none());
    assert_eq!(board.count("ran"), 0);

    pool.resume();
    running.join().unwrap();
    queued.join().unwrap();
}

#[test]
fn status_counts_each_job_once() {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    pool.spawn(try_job((), |()| Err::<(), _>("no".into()))).join().unwrap_err();
    pool.spawn(job((), abort)).join().unwrap_err();
    pool.spawn(job((), hang).timeout(MOMENT / 10)).join().unwrap_err();
    drop(pool.spawn(board.hold("running").tag("t")));
    (0..6).for_each(|_| drop(pool.spawn(pid_job())));
    drop(pool.spawn(pid_job().tag("t")));
    board.started("running");

    let status = pool.status();
    assert_eq!((status.queued, status.running, status.workers), (7, 1, 1), "{status}");
    assert_eq!((status.succeeded, status.failed, status.timed_out), (2000, 3, 1), "{status}");
    assert_eq!((status.cancelled, status.recycled), (0, 0), "{status}");
    let line = status.to_string();
    assert!(
        line.contains("7 queued") && line.contains("3 failed") && !line.contains('\n'),
        "{line}"
    );

    board.release("running");
    pool.wait().unwrap();
    let status = pool.status();
    assert_eq!((status.queued, status.running, status.succeeded), (0, 0, 2008), "{status}");
}

#[test]
fn a_full_backlog_makes_try_spawn_refuse_and_spawn_wait() {
    let (board, pool) = (Board::new(), builder(1).capacity(2).build().unwrap());
    drop(pool.spawn(board.hold("running")));
    board.started("running");
    (0..2).for_each(|_| assert!(pool.try_spawn(pid_job()).is_ok()));
    let Err(Full(refused)) = pool.try_spawn(job(21, |n| n * 2)) else { panic!("accepted") };

    let accepted = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let handle = pool.spawn(refused);
            accepted.store(true, SeqCst);
            assert_eq!(handle.join().unwrap(), 42);
        });
        thread::sleep(MOMENT);
        assert!(!accepted.load(SeqCst));
        board.release("running");
    });
}

#[test]
fn stop_wakes_a_spawn_that_waits_for_room() {
    let (board, pool) = (Board::new(), builder(1).capacity(1).build().unwrap());
    drop(pool.spawn(board.hold("running")));
    board.started("running");
    drop(pool.spawn(pid_job()));
    thread::scope(|scope| {
        scope.spawn(|| assert_fails(pool.spawn(pid_job()).join(), Cancelled, ""));
        thread::sleep(MOMENT);
        pool.stop();
    });
    board.release("running");
}

#[test]
fn a_small_backlog_stalls_no_interface() {
    let pool = builder(2).capacity(1).build().unwrap();
    warm_up(&pool);
    let handles: Vec<_> = (0..200).map(|n| pool.spawn(job(n, |n| n).tag(n % 3))).collect();
    assert!(handles.into_iter().map(|handle| handle.join().unwrap()).eq(0..200));
    pool.scope(|scope| (0..200).for_each(|_| _ = scope.add(pid_job()))).unwrap();
    assert_eq!(pool.status().succeeded, 2400);
}

#[test]
fn dropping_the_last_clone_waits_for_accepted_jobs() {
    let (board, pool) = (Board::new(), pool(2));
    drop(pool.spawn(board.hold("first").tag("t")));
    drop(pool.clone());
    board.release("first");
    drop(pool.spawn(job(MOMENT, thread::sleep).tag("t")));
    drop(pool.spawn(board.note("last").tag("t")));
    drop(pool);
    assert_eq!(board.count("last"), 1);
}

#[test]
fn dropping_a_pool_in_a_panic_kills_its_jobs() {
    let board = Board::new();
    let panicked = catch_unwind(AssertUnwindSafe(|| {
        let pool = pool(1);
        drop(pool.spawn(job(board.clone(), |board| {
            board.release("running");
            board.stay("running");
            hang(())
        })));
        board.started("running");
        panic!("the caller gives up");
    }));
    assert!(panicked.is_err());
    wait_for_end(board.started("running"));
}
