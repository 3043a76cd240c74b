//! The positions in a worker's two rings, and who may move them when.
//!
//! Positions count bytes and only grow. All races between the parent and the worker are decided
//! here, and `tests/ring_model.rs` checks them with loom.

use super::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use super::atomic::{AtomicU32, AtomicU64, fence};

/// Where both rings begin. It is not zero, so that a wiped cursor is seen to be corrupt.
pub const START: u64 = 1 << 40;

/// Why a worker sleeps, so that the parent rings only when that has changed.
#[derive(Clone, Copy)]
pub enum Awaiting {
    Job = 1,
    /// For the parent to read its results, or to finish with the bulk area.
    Collection = 2,
}

const AWAKE: u32 = 0;

/// Keeps a word that one side writes often away from what the other side reads often.
#[derive(Default)]
#[repr(align(128))]
struct Line<T>(T);

#[derive(Default)]
#[repr(C)]
pub struct Cursors {
    /// The end of the jobs that the parent has written.
    published: Line<AtomicU64>,
    /// Jobs before this belong to whoever moved it past them: the worker, one at a time, or the
    /// parent, all at once.
    claimed: Line<AtomicU64>,
    /// The end of the results that the worker has written.
    answered: Line<AtomicU64>,
    /// The end of the results that the parent has read.
    collected: Line<AtomicU64>,
    sleep: Line<AtomicU32>,
}

/// The parent's side. A method that returns `true` asks the caller to ring the worker.
impl Cursors {
    pub fn begin(&self) {
        for cursor in [&self.published, &self.claimed, &self.answered, &self.collected] {
            cursor.0.store(START, Relaxed);
        }
    }

    #[inline]
    #[must_use]
    pub fn publish(&self, end: u64) -> bool {
        self.published.0.store(end, Release);
        self.rouse(Awaiting::Job)
    }

    /// Takes back every job up to `published` that is not claimed, and returns where those begin.
    ///
    /// The worker starts nothing more until the next `publish`, so a kill cannot hit a later job.
    pub fn take_back(&self, published: u64) -> u64 {
        self.claimed.0.swap(published, AcqRel)
    }

    pub fn claimed(&self) -> u64 {
        self.claimed.0.load(Acquire)
    }

    #[inline]
    pub fn answered(&self) -> u64 {
        self.answered.0.load(Acquire)
    }

    #[inline]
    #[must_use]
    pub fn collect(&self, end: u64) -> bool {
        self.collected.0.store(end, Release);
        self.rouse(Awaiting::Collection)
    }

    /// Call after changing what a worker may be awaiting. The fence pairs with the one in `doze`:
    /// either the worker sees the change, or this sees that it sleeps.
    #[inline]
    #[must_use]
    pub fn rouse(&self, changed: Awaiting) -> bool {
        fence(SeqCst);
        self.sleep.0.load(Relaxed) == changed as u32 && self.sleep.0.swap(AWAKE, Relaxed) != AWAKE
    }
}

/// The worker's side.
impl Cursors {
    /// Claims the next job and returns its position.
    ///
    /// `published` is the caller's copy of that cursor, which spares a cache miss for each job.
    /// `size_at` reads a record's size. If the job is taken back meanwhile, the size may be
    /// anything, but the claim then fails.
    #[inline]
    pub fn claim(&self, published: &mut u64, mut size_at: impl FnMut(u64) -> u64) -> Option<u64> {
        let mut next = self.claimed.0.load(Acquire);
        loop {
            if next >= *published {
                *published = self.published.0.load(Acquire);
                if next >= *published {
                    return None;
                }
            }
            match self.claimed.0.compare_exchange(next, next + size_at(next), AcqRel, Acquire) {
                Ok(_) => return Some(next),
                Err(moved) => next = moved,
            }
        }
    }

    #[inline]
    pub fn has_job(&self) -> bool {
        self.claimed.0.load(Relaxed) < self.published.0.load(Relaxed)
    }

    #[inline]
    pub fn answer(&self, end: u64) {
        self.answered.0.store(end, Release);
    }

    #[inline]
    pub fn collected(&self) -> u64 {
        self.collected.0.load(Acquire)
    }

    /// Calls `sleep` unless `is_ready`. If that changes later, the parent is told to ring.
    pub fn doze(&self, awaiting: Awaiting, is_ready: impl FnOnce() -> bool, sleep: impl FnOnce()) {
        self.sleep.0.swap(awaiting as u32, Relaxed);
        fence(SeqCst);
        if !is_ready() {
            sleep();
        }
        self.sleep.0.swap(AWAKE, Relaxed);
    }
}
