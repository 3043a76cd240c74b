//! Ctrl+C and SIGTERM as a count and a wake-up, for as long as somebody watches for them.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use slab::Slab;

use super::{Diversion, Nanos, now};

/// `timeout` and some wrappers signal a process and then its group. That is one request, not two.
const ECHO: Nanos = 20_000_000;

static COUNT: AtomicU32 = AtomicU32::new(0);
static LATEST_SIGNAL: AtomicI32 = AtomicI32::new(0);
static ECHOES_END: AtomicU64 = AtomicU64::new(0);
static WATCHERS: Mutex<Watchers> = Mutex::new(Watchers { wakers: Slab::new(), diversion: None });

struct Watchers {
    wakers: Slab<Waker>,
    diversion: Option<Diversion>,
}

/// While one of these lives, SIGINT and SIGTERM are counted and do nothing else. When the last is
/// dropped they act as they did before. A signal that is being ignored stays ignored.
pub(crate) struct Interrupts {
    key: usize,
    tally: Tally,
}

/// Reads the count from any thread, without keeping the signals diverted.
#[derive(Clone, Copy)]
pub(crate) struct Tally {
    count_before: u32,
}

impl Tally {
    pub fn from_now() -> Self {
        Self { count_before: COUNT.load(Acquire) }
    }

    #[inline]
    fn count(self) -> u32 {
        COUNT.load(Acquire).wrapping_sub(self.count_before)
    }

    /// The number of the latest signal, if any has come.
    #[inline]
    pub fn signal(self) -> Option<i32> {
        (self.count() > 0).then(|| LATEST_SIGNAL.load(Relaxed))
    }
}

impl Interrupts {
    /// `waker` is woken after each signal, on an ordinary thread. It may be woken needlessly.
    pub fn watch(waker: Waker) -> io::Result<Self> {
        let mut watchers = watchers();
        let tally = Tally::from_now();
        // Reading the clock also sets it up, which a signal handler must not do.
        ECHOES_END.store(now(), Relaxed);
        if watchers.diversion.is_none() {
            watchers.diversion = Some(Diversion::begin()?);
        }
        Ok(Self { key: watchers.wakers.insert(waker), tally })
    }

    /// The signals that have come since `watch`.
    pub fn count(&self) -> u32 {
        self.tally.count()
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }
}

impl Drop for Interrupts {
    fn drop(&mut self) {
        let mut watchers = watchers();
        let waker = watchers.wakers.remove(self.key);
        if watchers.wakers.is_empty() {
            watchers.diversion = None;
        }
        // A waker may own anything, so it is not dropped under the lock.
        drop((watchers, waker));
    }
}

fn watchers() -> MutexGuard<'static, Watchers> {
    WATCHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Counts a signal. A signal handler may call this.
pub(super) fn record(signal: i32) {
    let now = now();
    let is_new = LATEST_SIGNAL.swap(signal, Relaxed) != signal;
    let unless_echo = |end| (is_new || now >= end).then_some(now + ECHO);
    if ECHOES_END.fetch_update(Relaxed, Relaxed, unless_echo).is_ok() {
        COUNT.fetch_add(1, Release);
    }
}

pub(super) fn wake_watchers() {
    let wakers: Vec<_> = watchers().wakers.iter().map(|(_, waker)| waker.clone()).collect();
    wakers.into_iter().for_each(Waker::wake);
}
