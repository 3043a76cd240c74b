use std::path::Path;

use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer};
use effectum::{Job, JobRunner, Queue, RunningJob, Worker};

const MAX_CONCURRENCY: u16 = 1000;
const MIN_CONCURRENCY: u16 = 500;

struct Effectum {
    queue: Queue,
    worker: Option<Worker>,
}

fn job(email: &Email) -> Result<Job> {
    Ok(Job::builder("email").json_payload(email)?.build())
}

async fn handle(job: RunningJob, _context: ()) -> Result<(), effectum::Error> {
    job.json_payload().map(bench_queue_workloads::record)
}

impl Peer for Effectum {
    async fn push(&mut self, email: Email) -> Result<()> {
        self.queue.add_job(job(&email)?).await?;
        Ok(())
    }

    async fn push_bulk(&mut self, emails: Vec<Email>) -> Result<()> {
        let jobs = emails.iter().map(job).collect::<Result<_>>()?;
        self.queue.add_jobs(jobs).await?;
        Ok(())
    }

    async fn start_worker(&mut self) -> Result<()> {
        let worker = Worker::builder(&self.queue, ())
            .min_concurrency(MIN_CONCURRENCY)
            .max_concurrency(MAX_CONCURRENCY)
            .jobs([JobRunner::builder("email", handle).build()]);
        self.worker = Some(worker.build().await?);
        Ok(())
    }

    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        let active = self.queue.num_active_jobs().await?;
        Ok(active.pending + active.running == 0)
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse()?;
    // effectum sets the pragma "journal", which SQLite ignores. WAL mode is stored in
    // the file, so setting it beforehand gives effectum the mode it means to use.
    let file = rusqlite::Connection::open(&args.store)?;
    file.pragma_update_and_check(None, "journal_mode", "wal", |_| Ok(()))?;
    drop(file);
    let queue = Queue::new(Path::new(&args.store)).await?;
    bench_queue_workloads::measure(Effectum { queue, worker: None }, &args).await
}
