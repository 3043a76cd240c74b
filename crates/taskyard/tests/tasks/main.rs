//! Tasks, with their states, errors and values, as they behave in a real pool.

#[cfg(feature = "tokio")]
mod asynchronous;
mod declarations;
mod errors;
mod options;
mod states;
mod values;

use taskyard::Pool;

taskyard::test_worker!();

/// A pool whose jobs all meet the same worker, until it is replaced.
fn one_worker() -> Pool {
    Pool::builder().concurrency(1).build().unwrap()
}
