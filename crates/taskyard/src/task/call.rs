//! The two halves of a call: how the caller writes it and how a worker runs it.

use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Lent, Options, State, Task, TaskError};
use crate::codec::{self, Sink};

/// What a [`Job`](super::Job) runs: a [`Task`] or a [`Closure`](super::Closure).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not something a worker can run",
    note = "write `name::job(arguments)` for a `#[task]` function, `taskyard::job(data, |data| ...)` for a closure, \
            or implement `taskyard::Task`"
)]
pub trait Call: Sized + 'static {
    /// What the caller gets when the call succeeds.
    type Output: DeserializeOwned + 'static;

    // `Route` is private, which seals the trait.
    #[doc(hidden)]
    const ROUTE: Route;
    #[doc(hidden)]
    fn as_sent(&self) -> impl Serialize;
}

/// What a runner knows about a type of call.
pub struct Route {
    pub(crate) runner: Runner,
    pub(crate) name: Option<&'static str>,
    pub(crate) is_closure: bool,
    pub(crate) defaults: &'static Options,
}

/// Reads a call's arguments, runs it and writes its result.
pub(crate) type Runner = fn(&mut dyn Exchange) -> Result<(), TaskError>;

/// A worker's view of one job. The result may be written over the arguments.
pub trait Exchange {
    fn arguments(&self) -> &[u8];
    fn result(&mut self) -> Sink<'_>;
}

impl<T: Task> Call for T {
    type Output = T::Output;

    const ROUTE: Route = Route {
        runner: run_task::<T>,
        name: T::REGISTERED_AS,
        is_closure: false,
        defaults: &T::DEFAULTS,
    };

    #[inline(always)]
    fn as_sent(&self) -> impl Serialize {
        self
    }
}

fn run_task<T: Task>(exchange: &mut dyn Exchange) -> Result<(), TaskError> {
    answer(exchange, configure_and_run::<T>)
}

#[inline]
pub(super) fn configure_and_run<T: Task>(task: T) -> Result<T::Output, TaskError> {
    drop(Lent::<Configured<T>>::take()?);
    task.run()
}

pub(super) fn answer<A: DeserializeOwned, R: Serialize>(
    exchange: &mut dyn Exchange,
    run: impl FnOnce(A) -> Result<R, TaskError>,
) -> Result<(), TaskError> {
    let arguments = codec::decode(exchange.arguments()).map_err(|cause| {
        TaskError::from(cause).context("cannot read the job's arguments").permanent()
    })?;
    codec::encode(&run(arguments)?, exchange.result())
        .map_err(|cause| TaskError::from(cause).context("cannot send the job's result").permanent())
}

/// Proof that `T::configure` has succeeded in this worker.
struct Configured<T>(PhantomData<T>);

impl<T: Task> State for Configured<T> {
    fn configure() -> Result<Self, TaskError> {
        T::configure().map(|()| Self(PhantomData))
    }
}
