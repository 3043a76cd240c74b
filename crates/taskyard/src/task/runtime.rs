//! The tokio runtime on which a worker runs async tasks.

use std::cell::OnceCell;
use std::io;

use tokio::runtime::{Builder, Runtime};

use super::{State, TaskError};

/// A [`State`] whose `configure` is async. It runs on the same runtime as the worker's async tasks.
pub trait AsyncState: Sized + 'static {
    /// Builds the state, before the first job that needs it.
    fn configure() -> impl Future<Output = Result<Self, TaskError>>;
}

#[diagnostic::do_not_recommend]
impl<S: AsyncState> State for S {
    fn configure() -> Result<Self, TaskError> {
        block_on(<S as AsyncState>::configure())?
    }
}

thread_local! {
    static RUNTIME: OnceCell<io::Result<Runtime>> = const { OnceCell::new() };
}

fn with_runtime<T>(act: impl FnOnce(&Runtime) -> T) -> Result<T, TaskError> {
    RUNTIME.with(|runtime| {
        match runtime.get_or_init(|| Builder::new_current_thread().enable_all().build()) {
            Ok(runtime) => Ok(act(runtime)),
            Err(cause) => Err(TaskError::from_ref(cause).context("cannot start a tokio runtime")),
        }
    })
}

/// Runs `future` on this worker's runtime.
pub fn block_on<F: Future>(future: F) -> Result<F::Output, TaskError> {
    with_runtime(|runtime| {
        let output = runtime.block_on(future);
        // The runtime stands still between jobs. A pooled connection that was just dropped has left
        // its rollback to a spawned task, and would hold its locks until the next job.
        if runtime.metrics().num_alive_tasks() > 0 {
            runtime.block_on(tokio::task::yield_now());
        }
        output
    })
}

/// Runs `act` in the runtime's context, which a plain `configure` for an async task may need.
pub fn within<T>(act: impl FnOnce() -> Result<T, TaskError>) -> Result<T, TaskError> {
    with_runtime(|runtime| {
        let _context = runtime.enter();
        act()
    })?
}

/// Runs `act` in the runtime's context if there is a runtime: dropping a connection may spawn.
pub(super) fn within_if_started(act: impl FnOnce()) {
    RUNTIME.with(|runtime| {
        let _context = runtime.get().and_then(|runtime| runtime.as_ref().ok()).map(Runtime::enter);
        act();
    });
}
