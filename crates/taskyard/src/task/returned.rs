//! Turns what a `#[task]` function returns into what [`Task::run`](super::Task::run) returns.
//!
//! A macro sees only how a type is spelled, so the choices here are left to the compiler. They work
//! because the generated code names concrete types.
#![allow(missing_docs)]

use std::any::type_name;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;

use super::TaskError;
use super::error::TypedValue;
use crate::codec;

/// Questions about `T`. An inherent constant says yes; where none applies, [`Otherwise`] says no.
pub struct Question<T>(PhantomData<T>);

impl<T, E> Question<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

impl<T> Question<(T, T)> {
    pub const IS_SAME_TWICE: bool = true;
}

pub trait Otherwise {
    const IS_RESULT: bool = false;
    const IS_SAME_TWICE: bool = false;
}

impl<T> Otherwise for Question<T> {}

/// A function's return type, as a value or an error.
pub trait Returned<const IS_RESULT: bool> {
    type Value;
    type Error;

    fn split(returned: Self) -> Result<Self::Value, Self::Error>;
}

impl<T> Returned<false> for T {
    type Value = T;
    type Error = TaskError;

    #[inline]
    fn split(value: T) -> Result<T, TaskError> {
        Ok(value)
    }
}

impl<T, E> Returned<true> for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn split(result: Self) -> Self {
        result
    }
}

/// Makes a task's result of what [`Returned::split`] gave.
///
/// A method call tries its receiver with one `&` fewer each time. So of the impls of [`Describe`] and
/// [`Keep`] that fit the error's type, it takes the one with the most.
#[doc(hidden)]
#[macro_export]
macro_rules! __finish {
    ($result:expr) => {
        $result.map($crate::__private::Identity::itself).map_err(|__error| {
            use $crate::__private::{Describe as _, Keep as _};
            let __type = $crate::__private::ErrorType::of(&__error);
            (&&__type).keep(&__error).attach_to((&&&&&&__type).describe(__error))
        })
    };
}

pub struct ErrorType<E>(PhantomData<E>);

impl<E> ErrorType<E> {
    pub fn of(_: &E) -> Self {
        Self(PhantomData)
    }
}

/// Gives an error's message and causes.
pub trait Describe<E> {
    fn describe(&self, error: E) -> TaskError;
}

impl<E: Into<TaskError>> Describe<E> for &&&&&ErrorType<E> {
    fn describe(&self, error: E) -> TaskError {
        error.into()
    }
}

impl<E: Error + 'static> Describe<E> for &&&&ErrorType<E> {
    fn describe(&self, error: E) -> TaskError {
        TaskError::from_ref(&error)
    }
}

impl<E: Deref<Target: DynError>> Describe<E> for &&&ErrorType<E> {
    fn describe(&self, error: E) -> TaskError {
        TaskError::from_ref(DynError::widen(&*error))
    }
}

impl<E: Display> Describe<E> for &&ErrorType<E> {
    fn describe(&self, error: E) -> TaskError {
        TaskError::new(error)
    }
}

impl<E: Debug> Describe<E> for &ErrorType<E> {
    fn describe(&self, error: E) -> TaskError {
        TaskError::new(format_args!("{error:?}"))
    }
}

impl<E> Describe<E> for ErrorType<E> {
    fn describe(&self, _: E) -> TaskError {
        TaskError::new(type_name::<E>())
    }
}

/// `dyn Error`, with or without `Send` and `Sync`.
pub trait DynError {
    fn widen(&self) -> &(dyn Error + 'static);
}

macro_rules! dyn_errors {
    ($($object:ty),*) => {$(
        impl DynError for $object {
            fn widen(&self) -> &(dyn Error + 'static) {
                self
            }
        }
    )*};
}

dyn_errors!(dyn Error, dyn Error + Send, dyn Error + Sync, dyn Error + Send + Sync);

/// Encodes an error, if serde can.
pub trait Keep<E> {
    fn keep(&self, error: &E) -> Kept;
}

impl<E: Serialize> Keep<E> for &ErrorType<E> {
    fn keep(&self, error: &E) -> Kept {
        Kept(Some(TypedValue::of(error)))
    }
}

impl<E> Keep<E> for ErrorType<E> {
    fn keep(&self, _: &E) -> Kept {
        Kept(None)
    }
}

pub struct Kept(Option<Result<TypedValue, codec::Error>>);

impl Kept {
    pub fn attach_to(self, error: TaskError) -> TaskError {
        match self.0 {
            Some(value) => error.with_value(value),
            None => error,
        }
    }
}
