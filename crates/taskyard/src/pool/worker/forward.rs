//! The `tracing` subscriber of a worker process, which sends events to the parent with their spans.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};
use std::time::Duration;
use std::{mem, thread};

use tracing::dispatcher::{self, DefaultGuard};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Metadata, Subscriber, span};
use tracing_core::span::Current;

use super::Outbox;
use super::spans::{self, Spans};
use crate::pool::events::{self, LEVELS, Values};
use crate::pool::transport::{Header, kind};

/// A worker that is this many events ahead of the parent's subscriber waits for it.
const MOST_UNRELAYED: u64 = 1024;

pub struct Forwarding {
    forwarder: Arc<Forwarder>,
    installed: Option<DefaultGuard>,
    sent_before: u64,
}

impl Forwarding {
    pub fn new(outbox: Arc<Outbox>) -> Self {
        let forwarder = Arc::new(Forwarder {
            outbox,
            level: AtomicU8::new(0),
            sent: AtomicU64::new(0),
            spans: Spans::default(),
        });
        Self { forwarder, installed: None, sent_before: 0 }
    }

    /// `level` is an index into `LEVELS`. Nothing is installed while the parent wants no events.
    #[inline]
    pub fn set_level(&mut self, level: u8) {
        if self.forwarder.level.load(Relaxed) == level {
            return;
        }
        self.forwarder.level.store(level, Relaxed);
        self.installed.get_or_insert_with(|| {
            let dispatch = Dispatch::new(Arc::clone(&self.forwarder));
            // A subscriber that was installed before `init` keeps the other threads' events.
            let _taken = dispatcher::set_global_default(dispatch.clone());
            dispatcher::set_default(&dispatch)
        });
        tracing_core::callsite::rebuild_interest_cache();
    }

    /// Whether an event was sent since the last call.
    #[inline]
    pub fn has_sent_more(&mut self) -> bool {
        let sent = self.forwarder.sent.load(Relaxed);
        mem::replace(&mut self.sent_before, sent) != sent
    }
}

struct Forwarder {
    outbox: Arc<Outbox>,
    level: AtomicU8,
    sent: AtomicU64,
    spans: Spans,
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        self.max_level_hint().is_some_and(|level| *metadata.level() <= level)
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        LEVELS.get(usize::from(self.level.load(Relaxed))).copied()
    }

    fn event(&self, event: &Event<'_>) {
        let mut values = Values::new(event.metadata());
        event.record(&mut values);
        let parent =
            event.parent().cloned().or_else(|| event.is_contextual().then(spans::current)?);
        let encoded = self.spans.with_lineage(parent, |spans| events::encode(&values, spans));
        let Some(encoded) = encoded else { return };
        let header = Header { kind: kind::EVENT, flags: 0, len: encoded.len() as u32, word: 0 };
        let channel = &self.outbox.channel;
        let number = self.sent.fetch_add(1, Relaxed);
        let is_ahead =
            || number > channel.gauges().from_parent.events_relayed.load(Relaxed) + MOST_UNRELAYED;
        // Any thread may log, and only the job's own can be rung awake.
        while (is_ahead() || self.outbox.try_send(header, &encoded).is_err())
            && !channel.is_dismissed()
        {
            thread::sleep(Duration::from_micros(200));
        }
        self.outbox.ring();
    }

    fn new_span(&self, span: &span::Attributes<'_>) -> span::Id {
        let mut values = Values::new(span.metadata());
        span.record(&mut values);
        let parent =
            span.parent().cloned().or_else(|| span.is_contextual().then(spans::current)?);
        self.spans.open(values, parent)
    }

    fn record(&self, id: &span::Id, record: &span::Record<'_>) {
        let Some(mut values) = self.spans.metadata(id).map(Values::new) else { return };
        record.record(&mut values);
        self.spans.update(id, values);
    }

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, id: &span::Id) {
        spans::enter(id);
    }

    fn exit(&self, id: &span::Id) {
        spans::exit(id);
    }

    fn clone_span(&self, id: &span::Id) -> span::Id {
        self.spans.hold(id);
        id.clone()
    }

    fn try_close(&self, id: span::Id) -> bool {
        self.spans.release(id)
    }

    fn current_span(&self) -> Current {
        let current = spans::current().and_then(|id| Some((self.spans.metadata(&id)?, id)));
        current.map_or_else(Current::none, |(metadata, id)| Current::new(id, metadata))
    }
}
