//! The options in an attribute.

use std::thread;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use taskyard::{FailureKind, Job, NamedTask, Pool, Task, TaskError, task};

use crate::one_worker;

#[task(timeout = "50ms")]
fn nap(length: Duration) {
    thread::sleep(length);
}

#[test]
fn the_attributes_timeout_beats_the_pools_but_not_the_jobs() {
    let hour = Duration::from_secs(3600);
    let pool = Pool::builder().concurrency(1).timeout(hour).build().unwrap();
    assert_eq!(pool.spawn(nap::job(hour)).join().unwrap_err().kind(), FailureKind::Timeout);
    pool.spawn(nap::job(Duration::from_millis(100)).timeout(hour)).join().unwrap();
}

#[task(retries = 2, backoff = "10ms")]
fn hopeless() -> Result<(), &'static str> {
    Err("again")
}

#[test]
fn retries_come_after_the_back_off() {
    let pool = one_worker();
    assert_eq!(pool.spawn(hopeless::job().retries(0)).join().unwrap_err().attempts(), 1);
    let start = Instant::now();
    assert_eq!(pool.spawn(hopeless::job()).join().unwrap_err().attempts(), 3);
    assert!(start.elapsed() >= Duration::from_millis(10 + 30));
    assert_eq!(hopeless::DEFAULTS.backoff, Some(Duration::from_millis(10)));
}

#[derive(Serialize, Deserialize)]
struct Parse(String);

#[task(name = "parse.number", retries = 1, backoff = "0s")]
impl Task for Parse {
    type Output = u32;

    fn run(self) -> Result<u32, TaskError> {
        Ok(self.0.parse()?)
    }
}

#[test]
fn an_impl_block_takes_the_same_options() {
    let pool = one_worker();
    assert_eq!(Parse::NAME, "parse.number");
    assert_eq!(pool.spawn(Parse("42".into())).join().unwrap(), 42);
    assert_eq!(pool.spawn(Job::new(Parse("x".into()))).join().unwrap_err().attempts(), 2);
}
