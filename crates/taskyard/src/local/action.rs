//! What a queue holds, and how it can fail.

use std::any::Any;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::{error, fmt};

/// What an action may return: `()`, or a `Result` whose error can be displayed.
#[diagnostic::on_unimplemented(
    message = "an action cannot return `{Self}`",
    note = "return `()`, or a `Result` whose error implements `Display`"
)]
pub trait ActionOutput {
    #[doc(hidden)]
    fn into_cause(self) -> Option<Cause>;
}

impl ActionOutput for () {
    fn into_cause(self) -> Option<Cause> {
        None
    }
}

impl<T, E: fmt::Display + 'static> ActionOutput for Result<T, E> {
    fn into_cause(self) -> Option<Cause> {
        let error = self.err()?;
        // The alternate form of anyhow's errors includes their causes.
        Some(Cause { message: format!("{error:#}"), error: Some(Box::new(error)) })
    }
}

/// `async { panic!() }` has the type `!`, which stable Rust can name only as what a function returns.
impl ActionOutput for <fn() -> ! as Function>::Output {
    fn into_cause(self) -> Option<Cause> {
        self
    }
}

pub trait Function {
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}

pub struct Cause {
    message: String,
    /// `None` after a panic.
    error: Option<Box<dyn Any>>,
}

impl Cause {
    pub(super) fn of_panic(payload: Box<dyn Any + Send>) -> Self {
        let message = payload.downcast::<String>().map_or_else(
            |other| other.downcast_ref().copied().unwrap_or("(a value that is not text)").into(),
            |text| *text,
        );
        Self { message, error: None }
    }
}

/// A queued future whose type is forgotten.
pub(super) trait ErasedAction {
    fn step(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Cause>>;
}

impl<F: Future<Output: ActionOutput>> ErasedAction for F {
    fn step(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Cause>> {
        self.poll(context).map(ActionOutput::into_cause)
    }
}

pub(super) type Action = Pin<Box<dyn ErasedAction>>;

/// An action that returned an error or panicked.
pub struct ActionFailure {
    pub(super) tag: String,
    pub(super) cause: Cause,
}

impl ActionFailure {
    /// The tag under which the action was queued.
    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// The text of the error or the panic.
    pub fn message(&self) -> &str {
        &self.cause.message
    }

    /// Whether the action panicked.
    pub fn is_panic(&self) -> bool {
        self.cause.error.is_none()
    }

    /// The error that the action returned, if it is an `E`.
    pub fn downcast_ref<E: 'static>(&self) -> Option<&E> {
        self.cause.error.as_ref()?.downcast_ref()
    }
}

impl fmt::Display for ActionFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ending = if self.is_panic() { "panicked" } else { "failed" };
        write!(f, "an action of tag {:?} {ending}: {}", self.tag, self.message())
    }
}

impl fmt::Debug for ActionFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl error::Error for ActionFailure {}
