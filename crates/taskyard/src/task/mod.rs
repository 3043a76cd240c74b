//! What a job is: the call, its options, and the ways it can end.

mod backoff;
pub mod bounds;
mod call;
mod closure;
mod definition;
mod error;
mod failure;
mod job;
#[cfg(feature = "queue")]
pub mod json;
mod registry;
pub mod returned;
#[cfg(feature = "tokio")]
pub mod runtime;
mod state;

pub(crate) use backoff::Backoff;
pub use call::Call;
pub(crate) use call::{Exchange, Route, Runner};
pub use closure::{Closure, job, try_job};
pub(crate) use closure::{offset_of, runner_at};
pub use definition::{NamedTask, Task};
pub use error::TaskError;
pub(crate) use error::{Report, Retry};
pub use failure::{Failure, FailureKind, Failures};
#[cfg(feature = "queue")]
pub(crate) use job::Start;
pub use job::{Job, Options, Storage};
pub use registry::Registration;
#[cfg(feature = "tokio")]
pub use runtime::AsyncState;
#[cfg(feature = "queue")]
pub(crate) use state::store_of_worker;
pub(crate) use state::{ATTEMPT, Residence, Resident};
pub use state::{Lent, State, attempt, context, worker_slot};
