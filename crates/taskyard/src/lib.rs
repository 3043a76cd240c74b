//! Run Rust functions in supervised worker processes.

mod codec;
mod task;

#[cfg(feature = "tokio")]
pub use task::AsyncState;
pub use task::{
    Call, Closure, Failure, FailureKind, Failures, Job, NamedTask, State, Task, TaskError, context,
    job, try_job,
};

/// What the macros' output refers to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    #[cfg(feature = "tokio")]
    pub use crate::task::runtime;
    pub use crate::task::{Lent, Options, Registration};
    pub use {inventory, serde};
}
