//! The pool, through its public API, with real workers. The tests read Linux's `/proc`.
//!
//! The test harness has threads, so workers are started with `exec` here. `program/main.rs` runs
//! the modules about supervision again, with forked workers.

mod asynchronous;
mod control;
mod descendants;
#[path = "../common/example.rs"]
mod example;
mod faults;
mod handles;
mod in_process;
mod limits;
mod mapping;
mod options;
mod other_programs;
mod payloads;
mod random;
mod retries;
mod scope;
mod states;
mod support;
mod tags;

taskyard::test_worker!();
