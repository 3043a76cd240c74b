//! The worker's end of the result ring, shared by the job's thread and any thread that logs.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use crate::pool::transport::{Awaiting, Channel, Header, START};

/// How a worker and its parent wake each other.
pub trait Bell: Send + Sync {
    /// Wakes the parent's supervisor.
    fn ring(&self);
    /// Sleeps until the parent rings, or for less. False if the parent is gone.
    fn wait(&self) -> bool;
}

pub struct Outbox {
    pub channel: Arc<Channel>,
    bell: Box<dyn Bell>,
    positions: Mutex<Positions>,
    /// The end of the results that a caller has been woken to read.
    announced: AtomicU64,
}

struct Positions {
    answered: u64,
    /// A copy of the parent's cursor, refreshed only when the ring looks full.
    collected: u64,
}

impl Outbox {
    pub fn new(channel: Arc<Channel>, bell: impl Bell + 'static) -> Arc<Self> {
        let positions = Mutex::new(Positions { answered: START, collected: START });
        Arc::new(Self { channel, bell: Box::new(bell), positions, announced: START.into() })
    }

    /// Returns where the record ends, or, if the ring is full, how far the parent has read.
    #[inline]
    pub fn try_send(&self, header: Header, inline: &[u8]) -> Result<u64, u64> {
        let mut at = self.positions.lock().unwrap_or_else(PoisonError::into_inner);
        if !header.fits(at.answered, at.collected) {
            at.collected = self.collected();
            if !header.fits(at.answered, at.collected) {
                return Err(at.collected);
            }
        }
        self.channel.results().write(at.answered, header, inline);
        at.answered += header.size();
        self.channel.cursors().answer(at.answered);
        self.channel.results().prepare_ahead(at.answered, header, at.collected);
        Ok(at.answered)
    }

    pub fn collected(&self) -> u64 {
        self.channel.cursors().collected()
    }

    pub fn ring(&self) {
        self.bell.ring();
    }

    /// Wakes a caller that sleeps for the results up to `end`. Returns whether one has been woken.
    #[inline]
    pub fn announce(&self, end: u64) -> bool {
        if self.channel.gauges().doorstep.knock_if_occupied() {
            self.announced.store(end, Relaxed);
        }
        self.announced.load(Relaxed) == end
    }

    /// `None` if the worker is dismissed first. Only the job's thread may call this.
    pub fn sleep_until(&self, awaiting: Awaiting, is_ready: impl Fn() -> bool) -> Option<()> {
        let cursors = self.channel.cursors();
        let mut is_wanted = true;
        while !is_ready() {
            if !is_wanted || self.channel.is_dismissed() {
                return None;
            }
            cursors.doze(awaiting, &is_ready, || {
                // Nobody is obliged to look at the ring of a worker that has not rung.
                let end = cursors.answered();
                if self.collected() != end && !self.announce(end) {
                    self.ring();
                }
                is_wanted = self.bell.wait();
            });
        }
        Some(())
    }
}
