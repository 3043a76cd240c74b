//! `taskyard services`.

use std::iter;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use taskyard::ServiceInfo;

use crate::output::text::{relative, shortened, timestamp};
use crate::output::{Format, report};
use crate::store::StoreOptions;

/// List the services that run a store's jobs
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    format: Format,
}

/// Whether any of `services` is alive and would run such a job.
pub fn can_run(services: &[ServiceInfo], queue: &str, task: &str) -> bool {
    services.iter().any(|service| {
        !service.is_expired
            && service.queues.contains_key(queue)
            && service.tasks.iter().any(|known| known == task)
    })
}

pub fn main(options: &Options) -> anyhow::Result<ExitCode> {
    let queue = options.store.open_existing()?;
    let (services, now) = (queue.services()?, queue.now()?);
    let view = |service: &ServiceInfo| {
        json!({
            "id": service.id.to_string(),
            "host": service.host,
            "pid": service.pid,
            "queues": service.queues,
            "tasks": service.tasks,
            "running": service.running,
            "started_at": timestamp(service.started_at),
            "expires_at": timestamp(service.expires_at),
            "expired": service.is_expired,
        })
    };
    let row = |service: &ServiceInfo| {
        let queues = service.queues.iter().map(|(name, workers)| format!("{name} ({workers})"));
        let lease = if service.is_expired { "ended" } else { "ends" };
        [
            service.id.to_string(),
            service.host.clone(),
            service.pid.to_string(),
            relative(service.started_at, now),
            format!("{lease} {}", relative(service.expires_at, now)),
            service.running.to_string(),
            Vec::from_iter(queues).join(", "),
            shortened(&service.tasks.join(", "), 60),
        ]
    };
    let header = ["ID", "HOST", "PID", "STARTED", "LEASE", "RUNNING", "QUEUES (WORKERS)", "TASKS"];
    let rows = iter::once(header.map(String::from)).chain(services.iter().map(row));
    report(options.format, &Vec::from_iter(services.iter().map(view)), rows)?;
    Ok(ExitCode::SUCCESS)
}
