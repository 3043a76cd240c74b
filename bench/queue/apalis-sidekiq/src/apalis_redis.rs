use std::time::Duration;

use anyhow::Result;
use apalis::prelude::*;
use apalis_redis::{Client, Config, RedisStorage};
use bench_queue_workloads::{Args, Email, Peer};
use redis::AsyncCommands;
use redis::aio::ConnectionManagerConfig;

const BATCH_SIZE: usize = 2000;
const POLL_INTERVAL: Duration = Duration::from_millis(10);

struct Apalis(RedisStorage<Email>);

pub async fn open(args: &Args) -> Result<impl Peer> {
    // A reply that comes too late would stop the worker for good.
    let patient = ConnectionManagerConfig::new().set_response_timeout(None);
    let client = Client::open(args.store.as_str())?;
    let connection = client.get_connection_manager_with_config(patient).await?;
    // Events would not wake the worker: none is published for a "scheduled" job.
    let config = Config::default()
        .queue("bench")
        .batch_size(BATCH_SIZE)
        .lock_tasks(false)
        .emit_events(false);
    Ok(Apalis(RedisStorage::new(connection).with_config(config)))
}

impl Peer for Apalis {
    async fn push(&mut self, job: Email) -> Result<()> {
        Ok(self.0.push(job).await?)
    }

    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        Ok(self.0.push_bulk(jobs).await?)
    }

    async fn start_worker(&mut self) -> Result<()> {
        // apalis files every new job under "scheduled", and its fetch script fails when
        // 8000 are due at once. Move the backlog to the ready list on its behalf.
        let config = self.0.get_config().clone();
        let redis = self.0.get_connection();
        let due: Vec<String> = redis.zrange(config.scheduled_jobs_set(), 0, -1).await?;
        if !due.is_empty() {
            let () = redis.rpush(config.active_jobs_list(), due).await?;
            let () = redis.del(config.scheduled_jobs_set()).await?;
        }

        let worker = WorkerBuilder::new("bench")
            .backend(self.0.clone().poll_with_interval(POLL_INTERVAL))
            .build(async |job: Email| bench_queue_workloads::record(job));
        tokio::spawn(async { worker.run().await.expect("the worker stopped") });
        Ok(())
    }

    async fn acknowledged(&mut self, jobs: usize) -> Result<bool> {
        let key = self.0.get_config().done_jobs_set();
        let done: usize = self.0.get_connection().scard(key).await?;
        Ok(done == jobs)
    }
}
