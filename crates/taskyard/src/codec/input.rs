//! The bytes that are still to be read.
//!
//! Another process can change them at any time. So a length is copied out before it is checked, and
//! text before it is validated.

use serde::de::Visitor;

use super::error::Cause;
use super::{Error, tag};

#[derive(Clone, Copy)]
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    /// Whether `tag` comes next.
    #[inline]
    pub fn is_at(&self, tag: u8) -> bool {
        self.0.first() == Some(&tag)
    }

    /// Moves past `tag`, if it comes next.
    #[inline]
    pub fn eat(&mut self, tag: u8) -> bool {
        let found = self.is_at(tag);
        if found {
            self.0 = &self.0[1..];
        }
        found
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let Some((array, rest)) = self.0.split_first_chunk() else {
            return Err(Cause::Truncated.into());
        };
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn byte(&mut self) -> Result<u8, Error> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn count(&mut self) -> Result<usize, Error> {
        Ok(u32::from_le_bytes(self.array()?) as usize)
    }

    /// Reads a `u8` length and that many bytes.
    #[inline]
    pub fn short_slice(&mut self) -> Result<&'a [u8], Error> {
        let length = self.byte()?;
        self.take(length.into())
    }

    /// Reads a `u32` length and that many bytes.
    #[inline]
    pub fn slice(&mut self) -> Result<&'a [u8], Error> {
        let length = self.count()?;
        self.take(length)
    }

    /// Moves past the next value if it is one of `names`, and says which. That spares a field or
    /// variant name from being copied and validated.
    #[inline]
    pub fn eat_name(&mut self, names: &[&str]) -> Option<usize> {
        let [tag::SHORT_STR, length, rest @ ..] = self.0 else { return None };
        let (text, rest) = rest.split_at_checked(usize::from(*length))?;
        // Names are short: a call to `memcmp` would cost more than this loop.
        let index = names.iter().position(|name| {
            name.len() == text.len() && name.bytes().zip(text).all(|(ours, &theirs)| ours == theirs)
        })?;
        self.0 = rest;
        Some(index)
    }

    #[inline]
    fn take(&mut self, length: usize) -> Result<&'a [u8], Error> {
        self.0.split_off(..length).ok_or_else(|| Cause::Truncated.into())
    }
}

#[inline]
pub fn to_string(text: &[u8]) -> Result<String, Error> {
    String::from_utf8(text.to_vec()).map_err(|_| Cause::NotUnicode.into())
}

/// Shows `text` to a visitor that may not want to keep it.
pub fn visit_text<'de, V: Visitor<'de>>(text: &[u8], visitor: V) -> Result<V::Value, Error> {
    let mut scratch = [0; 64];
    let Some(copy) = scratch.get_mut(..text.len()) else {
        return visitor.visit_string(to_string(text)?);
    };
    copy.copy_from_slice(text);
    visitor.visit_str(str::from_utf8(copy).map_err(|_| Cause::NotUnicode)?)
}
