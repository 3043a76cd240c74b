//! Why a value could not be written or read.

use std::{fmt, io};

use bytesize::ByteSize;

use super::{MAX_DEPTH, MAX_SIZE};

/// One word, so that results come back in registers.
#[derive(Debug)]
pub struct Error(Box<Cause>);

#[derive(Debug)]
pub(super) enum Cause {
    TooLarge,
    TooDeep,
    Spill(io::Error),
    Truncated,
    UnknownTag(u8),
    NotUnicode,
    Unread,
    Trailing(usize),
    /// From a `Serialize` or `Deserialize` impl.
    Custom(String),
}

impl From<Cause> for Error {
    #[cold]
    #[inline(never)]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::TooLarge => {
                write!(f, "the value is larger than the limit of {}", ByteSize(MAX_SIZE as u64))
            }
            Cause::TooDeep => {
                write!(f, "the value is nested deeper than the limit of {MAX_DEPTH} levels")
            }
            Cause::Spill(cause) => write!(f, "cannot store the value: {cause}"),
            Cause::Truncated => f.write_str("the data ends in the middle of a value"),
            Cause::UnknownTag(tag) => write!(f, "no value starts with the byte {tag:#04x}"),
            Cause::NotUnicode => f.write_str("the data has text that is not valid Unicode"),
            Cause::Unread => f.write_str("the value has more elements than its type reads"),
            Cause::Trailing(count) => write!(f, "the value is followed by {count} more bytes"),
            Cause::Custom(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Cause::Custom(message.to_string()).into()
    }
}

impl serde::de::Error for Error {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Cause::Custom(message.to_string()).into()
    }
}
