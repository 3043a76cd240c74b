//! Hands a visitor the parts of a sequence, a map or an enum.

use serde::de::value::{StrDeserializer, StringDeserializer};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::decoder::Decoder;
use super::{Error, tag};

type Names = &'static [&'static str];

pub struct Elements<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    pub left: Option<usize>,
}

impl<'de> SeqAccess<'de> for Elements<'_, '_> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.decoder.input.is_at(tag::END) {
            return Ok(None);
        }
        self.left = self.left.map(|left| left.saturating_sub(1));
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

pub struct Entries<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    pub left: Option<usize>,
    /// The keys that are likely to come, in order.
    pub fields: Names,
}

impl<'de> MapAccess<'de> for Entries<'_, '_> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.decoder.input.is_at(tag::END) {
            return Ok(None);
        }
        self.left = self.left.map(|left| left.saturating_sub(1));
        let Some(index) = self.decoder.input.eat_name(self.fields) else {
            return seed.deserialize(&mut *self.decoder).map(Some);
        };
        let field = self.fields[index];
        self.fields = &self.fields[index + 1..];
        seed.deserialize(StrDeserializer::new(field)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.decoder)
    }

    #[inline]
    fn size_hint(&self) -> Option<usize> {
        self.left
    }
}

/// Reads a variant that has no data.
#[inline]
pub fn name_only<'de, V: Visitor<'de>>(
    decoder: &mut Decoder<'_>,
    names: Names,
    visitor: V,
) -> Result<V::Value, Error> {
    match decoder.input.eat_name(names) {
        Some(index) => visitor.visit_enum(StrDeserializer::new(names[index])),
        None => visitor.visit_enum(StringDeserializer::new(String::deserialize(decoder)?)),
    }
}

/// A variant's name and its data.
pub struct Variant<'d, 'a> {
    pub decoder: &'d mut Decoder<'a>,
    pub names: Names,
}

impl<'de> EnumAccess<'de> for Variant<'_, '_> {
    type Error = Error;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        let name = match self.decoder.input.eat_name(self.names) {
            Some(index) => seed.deserialize(StrDeserializer::new(self.names[index])),
            None => seed.deserialize(&mut *self.decoder),
        };
        Ok((name?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, '_> {
    type Error = Error;

    #[inline]
    fn unit_variant(self) -> Result<(), Error> {
        <()>::deserialize(self.decoder)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.decoder)
    }

    #[inline]
    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.decoder.deserialize_tuple(length, visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value, Error> {
        self.decoder.deserialize_struct("", fields, visitor)
    }
}

/// A variant, for a visitor that does not know it is reading an enum.
pub struct VariantAsMap<'d, 'a> {
    decoder: &'d mut Decoder<'a>,
    name_read: bool,
    data_read: bool,
}

impl<'d, 'a> VariantAsMap<'d, 'a> {
    pub fn new(decoder: &'d mut Decoder<'a>) -> Self {
        Self { decoder, name_read: false, data_read: false }
    }

    pub fn is_read(&self) -> bool {
        self.name_read && self.data_read
    }
}

impl<'de> MapAccess<'de> for VariantAsMap<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.name_read {
            return Ok(None);
        }
        self.name_read = true;
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        self.data_read = true;
        seed.deserialize(&mut *self.decoder)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(usize::from(!self.name_read))
    }
}
