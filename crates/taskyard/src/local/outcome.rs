//! What `consume` reports.

use std::cell::Cell;
use std::{error, fmt};

use super::ActionFailure;

/// How a [`consume`](super::Queues::consume) went.
///
/// Unlike a `Result` it may be ignored. An error that nobody looked at is then logged with `tracing`.
#[derive(Debug)]
pub struct Outcome {
    error: Option<ConsumeError>,
    failures: Vec<ActionFailure>,
    is_seen: Cell<bool>,
}

impl Outcome {
    pub(super) fn of(failures: Vec<ActionFailure>) -> Self {
        let count = failures.len();
        let error =
            failures.first().map(|first| ConsumeError::Failed { count, first: first.to_string() });
        Self { error, failures, is_seen: Cell::new(false) }
    }

    pub(super) fn refused(error: ConsumeError) -> Self {
        Self { error: Some(error), failures: Vec::new(), is_seen: Cell::new(false) }
    }

    /// Whether the call was accepted and no action failed.
    pub fn is_ok(&self) -> bool {
        self.is_seen.set(true);
        self.error.is_none()
    }

    /// Whether the call was refused or an action failed.
    pub fn is_err(&self) -> bool {
        !self.is_ok()
    }

    /// The actions that failed, in the order in which they did.
    pub fn failures(&self) -> &[ActionFailure] {
        // An empty list does not tell of a refusal.
        self.is_seen.update(|is_seen| is_seen || !self.failures.is_empty());
        &self.failures
    }

    /// The outcome in a form for `?`.
    pub fn into_result(mut self) -> Result<(), ConsumeError> {
        self.error.take().map_or(Ok(()), Err)
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if let Some(error) = self.error.as_ref().filter(|_| !self.is_seen.get()) {
            tracing::error!("unhandled in queues: {error}");
        }
    }
}

/// Why a [`consume`](super::Queues::consume) did not succeed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConsumeError {
    /// Every action ran, and some failed. [`Outcome::failures`] has them all.
    Failed {
        /// How many did.
        count: usize,
        /// The description of the first.
        first: String,
    },
    /// The call was refused because it came from one of the queues' own actions.
    InsideAction,
    /// The blocking form was refused because another `consume` is under way on its thread.
    WouldBlock,
}

impl fmt::Display for ConsumeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed { count: 1, first } => f.write_str(first),
            Self::Failed { count, first } => write!(f, "{count} actions failed; the first: {first}"),
            Self::InsideAction => f.write_str(
                "`consume` was called from inside an action, and would wait for that action for ever",
            ),
            Self::WouldBlock => f.write_str(
                "`consume_blocking` would block the `consume` that is under way: await `consume` instead",
            ),
        }
    }
}

impl error::Error for ConsumeError {}
