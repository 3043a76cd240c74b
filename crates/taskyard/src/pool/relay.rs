//! Passes on what workers say. Writing to stderr or calling a subscriber can block, and
//! supervision must not, so a thread of its own does it.

use std::fs::File;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{mem, thread};

use tracing::{Dispatch, dispatcher};

use super::transport::Channel;
use super::{Output, events};
use crate::os;

/// With this much of stderr waiting to be written, workers' pipes are left to fill.
const MOST_WAITING: usize = 1 << 20;
/// A relay that passes nothing on for this long is stuck.
const PATIENCE: Duration = Duration::from_millis(500);

enum Item {
    Stderr(Vec<u8>),
    Event(Vec<u8>, Arc<Channel>),
    /// Dropped when everything before it has been passed on.
    Marker(Sender<()>),
}

pub(super) struct Relay {
    destination: Arc<Destination>,
    /// The thread starts with the first item.
    sender: OnceLock<Sender<Item>>,
}

struct Destination {
    stderr: Output,
    /// The subscriber of the thread that built the pool, if it had one.
    subscriber: Option<Dispatch>,
    waiting: AtomicUsize,
    sent: AtomicUsize,
    passed: AtomicUsize,
    is_stuck: AtomicBool,
}

impl Relay {
    pub fn new(stderr: Output, subscriber: Option<Dispatch>) -> Self {
        Self {
            destination: Arc::new(Destination {
                stderr,
                subscriber,
                waiting: 0.into(),
                sent: 0.into(),
                passed: 0.into(),
                is_stuck: false.into(),
            }),
            sender: OnceLock::new(),
        }
    }

    pub fn stderr(&self, bytes: &[u8]) {
        if !matches!(self.destination.stderr, Output::Discard) {
            self.destination.waiting.fetch_add(bytes.len(), Relaxed);
            self.send(Item::Stderr(bytes.to_vec()));
        }
    }

    pub fn event(&self, encoded: &[u8], from: &Arc<Channel>) {
        self.send(Item::Event(encoded.to_vec(), Arc::clone(from)));
    }

    pub fn is_congested(&self) -> bool {
        self.destination.waiting.load(Relaxed) > MOST_WAITING
    }

    /// Waits until everything so far has been passed on.
    pub fn flush(&self) {
        let _dropped = self.mark().map(|marker| marker.recv());
    }

    /// Like `flush`, unless the relay is stuck: nobody may be reading stderr, or the subscriber may
    /// need a lock that the caller holds, such as stdout's.
    pub fn catch_up(&self) {
        let Destination { passed, is_stuck, .. } = &*self.destination;
        if is_stuck.load(Relaxed) {
            return;
        }
        let Some(marker) = self.mark() else { return };
        let mut before = passed.load(Relaxed);
        while marker.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
            if mem::replace(&mut before, passed.load(Relaxed)) == before {
                return is_stuck.store(true, Relaxed);
            }
        }
    }

    /// Disconnects when everything so far has been passed on. `None` if it has been already.
    fn mark(&self) -> Option<Receiver<()>> {
        let Destination { sent, passed, .. } = &*self.destination;
        (passed.load(Acquire) != sent.load(Relaxed)).then(|| {
            let (marker, receiver) = mpsc::channel();
            self.send(Item::Marker(marker));
            receiver
        })
    }

    fn send(&self, item: Item) {
        self.destination.sent.fetch_add(1, Relaxed);
        let sender = self.sender.get_or_init(|| {
            let (sender, items) = mpsc::channel();
            let destination = Arc::clone(&self.destination);
            let _no_thread = thread::Builder::new()
                .name("taskyard-relay".into())
                .spawn(move || destination.serve(items));
            sender
        });
        // If the thread could not be started, it is better to block than to lose the text.
        if let Err(unsent) = sender.send(item) {
            self.destination.take(unsent.0);
        }
    }
}

impl Destination {
    fn serve(&self, items: Receiver<Item>) {
        for item in items {
            self.take(item);
        }
    }

    fn take(&self, item: Item) {
        match item {
            Item::Stderr(bytes) => {
                let _nowhere_to_report = match &self.stderr {
                    Output::File(file) => <&File>::write_all(&mut &*file, &bytes),
                    _ => os::unlocked_stderr().write_all(&bytes),
                };
                self.waiting.fetch_sub(bytes.len(), Relaxed);
            }
            Item::Event(encoded, from) => {
                let subscriber = self
                    .subscriber
                    .clone()
                    .unwrap_or_else(|| dispatcher::get_default(Dispatch::clone));
                let _reported_by_hook =
                    panic::catch_unwind(AssertUnwindSafe(|| events::replay(&encoded, &subscriber)));
                from.gauges().from_parent.events_relayed.fetch_add(1, Relaxed);
            }
            Item::Marker(marker) => drop(marker),
        }
        self.passed.fetch_add(1, Release);
        self.is_stuck.store(false, Relaxed);
    }
}
