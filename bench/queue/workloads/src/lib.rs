//! The workloads of stored jobs, for every Rust driver and any store.

mod ledger;

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::sleep;

const BATCH: usize = 1000;
const PRODUCERS: usize = 16;

/// A job's arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Email {
    /// Numbers the jobs from zero.
    pub n: usize,
    /// An address.
    pub to: String,
}

fn email(n: usize) -> Email {
    Email { n, to: "someone@example.com".into() }
}

/// The whole body of a job, in any process: it notes when it started.
pub fn record(job: Email) {
    ledger::note_start(job.n);
}

/// A job queue under test.
#[allow(async_fn_in_trait)]
pub trait Peer {
    /// Stores one job.
    async fn push(&mut self, job: Email) -> Result<()>;

    /// A peer without a bulk API is filled one job at a time.
    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        for job in jobs {
            self.push(job).await?;
        }
        Ok(())
    }

    /// Starts a task that pushes `jobs` one at a time, awaiting each.
    fn spawn_producer(&self, _jobs: Vec<Email>) -> JoinHandle<Result<()>> {
        tokio::spawn(async { bail!("this driver has no concurrent producers") })
    }

    /// Begins to run jobs.
    async fn start_worker(&mut self) -> Result<()>;

    /// Whether the store shows all `jobs` jobs as finished.
    async fn acknowledged(&mut self, jobs: usize) -> Result<bool>;

    /// Prints any further figures, and ends what the driver has started.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A driver's arguments: `WORKLOAD DRIVER JOBS STORE`.
pub struct Args {
    /// Such as `sqlite-drain`.
    pub workload: String,
    /// The driver's name.
    pub peer: String,
    /// How many jobs to run.
    pub jobs: usize,
    /// A file or a URL.
    pub store: String,
}

impl Args {
    /// Reads this process's arguments.
    pub fn parse() -> Result<Self> {
        let args: Vec<String> = std::env::args().skip(1).collect();
        let Ok([workload, peer, jobs, store]) = <[String; 4]>::try_from(args) else {
            bail!("arguments: WORKLOAD DRIVER JOBS STORE");
        };
        Ok(Self { workload, peer, jobs: jobs.parse()?, store })
    }
}

/// Runs the workload, checks that each job ran exactly once, prints the figure and exits.
pub async fn measure(mut peer: impl Peer, args: &Args) -> Result<()> {
    let jobs = args.jobs;
    let (_, kind) = args.workload.split_once('-').unwrap_or_default();
    ledger::create(jobs);

    let began = Instant::now();
    fill(&mut peer, kind, jobs).await?;
    let filling = began.elapsed();

    peer.start_worker().await?;
    let sent = if kind == "latency" { trickle(&mut peer, jobs).await? } else { Vec::new() };
    while ledger::runs() < jobs || !peer.acknowledged(jobs).await? {
        sleep(Duration::from_millis(2)).await;
    }
    let end = ledger::now();

    let (distinct, runs) = (ledger::starts().filter(|&at| at > 0).count(), ledger::runs());
    ensure!(distinct == jobs && runs == jobs, "{distinct} of {jobs} jobs ran, in {runs} runs");
    let rate = |time: Duration| println!("{:.0}\tjobs/s", jobs as f64 / time.as_secs_f64());
    match kind {
        "latency" => {
            let mut waits: Vec<_> =
                ledger::starts().zip(sent).map(|(at, sent)| at - sent).collect();
            waits.sort();
            println!("{:.3}\tms", waits[jobs / 2] as f64 / 1e6);
        }
        "drain" => rate(Duration::from_nanos(end - ledger::starts().min().unwrap_or(end))),
        _ => rate(filling),
    }
    peer.finish()?;
    // Some peers' workers never wind down.
    std::process::exit(0)
}

async fn fill(peer: &mut impl Peer, kind: &str, jobs: usize) -> Result<()> {
    match kind {
        "enqueue" => {
            for n in 0..jobs {
                peer.push(email(n)).await?;
            }
        }
        "enqueue-full" => {
            let producers: Vec<_> = (0..PRODUCERS)
                .map(|first| (first..jobs).step_by(PRODUCERS).map(email).collect())
                .map(|share| peer.spawn_producer(share))
                .collect();
            for producer in producers {
                producer.await??;
            }
        }
        "enqueue-bulk" | "drain" => {
            for first in (0..jobs).step_by(BATCH) {
                peer.push_bulk((first..jobs.min(first + BATCH)).map(email).collect()).await?;
            }
        }
        "latency" => {}
        _ => bail!("unknown workload `{kind}`"),
    }
    Ok(())
}

/// Sends jobs to an idle worker, and returns when it began to send each.
async fn trickle(peer: &mut impl Peer, jobs: usize) -> Result<Vec<u64>> {
    let mut sent = Vec::new();
    sleep(Duration::from_millis(500)).await;
    for n in 0..jobs {
        // Uneven pauses keep the producer out of step with a polling worker.
        sleep(Duration::from_millis(10 + n as u64 * 7 % 11)).await;
        sent.push(ledger::now());
        peer.push(email(n)).await?;
        while ledger::runs() <= n {
            sleep(Duration::from_millis(2)).await;
        }
    }
    Ok(sent)
}
