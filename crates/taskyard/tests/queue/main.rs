//! Stored jobs, with real stores, services and worker processes.
#![cfg(all(feature = "sqlite", target_os = "linux"))]

mod chaos;
mod child;
mod declaring;
mod enqueueing;
#[cfg(feature = "tokio")]
#[path = "../common/example.rs"]
mod example;
mod failing;
mod files;
mod leases;
mod managing;
#[cfg(feature = "redis")]
mod redis;
mod running;
mod stopping;
mod support;
mod telemetry;
mod web;

taskyard::test_worker!();
