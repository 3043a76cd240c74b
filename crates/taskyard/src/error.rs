//! Errors that are not a job's own failure.

use std::fmt;

/// Something went wrong with taskyard's own work. A job's failure is a [`Failure`](crate::Failure).
#[derive(Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting is wrong.
    Config,
    /// Workers cannot be started.
    Startup,
    /// A batch's checkpoint is refused, or cannot be read or written.
    Checkpoint,
    /// A batch's source returned an error.
    Source,
    /// A batch's callback or hook returned an error.
    Callback,
    /// The store cannot be reached, read or written: its disk is full, say.
    Store,
    /// The jobs may or may not have been enqueued: the server's reply was lost, or no replica
    /// confirmed them in time.
    UnknownOutcome,
    /// What is there is no taskyard store, or one of a newer version. It was left as it was.
    Incompatible,
    /// There is no such store or job.
    NotFound,
    /// The queue is at its capacity. Nothing was enqueued.
    QueueFull,
    /// A job's arguments, or the number of jobs, are over the limit. Nothing was enqueued.
    TooLarge,
    /// A job cannot be stored as it is: JSON would change an argument, say. Nothing was enqueued.
    InvalidJob,
    /// The service has been shut down.
    Stopped,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// `main` and `unwrap` print this form, so it is as readable as the message.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl std::error::Error for Error {}
