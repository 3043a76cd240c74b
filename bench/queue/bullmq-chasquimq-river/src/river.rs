use std::convert::Infallible;

use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer};
use riverqueue::migrate::SqliteMigrator;
use riverqueue::sqlx::sqlite::{
    SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous,
};
use riverqueue::sqlx::{self, SqlitePool};
use riverqueue::{
    Client, FETCH_COOLDOWN_MIN, Job, JobArgs, QUEUE_DEFAULT, QueueConfig, WorkContext, WorkOutcome,
    Workers,
};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;

const MAX_WORKERS: usize = 2000;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct EmailArgs(Email);

impl JobArgs for EmailArgs {
    const KIND: &'static str = "email";
}

struct River {
    client: Client,
    pool: SqlitePool,
}

async fn handle(_context: WorkContext, job: Job<EmailArgs>) -> Result<WorkOutcome, Infallible> {
    bench_queue_workloads::record(job.args.0);
    Ok(WorkOutcome::Complete)
}

pub async fn open(args: &Args) -> Result<impl Peer> {
    let options = SqliteConnectOptions::new()
        .filename(&args.store)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(match args.workload.as_str() {
            "sqlite-enqueue-full" => SqliteSynchronous::Full,
            _ => SqliteSynchronous::Normal,
        })
        .pragma("temp_store", "MEMORY")
        .pragma("cache_size", "64000");
    // With one connection, writers wait their turn in the pool, not in SQLite's busy handler.
    let pool = SqlitePoolOptions::new()
        .max_connections(1)
        .test_before_acquire(false)
        .connect_with(options)
        .await?;
    SqliteMigrator::new(pool.clone()).migrate_up().await?;

    let mut workers = Workers::new();
    workers.add_fn(handle)?;
    let queue = QueueConfig::new(MAX_WORKERS).with_fetch_cooldown(FETCH_COOLDOWN_MIN);
    // One client inserts and works, so an insert wakes the worker in memory.
    let client =
        Client::builder(pool.clone()).workers(workers).queue(QUEUE_DEFAULT, queue).build()?;
    Ok(River { client, pool })
}

impl Peer for River {
    async fn push(&mut self, job: Email) -> Result<()> {
        self.client.insert(EmailArgs(job)).await?;
        Ok(())
    }

    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        let jobs = jobs.into_iter().map(EmailArgs);
        self.client.insert_many::<EmailArgs, _>(jobs).await?;
        Ok(())
    }

    fn spawn_producer(&self, jobs: Vec<Email>) -> JoinHandle<Result<()>> {
        let client = self.client.clone();
        tokio::spawn(async move {
            for job in jobs {
                client.insert(EmailArgs(job)).await?;
            }
            Ok(())
        })
    }

    async fn start_worker(&mut self) -> Result<()> {
        let mut run = self.client.start()?;
        tokio::spawn(async move { run.wait().await.expect("the worker stopped") });
        Ok(())
    }

    /// Looks for unfinished jobs through an index: a count would hold up the only connection.
    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        let query = "SELECT NOT EXISTS (SELECT 1 FROM river_job WHERE state IN
            ('available', 'cancelled', 'discarded', 'pending', 'retryable', 'running', 'scheduled'))";
        Ok(sqlx::query_scalar(query).fetch_one(&self.pool).await?)
    }
}
