mod limits;
mod properties;
mod values;

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Error, Sink, decode, encode};

fn try_encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    encode(value, Sink::new(&mut bytes)).map(|()| bytes)
}

fn encoded<T: Serialize + ?Sized>(value: &T) -> Vec<u8> {
    try_encode(value).unwrap()
}

/// Why `bytes` are not a `T`.
#[track_caller]
fn refusal<T: DeserializeOwned + Debug>(bytes: &[u8]) -> String {
    decode::<T>(bytes).unwrap_err().to_string()
}
