//! Sorting what a long-lived program writes into its log and its replies.

use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{io, mem};

use bytesize::ByteSize;

use super::reply::{self, Answer};

/// The place of the pipe for replies, after stdout and stderr.
pub const REPLIES: usize = 2;
const LONGEST_REPLY: usize = 64 << 20;
/// A longer line of the log is broken.
const LONGEST_LOG_LINE: usize = 1 << 20;
/// A program may log its reply as well as send it, so one in the log is not a mistake at once.
const MISPLACED_GRACE: Duration = Duration::from_millis(500);

/// Takes whole lines of what the program prints.
pub type Log = fn(&[u8]) -> io::Result<()>;

/// Why a request got no answer.
pub enum Silence {
    Ended { status: ExitStatus, has_read_any: bool },
    Misplaced,
    Invalid(String),
    Io(io::Error),
}

impl From<io::Error> for Silence {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// What has come from the program.
pub struct Printed {
    pub log: Log,
    /// For each pipe, what follows its last line break.
    unfinished: [Vec<u8>; 3],
    /// Whole lines from the descriptor for replies.
    replies: Vec<u8>,
    id: u64,
    /// When the reply to `id` was seen in the log.
    misplaced_at: Option<Instant>,
}

impl Printed {
    pub fn new(log: Log) -> Self {
        Self { log, unfinished: Default::default(), replies: Vec::new(), id: 0, misplaced_at: None }
    }

    pub fn expect_reply_to(&mut self, id: u64) {
        (self.id, self.misplaced_at) = (id, None);
    }

    pub fn has_misplaced_reply(&self) -> bool {
        self.misplaced_at.is_some()
    }

    pub fn take(&mut self, pipe: usize, bytes: &[u8]) -> io::Result<()> {
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        if whole > 0 {
            let mut lines = mem::take(&mut self.unfinished[pipe]);
            lines.extend(&bytes[..whole]);
            if pipe == REPLIES {
                self.replies.append(&mut lines);
            } else {
                if lines.split(|&byte| byte == b'\n').any(|line| self.is_reply(line)) {
                    self.misplaced_at.get_or_insert_with(Instant::now);
                }
                (self.log)(&lines)?;
            }
        }
        self.unfinished[pipe].extend(&bytes[whole..]);
        let longest = if pipe == REPLIES { LONGEST_REPLY } else { LONGEST_LOG_LINE };
        if self.unfinished[pipe].len() > longest { self.finish_line(pipe) } else { Ok(()) }
    }

    pub fn finish_line(&mut self, pipe: usize) -> io::Result<()> {
        if self.unfinished[pipe].is_empty() { Ok(()) } else { self.take(pipe, b"\n") }
    }

    /// A program that has forgotten the line break after its reply would be waited for for ever.
    pub fn take_unfinished_replies(&mut self) -> io::Result<()> {
        for pipe in 0..=REPLIES {
            if self.is_reply(&self.unfinished[pipe]) {
                self.finish_line(pipe)?;
            }
        }
        Ok(())
    }

    fn is_reply(&self, line: &[u8]) -> bool {
        let line = line.trim_ascii();
        line.starts_with(b"{") && line.ends_with(b"}") && reply::parse(line, self.id).is_ok()
    }

    pub fn take_answer(&mut self) -> Result<Option<Answer>, Silence> {
        let replies = mem::take(&mut self.replies);
        match replies.trim_ascii() {
            [] if self.misplaced_at.is_some_and(|at| at.elapsed() > MISPLACED_GRACE) => {
                Err(Silence::Misplaced)
            }
            [] => Ok(None),
            reply if reply.len() > LONGEST_REPLY => Err(Silence::Invalid(format!(
                "it is longer than {}",
                ByteSize(LONGEST_REPLY as u64)
            ))),
            reply => reply::parse(reply, self.id).map(Some).map_err(Silence::Invalid),
        }
    }
}
