//! Reads values.
//!
//! Each method has a short path for the tag that its type writes, and leaves any other tag to the
//! visitor. Visitors get only copies of the input, never the input itself.
//!
//! The functions that recurse stay small, and away from `leaf`: an unoptimised build gives each
//! temporary its own stack slot, and the deepest value has to fit on a thread's stack.

use serde::de::value::SeqDeserializer;
use serde::de::{Deserializer, Visitor};

use super::access::{Elements, Entries, Variant, VariantAsMap, name_only};
use super::error::Cause;
use super::input::{self, Input};
use super::{Error, MAX_DEPTH, MAX_SIZE, byte_vec, tag};

pub struct Decoder<'a> {
    pub input: Input<'a>,
    depth: usize,
    /// How many more elements the counts may promise. Each element takes at least a byte, so false
    /// counts together reserve no more than true ones could.
    credit: usize,
}

impl<'a> Decoder<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.len() > MAX_SIZE {
            return Err(Cause::TooLarge.into());
        }
        Ok(Self { input: Input(bytes), depth: 0, credit: bytes.len() })
    }

    #[inline]
    pub fn finish(&self) -> Result<(), Error> {
        match self.input.0.len() {
            0 => Ok(()),
            count => Err(Cause::Trailing(count).into()),
        }
    }

    #[inline]
    fn descend(&mut self) -> Result<(), Error> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        self.depth += 1;
        Ok(())
    }

    /// Enters a sequence or map, and gives its count if it has one.
    #[inline]
    fn open(&mut self, counted: bool) -> Result<Option<usize>, Error> {
        self.descend()?;
        if !counted {
            return Ok(None);
        }
        let count = self.input.count()?.min(self.credit);
        self.credit -= count;
        Ok(Some(count))
    }

    /// Leaves a sequence or map, of which a visitor has made `visited`.
    #[inline]
    fn close<T>(&mut self, visited: Result<T, Error>) -> Result<T, Error> {
        self.depth -= 1;
        if visited.is_ok() && !self.input.eat(tag::END) {
            return Err(self.unclosed());
        }
        visited
    }

    #[cold]
    fn unclosed(&self) -> Error {
        if self.input.0.is_empty() { Cause::Truncated } else { Cause::Unread }.into()
    }

    #[inline]
    fn seq<'de, V: Visitor<'de>>(&mut self, counted: bool, visitor: V) -> Result<V::Value, Error> {
        let left = self.open(counted)?;
        let visited = visitor.visit_seq(Elements { decoder: self, left });
        self.close(visited)
    }

    #[inline]
    fn map<'de, V: Visitor<'de>>(
        &mut self,
        counted: bool,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let left = self.open(counted)?;
        let visited = visitor.visit_map(Entries { decoder: self, left, fields });
        self.close(visited)
    }

    #[inline]
    fn some<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        self.descend()?;
        let visited = visitor.visit_some(&mut *self);
        self.depth -= 1;
        visited
    }

    fn variant_as_map<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        self.descend()?;
        let mut entry = VariantAsMap::new(self);
        let visited = visitor.visit_map(&mut entry);
        let is_read = entry.is_read();
        self.depth -= 1;
        if visited.is_ok() && !is_read { Err(Cause::Unread.into()) } else { visited }
    }

    /// Reads a value that holds no others.
    fn leaf<'de, V: Visitor<'de>>(&mut self, tag: u8, visitor: V) -> Result<V::Value, Error> {
        let input = &mut self.input;
        match tag {
            tag::UNIT => visitor.visit_unit(),
            tag::NONE => visitor.visit_none(),
            tag::FALSE => visitor.visit_bool(false),
            tag::TRUE => visitor.visit_bool(true),
            tag::U8 => visitor.visit_u8(input.byte()?),
            tag::U16 => visitor.visit_u16(u16::from_le_bytes(input.array()?)),
            tag::U32 => visitor.visit_u32(u32::from_le_bytes(input.array()?)),
            tag::U64 => visitor.visit_u64(u64::from_le_bytes(input.array()?)),
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(input.array()?)),
            tag::I8 => visitor.visit_i8(i8::from_le_bytes(input.array()?)),
            tag::I16 => visitor.visit_i16(i16::from_le_bytes(input.array()?)),
            tag::I32 => visitor.visit_i32(i32::from_le_bytes(input.array()?)),
            tag::I64 => visitor.visit_i64(i64::from_le_bytes(input.array()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(input.array()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(input.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(input.array()?)),
            tag::CHAR => {
                let code = u32::from_le_bytes(input.array()?);
                visitor.visit_char(char::from_u32(code).ok_or(Cause::NotUnicode)?)
            }
            tag::SHORT_STR => input::visit_text(input.short_slice()?, visitor),
            tag::STR => visitor.visit_string(input::to_string(input.slice()?)?),
            tag::BYTES => visitor.visit_byte_buf(input.slice()?.to_vec()),
            tag::BYTE_SEQ => {
                SeqDeserializer::new(input.slice()?.iter().copied()).deserialize_any(visitor)
            }
            other => Err(Cause::UnknownTag(other).into()),
        }
    }

    /// Moves past the marks of a value that was written as an `Option` but is not read as one, as a
    /// field with `deserialize_with` often is.
    #[inline]
    fn skip_somes(&mut self) {
        while self.input.eat(tag::SOME) {}
    }

    /// Reads a value that is not what the visitor's type usually writes.
    #[cold]
    fn unusual<'de, V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        self.skip_somes();
        self.deserialize_any(visitor)
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident($number:ty) $tag:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            if !self.input.eat(tag::$tag) {
                return self.unusual(visitor);
            }
            visitor.$visit(<$number>::from_le_bytes(self.input.array()?))
        }
    )*};
}

