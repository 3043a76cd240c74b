//! Scopes and their callbacks.

use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, thread};

use serde::{Deserialize, Serialize};
use taskyard::FailureKind::{Crash, Timeout};
use taskyard::{Failure, TaskError, job, task, try_job};

use crate::support::misdeeds::{abort, hang};
use crate::support::processes::wait_for_end;
use crate::support::*;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct TooLarge(u32);

/// Has the shape of `TooLarge`, so that only its type tells them apart.
#[derive(Debug, Serialize, Deserialize)]
struct TooSmall(u32);

impl fmt::Display for TooLarge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is too large", self.0)
    }
}

impl fmt::Display for TooSmall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is too small", self.0)
    }
}

impl std::error::Error for TooLarge {}
impl std::error::Error for TooSmall {}

#[task]
fn reject(n: u32) -> Result<(), TooLarge> {
    Err(TooLarge(n))
}

#[test]
fn callbacks_borrow_and_run_on_the_callers_thread_before_the_scope_returns() {
    let (sum, caller) = (Cell::new(0), thread::current().id());
    let scope = pool(2).scope(|scope| {
        for n in 1..=10_000u64 {
            scope.add(job(n, |n| n * 2)).then(|double| {
                assert_eq!(thread::current().id(), caller);
                sum.set(sum.get() + double);
            });
        }
    });
    scope.unwrap();
    assert_eq!(sum.get(), 10_000 * 10_001);
}

#[test]
fn only_the_first_catch_that_fits_runs() {
    let calls = RefCell::new(Vec::new());
    let call = |what: String| calls.borrow_mut().push(what);
    let scope = pool(1).scope(|scope| {
        scope
            .add(reject::job(7))
            .then(|()| call("then".into()))
            .timeout(|| call("timeout".into()))
            .catch(|e: TooSmall| call(e.to_string()))
            .catch(|e: TooLarge| call(e.to_string()))
            .catch(|_: TooLarge| call("second".into()))
            .catch(|_: Failure| call("anything".into()));
        scope
            .add(try_job(8, |n| Err::<(), _>(TaskError::typed(TooLarge(n)))))
            .catch(|f: Failure| call(format!("{:?}", f.downcast::<TooLarge>())))
            .catch(|_: TooLarge| call("second".into()));
        scope
            .add(job((), abort))
            .catch(|e: TooLarge| call(e.to_string()))
            .catch(|f: Failure| call(format!("{:?}", f.kind())));
    });
    scope.unwrap();
    assert_eq!(calls.into_inner(), ["7 is too large", "Some(TooLarge(8))", "Crash"]);
}

#[test]
fn a_timeout_goes_to_its_callback_or_else_to_a_catch() {
    let (timeouts, caught) = (Cell::new(0), RefCell::new(Vec::new()));
    let catch = |failure: Failure| caught.borrow_mut().push(failure.kind());
    let scope = builder(1).timeout(MOMENT / 10).build().unwrap().scope(|scope| {
        scope.add(job((), hang)).catch(catch).timeout(|| timeouts.set(timeouts.get() + 1));
        scope.add(job((), hang)).catch(catch);
    });
    scope.unwrap();
    assert_eq!((timeouts.get(), caught.into_inner()), (1, vec![Timeout]));
}

#[test]
fn failures_that_no_handler_takes_come_out_of_the_scope_and_not_of_wait() {
    let pool = pool(1);
    let scope = pool.scope(|scope| {
        scope.add(reject::job(1)).catch(|_: TooSmall| {}).timeout(|| {});
        scope.add(reject::job(2)).catch(|_: TooLarge| {});
        scope.add(job((), abort));
    });
    let failures = scope.unwrap_err();
    assert_eq!(failures.count(), 2);
    assert_eq!(failures.first().downcast(), Some(TooLarge(1)));
    assert_eq!(failures.iter().last().unwrap().kind(), Crash);
    pool.wait().unwrap();
}

#[test]
fn a_scope_waits_only_for_its_own_jobs() {
    let (board, pool) = (Board::new(), pool(2));
    let other = pool.spawn(board.hold("other"));
    drop(pool.spawn(reject::job(1)));
    pool.scope(|scope| _ = scope.add(board.note("own"))).unwrap();
    assert_eq!(board.count("own"), 1);
    board.release("other");
    other.join().unwrap();
    assert_eq!(pool.wait().unwrap_err().count(), 1);
}

#[test]
fn callbacks_can_add_jobs_and_use_the_pool() {
    let (pool, results) = (builder(2).capacity(2).build().unwrap(), RefCell::new(Vec::new()));
    let scope = pool.scope(|scope| {
        for n in 0..100 {
            scope.add(job(n, |n| n + 1)).then(|n| {
                let n = pool.spawn(job(n, |n| n * 10)).join().unwrap();
                scope.add(job(n, |n| n + 1)).then(|n| results.borrow_mut().push(n));
            });
        }
    });
    scope.unwrap();
    let mut results = results.into_inner();
    results.sort();
    assert_eq!(results, Vec::from_iter((1..=100).map(|n| n * 10 + 1)));
}

#[test]
fn a_handler_attached_after_its_job_has_ended_still_runs() {
    let (pool, result) = (pool(1), Cell::new(0));
    let scope = pool.scope(|scope| {
        let early = scope.add(job(21, |n| n * 2));
        pool.wait().unwrap();
        (0..5000).for_each(|_| _ = scope.add(pid_job()));
        early.then(|n| result.set(n));
    });
    scope.unwrap();
    assert_eq!(result.get(), 42);
}

#[test]
fn wait_runs_the_callbacks_so_far() {
    let sum = Cell::new(0);
    let scope = pool(2).scope(|scope| {
        for round in 1..=3 {
            (0..10).for_each(|_| _ = scope.add(job(1, |n| n)).then(|n| sum.set(sum.get() + n)));
            scope.wait();
            assert_eq!(sum.get(), 10 * round);
        }
    });
    scope.unwrap();
}

#[test]
fn a_callback_can_stop_the_pool_or_the_scope() {
    for whole_pool in [true, false] {
        let (board, pool) = (Board::new(), pool(1));
        let scope = pool.scope(|scope| {
            scope.add(board.hold("first")).then(|_| {
                board.started("second");
                if whole_pool {
                    pool.stop()
                } else {
                    scope.stop()
                }
                board.release("second");
            });
            scope.add(board.hold("second")).then(|_| board.post("second ended"));
            (0..100).for_each(|_| _ = scope.add(board.note("ran")));
            board.release("first");
        });
        scope.unwrap();
        assert_eq!((board.count("second ended"), board.count("ran")), (1, 0));
    }
}

#[test]
fn a_panic_in_a_callback_cancels_the_jobs_and_unwinds() {
    let (board, pool) = (Board::new(), pool(2));
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        pool.scope(|scope| {
            scope.add(board.hold("running").tag("t"));
            scope.add(board.note("ran").tag("t"));
            board.started("running");
            scope.add(pid_job()).then(|_| panic!("in a callback"));
        })
    }));
    assert_eq!(unwound.unwrap_err().downcast_ref(), Some(&"in a callback"));
    wait_for_end(board.started("running"));
    pool.wait().unwrap();
    assert_eq!(board.count("ran"), 0);
    worker_pid(&pool);
}
