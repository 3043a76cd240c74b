use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_sqlite::{Config, SqliteConnectOptions, SqlitePoolOptions, SqliteStorage};
use bench_queue_workloads::{Args, Email, Peer};
use futures::StreamExt;
use sqlx::sqlite::{SqliteJournalMode, SqliteSynchronous};
use tokio::task::JoinHandle;

const BATCH_SIZE: usize = 2000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

struct Apalis {
    storage: SqliteStorage<Email>,
    wake: Strategy,
}

pub async fn open(args: &Args) -> Result<impl Peer> {
    let full = args.workload == "sqlite-enqueue-full";
    // `SqliteStorage::setup` sets its pragmas on whichever pooled connection it is handed.
    // Here they go on every connection, and the schema comes from the bare migrations.
    let options = SqliteConnectOptions::new()
        .filename(&args.store)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(match args.peer.as_str() {
            "apalis-sync-off" => SqliteSynchronous::Off,
            _ if full => SqliteSynchronous::Full,
            _ => SqliteSynchronous::Normal,
        })
        .pragma("temp_store", "MEMORY")
        .pragma("cache_size", "64000")
        .pragma("journal_size_limit", "67108864");

    // The update hook only helps an idle worker, and only inside the producer's process.
    let (pool, wake) = if args.workload == "sqlite-latency" && args.peer == "apalis" {
        let (pool, inserts) = SqliteStorage::connect_with_callback(&args.store)?;
        pool.set_connect_options(options);
        (pool, Strategy::new().stream(inserts.ready_chunks(BATCH_SIZE)))
    } else {
        let mut pool = SqlitePoolOptions::new().test_before_acquire(false);
        if full {
            // Producers then wait their turn in the pool, not in SQLite's busy handler.
            pool = pool.max_connections(1);
        }
        (pool.connect_with(options).await?, Strategy::new())
    };
    SqliteStorage::migrations().run(&pool).await?;
    // With this index SQLite plans each acknowledgement as a scan of every job the
    // worker has ever taken, and a drain takes quadratic time.
    sqlx::query("DROP INDEX LIdx").execute(&pool).await?;

    let config = Config::default().queue("bench").batch_size(BATCH_SIZE).lock_tasks(false);
    Ok(Apalis {
        storage: SqliteStorage::new(&pool).with_config(config),
        wake: wake.interval(POLL_INTERVAL),
    })
}

impl Peer for Apalis {
    async fn push(&mut self, job: Email) -> Result<()> {
        Ok(self.storage.push(job).await?)
    }

    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        Ok(self.storage.push_bulk(jobs).await?)
    }

    fn spawn_producer(&self, jobs: Vec<Email>) -> JoinHandle<Result<()>> {
        let mut storage = self.storage.clone();
        tokio::spawn(async move {
            for job in jobs {
                storage.push(job).await?;
            }
            Ok(())
        })
    }

    async fn start_worker(&mut self) -> Result<()> {
        let worker = WorkerBuilder::new("bench")
            .backend(self.storage.clone().poll_with_strategy(self.wake.clone()))
            .build(async |job: Email| bench_queue_workloads::record(job));
        tokio::spawn(async { worker.run().await.expect("the worker stopped") });
        Ok(())
    }

    async fn acknowledged(&mut self, jobs: usize) -> Result<bool> {
        let done: i64 = sqlx::query_scalar("SELECT count(*) FROM Jobs WHERE status = 'Done'")
            .fetch_one(self.storage.pool())
            .await?;
        Ok(done as usize == jobs)
    }
}
