//! A hash of what serde sees in a value, to tell whether two values of one type are the same.
//!
//! It ignores the order within sequences and maps. JSON keeps that order, but hash tables do not.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use serde::ser::{self, Serialize, Serializer};
use serde_json::Error;

pub struct Fingerprint {
    pub hash: u64,
    /// Something in the value that JSON is known to lose, for the message if it does.
    pub hazard: Option<&'static str>,
}

/// The hash of whatever JSON writes as `null`.
const NULL: u64 = 0;

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Result<Self, String> {
        let mut hazard = None;
        let hash = value.serialize(Walk(&mut hazard)).map_err(|cause| cause.to_string())?;
        Ok(Self { hash, hazard })
    }
}

#[inline]
fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

struct Walk<'a>(&'a mut Option<&'static str>);

impl<'a> Walk<'a> {
    fn float(self, is_finite: bool, hash: u64) -> Result<u64, Error> {
        if !is_finite {
            *self.0 = Some("JSON cannot hold NaN or an infinity");
        }
        Ok(hash)
    }

    fn parts(self, seed: u64) -> Result<Parts<'a>, Error> {
        Ok(Parts { hazard: self.0, sum: seed, key: 0 })
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty),)*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<u64, Error> {
            Ok(hash((const { salt(stringify!($method)) }, value)))
        }
    )*};
}

/// Keeps equal bits of different types apart.
const fn salt(name: &str) -> u64 {
    match name.as_bytes().last_chunk() {
        Some(&end) => u64::from_le_bytes(end),
        None => 0,
    }
}

impl<'a> Serializer for Walk<'a> {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    scalars! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64),
        serialize_i128(i128), serialize_u128(u128),
    }

    fn serialize_f32(self, value: f32) -> Result<u64, Error> {
        self.float(value.is_finite(), hash(("f32", value.to_bits())))
    }

    fn serialize_f64(self, value: f64) -> Result<u64, Error> {
        self.float(value.is_finite(), hash(("f64", value.to_bits())))
    }

    fn serialize_none(self) -> Result<u64, Error> {
        Ok(NULL)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64, Error> {
        let inner = value.serialize(Walk(self.0))?;
        if inner == NULL {
            *self.0 = Some("JSON cannot tell `Some(None)`, `Some(())` or `Some(null)` from `None`");
        }
        Ok(hash(("Some", inner)))
    }

    fn serialize_unit(self) -> Result<u64, Error> {
        Ok(NULL)
    }

    fn serialize_unit_struct(self, _: &str) -> Result<u64, Error> {
        Ok(NULL)
    }

    fn serialize_unit_variant(self, _: &str, index: u32, _: &str) -> Result<u64, Error> {
        Ok(hash(("variant", index)))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &str,
        value: &T,
    ) -> Result<u64, Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        _: &str,
        value: &T,
    ) -> Result<u64, Error> {
        Ok(hash((index, value.serialize(self)?)))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>, Error> {
        self.parts(1)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>, Error> {
        self.parts(2)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Parts<'a>, Error> {
        self.parts(3)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        _: usize,
    ) -> Result<Parts<'a>, Error> {
        self.parts(hash(index))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>, Error> {
        self.parts(4)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Parts<'a>, Error> {
        self.parts(5)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        _: &str,
        _: usize,
    ) -> Result<Parts<'a>, Error> {
        self.parts(hash(index))
    }
}

struct Parts<'a> {
    hazard: &'a mut Option<&'static str>,
    sum: u64,
    /// The hash of the map key whose value comes next.
    key: u64,
}

impl Parts<'_> {
    #[inline]
    fn add(&mut self, key: impl Hash, value: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        self.sum = self.sum.wrapping_add(hash((key, value.serialize(Walk(self.hazard))?)));
        Ok(())
    }
}

macro_rules! compounds {
    ($($kind:ident::$method:ident($($key:ident)?),)*) => {$(
        impl ser::$kind for Parts<'_> {
            type Ok = u64;
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(
                &mut self,
                $($key: &'static str,)?
                value: &T,
            ) -> Result<(), Error> {
                self.add(($($key,)?), value)
            }

            #[inline]
            fn end(self) -> Result<u64, Error> {
                Ok(hash(self.sum))
            }
        }
    )*};
}

compounds! {
    SerializeSeq::serialize_element(),
    SerializeTuple::serialize_element(),
    SerializeTupleStruct::serialize_field(),
    SerializeTupleVariant::serialize_field(),
    SerializeStruct::serialize_field(key),
    SerializeStructVariant::serialize_field(key),
}

impl ser::SerializeMap for Parts<'_> {
    type Ok = u64;
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.key = key.serialize(Walk(self.hazard))?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.add(self.key, value)
    }

    fn end(self) -> Result<u64, Error> {
        Ok(hash(self.sum))
    }
}
