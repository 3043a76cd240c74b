//! What the pool's tests share.

mod board;
pub mod misdeeds;
pub mod processes;

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{process, thread};

pub use board::Board;
use rustix::process::{Resource, Rlimit, setrlimit};
use taskyard::{Closure, Failure, FailureKind, Job, Output, Pool, PoolBuilder, job};

/// How long a test waits for something that should happen at once.
pub const DEADLINE: Duration = Duration::from_secs(30);
/// How long a test gives something that should not happen.
pub const MOMENT: Duration = Duration::from_millis(100);
pub const MIB: u64 = 1 << 20;

/// A pool whose workers fail quietly.
pub fn builder(workers: usize) -> PoolBuilder {
    watch_for_hang();
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).unwrap();
    Pool::builder().concurrency(workers).env("RUST_BACKTRACE", "0").stderr(Output::Discard)
}

pub fn pool(workers: usize) -> Pool {
    builder(workers).build().unwrap()
}

/// Ends the run, naming this test, if it is still going long after every deadline.
pub fn watch_for_hang() {
    thread_local!(static ALIVE: Cell<Option<Sender<()>>> = const { Cell::new(None) });
    let (alive, ended) = mpsc::channel();
    ALIVE.set(Some(alive));
    let test = thread::current();
    thread::spawn(move || {
        if ended.recv_timeout(4 * DEADLINE) == Err(RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured, and lost with the process.
            let message = format!("{} hangs\n", test.name().unwrap_or("a test"));
            rustix::io::write(rustix::stdio::stderr(), message.as_bytes()).unwrap();
            process::exit(1);
        }
    });
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(1));
    }
}

#[track_caller]
pub fn assert_fails<T: Debug>(
    outcome: Result<T, Failure>,
    kind: FailureKind,
    naming: &str,
) -> Failure {
    let failure = outcome.unwrap_err();
    assert_eq!(failure.kind(), kind, "{failure:?}");
    assert!(failure.to_string().contains(naming), "{failure:?} does not name {naming:?}");
    failure
}

/// A job that returns its worker's process id.
pub fn pid_job() -> Job<Closure<(), u32>> {
    job((), |()| process::id())
}

#[track_caller]
pub fn worker_pid(pool: &Pool) -> u32 {
    pool.spawn(pid_job()).join().unwrap()
}

/// Runs enough tiny jobs for a pool to start its workers and send them jobs ahead of time.
pub fn warm_up(pool: &Pool) {
    assert!(pool.map(0..2000, |n| n + 1).map(Result::unwrap).eq(1..=2000));
}
