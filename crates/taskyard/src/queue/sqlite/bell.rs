//! Wake-ups between the processes that share a store, through a small file that they all map.
//!
//! Each channel has a count of its rings, and says who wants to hear the next. A ring wakes this
//! process's watchers directly. Only if another process wants it does it make a system call, which
//! wakes the listening thread of every process. Nothing is lost without the file: it only saves the
//! wait for the next poll.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::os::{self, Mapping};
use crate::queue::store::{FALLBACK_POLL, Topic};

/// Queues whose names hash alike share a channel, which costs only needless wake-ups.
const QUEUE_CHANNELS: usize = 254;
const CHANNELS: usize = 3 + 2 * QUEUE_CHANNELS;
/// The word that listeners sleep on, the id of a bell whose turn it is to write, then two words for
/// each channel.
const SIZE: usize = 4096;

/// Who wants a channel's next ring, other than one bell by its id.
const NOBODY: u32 = 0;
const SEVERAL: u32 = u32::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Channel(usize);

impl Channel {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..CHANNELS).map(Self)
    }

    pub fn is_for_work(self) -> bool {
        self.0 >= 3 && !self.0.is_multiple_of(2)
    }
}

impl From<Topic<'_>> for Channel {
    fn from(topic: Topic<'_>) -> Self {
        // Every build has to agree on this.
        let hash = |name: &str| {
            name.bytes().fold(0, |hash, byte| (hash * 31 + usize::from(byte)) % QUEUE_CHANNELS)
        };
        Self(match topic {
            Topic::Queues => 0,
            Topic::Progress => 1,
            Topic::Schedules => 2,
            Topic::Work(queue) => 3 + 2 * hash(queue),
            Topic::Orders(queue) => 4 + 2 * hash(queue),
        })
    }
}

pub(super) struct Bell(Arc<Shared>);

struct Shared {
    memory: Mapping,
    id: u32,
    local: Mutex<Local>,
}

#[derive(Default)]
struct Local {
    watchers: Vec<Watcher>,
    /// The listener is started by a watch, and ends at a poll that nobody was waiting for.
    has_listener: bool,
    is_closed: bool,
}

struct Watcher {
    channel: Channel,
    rings_seen: u32,
    waker: Waker,
}

impl Bell {
    /// Whoever can use `store` can use a file that this creates.
    pub fn open(path: &Path, store: &Path) -> io::Result<Self> {
        let mut file = match os::create_like(path, store) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                OpenOptions::new().read(true).append(true).open(path)?
            }
            created => created?,
        };
        // Written out, because touching a hole on a full disk is a SIGBUS.
        if file.metadata()?.len() < SIZE as u64 {
            file.write_all(&[0; SIZE])?;
        }
        let memory = Mapping::new(&file, 0, SIZE)?;
        let id = fastrand::u32(NOBODY + 1..SEVERAL);
        Ok(Self(Arc::new(Shared { memory, id, local: Mutex::default() })))
    }

    pub fn ring(&self, channel: Channel) {
        let shared = &*self.0;
        let mut local = shared.local.lock();
        shared.rings(channel).fetch_add(1, SeqCst);
        let wanted_by = shared.wanted_by(channel).swap(NOBODY, SeqCst);
        let woken: Vec<_> = local.watchers.extract_if(.., |it| it.channel == channel).collect();
        drop(local);
        woken.into_iter().for_each(|watcher| watcher.waker.wake());
        if wanted_by != NOBODY && wanted_by != shared.id {
            shared.wake_listeners();
        }
    }

    pub fn watch(&self, channel: Channel, waker: &Waker) {
        let shared = &self.0;
        let mut local = shared.local.lock();
        if local.watchers.iter().any(|it| it.channel == channel && it.waker.will_wake(waker)) {
            return;
        }
        let rings_seen = shared.rings(channel).load(SeqCst);
        local.watchers.push(Watcher { channel, rings_seen, waker: waker.clone() });
        shared.want(channel);
        if !local.has_listener {
            let listener = Arc::clone(shared);
            let thread = thread::Builder::new().name("taskyard-wake".into());
            // Without a thread, the next watch tries again.
            local.has_listener = thread.spawn(move || listener.listen()).is_ok();
        }
    }
}

/// Turns at the store's write lock. They are advice: the lock itself is SQLite's.
impl Bell {
    pub fn ask_for_turn(&self) {
        let _is_anothers = self.0.turn().compare_exchange(NOBODY, self.0.id, SeqCst, SeqCst);
    }

    pub fn end_turn(&self) {
        if self.0.turn().compare_exchange(self.0.id, NOBODY, SeqCst, SeqCst).is_ok() {
            os::wake_sleepers(self.0.turn());
        }
    }

    /// Waits while it is another's turn. After `limit` it forgets the turn, whose owner may be dead.
    pub fn give_way(&self, limit: Duration) {
        let other = self.0.turn().load(SeqCst);
        if other != NOBODY {
            os::nap_while_equal(self.0.turn(), other, limit);
            let _has_ended = self.0.turn().compare_exchange(other, NOBODY, SeqCst, SeqCst);
        }
    }
}

impl Drop for Bell {
    fn drop(&mut self) {
        let mut local = self.0.local.lock();
        local.is_closed = true;
        if local.has_listener {
            self.0.wake_listeners();
        }
    }
}

impl Shared {
    fn pulse(&self) -> &AtomicU32 {
        &self.memory.words()[0]
    }

    fn turn(&self) -> &AtomicU32 {
        &self.memory.words()[1]
    }

    fn rings(&self, channel: Channel) -> &AtomicU32 {
        &self.memory.words()[2 + 2 * channel.0]
    }

    fn wanted_by(&self, channel: Channel) -> &AtomicU32 {
        &self.memory.words()[3 + 2 * channel.0]
    }

    fn want(&self, channel: Channel) {
        let add = |old| if old == NOBODY || old == self.id { self.id } else { SEVERAL };
        self.wanted_by(channel).update(SeqCst, SeqCst, add);
    }

    fn wake_listeners(&self) {
        self.pulse().fetch_add(1, SeqCst);
        os::wake_sleepers(self.pulse());
    }

    fn listen(&self) {
        let mut next_poll = Instant::now() + FALLBACK_POLL;
        loop {
            let pulse = self.pulse().load(SeqCst);
            let now = Instant::now();
            let is_poll = now >= next_poll;
            let mut local = self.local.lock();
            if local.is_closed || (is_poll && local.watchers.is_empty()) {
                local.has_listener = false;
                return;
            }
            // A ring that a watcher had already counted may have cleared its wish.
            let has_rung = |watcher: &mut Watcher| {
                self.want(watcher.channel);
                is_poll || self.rings(watcher.channel).load(SeqCst) != watcher.rings_seen
            };
            let woken: Vec<_> = local.watchers.extract_if(.., has_rung).collect();
            drop(local);
            woken.into_iter().for_each(|watcher| watcher.waker.wake());
            if is_poll {
                next_poll = now + FALLBACK_POLL;
            }
            os::nap_while_equal(self.pulse(), pulse, next_poll - now);
        }
    }
}
