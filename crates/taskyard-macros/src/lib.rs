//! The attributes of taskyard. Use them through that crate.
