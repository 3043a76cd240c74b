//! A program that stays alive between jobs. It reads requests on stdin and replies on descriptor 3.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{mem, thread};

use bytesize::ByteSize;
use serde::Serialize;
use serde_json::value::RawValue;
use taskyard::TaskError;

use super::pipes::{Pipes, TICK};
use super::process::{self, Exit};
use super::reply::{self, Answer};

const REPLY_DESCRIPTOR: RawFd = 3;
/// The place of that pipe among the program's, after stdout and stderr.
const REPLIES: usize = 2;
const LONGEST_REPLY: usize = 64 << 20;
/// A longer line of the log is broken.
const LONGEST_LOG_LINE: usize = 1 << 20;
/// A program may log its reply as well as send it, so one in the log is not a mistake at once.
const MISPLACED_GRACE: Duration = Duration::from_millis(500);
/// How long a program may take to exit once its stdin is closed.
const EXIT_GRACE: Duration = Duration::from_secs(5);

#[derive(Serialize)]
pub struct Request<'a> {
    pub id: u64,
    pub attempt: u32,
    pub input: &'a RawValue,
}

/// Takes whole lines of what the program prints.
type Log = fn(&[u8]) -> io::Result<()>;

/// Starts its program at the first request, and again whenever that has ended or broken the protocol.
/// Dropping it closes the program's stdin and waits for it.
pub struct LongLived {
    words: Vec<OsString>,
    log: Log,
    running: Option<Running>,
}

struct Running {
    child: Child,
    /// Does not block. `None` once the program has been told to end.
    requests: Option<PipeWriter>,
    /// The program's end, to see how much it has left unread.
    unread: PipeReader,
    pipes: Pipes<3>,
    printed: Printed,
    has_replied: bool,
}

/// What has come from the program.
struct Printed {
    log: Log,
    /// For each pipe, what follows its last line break.
    unfinished: [Vec<u8>; 3],
    /// Whole lines from the descriptor for replies.
    replies: Vec<u8>,
    id: u64,
    /// When the reply to `id` was seen in the log.
    misplaced_at: Option<Instant>,
}

/// Why a request got no answer.
enum Silence {
    Ended { status: ExitStatus, has_read_any: bool },
    Misplaced,
    Invalid(String),
    Io(io::Error),
}

impl LongLived {
    pub fn new(words: Vec<OsString>, log: Log) -> Self {
        Self { words, log, running: None }
    }

    pub fn ask(&mut self, request: &Request<'_>) -> Answer {
        let began = Instant::now();
        let mut line = serde_json::to_vec(request)?;
        // In JSON these can only be spacing, and to the program they would end the request.
        line.retain(|byte| !b"\r\n".contains(byte));
        line.push(b'\n');
        let silence = loop {
            let mut running = self.running.take().map_or_else(|| self.start(), Ok)?;
            match running.exchange(request.id, &line) {
                Ok(answer) => {
                    running.has_replied = true;
                    self.running = Some(running);
                    return answer;
                }
                // It chose to end after its last job, which is no fault of this one.
                Err(Silence::Ended { has_read_any: false, .. }) if running.has_replied => {}
                Err(silence) => {
                    let _already_ended = running.child.kill();
                    break silence;
                }
            }
        };
        Err(match silence {
            Silence::Ended { status, .. } => {
                Exit::error(&self.words, status, began).context("the worker gave no reply")
            }
            Silence::Misplaced => TaskError::new(
                "the worker printed its reply, and what it prints is only its log; write replies to file descriptor 3",
            )
            .permanent(),
            Silence::Invalid(why) => TaskError::new(why).context("the worker's reply is invalid"),
            Silence::Io(cause) => TaskError::from(cause).context("cannot talk to the worker"),
        })
    }

