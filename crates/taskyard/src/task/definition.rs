//! The traits that make a type a task.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Options, Storage, TaskError};

/// A value that a worker can run. Its fields are the arguments.
///
/// [`#[task]`](macro@crate::task) writes this for a function.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use taskyard::{Pool, Task, TaskError};
///
/// #[derive(Serialize, Deserialize)]
/// struct Parse(String);
///
/// impl Task for Parse {
///     type Output = u32;
///
///     fn run(self) -> Result<u32, TaskError> {
///         Ok(self.0.parse()?)
///     }
/// }
///
/// taskyard::init();
/// assert_eq!(Pool::new()?.spawn(Parse("42".into())).join()?, 42);
/// # anyhow::Ok(())
/// ```
pub trait Task: Serialize + DeserializeOwned + 'static {
    /// What the caller gets when the task succeeds.
    type Output: Serialize + DeserializeOwned + 'static;

    /// The name that the task is registered under.
    #[doc(hidden)]
    const REGISTERED_AS: Option<&'static str> = None;

    /// The options written in the task's attribute.
    #[doc(hidden)]
    const DEFAULTS: Options = Options::UNSET;

    /// Prepares a worker, once, before its first job of this type.
    ///
    /// An error fails that job, and the next job tries again.
    fn configure() -> Result<(), TaskError> {
        Ok(())
    }

    /// Does the work, in a worker.
    fn run(self) -> Result<Self::Output, TaskError>;
}

/// A task that another program can find by name. [`#[task]`](macro@crate::task) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a named task",
    note = "write a function with `#[taskyard::task]`, or put that attribute on the `impl Task` block"
)]
pub trait NamedTask: Task {
    /// The function's or type's name, unless the attribute gives another.
    const NAME: &'static str;

    /// What the attribute says about stored jobs.
    #[doc(hidden)]
    const STORAGE: Storage = Storage::UNSET;
}
