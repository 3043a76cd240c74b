//! A batch's thread for signals and timers. The caller's thread may be held up in the source or in a
//! callback, and a signal has to stop the jobs all the same.

use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crate::blocking::unparker;
use crate::os::{self, Interrupts, Nanos, Tally};
use crate::pool::Brake;

pub(super) struct Sentinel {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
    signals: Tally,
    deadline: Option<Nanos>,
}

#[derive(Default)]
struct Shared {
    is_due: AtomicBool,
    orders: Mutex<Orders>,
}

#[derive(Default)]
struct Orders {
    interrupts: Option<Interrupts>,
    deadline: Option<Nanos>,
    waker: Option<Waker>,
    is_dismissed: bool,
}

impl Sentinel {
    pub fn start(brake: Brake) -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let watched = Arc::clone(&shared);
        let thread = thread::Builder::new().name("taskyard-batch".into());
        let thread = thread.spawn(move || watched.keep_watch(&brake))?;
        let waker = unparker(thread.thread().clone());
        let mut sentinel =
            Self { shared, thread: Some(thread), signals: Tally::from_now(), deadline: None };
        let mut orders = sentinel.shared.orders();
        sentinel.signals = orders.interrupts.insert(Interrupts::watch(waker)?).tally();
        drop(orders);
        Ok(sentinel)
    }

    /// The latest signal, as soon as its handler has run.
    #[inline]
    pub fn signal(&self) -> Option<i32> {
        self.signals.signal()
    }

    /// Whether the deadline has passed. That is said once, and then there is none.
    #[inline]
    pub fn take_due(&mut self) -> bool {
        let is_due = self.shared.is_due.load(Relaxed) && self.shared.is_due.swap(false, Acquire);
        if is_due {
            self.deadline = None;
        }
        is_due
    }

    pub fn set_deadline(&mut self, deadline: Option<Nanos>) {
        if self.deadline != deadline {
            self.deadline = deadline;
            self.shared.orders().deadline = deadline;
            self.thread.iter().for_each(|thread| thread.thread().unpark());
        }
    }

    /// Has `waker` woken at each signal and deadline. Call it before looking for those.
    pub fn register(&self, waker: &Waker) {
        self.shared.orders().waker.get_or_insert_with(|| waker.clone()).clone_from(waker);
    }
}

impl Shared {
    fn orders(&self) -> MutexGuard<'_, Orders> {
        self.orders.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn keep_watch(&self, brake: &Brake) {
        let mut obeyed = 0;
        loop {
            let (mut orders, now) = (self.orders(), os::now());
            if orders.is_dismissed {
                return;
            }
            let signals = orders.interrupts.as_ref().map_or(obeyed, Interrupts::count);
            // After the kill there is nothing more to offer, and the caller's thread may be stuck.
            orders.interrupts.take_if(|_| signals > 1);
            let is_due = orders.deadline.take_if(|deadline| *deadline <= now).is_some();
            self.is_due.fetch_or(is_due, Release);
            let waker = orders.waker.clone().filter(|_| is_due || signals > obeyed);
            let deadline = orders.deadline;
            drop(orders);

            match signals {
                _ if signals == obeyed => {}
                1 => brake.stop(),
                _ => brake.kill(),
            }
            obeyed = signals;
            waker.into_iter().for_each(Waker::wake);
            match deadline {
                Some(deadline) => thread::park_timeout(Duration::from_nanos(deadline - now)),
                None => thread::park(),
            }
        }
    }
}

impl Drop for Sentinel {
    fn drop(&mut self) {
        self.shared.orders().is_dismissed = true;
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _reported_by_hook = thread.join();
        }
    }
}
