//! The service's stderr. Both events and what jobs print hold jobs' text, so both are escaped.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use tracing::level_filters::LevelFilter;

use crate::output::text::{visible, visible_lines};

/// A longer line is passed on in pieces.
const LONGEST_LINE: u64 = 64 << 10;

pub fn start(level: LevelFilter) {
    tracing_subscriber::fmt()
        .with_max_level(level)
        .with_target(false)
        .with_ansi(false)
        .with_writer(|| OneLine)
        .init();
}

/// The subscriber writes each event with one call.
struct OneLine;

impl Write for OneLine {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = format!("{}\n", visible(String::from_utf8_lossy(event).trim_end()));
        let _nowhere_to_report = io::stderr().write_all(line.as_bytes());
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Passes on what jobs print. Dropping it waits for the rest, once the file has been closed.
pub struct Relay(Receiver<()>);

impl Relay {
    pub fn start() -> io::Result<(Self, File)> {
        let ((reader, writer), (running, ended)) = (io::pipe()?, mpsc::channel());
        let pass_on = move || {
            let (mut reader, mut line, _running) = (BufReader::new(reader), Vec::new(), running);
            while reader
                .by_ref()
                .take(LONGEST_LINE)
                .read_until(b'\n', &mut line)
                .is_ok_and(|read| read > 0)
            {
                let text = String::from_utf8_lossy(&line);
                let shown = format!("{}\n", visible_lines(text.trim_end_matches(['\r', '\n'])));
                let _nowhere_to_report = io::stderr().write_all(shown.as_bytes());
                line.clear();
            }
        };
        thread::Builder::new().name("log".into()).spawn(pass_on)?;
        Ok((Self(ended), OwnedFd::from(writer).into()))
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        let _closed_or_stuck = self.0.recv_timeout(Duration::from_secs(1));
    }
}
