//! The store's commands and `taskyard serve`, as a program. The tests read Linux's `/proc`.

mod api;
mod copy;
mod dashboard;
mod enqueue;
mod jobs;
mod locating;
mod redis;
mod schedules;
mod serve;
#[allow(dead_code, reason = "the rest is for the tests of `run`")]
#[path = "../run/support.rs"]
mod support;
mod yard;
