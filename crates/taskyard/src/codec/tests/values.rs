//! Values that other formats change.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Debug};
use std::net::IpAddr;
use std::time::Duration;

use serde::de::{DeserializeOwned, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_bytes::ByteBuf;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{encoded, refusal};
use crate::codec::{decode, tag};

#[track_caller]
fn crosses<T: Serialize + DeserializeOwned + Debug>(value: T) {
    let bytes = encoded(&value);
    let copy: T = decode(&bytes).unwrap_or_else(|cause| panic!("{value:?}: {cause}"));
    assert_eq!(format!("{copy:?}"), format!("{value:?}"));
    assert_eq!(encoded(&copy), bytes, "the bits of {value:?} changed");
}

/// Also in each place where serde buffers a value before it knows the type.
#[track_caller]
fn crosses_anywhere<T: Serialize + DeserializeOwned + Debug + Clone>(value: T) {
    #[derive(Debug, Serialize, Deserialize)]
    struct Field<T> {
        value: T,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Flattened<T> {
        id: u8,
        #[serde(flatten)]
        rest: Field<T>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged<T> {
        Other { other: u8 },
        It(T),
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Internal<T> {
        It { value: T },
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "type", content = "data")]
    enum Adjacent<T> {
        It(T),
    }

    crosses(Flattened { id: 1, rest: Field { value: value.clone() } });
    crosses(Untagged::It(Field { value: value.clone() }));
    crosses(Internal::It { value: value.clone() });
    crosses(Adjacent::It(value.clone()));
    crosses(Untagged::It(Adjacent::It(value.clone())));
    crosses(value);
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Shape {
    Point,
    Circle(u32),
    Hidden(()),
    Line(i8, i8),
    Box { width: u8, label: Option<String> },
    Blank {},
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Marker;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Wrapper<T>(T);

#[test]
fn numbers_keep_their_bits() {
    crosses_anywhere((
        u8::MAX,
        u16::MAX,
        u32::MAX,
        u64::MAX,
        i8::MIN,
        i16::MIN,
        i32::MIN,
        i64::MIN,
    ));
    crosses_anywhere([f64::NAN, -0.0, f64::INFINITY, f64::from_bits(0xfff0_0000_0000_0123), 0.1]);
    crosses_anywhere([f32::NAN, -0.0, f32::MIN_POSITIVE, f32::from_bits(0xff80_0123), 0.1]);
    crosses((u128::MAX, i128::MIN, 0u128, -1i128));
}

#[test]
fn a_wide_integer_in_serdes_buffer_is_refused() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Open<T> {
        wide: u128,
        #[serde(flatten)]
        rest: BTreeMap<char, T>,
    }

    crosses(Open { wide: u128::MAX, rest: BTreeMap::from([('a', 1)]) });
    let buffered = Open { wide: 0, rest: BTreeMap::from([('a', u128::MAX)]) };
    assert!(refusal::<Open<u128>>(&encoded(&buffered)).contains("u128"));
}

#[test]
fn options_keep_every_level() {
    crosses_anywhere([None, Some(None), Some(Some(None)), Some(Some(Some(0)))]);
    crosses_anywhere([None, Some(())]);
    crosses_anywhere([None, Some(Marker)]);
    crosses_anywhere([None, Some(Value::Null)]);
    crosses_anywhere(Some(Wrapper(None::<u8>)));
}

#[test]
fn text_and_bytes_cross_at_every_length() {
    crosses_anywhere(['\0', 'é', char::MAX]);
    for length in [0, 1, 64, 65, 255, 256, 70_000] {
        crosses_anywhere("x".repeat(length));
        crosses_anywhere(vec![0xffu8; length]);
        crosses_anywhere(ByteBuf::from(vec![0xff; length]));
    }
    crosses_anywhere((Box::<[u8]>::from([1, 2]), [3u8, 4], VecDeque::from([5u8, 6])));
}

#[test]
fn empty_things_stay_apart() {
    crosses_anywhere((
        (),
        Marker,
        [0u8; 0],
        Vec::<()>::new(),
        vec![(); 3],
        BTreeMap::<u8, u8>::new(),
    ));
}

#[test]
fn every_kind_of_variant_crosses_as_value_and_key() {
    let shapes = [
        Shape::Point,
        Shape::Circle(1),
        Shape::Hidden(()),
        Shape::Line(-1, 1),
        Shape::Box { width: 2, label: None },
        Shape::Blank {},
    ];
    crosses_anywhere(BTreeMap::from(shapes.clone().map(|shape| (shape.clone(), shape))));
    crosses_anywhere([Ok(Wrapper(1)), Err(Shape::Point)]);
    crosses_anywhere(BTreeMap::from([((1, "a".to_owned()), true), ((2, String::new()), false)]));
}

#[test]
fn types_with_a_compact_form_cross() {
    crosses_anywhere(["10.0.0.1", "::1"].map(|address| address.parse::<IpAddr>().unwrap()));
    crosses_anywhere(Duration::MAX);
}

#[test]
fn json_crosses() {
    crosses_anywhere(json!({"a": [1, -1, 1.0, u64::MAX, null, "", [], {}], "b": {"c": true}}));
    crosses(RawValue::from_string("[1,  2]".into()).unwrap());
}

#[test]
fn fields_may_be_skipped_renamed_or_collected() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Sparse {
        #[serde(default, skip_serializing_if = "Option::is_none")]
        first: Option<Option<u8>>,
        #[serde(rename = "größe", alias = "a", alias = "z")]
        size: u8,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        last: Vec<u8>,
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Open {
        #[serde(flatten)]
        known: Sparse,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }

    crosses(Sparse { first: None, size: 1, last: vec![2] });
    let known = || Sparse { first: Some(None), size: 1, last: vec![] };
    crosses(known());
    crosses(Open { known: known(), rest: BTreeMap::from([("x".into(), json!([null]))]) });
}

#[test]
fn an_option_may_be_written_or_read_without_its_mark() {
    fn write_bare<S: Serializer>(value: &Option<u8>, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(value.unwrap_or_default())
    }
    fn read_bare<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Shape>, D::Error> {
        Shape::deserialize(from).map(Some)
    }
    #[derive(Debug, Serialize, Deserialize)]
    struct Lopsided(
        #[serde(serialize_with = "write_bare")] Option<u8>,
        #[serde(deserialize_with = "read_bare")] Option<Shape>,
    );

    crosses(Lopsided(Some(1), Some(Shape::Circle(2))));
}

#[test]
fn values_have_the_shapes_of_json() {
    let value = (Shape::Point, Shape::Line(1, 2), Wrapper(vec![3u8]), Some(4));
    let json = json!(["Point", {"Line": [1, 2]}, [3], 4]);
    assert_eq!(decode::<Value>(&encoded(&value)).unwrap(), json);
    let back: (Shape, Shape, Wrapper<Vec<u8>>, Option<i32>) = decode(&encoded(&json)).unwrap();
    assert_eq!(encoded(&back), encoded(&value));
}

#[test]
fn plain_bytes_are_written_in_one_piece() {
    assert_eq!(encoded(&vec![7u8, 8]), [tag::BYTE_SEQ, 2, 0, 0, 0, 7, 8]);
    assert_eq!(encoded(&[7u8, 8][..]), [tag::BYTE_SEQ, 2, 0, 0, 0, 7, 8]);
}

#[test]
fn only_serdes_own_visitor_is_bypassed() {
    struct Doubling;
    impl<'de> Visitor<'de> for Doubling {
        type Value = Vec<u8>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("bytes")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut bytes: A) -> Result<Vec<u8>, A::Error> {
            std::iter::from_fn(|| bytes.next_element::<u8>().transpose())
                .map(|byte| Ok(byte? * 2))
                .collect()
        }
    }
    fn double<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<u8>, D::Error> {
        from.deserialize_seq(Doubling)
    }
    #[derive(Deserialize)]
    struct Doubled(#[serde(deserialize_with = "double")] Vec<u8>);

    assert_eq!(decode::<Doubled>(&encoded(&vec![1u8, 2])).unwrap().0, [2, 4]);

    // Pushing would have grown the vector past its length.
    let length = (1 << 20) + 1;
    assert_eq!(decode::<Vec<u8>>(&encoded(&vec![0u8; length])).unwrap().capacity(), length);
}

#[test]
fn nothing_may_be_left_unread() {
    assert_eq!(refusal::<()>(&[tag::UNIT, 0, 0]), "the value is followed by 2 more bytes");
    assert_eq!(
        refusal::<(u8, u8)>(&encoded(&(1, 2, 3))),
        "the value has more elements than its type reads"
    );
    assert!(refusal::<(u8, u8)>(&encoded(&vec![1u8, 2, 3])).contains("invalid length 3"));
}

#[test]
fn the_wrong_type_is_named() {
    assert_eq!(refusal::<u8>(&encoded("x")), "invalid type: string \"x\", expected u8");
    assert_eq!(refusal::<u8>(&encoded(&256)), "invalid value: integer `256`, expected u8");
    assert!(refusal::<Shape>(&encoded("Blob")).starts_with("unknown variant `Blob`"));
}

#[test]
fn corrupt_data_is_named() {
    let not_unicode = "the data has text that is not valid Unicode";
    assert_eq!(refusal::<String>(&[tag::SHORT_STR, 1, 0xff]), not_unicode);
    assert_eq!(refusal::<Value>(&[tag::SHORT_STR, 1, 0xff]), not_unicode);
    assert_eq!(refusal::<char>(&[tag::CHAR, 0, 0xd8, 0, 0]), not_unicode);
    assert_eq!(refusal::<Value>(&[0]), "no value starts with the byte 0x00");
    for tag in [tag::STR, tag::BYTES, tag::BYTE_SEQ, tag::COUNTED_SEQ] {
        let truncated = refusal::<Vec<u8>>(&[tag, 0xff, 0xff, 0xff, 0xff]);
        assert_eq!(truncated, "the data ends in the middle of a value");
    }
}
