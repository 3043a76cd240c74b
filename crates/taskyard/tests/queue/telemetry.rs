//! What a subscriber learns of stored jobs.

use std::fs::{self, File};

use taskyard::task;
use tracing::Level;

use crate::support::{Yard, await_that};

#[task]
fn complain() -> anyhow::Result<()> {
    tracing::warn!("no stock");
    anyhow::ensure!(taskyard::attempt() > 1, "not yet");
    Ok(())
}

#[test]
fn a_jobs_events_carry_its_id_task_and_attempt_even_at_a_quiet_level() {
    let yard = Yard::new();
    let log = File::create(yard.path("log")).unwrap();
    let subscriber =
        tracing_subscriber::fmt().with_max_level(Level::WARN).with_target(false).with_ansi(false);
    let _subscribed = tracing::subscriber::set_default(subscriber.with_writer(log).finish());
    let id = yard.queue.enqueue(complain::job()).unwrap();
    let _service = yard.start();
    for line in [
        format!("job{{id={id} task=\"complain\" attempt=1}}: no stock"),
        format!("failed: not yet queue=\"default\" task=\"complain\" job={id} attempt=1"),
        format!("job{{id={id} task=\"complain\" attempt=2}}: no stock"),
    ] {
        await_that(&line, || fs::read_to_string(yard.path("log")).unwrap().contains(&line));
    }
}
