//! The layout of the memory that the parent shares with one worker.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Wake;

use super::bulk::Bulk;
use super::cursors::Cursors;
use super::doorstep::Doorstep;
use super::fence::Fence;
use super::ring::{FOOTPRINT, Ring};
use crate::os::{self, Mapping};

/// What the two sides tell each other besides jobs and results. Any bits are a valid value.
#[repr(C, align(128))]
pub struct Gauges {
    /// When the running job's clock started. The worker sets it before it claims the job.
    pub started: AtomicU64,
    /// Not zero while the running job is in a `configure`.
    pub configuring: AtomicU64,
    /// How much had been written to stderr before the running job.
    pub stderr_mark: AtomicU64,
    pub from_parent: FromParent,
    pub fence: Fence,
    pub doorstep: Doorstep,
}

#[repr(C, align(128))]
pub struct FromParent {
    /// The lowest number from 1 that no other worker had when this one started.
    pub slot: AtomicU64,
    /// Not zero once the worker is to exit.
    pub dismissed: AtomicU64,
    /// How many results in the bulk area the parent has finished with.
    pub bulk_released: AtomicU64,
    /// How many `tracing` events the parent has passed on.
    pub events_relayed: AtomicU64,
    /// Twice the bytes that the parent has read from stderr, plus one while it is reading.
    pub stderr_read: AtomicU64,
}

#[repr(C)]
struct Head {
    cursors: Cursors,
    gauges: Gauges,
}

const JOBS_AT: usize = size_of::<Head>();
const RESULTS_AT: usize = (JOBS_AT + FOOTPRINT).next_multiple_of(128);
/// A multiple of every system's page size.
const BULK_AT: usize = (RESULTS_AT + FOOTPRINT).next_multiple_of(64 << 10);

/// One side's view of the shared memory.
pub struct Channel {
    rings: Mapping,
    bulk: Mutex<Bulk>,
    /// Whether someone in the parent is using the bulk area outside the pool's lock.
    pub bulk_leased: AtomicBool,
}

impl Channel {
    pub fn create() -> io::Result<Self> {
        let file = os::anonymous_file()?;
        os::lengthen(&file, BULK_AT)?;
        let channel = Self::open(file)?;
        channel.cursors().begin();
        Ok(channel)
    }

    /// `file` is from a channel that `create` made.
    pub fn open(file: File) -> io::Result<Self> {
        let rings = Mapping::new(&file, 0, BULK_AT)?;
        Ok(Self {
            rings,
            bulk: Mutex::new(Bulk::new(file, BULK_AT)),
            bulk_leased: AtomicBool::new(false),
        })
    }

    #[inline]
    pub fn cursors(&self) -> &Cursors {
        &self.head().cursors
    }

    #[inline]
    pub fn gauges(&self) -> &Gauges {
        &self.head().gauges
    }

    pub fn is_dismissed(&self) -> bool {
        self.gauges().from_parent.dismissed.load(Relaxed) != 0
    }

    #[inline]
    pub fn jobs(&self) -> Ring<'_> {
        // SAFETY: the offset is aligned, and the mapping holds a whole ring after it.
        unsafe { Ring::new(self.rings.start().add(JOBS_AT)) }
    }

    #[inline]
    pub fn results(&self) -> Ring<'_> {
        // SAFETY: as for `jobs`.
        unsafe { Ring::new(self.rings.start().add(RESULTS_AT)) }
    }

    pub fn bulk(&self) -> MutexGuard<'_, Bulk> {
        self.bulk.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn head(&self) -> &Head {
        // SAFETY: the mapping starts on a page and is long enough, and `Head` is only atomic integers.
        unsafe { &*self.rings.start().cast() }
    }
}

/// Wakes a caller that sleeps on the doorstep.
impl Wake for Channel {
    fn wake(self: Arc<Self>) {
        self.gauges().doorstep.knock();
    }
}