    fn start(&self) -> Result<Running, TaskError> {
        let ((unread, requests), (replies, their_replies)) = (io::pipe()?, io::pipe()?);
        rustix::io::ioctl_fionbio(&requests, true)?;
        let stdin = unread.try_clone()?;
        let mut child = process::start(&self.words, |command| {
            // Python would keep its log, and a reply that was printed by mistake, in a buffer.
            command.stdin(stdin).env("PYTHONUNBUFFERED", "1");
            pass_for_replies(command, their_replies);
        })?;
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        Ok(Running {
            child,
            requests: Some(requests),
            unread,
            pipes: Pipes::new([
                stdout.map(Into::into),
                stderr.map(Into::into),
                Some(replies.into()),
            ]),
            printed: Printed {
                log: self.log,
                unfinished: Default::default(),
                replies: Vec::new(),
                id: 0,
                misplaced_at: None,
            },
            has_replied: false,
        })
    }
}

#[allow(unsafe_code)]
fn pass_for_replies(command: &mut Command, pipe: PipeWriter) {
    // The pipe is the last of four new descriptors, so it is not 3, and 3 is taken: `spawn` cannot
    // choose it for a pipe of its own.
    // SAFETY: `dup2` is async-signal-safe, and the child has no other use for the descriptor.
    unsafe {
        command.pre_exec(move || match libc::dup2(pipe.as_raw_fd(), REPLY_DESCRIPTOR) {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        })
    };
}

impl Running {
    fn exchange(&mut self, id: u64, request: &[u8]) -> Result<Answer, Silence> {
        (self.printed.id, self.printed.misplaced_at) = (id, None);
        let (mut sent, mut checked) = (0, Instant::now());
        loop {
            if let Some(answer) = self.printed.take_answer()? {
                return Ok(answer);
            }
            let mut requests = self.requests.as_ref().filter(|_| sent < request.len());
            match requests.as_mut().map(|pipe| pipe.write(&request[sent..])) {
                Some(Err(cause)) if cause.kind() != io::ErrorKind::WouldBlock => Err(cause)?,
                written => sent += written.and_then(Result::ok).unwrap_or(0),
            }
            let writable = requests.filter(|_| sent < request.len()).map(AsFd::as_fd);
            if !self.pipes.read(writable, |pipe, bytes| self.printed.take(pipe, bytes))? {
                self.printed.take_unfinished_replies()?;
            }
            let mut has_ended = !self.pipes.is_open(REPLIES);
            if checked.elapsed() >= TICK {
                checked = Instant::now();
                has_ended |= self.child.try_wait()?.is_some();
            }
            if has_ended {
                return self.last_words(sent);
            }
        }
    }

    fn last_words(&mut self, sent: usize) -> Result<Answer, Silence> {
        let has_read_any =
            rustix::io::ioctl_fionread(&self.unread).map_err(io::Error::from)? < sent as u64;
        let status = self.end()?;
        match self.printed.take_answer()? {
            Some(answer) => Ok(answer),
            None if self.printed.misplaced_at.is_some() => Err(Silence::Misplaced),
            None => Err(Silence::Ended { status, has_read_any }),
        }
    }

    /// Closes the program's stdin, and passes on what it prints until it has exited.
    fn end(&mut self) -> io::Result<ExitStatus> {
        self.requests = None;
        let began = Instant::now();
        while self.child.try_wait()?.is_none() && began.elapsed() < EXIT_GRACE {
            if (0..=REPLIES).any(|pipe| self.pipes.is_open(pipe)) {
                self.pipes.read(None, |pipe, bytes| self.printed.take(pipe, bytes))?;
            } else {
                thread::sleep((began.elapsed() / 4).clamp(Duration::from_micros(100), TICK));
            }
        }
        self.child.kill()?;
        self.pipes.drain(|pipe, bytes| self.printed.take(pipe, bytes))?;
        (0..=REPLIES).try_for_each(|pipe| self.printed.finish_line(pipe))?;
        self.child.wait()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _the_pool_cleans_up = self.end();
    }
}

impl Printed {
    fn take(&mut self, pipe: usize, bytes: &[u8]) -> io::Result<()> {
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

    fn finish_line(&mut self, pipe: usize) -> io::Result<()> {
        if self.unfinished[pipe].is_empty() { Ok(()) } else { self.take(pipe, b"\n") }
    }

    /// A program that has forgotten the line break after its reply would be waited for for ever.
    fn take_unfinished_replies(&mut self) -> io::Result<()> {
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

    fn take_answer(&mut self) -> Result<Option<Answer>, Silence> {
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

impl From<io::Error> for Silence {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}
