//! Standard output and error, which jobs' output, messages and the progress bar share.
//!
//! The bar is drawn only where it covers nothing: never after output that ends within a line, nor
//! while the next program in a pipeline may be printing what it has just been given.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{env, fmt, mem};

use anyhow::Context;
use rustix::{process, termios};

use super::lock;
use crate::command::Stream;

const ERASE_LINE: &str = "\r\x1b[K";
const PIPELINE_DELAY: Duration = Duration::from_millis(500);

pub struct Console {
    /// Unbuffered, so that what has been written survives a kill.
    files: [File; 2],
    /// Whether stdout goes where stderr does.
    is_one_screen: bool,
    is_piped: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    bar: String,
    is_bar_shown: bool,
    is_within_line: bool,
    piped_at: Option<Instant>,
}

/// The sole use of the console. The bar comes back when it is dropped.
pub struct Screen<'a> {
    console: &'a Console,
    state: MutexGuard<'a, State>,
}

impl Console {
    pub fn new() -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        Ok(Self {
            is_one_screen: stdout.is_terminal() && stderr.is_terminal(),
            is_piped: stdout.metadata()?.file_type().is_fifo(),
            files: [stdout, stderr],
            state: Mutex::default(),
        })
    }

    /// Whether stderr is a terminal that can erase a line.
    pub fn can_draw(&self) -> bool {
        self.stderr().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb")
    }

    /// The terminal's width, unless another job has the terminal.
    pub fn columns(&self) -> Option<usize> {
        let is_behind =
            termios::tcgetpgrp(self.stderr()).is_ok_and(|front| front != process::getpgrp());
        let columns = termios::tcgetwinsize(self.stderr()).map_or(0, |size| size.ws_col.into());
        (!is_behind).then_some(if columns == 0 { 80 } else { columns })
    }

    pub fn hold(&self) -> Screen<'_> {
        Screen { console: self, state: lock(&self.state) }
    }

    /// Like `hold`, unless that would have to wait, perhaps for a reader that has been stopped.
    pub fn try_hold(&self) -> Option<Screen<'_>> {
        Some(Screen { console: self, state: self.state.try_lock().ok()? })
    }

    fn stderr(&self) -> &File {
        &self.files[Stream::Stderr as usize]
    }

    /// For what may be lost without harm.
    fn decorate(&self, text: &str) {
        let _closed = self.stderr().write_all(text.as_bytes());
    }
}

impl Screen<'_> {
    pub fn write(&mut self, stream: Stream, bytes: &[u8]) -> anyhow::Result<()> {
        let Some(&last) = bytes.last() else { return Ok(()) };
        if stream == Stream::Stderr || self.console.is_one_screen {
            self.erase_bar();
            self.state.is_within_line = last != b'\n';
        } else if self.console.is_piped {
            self.erase_bar();
            self.state.piped_at = Some(Instant::now());
        }
        (&self.console.files[stream as usize]).write_all(bytes).with_context(|| {
            let name = ["standard output", "standard error"][stream as usize];
            match fs::read_link(format!("/proc/self/fd/{}", stream as usize + 1)) {
                Ok(path) => format!("cannot write to {name} (`{}`)", path.display()),
                Err(_) => format!("cannot write to {name}"),
            }
        })
    }

    /// Prints a line of taskyard's own. Control characters from items and programs are escaped.
    pub fn say(&mut self, message: impl fmt::Display) {
        self.erase_bar();
        let mut line =
            String::from(if mem::take(&mut self.state.is_within_line) { "\n" } else { "" });
        line += "taskyard: ";
        for character in message.to_string().chars() {
            if character.is_control() {
                line.extend(character.escape_debug())
            } else {
                line.push(character)
            }
        }
        self.console.decorate(&(line + "\n"));
    }

    /// An empty text removes the bar.
    pub fn set_bar(&mut self, text: String) {
        if text.is_empty() {
            self.erase_bar();
        } else if self.state.is_bar_shown && text != self.state.bar {
            self.draw_bar(&text);
        }
        self.state.bar = text;
    }

    pub fn has_room_for_bar(&self) -> bool {
        !self.state.is_within_line
            && self.state.piped_at.is_none_or(|written| written.elapsed() > PIPELINE_DELAY)
    }

    fn draw_bar(&self, text: &str) {
        self.console.decorate(&format!("\r{text}\x1b[K"));
    }

    fn erase_bar(&mut self) {
        if mem::take(&mut self.state.is_bar_shown) {
            self.console.decorate(ERASE_LINE);
        }
    }
}

impl Drop for Screen<'_> {
    fn drop(&mut self) {
        if !self.state.is_bar_shown && !self.state.bar.is_empty() && self.has_room_for_bar() {
            self.draw_bar(&self.state.bar);
            self.state.is_bar_shown = true;
        }
    }
}