/// Methods that do what another does.
macro_rules! aliases {
    ($($method:ident($($unused:ty),*) = $other:ident,)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $(_: $unused,)* visitor: V) -> Result<V::Value, Error> {
            self.$other(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Decoder<'_> {
    type Error = Error;

    numbers! {
        deserialize_u8 visit_u8(u8) U8,
        deserialize_u16 visit_u16(u16) U16,
        deserialize_u32 visit_u32(u32) U32,
        deserialize_u64 visit_u64(u64) U64,
        deserialize_u128 visit_u128(u128) U128,
        deserialize_i8 visit_i8(i8) I8,
        deserialize_i16 visit_i16(i16) I16,
        deserialize_i32 visit_i32(i32) I32,
        deserialize_i64 visit_i64(i64) I64,
        deserialize_i128 visit_i128(i128) I128,
        deserialize_f32 visit_f32(f32) F32,
        deserialize_f64 visit_f64(f64) F64,
    }

    aliases! {
        deserialize_char() = unusual,
        deserialize_identifier() = deserialize_str,
        deserialize_bytes() = deserialize_byte_buf,
        deserialize_unit_struct(&'static str) = deserialize_unit,
        deserialize_tuple_struct(&'static str, usize) = deserialize_seq,
        deserialize_ignored_any() = deserialize_any,
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.input.byte()? {
            tag::SOME => self.some(visitor),
            tag::VARIANT => self.variant_as_map(visitor),
            tag @ (tag::SEQ | tag::COUNTED_SEQ) => self.seq(tag == tag::COUNTED_SEQ, visitor),
            tag @ (tag::MAP | tag::COUNTED_MAP) => self.map(tag == tag::COUNTED_MAP, &[], visitor),
            tag => self.leaf(tag, visitor),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let value = self.input.eat(tag::TRUE);
        if value || self.input.eat(tag::FALSE) {
            visitor.visit_bool(value)
        } else {
            self.unusual(visitor)
        }
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.input.eat(tag::UNIT) { visitor.visit_unit() } else { self.unusual(visitor) }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.input.eat(tag::SHORT_STR) {
            return self.unusual(visitor);
        }
        input::visit_text(self.input.short_slice()?, visitor)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.input.eat(tag::SHORT_STR) {
            return self.unusual(visitor);
        }
        visitor.visit_string(input::to_string(self.input.short_slice()?)?)
    }

    #[inline]
    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if !self.input.eat(tag::BYTES) {
            return self.unusual(visitor);
        }
        visitor.visit_byte_buf(self.input.slice()?.to_vec())
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        // A field with `serialize_with` often leaves the mark out.
        if !self.input.eat(tag::SOME) && (self.input.eat(tag::NONE) || self.input.eat(tag::UNIT)) {
            return visitor.visit_none();
        }
        self.some(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        // This type writes a struct, asks for a newtype and then accepts only a map.
        if name == "$serde_json::private::RawValue" {
            return self.unusual(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Some(bytes) = byte_vec::read::<V>(&mut self.input) {
            return Ok(bytes);
        }
        let counted = self.input.eat(tag::COUNTED_SEQ);
        if counted || self.input.eat(tag::SEQ) {
            self.seq(counted, visitor)
        } else {
            self.unusual(visitor)
        }
    }

    #[inline]
    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        if self.input.eat(tag::SEQ) { self.seq(false, visitor) } else { self.unusual(visitor) }
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let counted = self.input.eat(tag::COUNTED_MAP);
        if counted || self.input.eat(tag::MAP) {
            self.map(counted, &[], visitor)
        } else {
            self.unusual(visitor)
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.input.eat(tag::MAP) {
            self.map(false, fields, visitor)
        } else {
            self.unusual(visitor)
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.skip_somes();
        // An enum that was written by hand, or as a JSON value, is a map of one entry.
        let counted = self.input.eat(tag::COUNTED_MAP);
        let is_map = counted || self.input.eat(tag::MAP);
        if !is_map && !self.input.eat(tag::VARIANT) {
            return name_only(self, names, visitor);
        }
        self.open(counted)?;
        let visited = visitor.visit_enum(Variant { decoder: self, names });
        if is_map {
            return self.close(visited);
        }
        self.depth -= 1;
        visited
    }
}
