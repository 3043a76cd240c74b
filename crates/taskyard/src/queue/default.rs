//! The queue on which `#[background]` functions enqueue.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::pin;
use std::process;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Inner, JobId, Queue};
use crate::{Error, ErrorKind, Job, NamedTask};

/// Tells a worker which store its service uses.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Referral {
    url: String,
    service_pid: u32,
}

#[derive(Clone)]
enum Choice {
    Open(Queue),
    /// A temporary store, which a static must not keep from being deleted.
    Temporary(Weak<Inner>),
    /// A worker opens its service's store only if a job enqueues.
    Referred(Arc<(String, OnceLock<Queue>)>),
}

// From the strongest to the weakest.
thread_local! {
    static IN_THREAD: RefCell<Option<Choice>> = const { RefCell::new(None) };
}
static CHOSEN: Mutex<Option<Choice>> = Mutex::new(None);
static OF_SERVICE: Mutex<Option<Choice>> = Mutex::new(None);

impl Queue {
    /// The queue on which [`#[background]`](crate::background) functions enqueue here.
    ///
    /// That is the first there is of: the one in [`as_default`](Self::as_default); in a job, its
    /// service's; the one from [`set_default`](Self::set_default); the one that a service was last
    /// started on.
    pub fn current() -> Result<Self, Error> {
        let choice = IN_THREAD.try_with(|choice| choice.borrow().clone()).ok().flatten();
        let choice = choice.or_else(|| CHOSEN.lock().clone()).or_else(|| OF_SERVICE.lock().clone());
        let queue = match choice {
            None => None,
            Some(Choice::Open(queue)) => Some(queue),
            Some(Choice::Temporary(inner)) => inner.upgrade().map(Self),
            Some(Choice::Referred(referred)) => {
                let (url, opened) = &*referred;
                if opened.get().is_none() {
                    let _another_thread_was_quicker = opened.set(Self::open_existing(url)?);
                }
                opened.get().cloned()
            }
        };
        queue.ok_or_else(|| {
            let message =
                "there is no default queue; start a `Service`, or call `set_default` on a `Queue`";
            Error::new(ErrorKind::Config, message)
        })
    }

    /// Makes this the process's [default queue](Self::current).
    pub fn set_default(&self) {
        let _previous = CHOSEN.lock().replace(Choice::Open(self.clone()));
    }

    /// Makes this the [default queue](Self::current) of this thread while `act` runs.
    pub fn as_default<T>(&self, act: impl FnOnce() -> T) -> T {
        let _scope = self.enter();
        act()
    }

    /// Makes this the [default queue](Self::current) within `future`, on whichever thread it runs.
    pub async fn as_default_async<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|context| self.as_default(|| future.as_mut().poll(context))).await
    }

    pub(crate) fn enter(&self) -> Scope {
        Scope(IN_THREAD.replace(Some(Choice::Open(self.clone()))))
    }

    pub(crate) fn set_default_of_service(&self) {
        let choice = match self.store().is_temporary() {
            true => Choice::Temporary(Arc::downgrade(&self.0)),
            false => Choice::Open(self.clone()),
        };
        let _previous = OF_SERVICE.lock().replace(choice);
    }

    pub(crate) fn referral(&self) -> Referral {
        Referral { url: self.store().url(), service_pid: process::id() }
    }
}

/// Gives the thread its earlier default back when it is dropped.
pub(crate) struct Scope(Option<Choice>);

impl Drop for Scope {
    fn drop(&mut self) {
        let _ended = IN_THREAD.replace(self.0.take());
    }
}

impl Referral {
    /// Makes the store the default of this worker, and of threads that its jobs start.
    pub fn adopt(self) {
        let choice = Choice::Referred(Arc::new((self.url, OnceLock::new())));
        if self.service_pid != process::id() {
            let _previous = CHOSEN.lock().replace(choice.clone());
        }
        IN_THREAD.set(Some(choice));
    }
}

#[allow(missing_docs)]
pub fn enqueue<T: NamedTask>(job: Job<T>) -> Result<JobId, Error> {
    Queue::current()?.enqueue(job)
}

#[allow(missing_docs)]
pub async fn enqueue_async<T: NamedTask>(job: Job<T>) -> Result<JobId, Error> {
    Queue::current()?.enqueue_async(job).await
}
