//! The format in which values cross between processes.

use std::io::Write;

/// Bytes that stay in a [`Sink`]'s buffer before they are passed on.
pub(crate) const SPILL_AT: usize = 32 << 10;

/// Where an encoding goes.
pub struct Sink<'a> {
    buffer: &'a mut Vec<u8>,
    spill: Option<&'a mut dyn Write>,
}

impl<'a> Sink<'a> {
    /// Appends everything to `buffer`.
    pub(crate) fn new(buffer: &'a mut Vec<u8>) -> Self {
        Self { buffer, spill: None }
    }

    /// Appends to `buffer` while the whole, with what was there before, is at most [`SPILL_AT`]
    /// bytes. Otherwise the whole goes to `spill`, and `buffer` is left empty.
    pub(crate) fn spilling(buffer: &'a mut Vec<u8>, spill: &'a mut dyn Write) -> Self {
        Self { buffer, spill: Some(spill) }
    }
}

#[derive(Debug)]
pub struct Error(Box<str>);
impl std::error::Error for Error {}
impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

pub(crate) fn encode<T: serde::Serialize + ?Sized>(
    _value: &T,
    _sink: Sink<'_>,
) -> Result<(), Error> {
    Err(Error("no encoder".into()))
}

pub(crate) fn decode<T: serde::de::DeserializeOwned>(_bytes: &[u8]) -> Result<T, Error> {
    Err(Error("no decoder".into()))
}
