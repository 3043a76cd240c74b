//! Arguments and results of every size cross intact.

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

use serde_bytes::ByteBuf;
use taskyard::FailureKind::{Crash, Error};
use taskyard::{TaskError, job, try_job};

use crate::support::processes::{Signal, send};
use crate::support::*;

/// Bytes that show a shift, a gap or a mix-up with a buffer of another length.
fn pattern(length: usize) -> ByteBuf {
    let period: Vec<u8> = (0..251).map(|n| (n + length) as u8).collect();
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    ByteBuf::from(bytes)
}

/// Lengths on both sides of each power of two, mixed, up to 4 MiB.
fn lengths() -> Vec<usize> {
    let mut lengths: Vec<usize> = (0..=22)
        .flat_map(|power| {
            [-64, -24, -1, 0, 1].map(|off| (1usize << power).saturating_add_signed(off))
        })
        .collect();
    fastrand::Rng::with_seed(1).shuffle(&mut lengths);
    lengths
}

#[test]
fn any_size_of_argument_can_give_any_size_of_result() {
    let pool = pool(2);
    let pairs = || lengths().into_iter().zip(lengths().into_iter().rev());
    let replies = pool.map(pairs().map(|(sent, asked)| (pattern(sent), asked)), |(sent, asked)| {
        assert!(sent == pattern(sent.len()));
        (sent.len(), pattern(asked))
    });
    for (reply, (sent, asked)) in replies.zip(pairs()) {
        assert!(reply.unwrap() == (sent, pattern(asked)), "{sent} for {asked}");
    }
}

#[test]
fn large_results_wait_for_a_late_join_in_any_order() {
    let pool = pool(2);
    let handles: Vec<_> = lengths().into_iter().map(|n| (n, pool.spawn(job(n, pattern)))).collect();
    pool.wait().unwrap();
    for (length, handle) in handles.into_iter().rev() {
        assert!(handle.join().unwrap() == pattern(length), "{length}");
    }
}

#[test]
fn a_large_result_survives_the_next_jobs_crash() {
    let pool = pool(1);
    warm_up(&pool);
    let large = pool.spawn(job(1 << 20, pattern));
    let crash = pool.spawn(job((), misdeeds::abort));
    let echo = pool.spawn(job(pattern(1 << 20), |bytes| bytes));
    assert_fails(crash.join(), Crash, "SIGABRT");
    assert!(large.join().unwrap() == pattern(1 << 20));
    assert!(echo.join().unwrap() == pattern(1 << 20));
}

#[test]
fn a_retry_gets_its_large_argument_again() {
    let (board, pool) = (Board::new(), pool(1));
    let flaky = try_job((board, pattern(1 << 20)), |(board, bytes)| {
        board.post("ran");
        match board.count("ran") {
            1 => Err(TaskError::new("x".repeat(1 << 20))),
            2 => std::process::abort(),
            _ => Ok(bytes),
        }
    });
    let outcome = pool.spawn(flaky.clone().retries(2).backoff(Duration::ZERO)).join();
    assert!(outcome.unwrap() == pattern(1 << 20));
}

#[test]
fn a_large_error_arrives_whole() {
    let outcome = pool(1).spawn(try_job(1 << 20, |n| Err::<(), _>("x".repeat(n).into()))).join();
    assert_eq!(assert_fails(outcome, Error, "xxx").to_string().len(), 1 << 20);
}

#[test]
fn killing_a_worker_that_is_receiving_fails_one_job_at_most() {
    let pool = pool(1);
    let sent = pattern(1_000_000);
    for round in 0..20 {
        let worker = worker_pid(&pool);
        let handles: Vec<_> = thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_micros(200 * round));
                send(Signal::KILL, worker);
            });
            (0..8).map(|_| pool.spawn(job(sent.clone(), |bytes| bytes))).collect()
        });
        let mut failed = 0;
        for handle in handles {
            match handle.join() {
                Ok(echo) => assert!(echo == sent),
                Err(failure) => {
                    assert_eq!(failure.kind(), Crash, "{failure}");
                    failed += 1;
                }
            }
        }
        assert!(failed <= 1, "{failed} jobs failed");
        processes::wait_until_reaped(worker);
    }
}

#[test]
fn a_large_result_is_intact_beside_floods_of_output() {
    const SIZE: usize = 16_000_000;
    let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let [stdout, stderr] = files.each_ref().map(|f| taskyard::Output::File(f.try_clone().unwrap()));
    let pool = builder(1).stdout(stdout).stderr(stderr).build().unwrap();
    let flood = job((), |()| {
        io::stdout().write_all(&pattern(SIZE)).unwrap();
        io::stderr().write_all(&pattern(SIZE)).unwrap();
        pattern(SIZE)
    });
    assert!(pool.spawn(flood).join().unwrap() == pattern(SIZE));
    drop(pool);
    assert_eq!(files.map(|file| file.metadata().unwrap().len()), [SIZE as u64; 2]);
}
