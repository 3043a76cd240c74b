//! Turning a job's panic into an error that says what happened and where.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, Once};

use super::Outbox;
use crate::codec::{self, Sink};
use crate::pool::transport::{Header, LONGEST_INLINE, flag, kind};
use crate::task::TaskError;

thread_local! {
    /// Set on a worker's own thread.
    static OUTBOX: RefCell<Option<Arc<Outbox>>> = const { RefCell::new(None) };
    /// The message of this thread's latest panic, and the same with its place.
    static LATEST: RefCell<Option<(String, TaskError)>> = const { RefCell::new(None) };
}

/// Adds to the panic hook, which alone is told a panic's place.
pub fn watch_panics() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            previous(panic);
            let Ok(Some(outbox)) = OUTBOX.try_with(|outbox| outbox.borrow().clone()) else {
                return;
            };
            let message = message_of(panic.payload());
            let error = describe(message, panic.location());
            if cfg!(panic = "abort") {
                report_before_abort(&outbox, &error);
            }
            let _exiting =
                LATEST.try_with(|latest| latest.replace(Some((message.to_owned(), error))));
        }));
    });
}

/// Marks this thread as the worker that answers through `outbox`, until the guard is dropped.
pub(super) fn report_to(outbox: &Arc<Outbox>) -> impl Drop {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            OUTBOX.take();
        }
    }
    OUTBOX.set(Some(Arc::clone(outbox)));
    Guard
}

#[inline]
pub(super) fn catch<T>(job: impl FnOnce() -> T) -> Result<T, TaskError> {
    panic::catch_unwind(AssertUnwindSafe(job)).map_err(|payload| {
        // The payload may have come from another thread, or past a hook that the job installed.
        let message = message_of(&*payload);
        LATEST
            .take()
            .filter(|(latest, _)| latest == message)
            .map_or_else(|| describe(message, None), |(_, error)| error)
    })
}

fn message_of(payload: &(dyn Any + Send)) -> &str {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("(a value that is not text)")
}

fn describe(message: &str, place: Option<&Location<'_>>) -> TaskError {
    match place {
        Some(place) => TaskError::new(format_args!("the job panicked at {place}: {message}")),
        None => TaskError::new(format_args!("the job panicked: {message}")),
    }
}

/// Without unwinding, the hook is the last chance. If it fails, the parent reports the abort.
fn report_before_abort(outbox: &Outbox, error: &TaskError) {
    let mut encoded = Vec::new();
    if codec::encode(&error.0, Sink::new(&mut encoded)).is_ok() && encoded.len() <= LONGEST_INLINE {
        let header = Header {
            kind: kind::PANIC,
            flags: flag::LAST | flag::SPOKE,
            len: encoded.len() as u32,
            word: 0,
        };
        let _full = outbox.try_send(header, &encoded);
    }
}
