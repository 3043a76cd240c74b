//! Wake-ups between the processes that share a store, through a short stream that scripts add to.
//!
//! Unlike a channel, a stream needs no permission of its own, follows its slot, and keeps what was
//! said while a reader was away. One thread blocks on it. Another keeps the time for the fall-back
//! poll, which an unreachable server must not hold up.

use std::sync::Arc;
use std::task::Waker;
use std::thread;

use parking_lot::{Condvar, Mutex};

use super::link::{Call, Link};
use super::wire::Writer;
use crate::queue::store::{FALLBACK_POLL, Topic};

/// The stream has at least this many entries, once any has been trimmed.
pub(super) const KEPT: usize = 64;
/// What scripts announce for every topic.
const EVERYTHING: &[u8] = b"*";

type Entries = Vec<(String, Vec<(Vec<u8>, ())>)>;

pub(super) struct News(Arc<Shared>);

struct Shared {
    link: Arc<Link>,
    state: Mutex<State>,
    polled: Condvar,
}

#[derive(Default)]
struct State {
    watchers: Vec<(Vec<u8>, Waker)>,
    /// Both threads are started by a watch, and end after a whole poll's time without any.
    is_wanted: bool,
    has_timer: bool,
    has_reader: bool,
    is_closed: bool,
}

/// How scripts announce the topic.
pub(super) fn headline(topic: Topic<'_>) -> Vec<u8> {
    match topic {
        Topic::Work(queue) => Writer::new().bytes(b"w").name(queue).0,
        Topic::Orders(queue) => Writer::new().bytes(b"o").name(queue).0,
        Topic::Queues => b"q".into(),
        Topic::Schedules => b"s".into(),
        Topic::Progress => b"p".into(),
    }
}

impl News {
    pub fn new(link: Arc<Link>) -> Self {
        Self(Arc::new(Shared { link, state: Mutex::default(), polled: Condvar::new() }))
    }

    pub fn watch(&self, topic: Topic<'_>, waker: &Waker) {
        let (headline, mut state) = (headline(topic), self.0.state.lock());
        if !state.watchers.iter().any(|(known, other)| *known == headline && other.will_wake(waker))
        {
            state.watchers.push((headline, waker.clone()));
        }
        // Without a thread, the next watch tries again.
        let start = |name: &str, work: fn(&Shared)| {
            let shared = Arc::clone(&self.0);
            thread::Builder::new().name(name.into()).spawn(move || work(&shared)).is_ok()
        };
        state.is_wanted = true;
        state.has_timer = state.has_timer || start("taskyard-poll", Shared::keep_time);
        state.has_reader = state.has_reader || start("taskyard-wake", Shared::read);
    }
}

impl Drop for News {
    fn drop(&mut self) {
        self.0.state.lock().is_closed = true;
        self.0.polled.notify_all();
    }
}

impl Shared {
    fn wake(&self, is_news: impl Fn(&[u8]) -> bool) {
        let woken: Vec<_> =
            self.state.lock().watchers.extract_if(.., |it| is_news(&it.0)).collect();
        woken.into_iter().for_each(|(_, waker)| waker.wake());
    }

    fn keep_time(&self) {
        loop {
            let mut state = self.state.lock();
            if !state.is_closed {
                self.polled.wait_for(&mut state, FALLBACK_POLL);
            }
            self.polled.notify_all();
            let is_wanted = std::mem::take(&mut state.is_wanted) || !state.watchers.is_empty();
            if state.is_closed || !is_wanted {
                state.has_timer = false;
                return;
            }
            drop(state);
            self.wake(|_| true);
        }
    }

    fn read(&self) {
        // From the start, so that nothing is missed between the first watch and the first read.
        let mut last = String::from("0");
        loop {
            let entries = self.entries_after(&last);
            let mut state = self.state.lock();
            if entries.is_none() && state.has_timer {
                self.polled.wait(&mut state);
            }
            if state.is_closed || !state.has_timer {
                state.has_reader = false;
                return;
            }
            drop(state);
            let Some(entries) = entries else {
                // The next primary may have a clock that is behind.
                last = "0".into();
                continue;
            };
            let headlines = || entries.iter().flat_map(|(_, fields)| fields).map(|(it, ())| it);
            self.wake(|topic| {
                entries.len() >= KEPT || headlines().any(|it| it == topic || it == EVERYTHING)
            });
            if let Some((id, _)) = entries.last() {
                last.clone_from(id);
            }
        }
    }

    /// Blocks until there are any, or for a while. Other calls report what is wrong if it fails.
    fn entries_after(&self, last: &str) -> Option<Entries> {
        let block = 2 * FALLBACK_POLL;
        let mut call = Call::plain(redis::cmd("XREAD")).arg("BLOCK").arg(block.as_millis() as u64);
        call = call.arg("STREAMS").arg(&self.link.keys[2]).arg(last);
        call.extra_time = block;
        let streams: Option<Vec<((), Entries)>> =
            redis::from_redis_value(self.link.send(&call).ok()?).ok()?;
        Some(
            streams
                .and_then(|mut streams| streams.pop())
                .map(|((), entries)| entries)
                .unwrap_or_default(),
        )
    }
}
