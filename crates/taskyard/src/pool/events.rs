//! A worker's `tracing` events, written down and replayed in the parent.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Mutex, OnceLock, PoisonError};

use serde::{Deserialize, Serialize};
use tracing::field::{self, Field, FieldSet, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Dispatch, Event, Level, Metadata};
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

#[inline]
pub(super) fn index_of(level: LevelFilter) -> u8 {
    LEVELS.iter().position(|&known| known == level).unwrap_or(0) as u8
}

/// The place in the worker's code that an event comes from.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Site {
    name: String,
    target: String,
    level: u8,
    module: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    fields: Vec<String>,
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

/// An event's values, in the order of its site's fields. Text beyond `room` is cut off.
struct Values {
    values: Vec<Option<Value>>,
    room: usize,
}

impl Values {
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

/// The event as one record of a ring.
pub(super) fn encode(event: &Event<'_>) -> Option<Vec<u8>> {
    let metadata = event.metadata();
    let site = Site {
        name: metadata.name().into(),
        target: metadata.target().into(),
        level: index_of((*metadata.level()).into()),
        module: metadata.module_path().map(Into::into),
        file: metadata.file().map(Into::into),
        line: metadata.line(),
        fields: metadata.fields().iter().map(|field| field.name().into()).collect(),
    };
    let mut values = Values { values: vec![None; site.fields.len()], room: LONGEST_INLINE * 3 / 4 };
    event.record(&mut values);
    let mut encoded = Vec::new();
    codec::encode(&(site, values.values), Sink::new(&mut encoded)).ok()?;
    (encoded.len() <= LONGEST_INLINE).then_some(encoded)
}

/// Gives `subscriber` the event as if it had happened in this process.
pub(super) fn replay(encoded: &[u8], subscriber: &Dispatch) {
    let Ok((site, values)) = codec::decode::<(Site, Vec<Option<Value>>)>(encoded) else { return };
    let metadata = intern(site);
    if values.len() != metadata.fields().len() || !subscriber.enabled(metadata) {
        return;
    }
    let values: Vec<_> = values.into_iter().map(|value| value.map(revive)).collect();
    let values: Vec<_> = values.iter().map(Option::as_deref).collect();
    subscriber.event(&Event::new(metadata, &metadata.fields().value_set_all(&values)));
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
    let metadata = remote.0.get_or_init(|| {
        Metadata::new(&site.name, &site.target, level, file, site.line, module, fields, Kind::EVENT)
    });
    callsite::register(remote);
    known.insert(site, metadata);
    metadata
}
