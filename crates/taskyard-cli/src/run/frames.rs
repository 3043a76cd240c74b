//! How programs' output reaches the parent: over one pipe, which is the stdout of every worker.
//!
//! A frame is short enough to be written atomically, so workers need no lock, and one that is killed
//! leaves no half frame. All that it has sent is there to be shown with its failure.

use std::io::{self, IoSlice};
use std::iter;

use rustix::io::{retry_on_intr, writev};
use rustix::pipe::PIPE_BUF;

use crate::command::Stream;

/// The sender as a `u64`, the kind as a byte, and the length as a `u16`.
const HEADER: usize = 11;
const KINDS: [Kind; 3] = [Kind::Output(Stream::Stdout), Kind::Output(Stream::Stderr), Kind::Retry];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Output(Stream),
    /// What the sender has sent so far was an earlier attempt's.
    Retry,
}

/// `sender` is the item's number, or for a long-lived program its worker's process id.
pub fn send(sender: u64, kind: Kind, mut bytes: &[u8]) -> io::Result<()> {
    let mut header = [0; HEADER];
    header[..8].copy_from_slice(&sender.to_le_bytes());
    header[8] = KINDS.iter().take_while(|&&known| known != kind).count() as u8;
    loop {
        let (body, rest) = bytes.split_at(bytes.len().min(PIPE_BUF - HEADER));
        header[9..].copy_from_slice(&(body.len() as u16).to_le_bytes());
        let frame = [IoSlice::new(&header), IoSlice::new(body)];
        retry_on_intr(|| writev(rustix::stdio::stdout(), &frame))?;
        if rest.is_empty() {
            return Ok(());
        }
        bytes = rest;
    }
}

/// The frames in what the pipe held at one moment.
pub fn parse(mut bytes: &[u8]) -> impl Iterator<Item = (u64, Kind, &[u8])> {
    iter::from_fn(move || {
        let (sender, rest) = bytes.split_first_chunk()?;
        let (&[kind, low, high], rest) = rest.split_first_chunk()?;
        let (body, rest) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
        bytes = rest;
        Some((u64::from_le_bytes(*sender), *KINDS.get(usize::from(kind))?, body))
    })
}
