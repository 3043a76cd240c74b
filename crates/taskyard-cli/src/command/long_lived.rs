//! A program that stays alive between jobs. It reads requests on stdin and replies on descriptor 3.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{mem, thread};

use serde::Serialize;
use serde_json::value::RawValue;
use taskyard::TaskError;

use super::pipes::{Pipes, TICK};
use super::printed::{Log, Printed, REPLIES, Silence};
use super::process::{self, Exit};
use super::reply::Answer;

const REPLY_DESCRIPTOR: RawFd = 3;
/// How long a program may take to exit once its stdin is closed.
const EXIT_GRACE: Duration = Duration::from_secs(5);

/// A program that has never replied may not know how, and nothing else would say so.
const HINT_AFTER: Duration = Duration::from_secs(5);
const HINT: &[u8] = b"taskyard: still waiting for a worker's first reply; it is to write a line to file descriptor 3, and flush it\n";

#[derive(Serialize)]
pub struct Request<'a> {
    pub id: u64,
    pub attempt: u32,
    pub input: &'a RawValue,
}

/// Starts its program at the first request, and again whenever that has ended or broken the protocol.
/// Dropping it closes the program's stdin and waits for it.
pub struct LongLived {
    words: Vec<OsString>,
    log: Log,
    is_new: bool,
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

impl LongLived {
    pub fn new(words: Vec<OsString>, log: Log) -> Self {
        Self { words, log, is_new: true, running: None }
    }

    pub fn ask(&mut self, request: &Request<'_>) -> Answer {
        let began = Instant::now();
        let mut line = serde_json::to_vec(request)?;
        // In JSON these can only be spacing, and to the program they would end the request.
        line.retain(|byte| !b"\r\n".contains(byte));
        line.push(b'\n');
        let silence = loop {
            let mut running = self.running.take().map_or_else(|| self.start(), Ok)?;
            let hint_at = mem::take(&mut self.is_new).then(|| began + HINT_AFTER);
            match running.exchange(request.id, &line, hint_at) {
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
            printed: Printed::new(self.log),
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
    fn exchange(
        &mut self,
        id: u64,
        request: &[u8],
        mut hint_at: Option<Instant>,
    ) -> Result<Answer, Silence> {
        self.printed.expect_reply_to(id);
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
                hint_at
                    .take_if(|at| *at <= checked)
                    .map_or(Ok(()), |_| (self.printed.log)(HINT))?;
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
            None if self.printed.has_misplaced_reply() => Err(Silence::Misplaced),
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
