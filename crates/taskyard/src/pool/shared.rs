//! What a pool's callers and its supervisor share: the lock, and how to wait behind it.

use std::io::{self, Write};
use std::mem;
use std::ops::{Deref, DerefMut};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use serde::de::DeserializeOwned;

use super::dispatch::{Dispatcher, Outcome};
use super::link::Encoded;
use super::relay::Relay;
use super::settings::Settings;
use crate::task::{Failure, FailureKind};
use crate::{codec, os};

pub(crate) struct Shared {
    dispatcher: Mutex<Dispatcher>,
    pub(super) settings: Arc<Settings>,
    pub(super) relay: Arc<Relay>,
    /// Whether workers run this very build, and so can find code by its offset.
    pub(super) is_same_build: bool,
}

impl Shared {
    pub(super) fn new(
        settings: Arc<Settings>,
        relay: Arc<Relay>,
        alarm: Waker,
        is_same_build: bool,
    ) -> Self {
        let dispatcher =
            Mutex::new(Dispatcher::new(Arc::clone(&settings), Arc::clone(&relay), alarm));
        Self { dispatcher, settings, relay, is_same_build }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        Locked(Some(self.dispatcher.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Moves jobs along until `check` finds something, for as long as that beats sleeping.
    /// Otherwise `register` is called under the same lock as the last check.
    #[inline(always)]
    pub(super) fn poll<T>(
        &self,
        mut check: impl FnMut(&mut Dispatcher) -> Option<T>,
        register: impl FnOnce(&mut Dispatcher),
    ) -> Poll<T> {
        let mut locked = self.lock();
        if let Some(found) = check(&mut locked) {
            return Poll::Ready(found);
        }
        let (mut locked, found) = self.attend(locked, &mut check);
        locked.set_attended(found.is_some());
        if let Some(found) = found {
            return Poll::Ready(found);
        }
        locked.rebalance(os::now());
        check(&mut locked).map_or_else(
            || {
                register(&mut locked);
                Poll::Pending
            },
            Poll::Ready,
        )
    }

    /// Reads results and sends jobs, spinning if results are about to come.
    pub(super) fn attend<'a, T>(
        &'a self,
        mut locked: Locked<'a>,
        mut check: impl FnMut(&mut Dispatcher) -> Option<T>,
    ) -> (Locked<'a>, Option<T>) {
        locked.pump();
        let mut found = check(&mut locked);
        let may_spin = found.is_none()
            && locked.spinning < self.settings.terms.cores / 2
            && locked.expects_result_soon();
        let Some(mut spin) = may_spin.then(|| locked.spinner.begin()).flatten() else {
            return (locked, found);
        };

        locked.spinning += 1;
        let (mut has_paid, mut has_time) = (false, true);
        while found.is_none() && has_time {
            drop(locked);
            has_time = spin.pause();
            locked = self.lock();
            let has_progressed = locked.pump();
            found = check(&mut locked);
            if has_progressed && found.is_none() {
                spin.extend();
            }
            has_paid |= has_progressed || found.is_some();
        }
        locked.spinning -= 1;
        locked.spinner.record(has_paid);
        (locked, found)
    }

    /// The result, once what the job said has been passed on. Call without the lock.
    #[inline(always)]
    pub(crate) fn receive(&self, outcome: Outcome) -> Result<Encoded, Failure> {
        if outcome.spoke {
            self.relay.catch_up();
        }
        outcome.result
    }

    /// Like `receive`, and decodes the result.
    #[inline(always)]
    pub(crate) fn open<T: DeserializeOwned>(&self, outcome: Outcome) -> Result<T, Failure> {
        let encoded = self.receive(outcome)?;
        // Jobs may be waiting for the worker whose memory holds the result.
        let _resume = matches!(encoded, Encoded::Leased(_)).then(|| PumpOnDrop(self));
        // Bound again, so that it is dropped first if decoding panics.
        let encoded = encoded;
        let result = decode_result(&encoded);
        encoded.recycle();
        result
    }

    /// Logs the failures that no caller has seen.
    pub(super) fn report_unseen(&self) {
        let Some(failures) = self.lock().board.unseen.take() else { return };
        if tracing::enabled!(tracing::Level::ERROR) {
            tracing::error!("unhandled in a pool: {failures}");
        } else {
            let _closed = writeln!(io::stderr(), "taskyard: unhandled in a pool: {failures}");
        }
    }
}

impl Drop for Shared {
    /// Handles can outlive their pool.
    fn drop(&mut self) {
        self.report_unseen();
    }
}

#[inline(always)]
pub(super) fn decode_result<T: DeserializeOwned>(encoded: &Encoded) -> Result<T, Failure> {
    let result = encoded.read(codec::decode);
    result.map_err(|cause| {
        Failure::new(FailureKind::Error, format_args!("cannot read the job's result: {cause}"))
    })
}

/// Moves jobs along when a lease has ended, however it ended.
pub(super) struct PumpOnDrop<'a>(pub &'a Shared);

impl Drop for PumpOnDrop<'_> {
    fn drop(&mut self) {
        self.0.lock().pump();
    }
}

/// Adds `waker` to a list that is woken as one.
pub(super) fn enlist(waiters: &mut Vec<Waker>, waker: &Waker) {
    if !waiters.iter().rev().take(16).any(|known| known.will_wake(waker)) {
        waiters.push(waker.clone());
    }
}

/// The pool's lock. Wake-ups happen as it is released, so that nobody wakes only to wait for it.
pub(super) struct Locked<'a>(Option<MutexGuard<'a, Dispatcher>>);

impl Deref for Locked<'_> {
    type Target = Dispatcher;

    #[inline]
    fn deref(&self) -> &Dispatcher {
        self.0.as_ref().expect("held until dropped")
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Dispatcher {
        self.0.as_mut().expect("held until dropped")
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.board.wakeups.is_empty() {
            self.release_and_wake();
        }
    }
}

impl Locked<'_> {
    #[cold]
    fn release_and_wake(&mut self) {
        let wakeups = mem::take(&mut self.board.wakeups);
        self.0 = None;
        for waker in wakeups {
            // One caller's waker must not end the supervisor, or leave the other callers asleep.
            let _reported_by_hook = panic::catch_unwind(AssertUnwindSafe(|| waker.wake()));
        }
    }
}
