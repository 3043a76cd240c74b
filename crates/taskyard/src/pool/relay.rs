//! Passes on what workers say. Writing to stderr or calling a subscriber can block, and
//! supervision must not, so a thread of its own does it.

use std::fs::File;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock};
use std::thread;

use tracing::{Dispatch, dispatcher};

use super::transport::Channel;
use super::{Output, events};

/// With this much of stderr waiting to be written, workers' pipes are left to fill.
const MOST_WAITING: usize = 1 << 20;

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
}

impl Relay {
    pub fn new(stderr: Output, subscriber: Option<Dispatch>) -> Self {
        Self {
            destination: Arc::new(Destination { stderr, subscriber, waiting: 0.into() }),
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
        let Some(sender) = self.sender.get() else { return };
        let (marker, passed) = mpsc::channel();
        let _ = sender.send(Item::Marker(marker));
        let _dropped = passed.recv();
    }

    fn send(&self, item: Item) {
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
                    _ => io::stderr().write_all(&bytes),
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
    }
}
