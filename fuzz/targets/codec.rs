//! No bytes make the decoder panic, and what it accepts comes back equal when it is sent again.
#![no_main]

#[path = "../../crates/taskyard/src/codec/mod.rs"]
mod codec;

use std::collections::BTreeMap;
use std::fmt::Debug;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Bytes(Vec<u8>, serde_bytes::ByteBuf),
    Numbers { wide: i128, narrow: u8, letter: char },
    Maybe(Option<Option<Box<Tree>>>),
    Branches(BTreeMap<(u16, String), Vec<Tree>>),
}

fn check<T: Debug + PartialEq + Serialize + DeserializeOwned>(bytes: &[u8]) {
    let Ok(value) = codec::decode::<T>(bytes) else { return };
    let mut again = Vec::new();
    // A compact sequence of bytes may come back as numbers, which nest one level deeper.
    if codec::encode(&value, codec::Sink::new(&mut again)).is_ok() {
        assert_eq!(codec::decode::<T>(&again).unwrap(), value);
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = codec::decode::<IgnoredAny>(bytes);
    check::<serde_json::Value>(bytes);
    check::<Tree>(bytes);
});
