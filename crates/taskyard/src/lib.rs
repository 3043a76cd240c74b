//! Run Rust functions in supervised worker processes.
//!
//! A job can segfault, hang or leak; the program that asked for it gets a [`Failure`] that names the
//! cause, and goes on. Call [`init`] first in `main`, mark functions with [`#[task]`](macro@task), and
//! run them in a [`Pool`].
//!
//! ```
//! use taskyard::{Pool, task};
//!
//! #[task(timeout = "15s")]
//! fn parse(text: String) -> anyhow::Result<u32> {
//!     Ok(text.parse()?)
//! }
//!
//! fn main() -> anyhow::Result<()> {
//!     taskyard::init();
//!     assert_eq!(Pool::new()?.spawn(parse::job("42".into())).join()?, 42);
//!     Ok(())
//! }
//! ```

// The attributes' output names this crate as its users do.
#[cfg(test)]
extern crate self as taskyard;

mod batch;
mod blocking;
mod codec;
mod error;
mod lanes;
pub mod local;
mod os;
mod pool;
#[cfg(feature = "queue")]
mod queue;
#[cfg(feature = "queue")]
mod schedule;
#[cfg(feature = "queue")]
mod service;
mod task;
#[cfg(feature = "queue")]
pub mod testing;

pub use batch::{Batch, Report, ResumePoint};
pub use error::{Error, ErrorKind};
pub use pool::{
    Catch, Completions, Full, Handle, Output, Pool, PoolBuilder, Results, Scope, ScopedJob, Status,
    init,
};
#[cfg(feature = "queue")]
pub use queue::{
    Attempt, Counts, Cursor, Filter, HeldTag, JobId, JobInfo, JobState, LastRun, Limits, Minute,
    Page, Queue, QueueInfo, RawCall, ScheduleInfo, ServiceId, ServiceInfo, Storable,
};
#[cfg(feature = "queue")]
pub use schedule::Timing;
#[cfg(feature = "queue")]
pub use service::{Config, Handler, Program, Service, ServiceBuilder, SignalGuard, job_id};
#[cfg(feature = "tokio")]
pub use task::AsyncState;
pub use task::{
    Call, Closure, Failure, FailureKind, Failures, Job, NamedTask, State, Task, TaskError, attempt,
    context, job, try_job, worker_slot,
};

#[doc = include_str!("task/task.md")]
pub use taskyard_macros::task;

#[cfg(feature = "queue")]
#[doc = include_str!("queue/background.md")]
pub use taskyard_macros::background;

#[cfg(feature = "queue")]
#[doc = include_str!("schedule/scheduled.md")]
pub use taskyard_macros::scheduled;

#[doc = include_str!("task/tasks.md")]
pub use taskyard_macros::tasks;

/// What the macros' output refers to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::__finish as finish;
    pub use crate::pool::TestWorker;
    #[cfg(fuzzing)]
    pub use crate::pool::havoc::play;
    #[cfg(feature = "queue")]
    pub use crate::queue::default::{enqueue, enqueue_async};
    #[cfg(feature = "queue")]
    pub use crate::schedule::Declaration;
    pub use crate::task::bounds::{Identity, Sendable, check_argument, job_of, lend};
    pub use crate::task::returned::{Describe, ErrorType, Keep, Otherwise, Question, Returned};
    #[cfg(feature = "tokio")]
    pub use crate::task::runtime;
    pub use crate::task::{Lent, Options, Registration, Storage};
    pub use taskyard_macros::CloneAndDebug;
    pub use {inventory, serde};
}
