//! `taskyard serve`: a service whose tasks are the programs that a configuration file declares.

mod api;
mod log;
mod monitoring;
mod program;

use std::process::ExitCode;

use clap::Args;
use taskyard::{ErrorKind, Output, Queue, Service};
use tracing::level_filters::LevelFilter;

use crate::exit::{self, Usage};
use crate::http;
use crate::output::text::counted;
use crate::store::StoreOptions;
use crate::token::{self, TokenOptions};
use program::Tasks;

/// Run the commands, workers and schedules that a configuration file declares
#[derive(Args)]
pub struct Options {
    /// End once no job is ready, running or waiting for a retry
    #[arg(long)]
    drain: bool,
    /// Offer /health, /metrics and, with a token, the JSON API; a port alone is on 127.0.0.1
    #[arg(long, value_name = "[HOST:]PORT")]
    listen: Option<String>,
    #[command(flatten)]
    token: TokenOptions,
    /// Log at most this much: off, error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
    #[command(flatten)]
    store: StoreOptions,
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let missing =
        || Usage("there is no taskyard.yml here; name the configuration with `--config`".into());
    let config = options.store.config()?.ok_or_else(missing)?;
    let tasks = program::declared_in(&config)?;
    anyhow::ensure!(
        !tasks.is_empty(),
        "the configuration declares no task with a `command` or a `worker`"
    );
    if options.listen.is_none() && options.token.token_file.is_some() {
        return Err(Usage("`--token-file` is for the API, which needs `--listen`".into()).into());
    }
    let listen = |address| {
        anyhow::Ok((options.token.read()?, http::bind(address)?, monitoring::install_recorder()?))
    };
    let listening = options.listen.as_deref().map(listen).transpose()?;
    log::start(options.log_level);

    let queue = config.open_queue()?;
    let dead_before = queue.counts()?.dead;
    let (_relay, stderr) = log::Relay::start()?;
    let directory = config.directory().to_owned();
    let builder = config.builder(&queue).only_declared().workers(move |pool| {
        // Workers need neither the arguments, which may have a password and show in `ps`, nor the token.
        let pool = pool.args(["serve"]).env(token::VARIABLE, "").current_dir(&directory);
        pool.stderr(stderr.try_clone().map_or(Output::Discard, Output::File))
    });
    let service =
        tasks.iter().fold(builder, |builder, (name, task)| builder.declare(name, task.clone()));
    let service = service.start()?;
    let signals = service.obey_signals()?;
    announce(&queue, &tasks)?;

    let mut _runtime = None;
    if let Some((token, listener, recorder)) = listening {
        let api = if token.is_some() { "on" } else { "off, for lack of a token" };
        tracing::info!("listening on http://{} (the API is {api})", listener.local_addr()?);
        let routes =
            monitoring::routes(&service, recorder.clone()).merge(api::routes(&queue, tasks, token));
        let runtime = _runtime.insert(http::runtime()?);
        runtime.spawn(monitoring::keep_up(recorder));
        runtime.spawn(http::serve(listener, routes));
    }
    run(&service, options.drain)?;
    if let Some(signal) = signals.signal() {
        return Ok(exit::by_signal(signal));
    }
    let died = queue.counts()?.dead.saturating_sub(dead_before);
    anyhow::ensure!(
        died == 0,
        "{} died; see `taskyard jobs list --state dead`",
        counted(died, "job")
    );
    Ok(ExitCode::SUCCESS)
}

fn announce(queue: &Queue, tasks: &Tasks) -> anyhow::Result<()> {
    tracing::info!("serving {}", Vec::from_iter(tasks.keys().map(String::as_str)).join(", "));
    for info in queue.queues()? {
        for (task, counts) in info.tasks.iter().filter(|(task, _)| !tasks.contains_key(*task)) {
            if counts.ready > 0 {
                let (jobs, queue) = (counted(counts.ready, "job"), &info.name);
                tracing::warn!(
                    "task `{task}` is not declared; leaving {jobs} in queue `{queue}` to other services"
                );
            }
        }
    }
    Ok(())
}

fn run(service: &Service, until_drained: bool) -> Result<(), taskyard::Error> {
    if !until_drained {
        return service.run_until_signal();
    }
    match service.drain() {
        Err(error) if error.kind() != ErrorKind::Stopped => Err(error),
        _ => service.shutdown(),
    }
}
