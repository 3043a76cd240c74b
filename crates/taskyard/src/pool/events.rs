//! A worker's `tracing` events, written down with their spans and replayed in the parent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use tracing::field::{self, Field, FieldSet, ValueSet, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Level, Metadata, Span, dispatcher};
use tracing_core::{Callsite, Interest, Kind, callsite};

use super::transport::LONGEST_INLINE;
use crate::codec::{self, Sink};

pub(super) const LEVELS: [LevelFilter; 6] = [
    LevelFilter::OFF,
    LevelFilter::ERROR,
    LevelFilter::WARN,
    LevelFilter::INFO,
    LevelFilter::DEBUG,
    LevelFilter::TRACE,
];

/// The span that is around each attempt at a stored job has this target.
pub(crate) const JOB_TARGET: &str = "taskyard::job";
/// The most bytes of text in one span's values.
const SPAN_ROOM: usize = 1024;

#[inline]
pub(super) fn index_of(level: LevelFilter) -> u8 {
    LEVELS.iter().position(|&known| known == level).unwrap_or(0) as u8
}

/// The place in the worker's code that an event or a span comes from.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Site {
    name: String,
    target: String,
    level: u8,
    module: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    fields: Vec<String>,
    is_span: bool,
}

#[derive(Clone, Serialize, Deserialize)]
enum Value {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Bool(bool),
    Text(String),
    Formatted(String),
}

/// An event or a span, with its values in the order of its fields. Text beyond `room` is cut off.
pub(super) struct Values {
    pub metadata: &'static Metadata<'static>,
    values: Vec<Option<Value>>,
    room: usize,
}

type Written = (Site, Vec<Option<Value>>);

impl Values {
    pub fn new(metadata: &'static Metadata<'static>) -> Self {
        let room = if metadata.is_span() { SPAN_ROOM } else { LONGEST_INLINE * 3 / 4 };
        Self { metadata, values: vec![None; metadata.fields().len()], room }
    }

    fn written(&self) -> Written {
        let metadata = self.metadata;
        let site = Site {
            name: metadata.name().into(),
            target: metadata.target().into(),
            level: index_of((*metadata.level()).into()),
            module: metadata.module_path().map(Into::into),
            file: metadata.file().map(Into::into),
            line: metadata.line(),
            fields: metadata.fields().iter().map(|field| field.name().into()).collect(),
            is_span: metadata.is_span(),
        };
        (site, self.values.clone())
    }

    /// Takes the values that `newer` has.
    pub fn update(&mut self, newer: Self) {
        for (place, value) in self.values.iter_mut().zip(newer.values) {
            *place = value.or(place.take());
        }
    }

    fn set(&mut self, field: &Field, value: Value) {
        if let Some(place) = self.values.get_mut(field.index()) {
            *place = Some(value);
        }
    }

    fn fit(&mut self, mut text: String) -> String {
        if text.len() > self.room {
            text.truncate(text.floor_char_boundary(self.room));
            text.push('…');
        }
        self.room = self.room.saturating_sub(text.len());
        text
    }
}

impl Visit for Values {
    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field, Value::Signed(value));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field, Value::Unsigned(value));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.set(field, Value::Float(value));
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field, Value::Bool(value));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        let text = self.fit(value.to_owned());
        self.set(field, Value::Text(text));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        let text = self.fit(format!("{value:?}"));
        self.set(field, Value::Formatted(text));
    }
}

/// The event as one record of a ring. `spans` go from the outermost in, and the inner ones are left
/// out if there is no room.
pub(super) fn encode(event: &Values, spans: &[&Values]) -> Option<Vec<u8>> {
    let event = event.written();
    let mut spans: Vec<_> = spans.iter().map(|span| span.written()).collect();
    loop {
        let mut encoded = Vec::new();
        codec::encode(&(&event, &spans), Sink::new(&mut encoded)).ok()?;
        if encoded.len() <= LONGEST_INLINE {
            return Some(encoded);
        } else if spans.is_empty() {
            return None;
        }
        spans.truncate(spans.len() / 2);
    }
}

/// Gives `subscriber` the event as if it had happened in this process, within copies of its spans.
pub(super) fn replay(encoded: &[u8], subscriber: &Dispatch) {
    let Ok((event, spans)) = codec::decode::<(Written, Vec<Written>)>(encoded) else { return };
    dispatcher::with_default(subscriber, || {
        let mut entered = Vec::new();
        for span in spans {
            // A filter that lets a job's event through should not have to name taskyard as well.
            let is_wanted =
                |span: &Metadata<'_>| span.target() == JOB_TARGET || subscriber.enabled(span);
            entered.extend(restore(span, is_wanted, |metadata, values| {
                Span::new(metadata, values).entered()
            }));
        }
        let send =
            |metadata, values: &ValueSet<'_>| subscriber.event(&Event::new(metadata, values));
        restore(event, |metadata| subscriber.enabled(metadata), send);
        entered.into_iter().rev().for_each(drop);
    });
}

fn restore<T>(
    (site, values): Written,
    is_wanted: impl FnOnce(&Metadata<'_>) -> bool,
    make: impl FnOnce(&'static Metadata<'static>, &ValueSet<'_>) -> T,
) -> Option<T> {
    let metadata = intern(site);
    (values.len() == metadata.fields().len() && is_wanted(metadata)).then(|| {
        let values: Vec<_> = values.into_iter().map(|value| value.map(revive)).collect();
        let values: Vec<_> = values.iter().map(Option::as_deref).collect();
        make(metadata, &metadata.fields().value_set_all(&values))
    })
}

fn revive(value: Value) -> Box<dyn field::Value> {
    match value {
        Value::Signed(value) => Box::new(value),
        Value::Unsigned(value) => Box::new(value),
        Value::Float(value) => Box::new(value),
        Value::Bool(value) => Box::new(value),
        Value::Text(value) => Box::new(value),
        Value::Formatted(value) => Box::new(field::display(value)),
    }
}

struct RemoteCallsite(OnceLock<Metadata<'static>>);

impl Callsite for RemoteCallsite {
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        self.0.get().expect("set before it is registered")
    }
}

/// `tracing` wants metadata that lives for ever, so each site is leaked once.
fn intern(site: Site) -> &'static Metadata<'static> {
    static KNOWN: Mutex<BTreeMap<&Site, &Metadata<'_>>> = Mutex::new(BTreeMap::new());

    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(metadata) = known.get(&site) {
        return metadata;
    }
    let site: &Site = Box::leak(Box::new(site));
    let remote: &RemoteCallsite = Box::leak(Box::new(RemoteCallsite(OnceLock::new())));
    let level = LEVELS
        .get(usize::from(site.level))
        .and_then(|level| level.into_level())
        .unwrap_or(Level::ERROR);
    let names = site.fields.iter().map(String::as_str).collect::<Vec<_>>().leak();
    let fields = FieldSet::new(names, callsite::Identifier(remote));
    let (file, module) = (site.file.as_deref(), site.module.as_deref());
    let kind = if site.is_span { Kind::SPAN } else { Kind::EVENT };
    let metadata = remote.0.get_or_init(|| {
        Metadata::new(&site.name, &site.target, level, file, site.line, module, fields, kind)
    });
    callsite::register(remote);
    known.insert(site, metadata);
    metadata
}
