//! The form in which an item's arguments are hashed. It is part of the checkpoint's format, which
//! `docs/batches.md` describes, so a change here needs a new version.
//!
//! Two values that differ must get different bytes, or one would be skipped for the other. Parts are
//! therefore sorted only where their order is known to mean nothing.

use std::any::type_name;

use serde::ser::{self, Error as _, Serialize, Serializer};

use crate::codec::{self, Error};

/// Whatever a pool can send is within this.
const MAX_DEPTH: usize = 2 * codec::MAX_DEPTH;

/// Writes values. It is kept from one item to the next for its buffers.
#[derive(Default)]
pub(super) struct Canonical {
    bytes: Vec<u8>,
    /// Where each part of the open unordered containers begins.
    starts: Vec<usize>,
    depth: usize,
}

impl Canonical {
    #[inline]
    pub fn of(&mut self, value: &impl Serialize) -> Result<&[u8], Error> {
        self.bytes.clear();
        self.starts.clear();
        self.depth = 0;
        value.serialize(&mut *self)?;
        Ok(&self.bytes)
    }

    #[inline]
    fn tag(&mut self, tag: u8) -> Result<(), Error> {
        self.bytes.push(tag);
        Ok(())
    }

    #[inline]
    fn number(&mut self, tag: u8, mut number: u128) -> Result<(), Error> {
        self.bytes.push(tag);
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.tag(number as u8)
    }

    #[inline]
    fn run(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Error> {
        self.number(tag, bytes.len() as u128)?;
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: u8, is_unordered: bool) -> Result<Container<'_>, Error> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let limit = codec::MAX_DEPTH;
            return Err(Error::custom(format_args!(
                "the value is nested deeper than the limit of {limit} levels"
            )));
        }
        self.bytes.push(tag);
        Ok(Container { first_part: is_unordered.then_some(self.starts.len()), form: self })
    }

    /// Sorts the parts from `first` on by their bytes.
    fn sort(&mut self, first: usize) {
        self.starts.push(self.bytes.len());
        let bounds = &self.starts[first..];
        let parts = bounds.windows(2).map(|bound| &self.bytes[bound[0]..bound[1]]);
        if !parts.clone().is_sorted() {
            let mut parts: Vec<_> = parts.collect();
            parts.sort_unstable();
            let sorted = parts.concat();
            self.bytes[bounds[0]..].copy_from_slice(&sorted);
        }
    }
}

/// Whether `C` is a reference to a hash table, whose order differs from one run to the next.
fn is_hash_table<C>() -> bool {
    let path = type_name::<C>().split('<').next().unwrap_or_default();
    path.ends_with("::HashMap") || path.ends_with("::HashSet")
}

macro_rules! widen {
    ($($method:ident($type:ty) => $wider:ident;)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Error> {
            self.$wider(value.into())
        }
    )*};
}

impl<'a> Serializer for &'a mut Canonical {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Container<'a>;
    type SerializeTuple = Container<'a>;
    type SerializeTupleStruct = Container<'a>;
    type SerializeTupleVariant = Container<'a>;
    type SerializeMap = Container<'a>;
    type SerializeStruct = Container<'a>;
    type SerializeStructVariant = Container<'a>;

