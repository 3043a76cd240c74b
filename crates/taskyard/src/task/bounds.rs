//! What tasks and jobs ask of their types, put so that each mistake gives one clear error.
#![allow(missing_docs)]

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Call, Job, Lent, NamedTask, State, TaskError};

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent to a worker",
    label = "an argument must implement `Serialize` and `Deserialize`",
    note = "derive them; or implement `taskyard::State` and take `&{Self}`, so that each worker builds its own"
)]
pub trait Argument {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> Argument for T {}

pub const fn check_argument<T: Argument>() {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent back from a worker",
    label = "a task's result must implement `Serialize` and `Deserialize`",
    note = "write `#[derive(serde::Serialize, serde::Deserialize)]` on the type, or return an owned type that has them"
)]
pub trait Sendable: Serialize + DeserializeOwned + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + 'static> Sendable for T {}

/// Lets a `where` clause say that a type parameter is a certain type.
pub trait Identity {
    type Itself;

    fn itself(value: Self) -> Self::Itself;
}

impl<T> Identity for T {
    type Itself = T;

    #[inline]
    fn itself(value: T) -> T {
        value
    }
}

/// Says `C: Call`. Behind an `Into`, the compiler shows a trait's advice only if the bound is on
/// another type than the one being converted.
#[diagnostic::on_unimplemented(
    message = "`{C}` is not something a worker can run",
    label = "not a job",
    note = "write `name::job(arguments)` for a `#[task]` function, `taskyard::job(data, |data| ...)` for a closure, \
            or implement `taskyard::Task`"
)]
pub trait OfCall<C> {
    fn of(call: C) -> Self;
}

#[diagnostic::do_not_recommend]
impl<C: Call> OfCall<C> for Job<C> {
    fn of(call: C) -> Self {
        Self::new(call)
    }
}

/// [`Lent::take`], as a function whose unmet bound is reported with [`State`]'s advice alone.
#[inline]
pub fn lend<S: State>() -> Result<Lent<S>, TaskError> {
    Lent::take()
}

/// [`Job::new`], with a bound that holds even while the task's result is refused.
#[inline]
pub fn job_of<T: NamedTask>(call: T) -> Job<T> {
    Job::new(call)
}
