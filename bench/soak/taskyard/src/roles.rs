//! The producer, the services and their one task.

use std::time::Duration;
use std::{process, thread};

use anyhow::{Result, ensure};
use taskyard::{Output, Queue, Service, task};

use crate::ledger::{Ledger, tag_of};

pub const LEASE: Duration = Duration::from_secs(2);
const BATCH: u64 = 20;
const PAUSE: Duration = Duration::from_millis(20);

#[task(backoff = "20ms", timeout = "2s")]
fn step(ledger: &mut Ledger, producer: usize, number: u64) -> Result<()> {
    ledger.note('+', producer, number)?;
    match (number % 2000, taskyard::attempt()) {
        (300, 1) => process::abort(),
        (600, 1) => panic!("on purpose"),
        (900, 1) => thread::sleep(Duration::MAX),
        (number, attempt) => ensure!(number % 100 != 50 || attempt > 1, "on purpose"),
    }
    Ok(ledger.note('-', producer, number)?)
}

pub fn serve(store: &str, ledger: &str) -> Result<()> {
    let service = Service::builder(&Queue::open(store)?).concurrency(2).lease(LEASE);
    let service = service.context(ledger.to_owned()).workers(|pool| pool.stderr(Output::Discard));
    Ok(service.start()?.run_until_signal()?)
}

/// Prints how many jobs have been acknowledged, after each batch.
pub fn produce(store: &str, producer: usize) -> Result<()> {
    let queue = Queue::open(store)?;
    let job = |number| match tag_of(producer, number) {
        Some(tag) => step::job(producer, number).tag(tag),
        None => step::job(producer, number),
    };
    let mut acknowledged = 0;
    loop {
        queue.enqueue_all((acknowledged..acknowledged + BATCH).map(job))?;
        acknowledged += BATCH;
        println!("{acknowledged}");
        thread::sleep(PAUSE);
    }
}
