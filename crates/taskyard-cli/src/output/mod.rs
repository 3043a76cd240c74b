//! What the store's commands print: tables for people, and JSON for scripts.

pub mod text;
pub mod views;

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};

use anyhow::Context;
use clap::Args;
use serde::Serialize;
use tabwriter::TabWriter;

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
}

/// Standard output. Jobs' text that goes through it cannot control a terminal.
pub struct Printer {
    out: BufWriter<Stdout>,
    is_terminal: bool,
}

impl Printer {
    pub fn new() -> Self {
        Self { out: BufWriter::new(io::stdout()), is_terminal: io::stdout().is_terminal() }
    }

    /// Writes text as it is.
    pub fn write(&mut self, text: impl Display) -> anyhow::Result<()> {
        write!(self.out, "{text}").context(UNWRITABLE)
    }

    pub fn flush(&mut self) -> anyhow::Result<()> {
        self.out.flush().context(UNWRITABLE)
    }

    /// Writes a job's text as whole lines: exactly to a file or a pipe, and escaped to a terminal.
    pub fn payload(&mut self, lines: &str) -> anyhow::Result<()> {
        let end = if lines.is_empty() || lines.ends_with('\n') { "" } else { "\n" };
        let lines = if self.is_terminal { text::visible_lines(lines) } else { lines.into() };
        self.write(format_args!("{lines}{end}"))
    }

    /// Writes rows in columns. Each cell stays on its line.
    pub fn table<R: IntoIterator<Item: AsRef<str>>>(
        &mut self,
        rows: impl IntoIterator<Item = R>,
    ) -> anyhow::Result<()> {
        let mut columns = TabWriter::new(Vec::new());
        for row in rows {
            let cells = row.into_iter().map(|cell| text::visible(cell.as_ref()).into_owned());
            writeln!(columns, "{}", Vec::from_iter(cells).join("\t"))?;
        }
        let table = String::from_utf8(columns.into_inner()?)?;
        table.lines().try_for_each(|line| self.write(format_args!("{}\n", line.trim_end())))
    }

    /// Writes a value without a line break.
    pub fn json(&mut self, value: &impl Serialize) -> anyhow::Result<()> {
        let json = serde_json::to_string(value)?;
        if !self.is_terminal {
            return self.write(json);
        }
        // JSON has its own control characters only as spacing, and the others only within strings.
        json.chars().try_for_each(|c| match c {
            '\r' => self.write(' '),
            '\x7f'.. if text::is_unsafe(c) => self.write(format_args!("\\u{:04x}", u32::from(c))),
            _ => self.write(c),
        })
    }

    pub fn json_line(&mut self, value: &impl Serialize) -> anyhow::Result<()> {
        self.json(value)?;
        self.write('\n')
    }
}

const UNWRITABLE: &str = "cannot write to standard output";

/// Prints all that a command has to say: a value with `--json`, and otherwise a table.
pub fn report<R: IntoIterator<Item: AsRef<str>>>(
    format: Format,
    value: &impl Serialize,
    rows: impl IntoIterator<Item = R>,
) -> anyhow::Result<()> {
    let mut printer = Printer::new();
    if format.json { printer.json_line(value) } else { printer.table(rows) }?;
    printer.flush()
}

/// Says something on stderr, on one line.
pub fn note(message: impl Display) {
    let line = format!("taskyard: {}\n", text::visible(&message.to_string()));
    let _nowhere_to_report = io::stderr().write_all(line.as_bytes());
}
