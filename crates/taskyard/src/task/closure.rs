//! Closures as jobs. Two processes of one build load its code at different addresses, but the
//! distance between two functions is the same in both.
#![allow(unsafe_code)]

use std::{fmt, mem, ptr};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::answer;
use super::{Call, Exchange, Job, Options, Route, Runner, TaskError};

/// Makes a job of a closure and the data it needs.
///
/// The closure runs in another process, so it cannot capture anything.
///
/// ```
/// # taskyard::init();
/// # let pool = taskyard::Pool::new()?;
/// let (width, height) = (6, 7);
/// let area = taskyard::job((width, height), |(w, h)| w * h);
/// assert_eq!(pool.spawn(area).join()?, 42);
/// # anyhow::Ok(())
/// ```
// The compiler quotes the signature's line when a closure captures, so the advice is on that line.
#[rustfmt::skip]
pub fn job<A, R>(data: A, run: fn(A) -> R) -> Job<Closure<A, R>> // capture nothing: pass it as `data`
where
    A: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
{
    Job::new(Closure { data, body: Body::Plain(run) })
}

/// Like [`job`], for a closure that can fail.
#[rustfmt::skip]
pub fn try_job<A, R>(data: A, run: fn(A) -> Result<R, TaskError>) -> Job<Closure<A, R>> // capture nothing: pass it as `data`
where
    A: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
{
    Job::new(Closure { data, body: Body::Fallible(run) })
}

/// The call that [`job`] and [`try_job`] make.
#[derive(Clone)]
pub struct Closure<A, R> {
    /// The closure's argument.
    pub data: A,
    body: Body<A, R>,
}

#[derive(Clone)]
enum Body<A, R> {
    Plain(fn(A) -> R),
    Fallible(fn(A) -> Result<R, TaskError>),
}

impl<A, R> Call for Closure<A, R>
where
    A: Serialize + DeserializeOwned + 'static,
    R: Serialize + DeserializeOwned + 'static,
{
    type Output = R;

    const ROUTE: Route = Route {
        runner: run_closure::<A, R>,
        name: None,
        is_closure: true,
        defaults: &Options::UNSET,
    };

    #[inline(always)]
    fn as_sent(&self) -> impl Serialize {
        let (fallible, function) = match self.body {
            Body::Plain(run) => (false, run as *const ()),
            Body::Fallible(run) => (true, run as *const ()),
        };
        (fallible, offset_of(function), &self.data)
    }
}

fn run_closure<A: DeserializeOwned, R: Serialize>(
    exchange: &mut dyn Exchange,
) -> Result<(), TaskError> {
    answer(exchange, |(fallible, offset, data): (bool, i64, A)| {
        let function = address_at(offset);
        // SAFETY: a pool sends closures only to workers of its own build, and `as_sent` took the
        // offset from a function of the type that `fallible` names.
        unsafe {
            if fallible {
                mem::transmute::<*const (), fn(A) -> Result<R, TaskError>>(function)(data)
            } else {
                Ok(mem::transmute::<*const (), fn(A) -> R>(function)(data))
            }
        }
    })
}

impl<A: fmt::Debug, R> fmt::Debug for Closure<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Closure").field("data", &self.data).finish_non_exhaustive()
    }
}

/// Offsets count from here. Unlike a function, a static has exactly one address.
static ORIGIN: u8 = 0;

/// Where `function` is in this build. Never zero.
#[inline]
pub(crate) fn offset_of(function: *const ()) -> i64 {
    function.expose_provenance().wrapping_sub((&raw const ORIGIN).addr()) as isize as i64
}

#[inline]
fn address_at(offset: i64) -> *const () {
    ptr::with_exposed_provenance((&raw const ORIGIN).addr().wrapping_add_signed(offset as isize))
}

/// The runner whose offset the parent sent.
#[inline]
pub(crate) fn runner_at(offset: i64) -> Runner {
    // SAFETY: a pool sends offsets only to workers of its own build, and this one is a `Runner`'s.
    unsafe { mem::transmute::<*const (), Runner>(address_at(offset)) }
}
