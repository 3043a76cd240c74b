//! The format in which values cross between processes.
//!
//! A value is a one-byte [tag] and what that tag calls for. Numbers and lengths are little-endian.
//!
//! | Tag | What follows |
//! |---|---|
//! | `UNIT`, `NONE`, `FALSE`, `TRUE` | nothing |
//! | `U8` to `I128`, `F32`, `F64`, `CHAR` | the value's bits, at its own width |
//! | `SHORT_STR` | a `u8` length, then UTF-8 |
//! | `STR`, `BYTES`, `BYTE_SEQ` | a `u32` length, then the bytes |
//! | `SOME` | a value |
//! | `VARIANT` | its name as a string, then a value |
//! | `SEQ`, `MAP` | values (in a map, keys and values by turns), then `END` |
//! | `COUNTED_SEQ`, `COUNTED_MAP` | a `u32` count, then the same |
//!
//! The shapes are JSON's, which is what `Deserialize` impls are written for: a struct is a map with
//! its field names, a tuple is a sequence, a unit variant is its name, another variant reads as a map
//! of one entry, and a newtype is what it wraps. The format calls itself human-readable, because
//! serde does so when it replays a value that it buffered for `flatten` or an untagged enum. Unlike
//! JSON it marks `Some`, keeps each number's type and bits, and takes any value as a key.
//!
//! `END` closes every container, since a length may be unknown until its start has been spilled. A
//! count only tells the reader how much to reserve.
//!
//! `BYTE_SEQ` is a plain `Vec<u8>` or `[u8]`: it reads as a sequence of `u8`, but moves in one copy.
//!
//! Serde's buffer has limits that no format can lift. A 128-bit integer in it is an error, and bytes
//! go into it one by one unless they are marked with `serde_bytes`.

mod access;
mod byte_vec;
mod decoder;
mod encoder;
mod error;
mod input;
mod sink;
mod tag;
#[cfg(test)]
mod tests;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use error::Error;
pub use sink::Sink;

/// Bytes that stay in a [`Sink`]'s buffer before they are passed on.
pub(crate) const SPILL_AT: usize = 32 << 10;

/// The longest encoding, in bytes.
pub(crate) const MAX_SIZE: usize = 2 << 30;

/// How many sequences, maps, `Some`s and variants with data may lie inside one another.
pub(crate) const MAX_DEPTH: usize = 512;

/// Writes `value` to `sink`. After an error the sink may hold a part of it.
#[inline(always)]
pub(crate) fn encode<T: Serialize + ?Sized>(value: &T, sink: Sink<'_>) -> Result<(), Error> {
    let mut encoder = encoder::Encoder::new(sink);
    value.serialize(&mut encoder)?;
    encoder.finish()
}

/// Reads the one value in `bytes`, which may be corrupt, or even change meanwhile.
#[inline]
pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut decoder = decoder::Decoder::new(bytes)?;
    let value = T::deserialize(&mut decoder)?;
    decoder.finish()?;
    Ok(value)
}
