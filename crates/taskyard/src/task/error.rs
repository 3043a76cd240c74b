//! The error that a task returns.

use std::any::{Any, type_name};
use std::error::Error;
use std::time::Duration;
use std::{fmt, iter};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::codec::{self, Sink};

/// What a task returns when it fails. The caller gets it as a [`Failure`](super::Failure).
///
/// `?` turns any error into one, keeping its message and causes. It converts to and from
/// `anyhow::Error` without loss, so a task that returns `anyhow::Result` can use it too.
#[derive(Clone)]
pub struct TaskError(pub(crate) Box<Report>);

/// An error in the form in which it crosses between processes.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The message, then its causes from the outermost in.
    pub chain: Vec<String>,
    pub value: Option<TypedValue>,
    pub retry: Retry,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct TypedValue {
    type_name: String,
    encoded: Vec<u8>,
}

/// What a task asks for after its failure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Retry {
    WithBackoff,
    Never,
    After(Duration),
}

impl TaskError {
    /// An error with this message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::from_chain(vec![message.to_string()])
    }

    /// Keeps the value as well as its message, for [`Failure::downcast`](super::Failure::downcast)
    /// and [`catch`](crate::ScopedJob::catch).
    pub fn typed<E: Serialize + fmt::Display>(error: E) -> Self {
        Self::new(&error).with_value(TypedValue::of(&error))
    }

    /// Keeps the message and causes of an error that `?` cannot convert because it is not `Send`.
    pub fn from_ref(error: &(dyn Error + 'static)) -> Self {
        let mut chain = Vec::new();
        for link in iter::successors(Some(error), |&link| link.source()) {
            if let Some(Carrier(inner)) = link.downcast_ref() {
                let mut inner = inner.clone();
                inner.0.chain.splice(..0, chain);
                return inner;
            }
            chain.push(link.to_string());
        }
        Self::from_chain(chain)
    }

    /// Fails the job for good, whatever retries it has left.
    pub fn permanent(mut self) -> Self {
        self.0.retry = Retry::Never;
        self
    }

    /// Makes the job's next retry, if it has one left, come after `pause` instead of the back-off.
    pub fn retry_in(mut self, pause: Duration) -> Self {
        self.0.retry = Retry::After(pause);
        self
    }

    /// Puts `message` in front, and makes this error its cause.
    pub fn context(mut self, message: impl fmt::Display) -> Self {
        self.0.chain.insert(0, message.to_string());
        self
    }

    pub(super) fn with_value(mut self, value: Result<TypedValue, codec::Error>) -> Self {
        match value {
            Ok(value) => self.0.value = Some(value),
            Err(cause) => self.0.chain.push(format!("the error's value cannot be sent: {cause}")),
        }
        self
    }

    fn from_chain(chain: Vec<String>) -> Self {
        Self(Box::new(Report { chain, value: None, retry: Retry::WithBackoff }))
    }
}

impl TypedValue {
    pub fn of<E: Serialize>(value: &E) -> Result<Self, codec::Error> {
        let mut encoded = Vec::new();
        codec::encode(value, Sink::new(&mut encoded))?;
        Ok(Self { type_name: type_name::<E>().into(), encoded })
    }
}

impl Report {
    pub fn weight(&self) -> usize {
        let value = self.value.as_ref().map_or(0, |value| value.encoded.len());
        value + self.chain.iter().map(String::len).sum::<usize>()
    }

    pub fn downcast<E: DeserializeOwned>(&self) -> Option<E> {
        let value = self.value.as_ref().filter(|value| value.type_name == type_name::<E>())?;
        codec::decode(&value.encoded).ok()
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>> + 'static> From<E> for TaskError {
    fn from(error: E) -> Self {
        // Boxing an `anyhow::Error` would hide the type of what it holds.
        match (&error as &dyn Any).downcast_ref::<anyhow::Error>() {
            Some(error) => Self::from_ref(error.as_ref()),
            None => Self::from_ref(&*error.into()),
        }
    }
}

impl From<TaskError> for anyhow::Error {
    fn from(error: TaskError) -> Self {
        Self::new(Carrier(error))
    }
}

/// A `TaskError` inside another error. `TaskError` itself cannot be an `Error`: the conversion from
/// every error would then overlap with the one from itself.
#[derive(Debug)]
struct Carrier(TaskError);

impl Error for Carrier {}

impl fmt::Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.chain.join(": "))
    }
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
