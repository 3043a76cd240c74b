//! Writes values.

use serde::ser::{self, Serialize, Serializer};

use super::error::Cause;
use super::{Error, MAX_DEPTH, Sink, byte_vec, tag};

type Written = Result<(), Error>;

pub struct Encoder<'a> {
    sink: Sink<'a>,
    depth: usize,
}

impl<'a> Encoder<'a> {
    #[inline]
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, depth: 0 }
    }

    #[inline]
    pub fn finish(&mut self) -> Written {
        self.sink.finish()
    }

    fn slice(&mut self, tag: u8, bytes: &[u8]) -> Written {
        let length = u32::try_from(bytes.len()).map_err(|_| Cause::TooLarge)?;
        self.sink.put_tag(tag, length.to_le_bytes())?;
        self.sink.put_long(bytes)
    }

    #[inline]
    fn open<const N: usize>(&mut self, tag: u8, bits: [u8; N]) -> Result<&mut Self, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Cause::TooDeep.into());
        }
        self.depth += 1;
        self.sink.put_tag(tag, bits)?;
        Ok(self)
    }

    #[inline]
    fn open_counted(
        &mut self,
        [plain, counted]: [u8; 2],
        count: Option<usize>,
    ) -> Result<&mut Self, Error> {
        match count.and_then(|count| u32::try_from(count).ok()) {
            Some(count) => self.open(counted, count.to_le_bytes()),
            None => self.open(plain, []),
        }
    }

    #[inline]
    fn open_variant(&mut self, name: &str) -> Result<&mut Self, Error> {
        self.open(tag::VARIANT, [])?.serialize_str(name)?;
        Ok(self)
    }

    /// Ends a sequence or map, which with the variant around it is two `levels`.
    #[inline]
    fn close(&mut self, levels: usize) -> Written {
        self.depth -= levels;
        self.sink.put_tag(tag::END, [])
    }

    /// Writes the one value inside a `Some` or a variant.
    #[inline]
    fn close_with<T: Serialize + ?Sized>(&mut self, value: &T) -> Written {
        value.serialize(&mut *self)?;
        self.depth -= 1;
        Ok(())
    }
}

macro_rules! numbers {
    ($($method:ident($number:ty) $tag:ident,)*) => {$(
        #[inline]
        fn $method(self, number: $number) -> Written {
            self.sink.put_tag(tag::$tag, number.to_le_bytes())
        }
    )*};
}

impl Serializer for &mut Encoder<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    numbers! {
        serialize_u8(u8) U8,
        serialize_u16(u16) U16,
        serialize_u32(u32) U32,
        serialize_u64(u64) U64,
        serialize_u128(u128) U128,
        serialize_i8(i8) I8,
        serialize_i16(i16) I16,
        serialize_i32(i32) I32,
        serialize_i64(i64) I64,
        serialize_i128(i128) I128,
        serialize_f32(f32) F32,
        serialize_f64(f64) F64,
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Written {
        self.sink.put_tag(if value { tag::TRUE } else { tag::FALSE }, [])
    }

    #[inline]
    fn serialize_char(self, value: char) -> Written {
        self.sink.put_tag(tag::CHAR, u32::from(value).to_le_bytes())
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Written {
        let Ok(length) = u8::try_from(text.len()) else {
            return self.slice(tag::STR, text.as_bytes());
        };
        self.sink.put_tag(tag::SHORT_STR, [length])?;
        self.sink.put(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Written {
        self.slice(tag::BYTES, bytes)
    }

    #[inline]
    fn serialize_none(self) -> Written {
        self.sink.put_tag(tag::NONE, [])
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        self.open(tag::SOME, [])?.close_with(value)
    }

    #[inline]
    fn serialize_unit(self) -> Written {
        self.sink.put_tag(tag::UNIT, [])
    }

    #[inline]
    fn serialize_unit_struct(self, _: &str) -> Written {
        self.serialize_unit()
    }

    #[inline]
    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Written {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Written {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Written {
        self.open_variant(variant)?.close_with(value)
    }

    #[inline]
    fn serialize_seq(self, count: Option<usize>) -> Result<Self, Error> {
        self.open_counted([tag::SEQ, tag::COUNTED_SEQ], count)
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, sequence: I) -> Written {
        if let Some(bytes) = byte_vec::as_bytes(&sequence) {
            return self.slice(tag::BYTE_SEQ, bytes);
        }
        let elements = sequence.into_iter();
        self.serialize_seq(Some(elements.size_hint().0))?;
        for element in elements {
            element.serialize(&mut *self)?;
        }
        self.close(1)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        self.open(tag::SEQ, [])
    }

    #[inline]
    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        self.open(tag::SEQ, [])
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Self, Error> {
        self.open_variant(variant)?.open(tag::SEQ, [])
    }

    #[inline]
    fn serialize_map(self, count: Option<usize>) -> Result<Self, Error> {
        self.open_counted([tag::MAP, tag::COUNTED_MAP], count)
    }

    #[inline]
    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Error> {
        self.open(tag::MAP, [])
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        _: usize,
    ) -> Result<Self, Error> {
        self.open_variant(variant)?.open(tag::MAP, [])
    }
}

/// Implements serde's traits for writing the parts of a container, which differ only in name.
macro_rules! containers {
    ($($name:ident, $levels:literal: $($method:ident($($field:ident)?)),*;)*) => {$(
        impl ser::$name for &mut Encoder<'_> {
            type Ok = ();
            type Error = Error;

            $(
                #[inline]
                fn $method<T: Serialize + ?Sized>(&mut self, $($field: &str,)? value: &T) -> Written {
                    $(self.serialize_str($field)?;)?
                    value.serialize(&mut **self)
                }
            )*

            #[inline]
            fn end(self) -> Written {
                self.close($levels)
            }
        }
    )*};
}

containers! {
    SerializeSeq, 1: serialize_element();
    SerializeTuple, 1: serialize_element();
    SerializeTupleStruct, 1: serialize_field();
    SerializeTupleVariant, 2: serialize_field();
    SerializeMap, 1: serialize_key(), serialize_value();
    SerializeStruct, 1: serialize_field(field);
    SerializeStructVariant, 2: serialize_field(field);
}
