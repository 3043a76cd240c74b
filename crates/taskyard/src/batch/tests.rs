//! The canonical form, and the set of finished items.

use std::collections::{BTreeMap, HashMap, HashSet};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::canonical::Canonical;
use super::done::Done;

fn form(value: impl Serialize) -> String {
    Canonical::default().of(&value).unwrap().escape_ascii().to_string()
}

#[derive(Serialize)]
enum Shape {
    Dot,
    Circle(u8),
    Line(u8, u8),
    Rectangle { width: u8, height: u8 },
}

#[test]
fn the_form_is_the_documented_one() {
    assert_eq!(form((300u16, -1i8, 0i64, true, false)), r"[+\xac\x02-\x01+\x00TF;");
    assert_eq!(form(("ab", 'c', serde_bytes::Bytes::new(b"d"))), r"[s\x02abs\x01cb\x01d;");
    assert_eq!(form(((), None::<u8>, Some(None::<u8>))), "[UN?N;;");
    assert_eq!(form(2f32), r".\x80\x80\x80\x80\x80\x80\x80\x80@");
    assert_eq!(form(Shape::Dot), r"s\x03Dot");
    assert_eq!(form(Shape::Circle(1)), r"v\x06Circle[+\x01;");
    assert_eq!(form(Shape::Line(2, 1)), r"v\x04Line[+\x02+\x01;");
    assert_eq!(
        form(Shape::Rectangle { width: 1, height: 2 }),
        r"v\tRectangle{s\x05width+\x01s\x06height+\x02;"
    );
}

#[test]
fn the_order_of_a_hash_table_does_not_matter() {
    #[derive(Serialize)]
    struct Flattened {
        #[serde(flatten)]
        rest: HashMap<String, HashSet<u32>>,
    }
    let table = || (0..50).map(|n| (n.to_string(), (0..n).collect())).collect();
    assert_eq!(form(Flattened { rest: table() }), form(Flattened { rest: table() }));
    assert_eq!(form(vec![Some(table())]), form(vec![Some(table())]));
}

#[test]
fn the_order_of_fields_and_the_width_of_numbers_do_not_matter() {
    #[derive(Serialize)]
    struct Before {
        a: u8,
        b: f32,
    }
    #[derive(Serialize)]
    struct After {
        b: f64,
        a: i64,
    }
    assert_eq!(form(Before { a: 1, b: 0.5 }), form(After { b: 0.5, a: 1 }));
    assert_eq!(form(f64::NAN), form(-f32::NAN));
}

#[test]
fn values_that_differ_keep_their_difference() {
    struct Columns([(&'static str, u8); 2]);
    impl Serialize for Columns {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_map(self.0)
        }
    }
    let forms = [
        form(Columns([("a", 1), ("b", 2)])),
        form(Columns([("b", 2), ("a", 1)])),
        form(HashMap::from([("a", 2), ("b", 1)])),
        form(vec![1, 2]),
        form(vec![2, 1]),
        form(vec![HashSet::from([1]), HashSet::from([2])]),
        form(vec![HashSet::from([2]), HashSet::from([1])]),
        form(json!([[1, 2], []])),
        form(("ab", "c")),
        form(("a", "bc")),
        form(1),
        form(-1),
        form(1.0),
        form("1"),
        form(0.0),
        form(-0.0),
        form(()),
        form(None::<()>),
        form(Some(())),
        form(json!([])),
        form(json!({})),
    ];
    assert_eq!(HashSet::<_>::from_iter(&forms).len(), forms.len(), "{forms:#?}");
}

#[test]
fn a_value_without_end_is_refused() {
    struct Endless;
    impl Serialize for Endless {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_some(self)
        }
    }
    let error = Canonical::default().of(&Endless).map(drop).unwrap_err();
    assert!(error.to_string().contains("nested deeper"), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn each_finished_item_is_taken_once(done: Vec<u8>, asked: Vec<u8>, shift in 0..123u32) {
        let id = |n: &u8| u128::from(n % 32) << shift;
        let mut counts = BTreeMap::new();
        done.iter().for_each(|n| *counts.entry(id(n)).or_insert(0) += 1);
        let mut set = Done::new(done.iter().map(id).collect());
        for id in asked.iter().map(id) {
            let count = counts.entry(id).or_insert(0);
            prop_assert_eq!(set.take(id), *count > 0);
            *count -= 1;
        }
    }
}
