//! Room for one value that is too long for a ring. It follows the rings in the same file.
#![allow(unsafe_code)]

use std::fs::File;
use std::{io, ptr, slice};

use crate::os::{self, Mapping};

const SMALLEST: usize = 2 << 20;

pub struct Bulk {
    file: File,
    offset: usize,
    mapping: Option<Mapping>,
}

impl Bulk {
    pub(super) fn new(file: File, offset: usize) -> Self {
        Self { file, offset, mapping: None }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// Call only while the protocol gives the area to this side.
    pub fn write(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        let end = at + bytes.len();
        if self.mapped() < end && self.available()? < end {
            os::lengthen(&self.file, self.offset + end.next_power_of_two().max(SMALLEST))?;
        }
        let start = self.map(end)?;
        // SAFETY: `end` bytes are mapped, and `&mut self` keeps out other users in this process.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), start.add(at), bytes.len()) };
        Ok(())
    }

    /// Makes the first `len` bytes readable with `bytes`.
    pub fn reach(&mut self, len: usize) -> io::Result<()> {
        self.map(len).map(drop)
    }

    /// The first `len` bytes, which `reach` or `write` has covered.
    pub fn bytes(&self, len: usize) -> &[u8] {
        let mapping =
            self.mapping.as_ref().filter(|mapping| len <= mapping.len()).expect("covered");
        // SAFETY: `len` bytes are mapped. What `Ring::read` says of the other side holds here too.
        unsafe { slice::from_raw_parts(mapping.start(), len) }
    }

    /// Frees the memory that an unusually long value took.
    pub fn trim(&mut self) {
        if let Some(mapping) = self.mapping.take_if(|mapping| mapping.len() > SMALLEST) {
            mapping.discard();
        }
    }

    fn mapped(&self) -> usize {
        self.mapping.as_ref().map_or(0, Mapping::len)
    }

    fn available(&self) -> io::Result<usize> {
        Ok((self.file.metadata()?.len() as usize).saturating_sub(self.offset))
    }

    fn map(&mut self, len: usize) -> io::Result<*mut u8> {
        if let Some(mapping) = self.mapping.as_ref().filter(|mapping| len <= mapping.len()) {
            return Ok(mapping.start());
        }
        let available = self.available()?;
        if available < len {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                "a value is longer than the memory that holds it",
            ));
        }
        self.mapping = None;
        Ok(self.mapping.insert(Mapping::new(&self.file, self.offset, available)?).start())
    }
}
