//! `taskyard completions`.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use clap::{Args, CommandFactory};
use clap_complete::Shell;

/// Print the script that completes taskyard's commands and options in a shell
#[derive(Args)]
pub struct Options {
    shell: Shell,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    // `generate` panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(options.shell, &mut crate::Cli::command(), "taskyard", &mut script);
    io::stdout().write_all(&script).context("cannot write to standard output")?;
    Ok(ExitCode::SUCCESS)
}
