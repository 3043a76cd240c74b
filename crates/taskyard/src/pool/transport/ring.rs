//! Records of varying length in a circle of shared memory.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{ptr, slice};

use super::flag;
use crate::codec;

/// Longer values go through the bulk area.
pub const LONGEST_INLINE: usize = codec::SPILL_AT;
const HEADER: usize = 16;
const CAPACITY: usize = 128 << 10;
/// A record that reaches the end of the circle runs on into spare room instead of wrapping.
pub(super) const FOOTPRINT: usize = CAPACITY + HEADER + LONGEST_INLINE;

#[derive(Clone, Copy)]
pub struct Header {
    pub kind: u8,
    pub flags: u8,
    /// The length of the value, whether it follows the header or is in the bulk area.
    pub len: u32,
    pub word: u64,
}

impl Header {
    #[inline]
    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    /// The room that the record takes in its ring.
    #[inline]
    pub fn size(&self) -> u64 {
        (HEADER + self.inline_len().next_multiple_of(8)) as u64
    }

    /// Whether the record can be written at `position` while those from `oldest` on are needed.
    #[inline]
    pub fn fits(&self, position: u64, oldest: u64) -> bool {
        position + self.size() <= oldest.saturating_add(CAPACITY as u64)
    }

    #[inline]
    fn inline_len(&self) -> usize {
        if self.has(flag::BULK) { 0 } else { (self.len as usize).min(LONGEST_INLINE) }
    }
}

pub struct Record<'a> {
    pub header: Header,
    pub inline: &'a [u8],
}

/// One direction of a channel. Whatever the positions and contents, it stays within its memory.
#[derive(Clone, Copy)]
pub struct Ring<'a> {
    start: *mut u8,
    memory: PhantomData<&'a ()>,
}

impl<'a> Ring<'a> {
    /// # Safety
    /// `start` is aligned to 8 bytes and valid for `FOOTPRINT` bytes during `'a`.
    #[inline]
    pub(super) unsafe fn new(start: *mut u8) -> Self {
        Self { start, memory: PhantomData }
    }

    /// Call only with room that the cursors have given to this side.
    #[inline]
    pub fn write(self, position: u64, header: Header, inline: &[u8]) {
        let inline = &inline[..header.inline_len()];
        let (words, body) = self.at(position);
        let first =
            u64::from(header.len) << 32 | lap(position) << 16 | u64::from(header.flags) << 8;
        words[0].store(first | u64::from(header.kind), Relaxed);
        words[1].store(header.word, Relaxed);
        // SAFETY: `LONGEST_INLINE` bytes are mapped after any header.
        unsafe { ptr::copy_nonoverlapping(inline.as_ptr(), body, inline.len()) };
    }

    /// Call after writing `written`, which ends at `end`. Now and then it touches the free room ahead.
    ///
    /// The other side's core still has that room in its cache from the last lap. Taking many lines
    /// back at once costs about as much as taking one, which each record would otherwise wait for.
    #[inline]
    pub fn prepare_ahead(self, end: u64, written: Header, oldest: u64) {
        const STRETCH: u64 = 1024;
        let next = end.next_multiple_of(STRETCH);
        if end % STRETCH < written.size()
            && next + STRETCH <= oldest.saturating_add(CAPACITY as u64)
        {
            (next..next + STRETCH)
                .step_by(64)
                .for_each(|position| self.at(position).0[0].store(0, Relaxed));
        }
    }

    /// `None` if what is there is left from an earlier lap, or is too long.
    #[inline]
    pub fn header(self, position: u64) -> Option<Header> {
        let (words, _) = self.at(position);
        let (first, word) = (words[0].load(Relaxed), words[1].load(Relaxed));
        let header = Header {
            kind: first as u8,
            flags: (first >> 8) as u8,
            len: (first >> 32) as u32,
            word,
        };
        let is_sound = header.has(flag::BULK) || header.len as usize <= LONGEST_INLINE;
        (is_sound && first >> 16 & 0xFFFF == lap(position)).then_some(header)
    }

    /// Call only for a record that the cursors have given to this side.
    #[inline]
    pub fn read(self, position: u64) -> Option<Record<'a>> {
        let header = self.header(position)?;
        // SAFETY: `LONGEST_INLINE` bytes are mapped after any header. The other side leaves them
        // alone until this side moves its cursor; if it is corrupt and does not, they are still
        // bytes, and readers take no length or text from them unchecked.
        let inline = unsafe { slice::from_raw_parts(self.at(position).1, header.inline_len()) };
        Some(Record { header, inline })
    }

    #[inline]
    fn at(self, position: u64) -> (&'a [AtomicU64; 2], *mut u8) {
        // SAFETY: the offset is aligned and below `CAPACITY`, which leaves room for a whole record.
        unsafe {
            let record = self.start.add((position % CAPACITY as u64) as usize & !7);
            (&*record.cast(), record.add(HEADER))
        }
    }
}

#[inline]
fn lap(position: u64) -> u64 {
    (position / CAPACITY as u64) & 0xFFFF
}
