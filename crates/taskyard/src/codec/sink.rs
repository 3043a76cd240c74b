//! Where encoded bytes go, and how many may.

use std::io::Write;
use std::iter;

use super::error::Cause;
use super::{Error, MAX_SIZE, SPILL_AT};

/// Where an encoding goes.
pub struct Sink<'a> {
    buffer: &'a mut Vec<u8>,
    spill: Option<&'a mut dyn Write>,
    /// How long `buffer` may get before it has to be spilled or the value is too large.
    mark: usize,
    /// What the size limit leaves for `buffer` and everything after it.
    allowance: usize,
    spilled: bool,
}

impl<'a> Sink<'a> {
    /// Appends everything to `buffer`.
    #[inline]
    pub(crate) fn new(buffer: &'a mut Vec<u8>) -> Self {
        let allowance = buffer.len() + MAX_SIZE;
        Self { buffer, spill: None, mark: allowance, allowance, spilled: false }
    }

    /// Appends to `buffer` while the whole, with what was there before, is at most [`SPILL_AT`]
    /// bytes. Otherwise the whole goes to `spill`, and `buffer` is left empty.
    #[inline]
    pub(crate) fn spilling(buffer: &'a mut Vec<u8>, spill: &'a mut dyn Write) -> Self {
        Self { spill: Some(spill), mark: SPILL_AT, ..Self::new(buffer) }
    }

    /// Writes a tag and its fixed part.
    #[inline]
    pub(super) fn put_tag<const N: usize>(&mut self, tag: u8, bits: [u8; N]) -> Result<(), Error> {
        let length = self.buffer.len();
        if length + N >= self.mark || self.buffer.capacity() - length <= N {
            return self.put_tag_slowly(tag, bits);
        }
        // Unlike a push and an extension, this updates the length only once.
        self.buffer.extend(iter::once(tag).chain(bits));
        Ok(())
    }

    /// Takes `bits` by value, so that the usual path can keep them in registers.
    #[cold]
    #[inline(never)]
    fn put_tag_slowly<const N: usize>(&mut self, tag: u8, bits: [u8; N]) -> Result<(), Error> {
        self.put(&[tag])?;
        self.put(&bits)
    }

    #[inline]
    pub(super) fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.buffer.len() + bytes.len() > self.mark {
            return self.put_past_mark(bytes);
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Like `put`, for a slice that may be long.
    pub(super) fn put_long(&mut self, bytes: &[u8]) -> Result<(), Error> {
        /// Without this room, the `END` after the slice would double the buffer and copy it again.
        const SLACK: usize = 128;

        if self.buffer.len() + bytes.len() <= self.mark {
            self.buffer.reserve(bytes.len() + SLACK);
        }
        self.put(bytes)
    }

    #[inline]
    pub(super) fn finish(&mut self) -> Result<(), Error> {
        if self.spilled { self.spill_with(&[]) } else { Ok(()) }
    }

    #[cold]
    fn put_past_mark(&mut self, bytes: &[u8]) -> Result<(), Error> {
        if self.buffer.len() + bytes.len() > self.allowance {
            return Err(Cause::TooLarge.into());
        }
        if bytes.len() >= SPILL_AT / 2 {
            return self.spill_with(bytes);
        }
        self.spill_with(&[])?;
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Passes on the buffer, then `bytes`.
    fn spill_with(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let spill = self.spill.as_mut().ok_or(Cause::TooLarge)?;
        spill.write_all(self.buffer).and_then(|()| spill.write_all(bytes)).map_err(Cause::Spill)?;
        self.allowance -= self.buffer.len() + bytes.len();
        self.mark = self.allowance.min(SPILL_AT);
        self.spilled = true;
        self.buffer.clear();
        Ok(())
    }
}
