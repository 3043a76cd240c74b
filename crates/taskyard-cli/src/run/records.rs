//! Cutting the input into items.

use std::io::{self, BufRead, BufReader, Read};

use bytesize::ByteSize;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::value::RawValue;

use super::jobs::parse_json;

pub const LONGEST_ITEM: usize = 16 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();
/// What is kept of an item that is too long, to name it by.
const EXCERPT: usize = 256;

/// One item, without what ended it.
pub struct Record {
    /// From 1, counting blank lines.
    pub line: u64,
    pub bytes: Vec<u8>,
    pub is_too_long: bool,
}

impl Record {
    pub fn check_length(&self) -> Result<(), String> {
        match self.is_too_long {
            true => Err(format!("the item is longer than {}", ByteSize(LONGEST_ITEM as u64))),
            false => Ok(()),
        }
    }

    pub fn json(&self) -> Result<&RawValue, String> {
        self.check_length()?;
        parse_json(&self.bytes).map_err(|problem| match self.bytes.contains(&b'\r') {
            true => format!("{problem}; end lines with LF or CRLF, not with CR alone"),
            false => problem,
        })
    }
}

pub struct Records<'a> {
    reader: Box<dyn BufRead + 'a>,
    terminator: u8,
    line: u64,
}

impl<'a> Records<'a> {
    /// Waits for the first byte.
    pub fn new(input: impl Read + 'a, terminator: u8) -> io::Result<Self> {
        let mut input = BufReader::with_capacity(64 << 10, input);
        // The decoder waits for three bytes, which would hold up a first item such as "1\n".
        let may_have_mark = matches!(input.fill_buf()?, [0xFE | 0xFF, ..]) && terminator == b'\n';
        let reader: Box<dyn BufRead> = match may_have_mark {
            true => Box::new(BufReader::new(DecodeReaderBytesBuilder::new().build(input))),
            false => Box::new(input),
        };
        Ok(Self { reader, terminator, line: 0 })
    }

    /// The next item that is not blank.
    pub fn next(&mut self) -> io::Result<Option<Record>> {
        let mut bytes = Vec::new();
        loop {
            let room = (BOM.len() + LONGEST_ITEM + b"\r\n".len()) as u64;
            let read = self.reader.by_ref().take(room).read_until(self.terminator, &mut bytes)?;
            if read == 0 {
                return Ok(None);
            }
            self.line += 1;
            if bytes.pop_if(|last| *last == self.terminator).is_none() && read as u64 == room {
                self.reader.skip_until(self.terminator)?;
            }
            let is_text = self.terminator == b'\n';
            if is_text {
                while bytes.pop_if(|last| *last == b'\r').is_some() {}
                // Files that were joined have marks in the middle.
                bytes.drain(..if bytes.starts_with(BOM) { BOM.len() } else { 0 });
            }
            let is_too_long = bytes.len() > LONGEST_ITEM;
            if is_too_long {
                bytes = bytes[..EXCERPT].into();
            }
            if is_too_long || !(bytes.is_empty() || (is_text && bytes.trim_ascii().is_empty())) {
                return Ok(Some(Record { line: self.line, bytes, is_too_long }));
            }
            bytes.clear();
        }
    }
}
