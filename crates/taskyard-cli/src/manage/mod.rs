//! The commands that look at a store and change what is in it.

pub mod copy;
pub mod jobs;
pub mod queues;
pub mod schedules;
pub mod services;
mod show;

pub use show::no_such_job;
