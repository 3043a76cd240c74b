use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::*;

#[track_caller]
fn assert_kept<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(serde_json::from_str::<T>(&encode(&value).unwrap()).unwrap(), value);
}

#[track_caller]
fn assert_refused<T: Serialize + DeserializeOwned>(value: T, cause: &str) {
    let message = encode(&value).unwrap_err();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn values_that_json_keeps_are_accepted() {
    assert_kept((u64::MAX, i64::MIN, u128::MAX, -0.0, 0.1f32, f64::MIN_POSITIVE, 'é'));
    assert_kept((None::<Option<u8>>, Some(Some(1)), Some(Vec::<u8>::new()), ()));
    assert_kept(json!({"a": [], "b": {}, "c": null, "d": [1, -1, 1.0]}));
    assert_kept((0..100).map(|n| (n, n.to_string())).collect::<HashMap<u32, _>>());
    assert_kept((0..100).collect::<HashSet<u32>>());
}

#[test]
fn values_that_json_changes_are_refused_with_the_cause() {
    assert_refused(f64::NAN, "NaN");
    assert_refused(vec![Some(f32::INFINITY)], "infinity");
    assert_refused(Some(None::<u8>), "Some(None)");
    assert_refused(BTreeMap::from([(1, Some(()))]), "Some(())");
    assert_refused(Some(Value::Null), "Some(null)");
    assert_refused(BTreeMap::from([((1, 2), 3)]), "key must be a string");
    assert_refused((0..200).fold(json!(1), |inner, _| json!([inner])), "recursion limit");
}

#[test]
fn a_value_that_is_read_as_another_variant_is_refused() {
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Either {
        Keyed(BTreeMap<String, u8>),
        Numbered(BTreeMap<u8, u8>),
    }
    assert_refused(Either::Numbered([(1, 1)].into()), "changes when it is written as JSON");
}

#[test]
fn a_type_may_mark_some_itself_or_tidy_its_value() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Patch {
        #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
        name: Option<Option<String>>,
    }
    fn present<'a, D: Deserializer<'a>>(from: D) -> Result<Option<Option<String>>, D::Error> {
        Option::deserialize(from).map(Some)
    }
    assert_kept(Patch { name: Some(None) });

    #[derive(Serialize, Deserialize)]
    #[serde(from = "String")]
    struct Lower(String);
    impl From<String> for Lower {
        fn from(text: String) -> Self {
            Self(text.to_lowercase())
        }
    }
    assert_eq!(encode(&Lower("A".into())).unwrap(), r#""A""#);
}
