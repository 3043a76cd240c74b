//! What holds for any value and any bytes.

use std::collections::BTreeMap;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::encoded;
use crate::codec::{SPILL_AT, Sink, decode, encode, tag};

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Any {
    Nothing,
    Unit(()),
    Small(bool, u8, i16, char),
    Large { unsigned: u64, signed: i64 },
    Float(f32, f64),
    Text(String),
    Bytes(Vec<u8>),
    Buffer(ByteBuf),
    Maybe(Option<Option<Box<Any>>>),
    List(Vec<Any>),
    Map(BTreeMap<(i32, String), Any>),
    Buffered(Box<Buffered>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
enum Buffered {
    Around { inner: Any },
}

fn any_value() -> impl Strategy<Value = Any> {
    let leaf = prop_oneof![
        Just(Any::Nothing),
        Just(Any::Unit(())),
        any::<(bool, u8, i16, char)>().prop_map(|(a, b, c, d)| Any::Small(a, b, c, d)),
        any::<(u64, i64)>().prop_map(|(unsigned, signed)| Any::Large { unsigned, signed }),
        any::<(u32, u64)>().prop_map(|(a, b)| Any::Float(f32::from_bits(a), f64::from_bits(b))),
        vec(any::<char>(), 0..120).prop_map(|text| Any::Text(text.into_iter().collect())),
        vec(any::<u8>(), 0..20).prop_map(Any::Bytes),
        vec(any::<u8>(), 0..20).prop_map(|bytes| Any::Buffer(bytes.into())),
    ];
    leaf.prop_recursive(5, 40, 5, |inner| {
        let key = (any::<i32>(), any::<char>().prop_map(String::from));
        prop_oneof![
            proptest::option::of(proptest::option::of(inner.clone().prop_map(Box::new)))
                .prop_map(Any::Maybe),
            vec(inner.clone(), 0..5).prop_map(Any::List),
            btree_map(key, inner.clone(), 0..5).prop_map(Any::Map),
            inner.prop_map(|inner| Any::Buffered(Buffered::Around { inner }.into())),
        ]
    })
}

/// Reading must end without a panic, and whatever it accepts must be a sound value.
fn read_with_care(bytes: &[u8]) {
    let _ = decode::<IgnoredAny>(bytes);
    let _ = decode::<serde_json::Value>(bytes);
    if let Ok(value) = decode::<Any>(bytes) {
        let clean = encoded(&value);
        assert_eq!(encoded(&decode::<Any>(&clean).unwrap()), clean);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_value_crosses(value in any_value(), wide in any::<(u128, i128)>()) {
        let bytes = encoded(&(&value, wide));
        let copy: (Any, (u128, i128)) = decode(&bytes).unwrap();
        prop_assert_eq!(format!("{copy:?}"), format!("{:?}", (value, wide)));
        prop_assert_eq!(encoded(&copy), bytes);
    }

    #[test]
    fn a_value_cut_short_is_refused(value in any_value(), cut in any::<Index>()) {
        let bytes = encoded(&value);
        prop_assert!(decode::<Any>(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn any_bytes_are_safe_to_read(bytes in vec(prop_oneof![0..=tag::COUNTED_MAP, any::<u8>()], 0..64)) {
        read_with_care(&bytes);
    }

    #[test]
    fn damaged_values_are_safe_to_read(
        value in any_value(),
        damage in vec((any::<Index>(), prop_oneof![0..=tag::COUNTED_MAP, any::<u8>()]), 1..8),
    ) {
        let mut bytes = encoded(&value);
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
            read_with_care(&bytes);
        }
    }

    #[test]
    fn spilling_changes_no_byte(
        prefix in 0..SPILL_AT + 100,
        parts in vec((any_value(), 0..SPILL_AT), 0..4),
    ) {
        let value: Vec<_> = parts.into_iter().map(|(part, length)| (vec![7u8; length], part)).collect();
        let whole = [vec![9; prefix], encoded(&value)].concat();
        let (mut buffer, mut spill) = (vec![9; prefix], Vec::new());
        encode(&value, Sink::spilling(&mut buffer, &mut spill)).unwrap();
        let (used, unused) = if whole.len() > SPILL_AT { (spill, buffer) } else { (buffer, spill) };
        prop_assert!(used == whole && unused.is_empty());
    }
}
