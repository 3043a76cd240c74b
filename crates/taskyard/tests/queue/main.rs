//! Stored jobs, with real stores, services and worker processes.
#![cfg(feature = "sqlite")]

mod running;
mod support;

taskyard::test_worker!();
