//! The `taskyard` program. Each subcommand has a module.

#[cfg(unix)]
mod command;
mod completions;
mod dashboard;
#[cfg(unix)]
mod enqueue;
mod exit;
mod http;
#[cfg(unix)]
mod job_options;
mod manage;
mod output;
#[cfg(unix)]
mod run;
#[cfg(unix)]
mod serve;
mod store;
mod token;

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
    #[cfg(unix)]
    Serve(serve::Options),
    #[cfg(unix)]
    Enqueue(Box<enqueue::Options>),
    Jobs(Box<manage::jobs::Options>),
    Queues(manage::queues::Options),
    Schedules(manage::schedules::Options),
    Services(manage::services::Options),
    Dashboard(dashboard::Options),
    Copy(manage::copy::Options),
    Completions(completions::Options),
}

fn main() -> ExitCode {
    // Workers are forked only if nothing before this starts a thread or opens a file.
    taskyard::init();
    let ended = match Cli::parse().action {
        #[cfg(unix)]
        Action::Run(options) => run::main(&options),
        #[cfg(unix)]
        Action::Serve(options) => serve::main(&options),
        #[cfg(unix)]
        Action::Enqueue(options) => enqueue::main(&options),
        Action::Jobs(options) => manage::jobs::main(*options),
        Action::Queues(options) => manage::queues::main(options),
        Action::Schedules(options) => manage::schedules::main(options),
        Action::Services(options) => manage::services::main(&options),
        Action::Dashboard(options) => dashboard::main(&options),
        Action::Copy(options) => manage::copy::main(options),
        Action::Completions(options) => completions::main(&options),
    };
    ended.unwrap_or_else(|error| exit::explain(&error))
}
