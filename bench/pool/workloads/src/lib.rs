//! The pool's workloads, for taskyard's driver and the peers' alike.
//!
//! A driver is called as `<program> <workload> <driver>`, takes one measurement
//! and prints `value<TAB>unit` lines. A wrong result panics.

mod footprint;
mod uneven;

use std::thread;
use std::time::{Duration, Instant};

pub use footprint::{idle, idle_cost, memory, peak_memory};
pub use uneven::{churn, uneven};

/// The size of every pool.
pub const WORKERS: usize = 2;
const BATCH: u64 = 2000;
const CRASH_BATCH: u64 = 100;
const PAYLOAD: usize = 1 << 20;
const WARM_UP: Duration = Duration::from_millis(100);
const MEASURE: Duration = Duration::from_millis(500);

/// The workload and driver named on the command line.
pub fn args() -> (String, String) {
    let arg = |n| std::env::args().nth(n).expect("usage: <workload> <driver>");
    (arg(1), arg(2))
}

/// The task of most workloads.
#[inline]
pub fn tiny(x: u64) -> u64 {
    x * 2 + 1
}

/// [`tiny`], except that every tenth input aborts the process.
pub fn crashy(x: u64) -> u64 {
    if x % 10 == 9 {
        std::process::abort();
    }
    tiny(x)
}

/// Calls `step(0)`, `step(1)`, ... for at least `span`; returns calls per second.
fn repeat(span: Duration, mut step: impl FnMut(u64)) -> f64 {
    let start = Instant::now();
    let mut calls = 0;
    while start.elapsed() < span {
        step(calls);
        calls += 1;
    }
    calls as f64 / start.elapsed().as_secs_f64()
}

fn rate(mut step: impl FnMut(u64)) -> f64 {
    repeat(WARM_UP, &mut step);
    repeat(MEASURE, step)
}

/// The summed rate of one client thread per worker.
fn client_rate<S: FnMut(u64)>(client: impl Fn() -> S + Sync) -> f64 {
    thread::scope(|scope| {
        let spawn = |_| scope.spawn(|| rate(client()));
        let clients: Vec<_> = (0..WORKERS).map(spawn).collect();
        clients.into_iter().map(|c| c.join().unwrap()).sum()
    })
}

/// `batch(n)` runs `tiny` on `0..n` and returns the results in input order.
pub fn throughput(mut batch: impl FnMut(u64) -> Vec<u64>) {
    let batches = rate(|_| assert!(batch(BATCH).into_iter().eq((0..BATCH).map(tiny))));
    println!("{:.0}\ttasks/s", batches * BATCH as f64);
}

/// `call(x)` runs `tiny` on `x` and waits for it.
pub fn roundtrip(mut call: impl FnMut(u64) -> u64) {
    repeat(WARM_UP, |x| assert_eq!(call(x), tiny(x)));
    let mut times = Vec::new();
    repeat(MEASURE, |x| {
        let start = Instant::now();
        let result = call(x);
        times.push(start.elapsed());
        assert_eq!(result, tiny(x));
    });
    times.sort_unstable();
    println!("{:.3}\tus", times[times.len() / 2].as_secs_f64() * 1e6);
}

/// `client()` makes one client thread's echo function; `bytes` views its reply.
pub fn payload<R, E: FnMut(&[u8]) -> R>(client: impl Fn() -> E + Sync, bytes: fn(&R) -> &[u8]) {
    let echoes = client_rate(|| {
        let data: Vec<u8> = (0..PAYLOAD).map(|i| (i % 251) as u8).collect();
        let mut echo = client();
        move |_| assert!(bytes(&echo(&data)) == data)
    });
    println!("{:.0}\tMB/s", echoes * PAYLOAD as f64 / 1e6);
}

/// `call(x)` runs `tiny` on `x` in a process that has run nothing else.
pub fn fresh(call: impl Fn(u64) -> u64 + Sync) {
    let tasks = client_rate(|| |x| assert_eq!(call(x), tiny(x)));
    println!("{tasks:.0}\ttasks/s");
}

/// `batch(n)` runs `crashy` on `0..n`; a task that reported an error is `None`.
/// It returns only once every task is settled, so a hang ends in a timeout.
pub fn crash(mut batch: impl FnMut(u64) -> Vec<Option<u64>>) {
    let mut lost = 0;
    let batches = rate(|_| {
        let results = batch(CRASH_BATCH);
        assert_eq!(results.len() as u64, CRASH_BATCH);
        let mut missing = 0;
        for (x, result) in (0..).zip(results) {
            match result {
                Some(value) => assert!(x % 10 != 9 && value == tiny(x)),
                None => missing += u64::from(x % 10 != 9),
            }
        }
        lost = lost.max(missing);
    });
    match lost {
        0 => println!("{:.0}\ttasks/s", batches * CRASH_BATCH as f64),
        _ => println!("NA\ttasks/s"),
    }
    println!("{lost}\tlost\n0\thung");
}
