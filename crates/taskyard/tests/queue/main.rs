//! Stored jobs, with real stores, services and worker processes.
#![cfg(feature = "sqlite")]

#[cfg(feature = "redis")]
mod redis;
mod running;
mod support;
mod telemetry;

taskyard::test_worker!();
