//! The bytes that scripts take and give. docs/stored-format.md lays them out.
//!
//! Numbers are big-endian, so that members of ordered sets sort by them.

use std::time::Duration;

use redis::{FromRedisValue, Value};

use super::fault::Fault;
use crate::ErrorKind;
use crate::queue::JobId;
use crate::queue::store::{Millis, duration_of, millis_in};
use crate::task::Options;

/// Lua's numbers are exact up to here.
pub(super) const HIGHEST_ID: u64 = (1 << 53) - 1;
/// A run is copied whole when it is split, so it is kept to these sizes, unless it is one job.
const MOST_RUN_JOBS: usize = 256;
const MOST_RUN_BYTES: usize = 16 << 10;

#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn new() -> Self {
        Self(Vec::with_capacity(128))
    }

    pub fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend_from_slice(bytes.as_ref());
        self
    }

    /// A number that is too large for `width` bytes is cut to the largest that fits.
    pub fn number(self, width: usize, number: u64) -> Self {
        self.bytes(&number.min(u64::MAX >> (64 - 8 * width)).to_be_bytes()[8 - width..])
    }

    pub fn flag(self, flag: bool) -> Self {
        self.number(1, flag.into())
    }

    pub fn millis(self, millis: Millis) -> Self {
        self.number(6, millis.max(0) as u64)
    }

    /// The bytes after their length.
    pub fn sized(self, width: usize, bytes: impl AsRef<[u8]>) -> Self {
        self.number(width, bytes.as_ref().len() as u64).bytes(bytes)
    }

    /// The name of a queue or a task.
    pub fn name(self, name: &str) -> Self {
        self.sized(1, name)
    }

    /// Nothing if none is set. Otherwise each plus one, with zero for one that is not.
    pub fn options(self, Options { timeout, retries, backoff }: Options) -> Self {
        let span = |span: Option<Duration>| span.map(|span| millis_in(span) as u64);
        let values = [span(timeout), retries.map(u64::from), span(backoff)];
        if values == [None; 3] {
            return self;
        }
        values
            .into_iter()
            .fold(self, |writer, value| writer.number(6, value.map_or(0, |it| it + 1)))
    }
}

/// Ids that cannot be in the store are left out.
pub(super) fn write_ids(ids: &[JobId]) -> Vec<u8> {
    ids.iter().filter(|id| id.0 <= HIGHEST_ID).flat_map(|id| id.0.to_be_bytes()).collect()
}

pub(super) fn read_ids(bytes: &[u8]) -> impl Iterator<Item = JobId> {
    bytes.as_chunks().0.iter().map(|&id| JobId(u64::from_be_bytes(id)))
}

pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    pub fn number(&mut self, width: usize) -> Result<u64, Fault> {
        Ok(self.bytes(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub fn flag(&mut self) -> Result<bool, Fault> {
        Ok(self.number(1)? != 0)
    }

    pub fn millis(&mut self) -> Result<Millis, Fault> {
        Ok(self.number(6)? as Millis)
    }

    pub fn sized(&mut self, width: usize) -> Result<&'a [u8], Fault> {
        let length = self.number(width)?;
        self.bytes(length as usize)
    }

    pub fn name(&mut self) -> Result<String, Fault> {
        self.sized(1).map(text)
    }

    /// They come last.
    pub fn options(mut self) -> Result<Options, Fault> {
        if self.0.is_empty() {
            return Ok(Options::UNSET);
        }
        let mut value = || self.number(6).map(|value| value.checked_sub(1));
        let span = |value: Option<u64>| value.map(|millis| duration_of(millis as Millis));
        Ok(Options {
            timeout: span(value()?),
            retries: value()?.map(|it| it as u32),
            backoff: span(value()?),
        })
    }
}

/// Gathers the items of one run: arguments, or results.
#[derive(Default)]
pub(super) struct Packer {
    ends: Vec<u32>,
    items: Vec<u8>,
}

impl Packer {
    pub fn count(&self) -> usize {
        self.ends.len()
    }

    pub fn has_room_for(&self, bytes: usize) -> bool {
        self.count() < MOST_RUN_JOBS && self.items.len() + bytes <= MOST_RUN_BYTES
    }

    pub fn is_blank(&self) -> bool {
        self.items.is_empty()
    }

    #[inline]
    pub fn push(&mut self, item: &[u8]) {
        self.items.extend_from_slice(item);
        self.ends.push(self.items.len() as u32);
    }

    /// A job that returned `null` at once takes no bytes.
    #[inline]
    pub fn push_result(&mut self, result: &str, took: Duration) {
        let took = took.as_millis() as u64;
        if took > 0 || result != "null" {
            self.items = Writer(std::mem::take(&mut self.items)).number(6, took).bytes(result).0;
        }
        self.push(b"");
    }

    /// Gives the pack, and starts another.
    pub fn take(&mut self) -> Vec<u8> {
        let mut pack = Vec::with_capacity(4 * (self.count() + 1) + self.items.len());
        pack.extend([0].into_iter().chain(self.ends.drain(..)).flat_map(u32::to_be_bytes));
        pack.append(&mut self.items);
        pack
    }
}

/// The items of a pack of `count`. Its end may have been left off.
pub(super) fn unpack(pack: &[u8], count: usize) -> Result<impl Iterator<Item = &[u8]>, Fault> {
    let (offsets, mut items) = pack.split_at_checked(4 * (count + 1)).ok_or_else(malformed)?;
    Ok(offsets.as_chunks().0.windows(2).map(move |pair| {
        let length = u32::from_be_bytes(pair[1]).saturating_sub(u32::from_be_bytes(pair[0]));
        items.split_off(..items.len().min(length as usize)).unwrap_or_default()
    }))
}

/// The result in an item, and how long the job took.
pub(super) fn read_result(item: &[u8]) -> Result<(&[u8], Millis), Fault> {
    let mut reader = Reader(item);
    let took = if item.is_empty() { return Ok((b"null", 0)) } else { reader.millis()? };
    Ok((reader.0, took))
}

/// Whatever somebody has written into a job is for that job alone to fail on.
#[inline]
pub(super) fn text(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| String::from_utf8_lossy(bytes).into_owned(), str::to_owned)
}

pub(super) fn decode<T: FromRedisValue>(reply: Value) -> Result<T, Fault> {
    redis::from_redis_value(reply).map_err(|_| malformed())
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(json: &[u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(|_| malformed())
}

pub(super) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("rules and profiles have only text for keys")
}

#[cold]
pub(super) fn malformed() -> Fault {
    Fault::Refused(ErrorKind::Store, "its keys hold something that taskyard did not write".into())
}
