//! The `taskyard` program. Each subcommand has a module.

#[cfg(unix)]
mod command;
mod completions;
mod exit;
#[cfg(unix)]
mod run;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Runs work in supervised worker processes.
#[derive(Parser)]
#[command(name = "taskyard", version, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    #[cfg(unix)]
    Run(Box<run::Options>),
    Completions(completions::Options),
}

fn main() -> ExitCode {
    // Workers are forked only if nothing before this starts a thread or opens a file.
    taskyard::init();
    let ended = match Cli::parse().action {
        #[cfg(unix)]
        Action::Run(options) => run::main(&options),
        Action::Completions(options) => completions::main(&options),
    };
    ended.unwrap_or_else(|error| exit::explain(&error))
}
