//! The same API on threads.

use std::cell::Cell;
use std::process;

use taskyard::FailureKind::{Cancelled, Error, Panic, Timeout};
use taskyard::{Pool, PoolBuilder, State, TaskError, context, job, task, try_job};

use crate::support::*;

fn on_threads(workers: usize) -> PoolBuilder {
    watch_for_hang();
    Pool::builder().concurrency(workers).in_process(true)
}

#[test]
fn jobs_run_in_this_process_through_every_interface() {
    let (pool, result) = (on_threads(2).build().unwrap(), Cell::new(0));
    assert_eq!(worker_pid(&pool), process::id());
    warm_up(&pool);
    pool.scope(|scope| _ = scope.add(job(21, |n| n * 2)).then(|n| result.set(n))).unwrap();
    assert_eq!(result.get(), 42);
    let large = "x".repeat(4 << 20);
    assert!(pool.spawn(job(large.clone(), |text| text)).join().unwrap() == large);
}

#[test]
fn errors_and_panics_fail_their_job() {
    let pool = on_threads(1).build().unwrap();
    assert_fails(pool.spawn(try_job((), |()| Err::<(), _>("no".into()))).join(), Error, "no");
    let outcome = pool.spawn(job((), |()| panic!("too bad") as ())).join();
    assert!(assert_fails(outcome, Panic, "too bad").to_string().contains("in_process.rs:"));
    worker_pid(&pool);
}

#[test]
fn a_job_that_times_out_or_is_cancelled_is_abandoned() {
    let (board, pool) = (Board::new(), on_threads(1).build().unwrap());
    let slow = pool.spawn(board.hold("slow").timeout(MOMENT));
    let cancelled = pool.spawn(board.hold("cancelled"));
    let next = pool.spawn(pid_job());
    assert_fails(slow.join(), Timeout, "100ms");
    board.started("cancelled");
    cancelled.cancel();
    assert_fails(cancelled.join(), Cancelled, "");
    next.join().unwrap();

    board.release("slow");
    warm_up(&pool);
    assert_eq!(pool.status().succeeded, 2001, "a late result is not counted");
    drop(pool);
    board.release("cancelled");
}

#[test]
fn tags_keep_their_order() {
    let (board, pool) = (Board::new(), on_threads(3).build().unwrap());
    pool.run((0..200).map(|n| board.note(n).tag("t"))).for_each(Result::unwrap);
    assert_eq!(board.lines(), Vec::from_iter((0..200).map(|n| n.to_string())));
}

struct Next(u32);

impl State for Next {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(*context::<u32>()?))
    }
}

#[task]
fn draw(next: &mut Next) -> u32 {
    next.0 += 1;
    next.0
}

#[test]
fn each_pool_has_its_own_context_and_recycles_its_states() {
    let pools =
        [10, 20].map(|start| on_threads(1).context(start).recycle_after(2).build().unwrap());
    let draws = pools.map(|p| Vec::from_iter(p.run((0..3).map(|_| draw::job())).flatten()));
    assert_eq!(draws, [[11, 12, 11], [21, 22, 21]]);
}
