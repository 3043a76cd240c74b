//! `taskyard copy`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;
use taskyard::Queue;

use crate::exit::Usage;
use crate::output::text::counted;
use crate::output::{Format, report};
use crate::store::{StoreOptions, variable};

/// Copy every job and schedule of a stopped store into an empty one
#[derive(Args)]
pub struct Options {
    /// The new store's path or URL [default: TASKYARD_TO]
    #[arg(long, value_name = "URL")]
    to: Option<OsString>,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    format: Format,
}

pub fn main(Options { to, store, format }: Options) -> anyhow::Result<ExitCode> {
    let missing = || Usage("name the new store with `--to`, or with TASKYARD_TO".into());
    let target = to.or_else(|| variable("TASKYARD_TO")).ok_or_else(missing)?;
    let source = store.open_existing()?;
    let jobs = source.copy_to(&Queue::open(target)?)?;
    let schedules = source.schedules()?.len() as u64;
    let summary = format!("copied {} and {}", counted(jobs, "job"), counted(schedules, "schedule"));
    report(format, &json!({ "jobs": jobs, "schedules": schedules }), [[summary]])?;
    Ok(ExitCode::SUCCESS)
}
