//! Exit statuses: 1 for a failure, 2 for wrong usage, and 128 + N for signal N.

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

use crate::output::text::visible_lines;

const SIGPIPE: i32 = 13;

/// A mistake on the command line that its parser cannot see.
#[derive(Debug)]
pub struct Usage(pub String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn by_signal(signal: i32) -> ExitCode {
    ExitCode::from(128 + signal as u8)
}

/// Whether the reader of stdout has gone.
pub fn is_unread(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

/// Prints the error that has ended the program, unless it is only that the reader has gone.
pub fn explain(error: &anyhow::Error) -> ExitCode {
    if is_unread(error) {
        return by_signal(SIGPIPE);
    }
    let message = format!("taskyard: {error:#}");
    let _nowhere_to_report = writeln!(io::stderr(), "{}", visible_lines(&message));
    ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
}
