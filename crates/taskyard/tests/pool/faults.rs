//! Whatever a job does, it alone fails, with the cause.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{fs, process, thread};

use taskyard::FailureKind::{Crash, Error, OutOfMemory, Panic, Timeout};
use taskyard::{Failure, FailureKind, job, task, try_job};

use crate::support::misdeeds::{abort, block_all_signals, hang, recurse, segfault};
use crate::support::processes::{Signal, parent_of, send, wait_for_end, wait_until_reaped};
use crate::support::*;

/// Runs `fault` between other jobs of one worker, and checks that each of those runs once.
#[track_caller]
fn assert_fails_alone(fault: fn(()), kind: FailureKind, naming: &str) -> Failure {
    let (board, pool) = (Board::new(), pool(1));
    warm_up(&pool);
    let worker = worker_pid(&pool);
    let faulty = job((), fault);
    let faulty = if kind == Timeout { faulty.timeout(2 * MOMENT) } else { faulty };

    let before: Vec<_> = (0..5).map(|n| pool.spawn(board.note(n))).collect();
    let faulty = pool.spawn(faulty);
    let after: Vec<_> = (5..10).map(|n| pool.spawn(board.note(n))).collect();

    let failure = assert_fails(faulty.join(), kind, naming);
    before.into_iter().chain(after).for_each(|handle| handle.join().unwrap());
    let mut ran = board.lines();
    ran.sort();
    assert_eq!(ran.concat(), "0123456789");
    assert_eq!(failure.attempts(), 1);
    assert_ne!(worker_pid(&pool), worker, "the worker is replaced");
    wait_until_reaped(worker);
    failure
}

#[test]
fn a_panic_names_its_message_and_place() {
    let failure = assert_fails_alone(|()| panic!("no {}", black_box(7)), Panic, "no 7");
    assert!(failure.to_string().contains("faults.rs:"), "{failure}");
}

#[test]
fn a_panic_need_not_carry_text() {
    assert_fails_alone(|()| std::panic::panic_any(7), Panic, "faults.rs:");
}

#[test]
fn an_abort_names_its_signal() {
    assert_fails_alone(abort, Crash, "SIGABRT");
}

#[test]
fn a_segfault_names_its_signal() {
    assert_fails_alone(segfault, Crash, "SIGSEGV");
}

#[test]
fn a_kill_names_its_signal() {
    assert_fails_alone(|()| send(Signal::KILL, process::id()), Crash, "SIGKILL");
}

#[test]
fn an_exit_is_a_crash_even_with_code_0() {
    assert_fails_alone(|()| process::exit(0), Crash, "code 0");
    assert_fails_alone(|()| process::exit(42), Crash, "code 42");
}

#[test]
fn a_stack_overflow_is_named() {
    assert_fails_alone(|()| _ = recurse(u64::MAX), Crash, "stack");
}

#[test]
fn a_failed_allocation_is_out_of_memory() {
    assert_fails_alone(|()| _ = black_box(Vec::<u8>::with_capacity(1 << 60)), OutOfMemory, "alloc");
}

#[test]
fn a_timeout_names_its_limit() {
    assert_fails_alone(hang, Timeout, "200ms");
}

#[test]
fn a_timeout_kills_a_job_that_blocks_every_signal() {
    let deaf = |()| {
        block_all_signals();
        hang(())
    };
    assert_fails_alone(deaf, Timeout, "200ms");
}

#[test]
fn a_timeout_kills_a_stopped_worker() {
    let stopped = |()| {
        send(Signal::STOP, process::id());
        hang(())
    };
    assert_fails_alone(stopped, Timeout, "200ms");
}

#[test]
fn an_error_keeps_its_causes_and_its_worker() {
    let pool = pool(1);
    let worker = worker_pid(&pool);
    let read = try_job((), |()| Ok(anyhow::Context::context(fs::read("/no/such"), "no input")?));
    let failure = assert_fails(pool.spawn(read).join(), Error, "no input: No such file");
    assert_eq!(failure.chain().count(), 2);
    assert_eq!(worker_pid(&pool), worker);
}

#[test]
fn a_panic_that_the_job_contains_is_no_failure() {
    let contained = job((), |()| {
        let caught = std::panic::catch_unwind(|| panic!("caught")).is_err();
        caught && thread::spawn(|| panic!("joined")).join().is_err()
    });
    assert!(pool(1).spawn(contained).join().unwrap());
}

#[test]
fn a_job_has_a_main_sized_stack() {
    assert_eq!(pool(1).spawn(job(6000, recurse)).join().unwrap(), 6000);
}

#[test]
fn a_failure_carries_the_end_of_stderr() {
    let pool = pool(1);
    for kind in [Error, Panic, Crash, Timeout] {
        let chatty = try_job(format!("{kind:?}"), |how| {
            eprint!("first words{}last words of {how}", "é".repeat(100_000));
            match how.as_str() {
                "Panic" => panic!("too bad"),
                "Crash" => abort(()),
                "Timeout" => hang(()),
                _ => Err("too bad")?,
            }
            Ok(())
        });
        let chatty = if kind == Timeout { chatty.timeout(10 * MOMENT) } else { chatty };
        let failure = assert_fails(pool.spawn(chatty).join(), kind, "");
        assert!(failure.stderr().contains(&format!("éélast words of {kind:?}")), "{failure:?}");
        assert!(!failure.stderr().contains("first words"));
    }
}

