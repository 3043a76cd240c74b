//! `map`, `run` and `run_unordered`.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;
use std::{iter, thread};

use taskyard::FailureKind::{Cancelled, Panic};
use taskyard::job;

use crate::support::*;

#[test]
fn results_come_in_input_order() {
    let pool = pool(3);
    let uneven = |n: u64| {
        thread::sleep(Duration::from_millis(if n.is_multiple_of(1000) { 5 } else { 0 }));
        n * n
    };
    assert!(pool.map(0..50_000, uneven).map(Result::unwrap).eq((0..50_000).map(|n| n * n)));
    assert_eq!(pool.map(iter::empty(), uneven).count(), 0);
}

#[test]
fn a_failure_takes_its_items_place() {
    let pool = pool(2);
    let mut outcomes = pool.map([5, 0, 2], |n| 10 / n);
    assert_eq!(outcomes.next().unwrap().unwrap(), 2);
    assert_fails(outcomes.next().unwrap(), Panic, "divide by zero");
    assert_eq!(outcomes.next().unwrap().unwrap(), 5);
    assert!(outcomes.next().is_none());
    pool.wait().unwrap();
}

#[test]
fn an_endless_source_is_pulled_only_so_far_past_a_slow_item() {
    let (board, pool) = (Board::new(), pool(2));
    warm_up(&pool);
    let pulled = Cell::new(0);
    let source = iter::once(Some(board.clone())).chain(iter::repeat(None));
    let source = source.inspect(|_| pulled.set(pulled.get() + 1));
    let mut outcomes = pool.map(source, |slow| slow.map(|board| board.stay("slow")));

    thread::scope(|scope| {
        scope.spawn(|| {
            let mut before = 0;
            wait_until("the other worker has run out of jobs", || {
                thread::sleep(MOMENT);
                let now = pool.status().succeeded;
                now == std::mem::replace(&mut before, now)
            });
            board.release("slow");
        });
        assert!(outcomes.next().unwrap().unwrap().is_some());
    });
    assert!((2..=20_000).contains(&pulled.get()), "{} items", pulled.get());
}

#[test]
fn few_large_items_are_pulled_ahead() {
    let pool = pool(2);
    let source = (0..300).map(|pulled| {
        let held = pulled - pool.status().succeeded;
        assert!(held <= 64, "{held} MiB are held");
        "x".repeat(1 << 20)
    });
    let lengths = pool.map(source, |text| {
        thread::sleep(Duration::from_millis(1));
        text.len()
    });
    assert!(lengths.map(Result::unwrap).eq([1 << 20; 300]));
}

#[test]
fn the_source_may_be_local_to_the_thread_and_use_the_pool() {
    let pool = pool(2);
    let step = Rc::new(1);
    let first = pool.map((0..5000).map(move |n| n + *step), |n| n * 2).map(Result::unwrap);
    assert!(pool.map(first, |n| n / 2).map(Result::unwrap).eq(1..=5000));
}

#[test]
fn unordered_results_pass_a_slow_job_with_their_index() {
    let (board, pool) = (Board::new(), pool(2));
    let jobs = (0..30_000).map(|n| {
        job((n, (n == 0).then(|| board.clone())), |(n, slow)| {
            slow.inspect(|board| _ = board.stay("slow"));
            n * 2
        })
    });
    let mut outcomes = pool.run_unordered(jobs).map(|(index, result)| (index, result.unwrap()));
    let mut quick: Vec<_> = outcomes.by_ref().take(29_999).collect();
    quick.sort();
    assert!(quick.into_iter().eq((1..30_000).map(|n| (n, n * 2))));

    board.release("slow");
    assert_eq!(Vec::from_iter(outcomes), [(0, 0)]);
}

#[test]
fn dropping_the_iterator_cancels_the_jobs_that_have_not_started() {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    let mut outcomes = pool.run((0..100).map(|n| board.hold(&n.to_string())));
    board.release("0");
    outcomes.next().unwrap().unwrap();
    let worker = board.started("1");

    drop(outcomes);
    board.release("1");
    pool.wait().unwrap();
    assert_eq!(worker_pid(&pool), worker, "the running job is left to finish");
    assert_eq!(board.lines().iter().filter(|line| line.contains("runs in")).count(), 2);
}

#[test]
fn items_after_a_stop_are_cancelled_not_dropped() {
    let pool = pool(1);
    pool.stop();
    let kinds: Vec<_> = pool.map(0..3, |n| n).map(|outcome| outcome.unwrap_err().kind()).collect();
    assert_eq!(kinds, [Cancelled; 3]);
}

#[test]
fn large_errors_count_towards_what_is_pulled_ahead() {
    let (board, pool) = (Board::new(), pool(2));
    let pulled = Cell::new(0);
    let jobs = (0..100).inspect(|_| pulled.update(|n| n + 1)).map(|n| {
        taskyard::try_job((board.clone(), n), |(board, n)| match n {
            0 => Ok(board.stay("first")),
            _ => Err("x".repeat(8 * MIB as usize).into()),
        })
    });
    thread::scope(|threads| {
        threads.spawn(|| {
            wait_until("64 MiB of errors have come", || pool.status().failed >= 8);
            thread::sleep(3 * MOMENT);
            board.release("first");
        });
        pool.run(jobs).next().unwrap().unwrap();
    });
    assert!(pool.wait().unwrap_err().count() >= 8);
    assert!(pulled.get() < 20, "{} items were pulled", pulled.get());
}

#[test]
fn later_items_run_while_earlier_ones_wait_for_a_retry() {
    let pool = pool(2);
    let slow_failure = |n: u32| {
        thread::sleep(Duration::from_millis(5));
        if n < 20 { Err("not yet".into()) } else { Ok(n) }
    };
    let hour = Duration::from_secs(3600);
    let jobs = (0..21).map(|n| taskyard::try_job(n, slow_failure).retries(1).backoff(hour));
    let (index, result) = pool.run_unordered(jobs).next().unwrap();
    assert_eq!((index, result.unwrap()), (20, 20));
}

#[test]
fn a_result_over_the_limit_on_file_size_fails_alone() {
    use rustix::process::{Resource, Rlimit, setrlimit};

    let pool = pool(1);
    let mut results = pool.map([1 << 20, 10], |len| {
        setrlimit(Resource::Fsize, Rlimit { current: Some(1 << 20), maximum: Some(1 << 20) })
            .unwrap();
        vec![0u8; len]
    });
    assert_fails(results.next().unwrap(), taskyard::FailureKind::Error, "`ulimit -f`");
    assert_eq!(results.next().unwrap().unwrap(), [0; 10]);
}
