//! Blocking on something that is polled, so that each wait is written once for threads and futures.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// A waker that unparks `thread`.
pub(crate) fn unparker(thread: Thread) -> Waker {
    Arc::new(Unpark(thread)).into()
}

thread_local! {
    static WAKER: Waker = unparker(thread::current());
}

/// Parks this thread between polls until one is ready.
#[inline]
pub(crate) fn block_on<T>(poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    block_until(None, poll).expect("there is no deadline")
}

/// Like [`block_on`], but gives up at `deadline`. It polls at least once.
#[inline]
pub(crate) fn block_until<T>(
    deadline: Option<Instant>,
    mut poll: impl FnMut(&Waker) -> Poll<T>,
) -> Option<T> {
    let mut wait = |waker: &Waker| loop {
        if let Poll::Ready(value) = poll(waker) {
            return Some(value);
        }
        match deadline {
            Some(deadline) => {
                thread::park_timeout(deadline.checked_duration_since(Instant::now())?)
            }
            None => thread::park(),
        }
    };
    // The thread's own waker is gone when this is called from another thread-local's destructor.
    WAKER.try_with(&mut wait).unwrap_or_else(|_| wait(&unparker(thread::current())))
}