#[test]
fn a_timeout_counts_from_the_start_of_the_job() {
    let (board, pool) = (Board::new(), pool(1));
    let limit = 5 * MOMENT;
    let slow = pool.spawn(board.hold("slow"));
    let mut queued = pool.spawn(job(1, |n| n).timeout(limit));
    assert!(queued.join_timeout(limit + MOMENT).is_none());
    board.release("slow");
    slow.join().unwrap();
    assert_eq!(queued.join().unwrap(), 1);

    let start = Instant::now();
    assert_fails(pool.spawn(job((), hang).timeout(limit)).join(), Timeout, "500ms");
    assert!(start.elapsed() >= limit);
}

#[test]
fn a_short_timeout_fires_while_a_long_one_is_pending() {
    let (board, pool) = (Board::new(), builder(2).timeout(Duration::MAX).build().unwrap());
    let long = pool.spawn(board.hold("long").timeout(100 * DEADLINE));
    board.started("long");
    assert_fails(pool.spawn(job((), hang).timeout(MOMENT)).join(), Timeout, "100ms");
    worker_pid(&pool);
    board.release("long");
    long.join().unwrap();
}

#[test]
fn a_timeout_fires_with_nobody_waiting() {
    let pool = builder(1).timeout(MOMENT).build().unwrap();
    let handle = pool.spawn(job((), hang));
    wait_until("the job has timed out", || pool.status().timed_out == 1);
    assert_fails(handle.join(), Timeout, "100ms");
}

#[task(timeout = "20ms")]
fn hang_briefly() {
    hang(())
}

#[test]
fn the_jobs_timeout_wins_over_the_attributes_and_that_over_the_pools() {
    let pool = builder(1).timeout(Duration::from_millis(30)).build().unwrap();
    assert_fails(pool.spawn(job((), hang)).join(), Timeout, "30ms");
    assert_fails(pool.spawn(hang_briefly::job()).join(), Timeout, "20ms");
    assert_fails(pool.spawn(hang_briefly::job().timeout(MOMENT)).join(), Timeout, "100ms");
}

#[test]
fn a_kill_at_the_end_of_a_job_never_hits_the_next() {
    let pool = pool(1);
    let limit = Duration::from_millis(2);
    let pairs: Vec<_> = (0..100)
        .map(|step| {
            let close_call = job(limit * step / 50, thread::sleep).timeout(limit);
            (pool.spawn(close_call), pool.spawn(job(limit / 2, thread::sleep)))
        })
        .collect();
    for (close_call, next) in pairs {
        assert!(close_call.join().err().is_none_or(|failure| failure.kind() == Timeout));
        next.join().unwrap();
    }
}

#[test]
fn an_idle_worker_that_is_killed_fails_no_job() {
    let pool = pool(1);
    for _ in 0..20 {
        let worker = worker_pid(&pool);
        send(Signal::KILL, worker);
        wait_for_end(worker);
        assert_ne!(worker_pid(&pool), worker);
    }
    assert_eq!(pool.status().failed, 0);
}

#[test]
fn a_job_sent_to_a_worker_that_dies_before_starting_it_runs_elsewhere() {
    let pool = pool(1);
    let worker = worker_pid(&pool);
    send(Signal::STOP, worker);
    processes::wait_until_stopped(worker);
    let sent = pool.spawn(pid_job());
    send(Signal::KILL, worker);
    assert_ne!(sent.join().unwrap(), worker);
}

#[test]
fn a_killed_keeper_takes_its_workers_along_and_is_replaced() {
    let (board, pool) = (Board::new(), pool(1));
    let running = pool.spawn(board.hold("running"));
    let queued = pool.spawn(pid_job());
    let worker = board.started("running");
    let keeper = parent_of(worker);
    assert_ne!(keeper, process::id());

    send(Signal::KILL, keeper);
    assert_fails(running.join(), Crash, "keeper");
    wait_for_end(worker);
    assert_ne!(parent_of(queued.join().unwrap()), keeper);
    wait_until_reaped(keeper);
}

#[test]
fn a_keeper_killed_while_idle_fails_no_job() {
    let pool = pool(1);
    let worker = worker_pid(&pool);
    send(Signal::KILL, parent_of(worker));
    wait_for_end(worker);
    assert_ne!(worker_pid(&pool), worker);
}

#[test]
fn many_crashes_lose_no_other_job() {
    let pool = pool(2);
    let outcomes = pool.map(0..1000, |n| if n % 10 == 9 { process::abort() } else { n });
    let results: Vec<_> = outcomes.map(Result::ok).collect();
    assert_eq!(results, Vec::from_iter((0..1000).map(|n| (n % 10 != 9).then_some(n))));
}

#[test]
fn a_job_that_overwrites_shared_memory_fails_and_the_pool_goes_on() {
    let pool = builder(1).timeout(5 * MOMENT).build().unwrap();
    for (fill, hangs) in [None, Some(0), Some(1), Some(0xff)]
        .into_iter()
        .flat_map(|fill| [(fill, false), (fill, true)])
    {
        worker_pid(&pool);
        let wild = job((fill, hangs), |(fill, hangs)| {
            let mut random = fastrand::Rng::with_seed(1);
            misdeeds::scribble(|| fill.unwrap_or_else(|| random.u8(..)));
            if hangs { hang(()) } else { abort(()) }
        });
        let outcome = pool.spawn(wild).join_timeout(DEADLINE).expect("the job has ended");
        let failure = outcome.unwrap_err();
        assert!(matches!(failure.kind(), Crash | Timeout), "{fill:?}, {hangs}: {failure:?}");
    }
    worker_pid(&pool);
}

#[test]
fn many_timeouts_in_a_row_each_end_their_job() {
    let pool = pool(20);
    let jobs = (0..20).map(|n| job((), hang).timeout(MOMENT + n * MOMENT / 500));
    pool.run(jobs).for_each(|outcome| drop(assert_fails(outcome, Timeout, "timed out")));
}