    widen! {
        serialize_u8(u8) => serialize_u128;
        serialize_u16(u16) => serialize_u128;
        serialize_u32(u32) => serialize_u128;
        serialize_u64(u64) => serialize_u128;
        serialize_i8(i8) => serialize_i128;
        serialize_i16(i16) => serialize_i128;
        serialize_i32(i32) => serialize_i128;
        serialize_i64(i64) => serialize_i128;
        serialize_f32(f32) => serialize_f64;
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Result<(), Error> {
        self.number(b'+', value)
    }

    #[inline]
    fn serialize_i128(self, value: i128) -> Result<(), Error> {
        self.number(if value < 0 { b'-' } else { b'+' }, value.unsigned_abs())
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        // The bits of a computed NaN depend on the processor.
        let bits = if value.is_nan() { 0x7FF8 << 48 } else { value.to_bits() };
        self.number(b'.', bits.into())
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.tag(if value { b'T' } else { b'F' })
    }

    fn serialize_char(self, value: char) -> Result<(), Error> {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<(), Error> {
        self.run(b's', value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        self.run(b'b', value)
    }

    fn serialize_none(self) -> Result<(), Error> {
        self.tag(b'N')
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.open(b'?', false)?.only(value)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        self.tag(b'U')
    }

    fn serialize_unit_struct(self, _: &str) -> Result<(), Error> {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, _: u32, variant: &str) -> Result<(), Error> {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<(), Error> {
        self.run(b'v', variant.as_bytes())?;
        self.open(b'[', false)?.only(value)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Container<'a>, Error> {
        self.open(b'[', false)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Container<'a>, Error> {
        self.open(b'[', false)
    }

    fn serialize_tuple_struct(self, _: &str, len: usize) -> Result<Container<'a>, Error> {
        self.serialize_tuple(len)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        _: u32,
        variant: &str,
        len: usize,
    ) -> Result<Container<'a>, Error> {
        self.run(b'v', variant.as_bytes())?;
        self.serialize_tuple(len)
    }

    /// A map of unknown length is how serde writes a struct that has a `flatten` field.
    fn serialize_map(self, len: Option<usize>) -> Result<Container<'a>, Error> {
        self.open(b'{', len.is_none())
    }

    #[inline]
    fn serialize_struct(self, _: &str, len: usize) -> Result<Container<'a>, Error> {
        self.open(b'{', len > 1)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        _: u32,
        variant: &str,
        len: usize,
    ) -> Result<Container<'a>, Error> {
        self.run(b'v', variant.as_bytes())?;
        self.serialize_struct(name, len)
    }

    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        let mut sequence = self.open(b'[', is_hash_table::<I>())?;
        items.into_iter().try_for_each(|item| sequence.part(&item))?;
        sequence.close()
    }

    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result<(), Error> {
        let mut map = self.open(b'{', is_hash_table::<I>())?;
        entries.into_iter().try_for_each(|(key, value)| map.entry(&key, &value))?;
        map.close()
    }
}

pub(super) struct Container<'a> {
    form: &'a mut Canonical,
    /// Its first place in `starts`, if its parts are to be sorted.
    first_part: Option<usize>,
}

impl Container<'_> {
    #[inline]
    fn part(&mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        if self.first_part.is_some() {
            self.form.starts.push(self.form.bytes.len());
        }
        value.serialize(&mut *self.form)
    }

    #[inline]
    fn entry(
        &mut self,
        key: &(impl Serialize + ?Sized),
        value: &(impl Serialize + ?Sized),
    ) -> Result<(), Error> {
        self.part(key)?;
        value.serialize(&mut *self.form)
    }

    fn only(mut self, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.part(value)?;
        self.close()
    }

    #[inline]
    fn close(self) -> Result<(), Error> {
        if let Some(first) = self.first_part {
            self.form.sort(first);
            self.form.starts.truncate(first);
        }
        self.form.depth -= 1;
        self.form.tag(b';')
    }
}

/// Implements one of serde's traits for containers, with the given methods that take a value.
macro_rules! container {
    ($($trait:ident { $($method:ident($this:ident $(, $key:ident)?; $value:ident) => $body:expr),* })*) => {$(
        impl ser::$trait for Container<'_> {
            type Ok = ();
            type Error = Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut $this, $($key: &str,)? $value: &T) -> Result<(), Error> {
                $body
            })*

            #[inline]
            fn end(self) -> Result<(), Error> {
                self.close()
            }
        }
    )*};
}

container! {
    SerializeSeq { serialize_element(self; value) => self.part(value) }
    SerializeTuple { serialize_element(self; value) => self.part(value) }
    SerializeTupleStruct { serialize_field(self; value) => self.part(value) }
    SerializeTupleVariant { serialize_field(self; value) => self.part(value) }
    SerializeStruct { serialize_field(self, name; value) => self.entry(name, value) }
    SerializeStructVariant { serialize_field(self, name; value) => self.entry(name, value) }
    SerializeMap {
        serialize_key(self; key) => self.part(key),
        serialize_value(self; value) => value.serialize(&mut *self.form)
    }
}
