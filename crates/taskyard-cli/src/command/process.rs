//! Running a command once.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use taskyard::TaskError;

use super::pipes::{Pipes, TICK};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Stdout, Self::Stderr];
}

/// How a program ended that should not have. A job's `Failure` can be downcast to it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Exit {
    program: String,
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub took: Duration,
}

impl Exit {
    pub(super) fn error(words: &[OsString], status: ExitStatus, began: Instant) -> TaskError {
        let (code, signal) = (status.code(), status.signal());
        let program = words[0].display().to_string();
        TaskError::typed(Self { program, code, signal, took: began.elapsed() })
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let program = &self.program;
        let Some(signal) = self.signal else {
            return write!(f, "`{program}` exited with exit code {}", self.code.unwrap_or(-1));
        };
        write!(f, "`{program}` was killed by signal {signal}")?;
        signal_hook::low_level::signal_name(signal).map_or(Ok(()), |name| write!(f, " ({name})"))
    }
}

/// Runs a command with the worker's empty stdin, and gives `sink` its output as it comes.
///
/// It returns when the command has ended, even if something that it started still holds its pipes.
pub fn execute(
    words: &[OsString],
    mut sink: impl FnMut(Stream, &[u8]) -> io::Result<()>,
) -> Result<(), TaskError> {
    let began = Instant::now();
    let mut child = start(words, |_| {})?;
    let mut pipes =
        Pipes::new([child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)]);
    let mut take = |index: usize, bytes: &[u8]| sink(Stream::BOTH[index], bytes);
    let mut follow = || {
        let mut checked = began;
        while pipes.is_open(0) || pipes.is_open(1) {
            pipes.read(None, &mut take)?;
            if checked.elapsed() >= TICK {
                checked = Instant::now();
                if child.try_wait()?.is_some() {
                    return pipes.drain(&mut take);
                }
            }
        }
        Ok(())
    };
    if let Err(cause) = follow() {
        _ = child.kill().and_then(|()| child.wait());
        return Err(TaskError::from(cause).context("cannot pass on the command's output"));
    }
    let status = child.wait()?;
    if status.success() { Ok(()) } else { Err(Exit::error(words, status, began)) }
}

/// Starts a program with pipes for stdout and stderr.
pub(super) fn start(
    words: &[OsString],
    prepare: impl FnOnce(&mut Command),
) -> Result<Child, TaskError> {
    use io::ErrorKind::*;
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    let mut command = Command::new(program);
    prepare(command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()));
    command.spawn().map_err(|cause| {
        let is_final = matches!(
            cause.kind(),
            NotFound | PermissionDenied | ArgumentListTooLong | InvalidInput
        );
        let error = TaskError::from(cause).context(format!("cannot run `{}`", program.display()));
        if is_final { error.permanent() } else { error }
    })
}
