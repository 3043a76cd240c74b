//! `configure`, states and the context, over the life of a worker.

use std::collections::HashSet;
use std::{process, thread};

use serde::{Deserialize, Serialize};
use taskyard::FailureKind::{Crash, Error, Panic, Timeout};
use taskyard::{Pool, State, Task, TaskError, context, job, task, try_job};

use crate::support::misdeeds::{abort, hang};
use crate::support::*;

/// What `configure` does; the pool's context, with a board.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Setup {
    Succeed,
    FailOnce,
    Fail,
    Panic,
    Abort,
    Dawdle,
    Hang,
}

fn set_up() -> Result<Board, TaskError> {
    let (board, setup) = &*context::<(Board, Setup)>()?;
    board.post(format!("configured {}", process::id()));
    match setup {
        Setup::FailOnce if board.lines().len() > 1 => {}
        Setup::FailOnce | Setup::Fail => Err("no database")?,
        Setup::Panic => panic!("no database"),
        Setup::Abort => abort(()),
        Setup::Dawdle => thread::sleep(10 * MOMENT),
        Setup::Hang => hang(()),
        Setup::Succeed => {}
    }
    Ok(board.clone())
}

fn pool_with(board: &Board, setup: Setup) -> Pool {
    builder(1).context((board.clone(), setup)).build().unwrap()
}

#[derive(Serialize, Deserialize)]
struct Configured;

impl Task for Configured {
    type Output = u32;

    fn configure() -> Result<(), TaskError> {
        set_up().map(drop)
    }

    fn run(self) -> Result<u32, TaskError> {
        Ok(process::id())
    }
}

struct Counter {
    board: Board,
    count: u32,
}

impl State for Counter {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self { board: set_up()?, count: 0 })
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        self.board.post(format!("dropped at {}", self.count));
    }
}

#[task]
fn count(counter: &mut Counter) -> u32 {
    counter.count += 1;
    counter.count
}

#[test]
fn configure_runs_once_in_each_worker() {
    let board = Board::new();
    let pool =
        builder(2).context((board.clone(), Setup::Succeed)).recycle_after(10).build().unwrap();
    let workers: HashSet<_> = pool.run((0..50).map(|_| Configured)).map(Result::unwrap).collect();
    assert_eq!(board.lines().len(), workers.len());
    assert!(workers.iter().all(|pid| board.count(&format!("configured {pid}")) == 1));
}

#[test]
fn a_state_lasts_as_long_as_its_worker_and_is_then_dropped() {
    let board = Board::new();
    let pool =
        builder(1).context((board.clone(), Setup::Succeed)).recycle_after(3).build().unwrap();
    let counts: Vec<_> = pool.run((0..5).map(|_| count::job())).map(Result::unwrap).collect();
    assert_eq!(counts, [1, 2, 3, 1, 2]);
    drop(pool);
    assert_eq!((board.count("dropped at 3"), board.count("dropped at 2")), (1, 1));
}

#[test]
fn a_panic_leaves_no_state_behind() {
    let board = Board::new();
    let pool = pool_with(&board, Setup::Succeed);
    assert_eq!(pool.spawn(count::job()).join().unwrap(), 1);
    assert_fails(pool.spawn(job((), |()| panic!("half done") as ())).join(), Panic, "half done");
    assert_eq!(pool.spawn(count::job()).join().unwrap(), 1);
}

#[test]
fn a_configure_that_fails_once_fails_one_job() {
    let board = Board::new();
    let pool = pool_with(&board, Setup::FailOnce);
    let mut outcomes = pool.run((0..4).map(|_| count::job()));
    assert_fails(outcomes.next().unwrap(), Error, "no database");
    assert!(outcomes.map(Result::unwrap).eq(1..=3));
}

#[test]
fn a_configure_that_always_fails_fails_each_job_without_a_respawn_storm() {
    for (setup, kind, cause, workers) in [
        (Setup::Fail, Error, "no database", 1),
        (Setup::Panic, Panic, "no database", 10),
        (Setup::Abort, Crash, "SIGABRT", 10),
    ] {
        let board = Board::new();
        let pool = pool_with(&board, setup);
        pool.run((0..10).map(|_| Configured)).for_each(|o| _ = assert_fails(o, kind, cause));
        worker_pid(&pool);
        drop(pool);
        assert_eq!(board.lines().len(), 10);
        assert_eq!(HashSet::<_>::from_iter(board.lines()).len(), workers);
    }
}

#[test]
fn configure_does_not_count_against_the_timeout() {
    let board = Board::new();
    let pool = pool_with(&board, Setup::Dawdle);
    assert_eq!(pool.spawn(count::job().timeout(5 * MOMENT)).join().unwrap(), 1);
}

#[test]
fn a_configure_that_hangs_times_out_all_the_same() {
    let board = Board::new();
    let pool = builder(1).context((board.clone(), Setup::Hang)).start_timeout(20 * MOMENT);
    let pool = pool.build().unwrap();
    assert_fails(pool.spawn(count::job().timeout(MOMENT)).join(), Timeout, "");
}

#[test]
fn a_large_context_reaches_every_worker() {
    let pool = builder(2).context("x".repeat(1 << 20)).recycle_after(1).build().unwrap();
    let lengths = pool.run((0..4).map(|_| try_job((), |()| Ok(context::<String>()?.len()))));
    assert!(lengths.map(Result::unwrap).eq([1 << 20; 4]));
}

#[test]
fn a_missing_or_mistaken_context_is_an_error() {
    let read = || try_job((), |()| Ok(*context::<u32>()?));
    assert_fails(pool(1).spawn(read()).join(), Error, "no context");
    let pool = builder(1).context("text".to_string()).build().unwrap();
    assert_fails(pool.spawn(read()).join(), Error, "u32");
}
