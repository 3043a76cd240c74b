//! The parent's end of [`frames`]: it keeps each job's output together, or prints whole lines.

use std::collections::HashMap;
use std::io::{self, PipeReader};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::{mem, thread};

use anyhow::{Context, anyhow};

use super::console::Console;
use super::frames::{self, Kind};
use super::lock;
use super::spool::{Capture, Spool};
use crate::command::{Stream, unread_bytes, wait_readable};

/// A longer line is printed in pieces.
const LONGEST_LINE: usize = 1 << 20;

pub struct Collector {
    pipe: PipeReader,
    console: Arc<Console>,
    is_by_line: bool,
    state: Mutex<State>,
    /// Apart from `state`, which is held for as long as a slow reader holds up a line.
    trouble: Mutex<Trouble>,
}

#[derive(Default)]
struct State {
    buffer: Vec<u8>,
    /// By sender and stream. Line by line, `start` holds an unfinished line.
    captures: HashMap<u64, [Capture; 2]>,
    spool: Spool,
    /// Some output has been lost, so no job is done any more.
    is_broken: bool,
}

#[derive(Default)]
struct Trouble {
    error: Option<anyhow::Error>,
    waker: Option<Waker>,
}

impl Collector {
    pub fn start(
        pipe: PipeReader,
        console: Arc<Console>,
        is_by_line: bool,
    ) -> io::Result<Arc<Self>> {
        let (state, trouble) = Default::default();
        let collector = Arc::new(Self { pipe, console, is_by_line, state, trouble });
        let this = Arc::clone(&collector);
        thread::Builder::new().name("output".into()).spawn(move || {
            while wait_readable(&this.pipe).unwrap_or(false) {
                this.catch_up(&mut lock(&this.state));
            }
        })?;
        Ok(collector)
    }

    /// Ready with the error once output could not be kept or printed.
    pub fn poll_trouble(&self, waker: &Waker) -> Poll<anyhow::Error> {
        let mut trouble = lock(&self.trouble);
        trouble.waker = Some(waker.clone());
        trouble.error.take().map_or(Poll::Pending, Poll::Ready)
    }

    /// Prints what is left of the output of a job that has ended.
    pub fn print(&self, number: u64) -> anyhow::Result<()> {
        let Some(captures) = self.take(number)? else { return Ok(()) };
        self.replay(&captures)?;
        self.release(&mut lock(&self.state), captures);
        Ok(())
    }

    /// Forgets it instead.
    pub fn discard(&self, number: u64) -> anyhow::Result<()> {
        let captures = self.take(number)?.unwrap_or_default();
        self.release(&mut lock(&self.state), captures);
        Ok(())
    }

    /// Prints what long-lived programs have logged as they ended.
    pub fn finish(&self) -> anyhow::Result<()> {
        self.take(0).map(drop)
    }

    /// A job's frames were sent before it ended, but the thread may not have read them yet.
    fn take(&self, number: u64) -> anyhow::Result<Option<[Capture; 2]>> {
        let mut state = lock(&self.state);
        self.catch_up(&mut state);
        if state.is_broken {
            return Err(lock(&self.trouble).error.take().unwrap_or(anyhow!("output was lost")));
        }
        Ok(state.captures.remove(&number))
    }

    fn replay(&self, captures: &[Capture; 2]) -> anyhow::Result<()> {
        let mut screen = self.console.hold();
        let mut streams = Stream::BOTH.into_iter().zip(captures);
        streams
            .try_for_each(|(stream, capture)| capture.replay(|bytes| screen.write(stream, bytes)))
    }

    fn release(&self, state: &mut State, captures: [Capture; 2]) {
        if !self.is_by_line {
            captures.into_iter().for_each(|capture| state.spool.release(capture));
        }
    }

    /// After an error the pipe is still emptied, so that no worker hangs in a write.
    fn catch_up(&self, state: &mut State) {
        let mut buffer = mem::take(&mut state.buffer);
        let read = unread_bytes(&self.pipe, &mut buffer).context("cannot read the jobs' output");
        let mut frames = frames::parse(if state.is_broken { &[] } else { &buffer });
        let accept = |(sender, kind, bytes)| self.accept(state, sender, kind, bytes);
        if let Err(error) = read.and_then(|_| frames.try_for_each(accept)) {
            state.is_broken = true;
            let mut trouble = lock(&self.trouble);
            trouble.error = Some(error);
            trouble.waker.take().into_iter().for_each(Waker::wake);
        }
        drop(frames);
        state.buffer = buffer;
    }

    fn accept(
        &self,
        state: &mut State,
        sender: u64,
        kind: Kind,
        bytes: &[u8],
    ) -> anyhow::Result<()> {
        let Kind::Output(stream) = kind else {
            let earlier = state.captures.remove(&sender).unwrap_or_default();
            let printed = if self.is_by_line { self.replay(&earlier) } else { Ok(()) };
            self.release(state, earlier);
            return printed;
        };
        let captures = state.captures.entry(sender).or_default();
        let capture = &mut captures[stream as usize];
        if !self.is_by_line {
            return state.spool.append(capture, bytes);
        }
        let line = &mut capture.start;
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map(|at| line.len() + at + 1);
        line.extend(bytes);
        if let Some(whole) = whole.or((line.len() > LONGEST_LINE).then_some(line.len())) {
            self.console.hold().write(stream, line.drain(..whole).as_slice())?;
        }
        if captures.iter().all(|capture| capture.start.is_empty()) {
            state.captures.remove(&sender);
        }
        Ok(())
    }
}
