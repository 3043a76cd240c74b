//! Recognises a plain `Vec<u8>`, which serde would otherwise handle one element at a time.
#![allow(unsafe_code)]

use std::any::TypeId;
use std::mem::{self, ManuallyDrop};
use std::{fmt, ptr};

use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::input::Input;
use super::tag;

/// The bytes, if `sequence` is a `&Vec<u8>` or a `&[u8]`.
#[inline]
pub fn as_bytes<S>(sequence: &S) -> Option<&[u8]> {
    let pointer = ptr::from_ref(sequence);
    if typeid::of::<S>() == TypeId::of::<&Vec<u8>>() {
        // SAFETY: `S` is this type but for its lifetime, which outlasts the borrow of `sequence`.
        Some(unsafe { *pointer.cast::<&Vec<u8>>() })
    } else if typeid::of::<S>() == TypeId::of::<&[u8]>() {
        // SAFETY: as above.
        Some(unsafe { *pointer.cast::<&[u8]>() })
    } else {
        None
    }
}

/// Reads a `BYTE_SEQ` in one copy, if one comes next and `V` is the visitor of serde's own `Vec<u8>`.
/// Any other visitor may check or change the elements, so it has to see them.
#[inline]
pub fn read<'de, V: Visitor<'de>>(input: &mut Input<'_>) -> Option<V::Value> {
    let is_plain = typeid::of::<V::Value>() == TypeId::of::<Vec<u8>>()
        && matches!(Vec::<u8>::deserialize(Probe), Err(Found(Some(id))) if id == typeid::of::<V>());
    let mut rest = *input;
    if !is_plain || !rest.eat(tag::BYTE_SEQ) {
        return None;
    }
    let bytes = ManuallyDrop::new(rest.slice().ok()?.to_vec());
    *input = rest;
    // SAFETY: `V::Value` is `Vec<u8>`, which has no lifetimes, and `bytes` is never dropped.
    Some(unsafe { mem::transmute_copy::<Vec<u8>, V::Value>(&bytes) })
}

/// Fails with the type of the visitor that it is given. The optimiser reduces this to a constant.
struct Probe;

#[derive(Debug)]
struct Found(Option<TypeId>);

impl<'de> Deserializer<'de> for Probe {
    type Error = Found;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Found> {
        Err(Found(Some(typeid::of::<V>())))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl de::Error for Found {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self(None)
    }
}

impl std::error::Error for Found {}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
