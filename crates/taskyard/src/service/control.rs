//! What a service's threads share: its settings, the lease, the shutdown, and who may run jobs.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use slab::Slab;
use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use super::builder::Settings;
use super::catalog::Catalog;
use super::observe;
use crate::os::{self, Nanos};
use crate::queue::store::Store;
use crate::{Error, ErrorKind, Pool, Queue, ServiceId};

/// The time after a shutdown's deadline for killing jobs and recording that.
const GRACE: Duration = Duration::from_millis(1500);

pub(super) struct Shared {
    pub id: ServiceId,
    pub queue: Queue,
    pub settings: Settings,
    pub catalog: Catalog,
    state: Mutex<State>,
    changed: Condvar,
}

/// What each thread has to follow.
#[derive(Clone, Copy, Default)]
pub(super) struct Orders {
    /// Rises whenever the store has given the service's jobs away.
    pub epoch: u64,
    /// Until when, on `os::boot_time`, the lease is sure to last.
    pub fence: Nanos,
    /// Set once the service is shutting down.
    pub deadline: Option<Instant>,
    /// The seat of the feeder that has, or is waiting to have, the service to itself.
    pub soloist: Option<usize>,
}

#[derive(Default)]
struct State {
    orders: Orders,
    /// Woken when the orders change, a feeder stops being busy for a soloist, or a thread ends.
    subscribers: Vec<Waker>,
    /// Feeders that have jobs, other than one that runs alone.
    busy: usize,
    threads: usize,
    /// For killing jobs at the deadline while their feeder is stuck in the store.
    pools: Slab<Pool>,
    failure: Option<Error>,
    is_end_reported: bool,
}

impl Shared {
    pub fn new(queue: Queue, settings: Settings, catalog: Catalog) -> Self {
        let id = ServiceId(fastrand::u64(..));
        Self { id, queue, settings, catalog, state: Mutex::default(), changed: Condvar::new() }
    }

    pub fn store(&self) -> &dyn Store {
        self.queue.store()
    }

    pub fn orders(&self) -> Orders {
        self.state.lock().orders
    }

    pub fn subscribe(&self, waker: &Waker) {
        self.state.lock().subscribers.push(waker.clone());
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        let subscribers = state.subscribers.clone();
        drop(state);
        self.changed.notify_all();
        subscribers.into_iter().for_each(Waker::wake);
    }

    pub fn renewed(&self, fence: Nanos, is_fresh: bool) {
        self.change(|State { orders, .. }| {
            orders.fence = fence;
            orders.epoch += u64::from(is_fresh);
        });
    }

    /// Begins the shutdown, or brings its deadline forward.
    pub fn stop(&self, within: Duration) {
        let deadline = Instant::now() + Duration::from_nanos(os::nanos(within));
        if self.orders().deadline.is_none() {
            observe::stopping(within);
        }
        self.change(|State { orders, .. }| {
            orders.deadline = Some(orders.deadline.map_or(deadline, |other| other.min(deadline)));
        });
    }

    /// Makes the shutdown end in this error, unless it has one.
    pub fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
    }

    pub fn has_failed(&self) -> bool {
        self.state.lock().failure.is_some()
    }

    /// Starts one of the service's threads. It logs where this thread does.
    pub fn spawn(
        self: &Arc<Self>,
        name: &str,
        run: impl FnOnce(&Arc<Self>) + Send + 'static,
    ) -> Result<(), Error> {
        let (shared, subscriber) = (Arc::clone(self), dispatcher::get_default(Dispatch::clone));
        let body = move || {
            let _scope =
                (!subscriber.is::<NoSubscriber>()).then(|| dispatcher::set_default(&subscriber));
            // The others must not go on renewing a lease on jobs that nobody looks after.
            if panic::catch_unwind(AssertUnwindSafe(|| run(&shared))).is_err() {
                shared.fail(Error::new(ErrorKind::Stopped, "a thread of the service panicked"));
                shared.stop(Duration::ZERO);
            }
            shared.change(|state| state.threads -= 1);
        };
        self.state.lock().threads += 1;
        thread::Builder::new().name(name.into()).spawn(body).map(drop).map_err(|cause| {
            self.change(|state| state.threads -= 1);
            Error::new(ErrorKind::Startup, format_args!("cannot start a thread: {cause}"))
        })
    }

    pub fn threads(&self) -> usize {
        self.state.lock().threads
    }

    /// Waits until a shutdown has begun and has ended, or has run out of time.
    pub fn await_end(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        let mut has_killed = false;
        while state.threads > 0 {
            let Some(deadline) = state.orders.deadline else {
                self.changed.wait(&mut state);
                continue;
            };
            let limit = if has_killed { deadline + GRACE } else { deadline };
            if !self.changed.wait_until(&mut state, limit).timed_out() {
            } else if has_killed {
                let message = format!(
                    "the store {} did not answer before the shutdown's deadline; \
                     jobs whose end is not recorded run again after the lease",
                    self.store().name()
                );
                state.failure.get_or_insert(Error::new(ErrorKind::Store, message));
                break;
            } else {
                state.pools.iter().for_each(|(_, pool)| pool.kill());
                has_killed = true;
            }
        }
        state.is_end_reported = true;
        state.failure.clone().map_or(Ok(()), Err)
    }

    pub fn is_end_reported(&self) -> bool {
        self.state.lock().is_end_reported
    }
}

/// A feeder's place in the service.
pub(super) struct Seat {
    shared: Arc<Shared>,
    number: usize,
    is_busy: bool,
    is_soloist: bool,
}

impl Seat {
    pub fn new(shared: &Arc<Shared>, pool: &Pool) -> Self {
        let number = shared.state.lock().pools.insert(pool.clone());
        Self { shared: Arc::clone(shared), number, is_busy: false, is_soloist: false }
    }

    /// Call before claiming. False if some job is to run alone first.
    pub fn begin_work(&mut self) -> bool {
        let mut state = self.shared.state.lock();
        let may_work = state.orders.soloist.is_none();
        if may_work && !self.is_busy {
            self.is_busy = true;
            state.busy += 1;
        }
        may_work
    }

    pub fn end_work(&mut self) {
        if std::mem::take(&mut self.is_busy) {
            let mut state = self.shared.state.lock();
            state.busy -= 1;
            if state.orders.soloist.is_some() {
                drop(state);
                self.shared.change(|_| ());
            }
        }
    }

    /// Keeps every feeder from claiming, and returns whether they have all finished their jobs.
    pub fn begin_solo(&mut self) -> bool {
        let mut state = self.shared.state.lock();
        self.is_soloist = *state.orders.soloist.get_or_insert(self.number) == self.number;
        self.is_soloist && state.busy == 0
    }

    pub fn end_solo(&mut self) {
        if std::mem::take(&mut self.is_soloist) {
            self.shared.change(|state| state.orders.soloist = None);
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.end_work();
        self.end_solo();
        let _dropped_unlocked = self.shared.state.lock().pools.remove(self.number);
    }
}
