//! The kinds of value in the configuration file. Each checks itself, so that an error has a line.

use std::fmt;
use std::time::Duration;

use bytesize::ByteSize;
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::queue::check_name;

/// Reads a text or a number with `parse`.
fn scalar<'de, D: Deserializer<'de>, T>(
    from: D,
    expected: &'static str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Scalar<T>(&'static str, fn(&str) -> Result<T, String>);

    impl<T> Visitor<'_> for Scalar<T> {
        type Value = T;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str(self.0)
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.1(text.trim())
                .map_err(|cause| E::custom(format!("`{text}` is not {}: {cause}", self.0)))
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }

        fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
            self.visit_str(&number.to_string())
        }
    }

    from.deserialize_any(Scalar(expected, parse))
}

/// A duration of at least `LEAST` milliseconds.
#[derive(Clone, Copy)]
pub(super) struct Span<const LEAST: u64>(pub Duration);

impl<'de, const LEAST: u64> Deserialize<'de> for Span<LEAST> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from, "a fit duration, like `30s` or `1h 30m`", |text| {
            match humantime::parse_duration(text).map_err(|cause| cause.to_string())? {
                span if span < Duration::from_millis(LEAST) => {
                    Err(format!("the least is {LEAST}ms"))
                }
                span => Ok(Self(span)),
            }
        })
    }
}

impl<const LEAST: u64> Serialize for Span<LEAST> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&humantime::format_duration(self.0))
    }
}

/// From 1 to `MOST` bytes.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Bytes<const MOST: u64>(pub u64);

impl<'de, const MOST: u64> Deserialize<'de> for Bytes<MOST> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from, "a fit size, like `64 KiB` or `1 GB`", |text| match text.parse()? {
            ByteSize(0) => Err("it must be more than zero".into()),
            ByteSize(bytes) if bytes > MOST => Err(format!("the most is {}", ByteSize(MOST))),
            ByteSize(bytes) => Ok(Self(bytes)),
        })
    }
}

/// Of a queue, a task or a schedule.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        check_name("queue, a task or a schedule", &name).map(|()| Self(name))
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.0
    }
}

/// A program and its arguments.
#[derive(Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub(super) struct Words(pub Vec<String>);

impl TryFrom<Vec<String>> for Words {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        match words.first() {
            Some(program) if !program.is_empty() => Ok(Self(words)),
            _ => Err("the list must begin with a program"),
        }
    }
}
