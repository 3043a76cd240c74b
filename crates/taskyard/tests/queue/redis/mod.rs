//! What is particular to the Redis store. Every test starts its own servers.

mod access;
mod copying;
mod failover;
mod format;
mod load;
mod outages;
mod safety;

use taskyard::{Error, ErrorKind, Job, Queue, RawCall};

fn raw(args: impl ToString) -> Job<RawCall> {
    Job::raw("raw", args.to_string())
}

/// Enqueues a job, and finds it again.
#[track_caller]
fn assert_works(url: &str) {
    let queue = Queue::open(url).unwrap();
    let id = queue.enqueue(raw(7)).unwrap();
    assert_eq!(queue.job(id).unwrap().unwrap().args, "7");
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, cause: &str) {
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    assert!(!error.to_string().contains("secret"), "{error}");
}

#[track_caller]
fn assert_refused(url: &str, kind: ErrorKind, cause: &str) {
    assert_error(&Queue::open(url).unwrap_err(), kind, cause);
}
