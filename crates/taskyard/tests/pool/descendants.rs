//! The processes that a job starts end with its worker; nobody else's are touched.

use std::process::{self, Command, Stdio};
use std::{env, thread};

use taskyard::FailureKind::{Cancelled, Crash, Timeout};
use taskyard::{Closure, Job, Pool, job};

use crate::support::misdeeds::{abort, hang};
use crate::support::processes::{Signal, has_ended, parent_of, send, wait_until_reaped};
use crate::support::*;

/// Each leaves a `sleep` that holds the worker's pipes, and prints the id of that process.
const SLEEPERS: [&str; 3] = [
    "sleep 300 >&2 & echo $!",
    "setsid sleep 300 >&2 & echo $!",
    "trap '' TERM HUP; (setsid sh -c 'sleep 300 >&2 & echo $!' &)",
];

/// Starts a child and each of the `SLEEPERS`, and posts their ids.
fn start_sleepers(board: &Board) {
    let mut pids = Command::new("sleep").arg("300").spawn().unwrap().id().to_string() + " ";
    for script in SLEEPERS {
        let shell = Command::new("sh").args(["-c", script]).stderr(Stdio::inherit()).output();
        pids += &String::from_utf8(shell.unwrap().stdout).unwrap().replace('\n', " ");
    }
    board.post(format!("sleepers {pids}"));
}

fn sleepers_of(board: &Board) -> Vec<u32> {
    let pids = board.wait_for("sleepers ");
    let pids: Vec<_> = pids.split_whitespace().map(|pid| pid.parse().unwrap()).collect();
    assert_eq!(pids.len(), SLEEPERS.len() + 1);
    pids
}

fn leave_sleepers(board: &Board) -> Job<Closure<Board, ()>> {
    job(board.clone(), |board| start_sleepers(&board))
}

fn hang_with_sleepers(board: &Board) -> Job<Closure<Board, ()>> {
    job(board.clone(), |board| {
        start_sleepers(&board);
        hang(())
    })
}

#[track_caller]
fn assert_sleepers_end(board: &Board) {
    sleepers_of(board).into_iter().for_each(processes::wait_for_end);
}

#[test]
fn a_timeout_kills_them() {
    let (board, pool) = (Board::new(), pool(1));
    assert_fails(pool.spawn(hang_with_sleepers(&board).timeout(20 * MOMENT)).join(), Timeout, "2s");
    assert_sleepers_end(&board);
}

#[test]
fn cancelling_kills_them_and_not_another_jobs() {
    let (mine, theirs, pool) = (Board::new(), Board::new(), pool(2));
    let cancelled = pool.spawn(hang_with_sleepers(&mine));
    let other = pool.spawn(hang_with_sleepers(&theirs));
    sleepers_of(&mine);
    let spared = sleepers_of(&theirs);

    cancelled.cancel();
    assert_fails(cancelled.join(), Cancelled, "");
    assert_sleepers_end(&mine);
    assert!(!spared.into_iter().any(has_ended));

    pool.kill();
    assert_fails(other.join(), Cancelled, "");
    assert_sleepers_end(&theirs);
}

#[test]
fn a_crash_is_reported_although_they_hold_the_pipes() {
    let (board, pool) = (Board::new(), pool(1));
    let crash = job(board.clone(), |board| {
        start_sleepers(&board);
        abort(())
    });
    assert_fails(pool.spawn(crash).join(), Crash, "SIGABRT");
    assert_sleepers_end(&board);
}

#[test]
fn recycling_kills_them() {
    let (board, pool) = (Board::new(), builder(1).recycle_after(1).build().unwrap());
    pool.spawn(leave_sleepers(&board)).join().unwrap();
    assert_sleepers_end(&board);
}

#[test]
fn they_outlive_their_job_but_not_the_pool() {
    let (board, pool) = (Board::new(), pool(1));
    pool.spawn(leave_sleepers(&board)).join().unwrap();
    let worker = worker_pid(&pool);
    let keeper = parent_of(worker);
    assert!(!sleepers_of(&board).into_iter().any(has_ended));

    drop(pool);
    assert_sleepers_end(&board);
    wait_until_reaped(worker);
    wait_until_reaped(keeper);
}

#[test]
fn a_jobs_child_can_be_terminated() {
    let terminate = job((), |()| {
        let mut child = Command::new("sleep").arg("20").spawn().unwrap();
        send(Signal::TERM, child.id());
        child.wait().unwrap().to_string()
    });
    let ending = pool(1).spawn(terminate).join().unwrap();
    assert!(ending.contains("SIGTERM"), "{ending}");
}

#[test]
fn a_jobs_child_is_not_taken_for_a_worker() {
    let list = job((), |()| {
        let this_program = Command::new(env::current_exe().unwrap()).arg("--list").output();
        String::from_utf8(this_program.unwrap().stdout).unwrap()
    });
    let tests = pool(1).spawn(list).join().unwrap();
    assert!(tests.contains("a_jobs_child_is_not_taken_for_a_worker"), "{tests}");
}

#[test]
fn no_exit_status_is_stolen() {
    fn exit_with(code: i32) -> process::Child {
        let child = Command::new("sh").args(["-c", &format!("exit {code}")]).spawn().unwrap();
        processes::wait_for_end(child.id());
        child
    }

    let pools = [pool(1), pool(1)];
    let mut own = exit_with(7);
    for _ in 0..10 {
        let first = pools[0].spawn(job(11, |code| process::exit(code) as ()));
        let second = pools[1].spawn(job(22, |code| process::exit(code) as ()));
        assert_fails(first.join(), Crash, "code 11");
        assert_fails(second.join(), Crash, "code 22");
    }
    let in_a_job = job(33, |code| exit_with(code).wait().unwrap().code());
    assert_eq!(pools[0].spawn(in_a_job).join().unwrap(), Some(33));
    drop(pools);
    assert_eq!(own.wait().unwrap().code(), Some(7));
}

#[test]
fn workers_outlive_the_thread_that_built_the_pool() {
    let (pool, worker) = thread::spawn(|| {
        let pool = pool(1);
        let worker = worker_pid(&pool);
        (pool, worker)
    })
    .join()
    .unwrap();
    thread::sleep(MOMENT);
    assert_eq!(worker_pid(&pool), worker);
}

#[test]
fn a_job_can_have_a_pool_of_its_own() {
    let nested = job((), |()| {
        let pool = Pool::builder().concurrency(1).build().unwrap();
        assert_fails(pool.spawn(job((), abort)).join(), Crash, "SIGABRT");
        (process::id(), worker_pid(&pool))
    });
    let (outer, inner) = pool(1).spawn(nested).join().unwrap();
    assert_ne!(outer, inner);
}

#[test]
fn a_jobs_own_pool_ends_with_it() {
    let (board, pool) = (Board::new(), pool(1));
    let outer = pool.spawn(job(board.clone(), |board| {
        Pool::new().unwrap().spawn(hang_with_sleepers(&board)).join().unwrap()
    }));
    sleepers_of(&board);
    outer.cancel();
    assert_sleepers_end(&board);
}
