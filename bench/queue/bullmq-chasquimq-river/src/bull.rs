use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer};
use bullmq::options::RedisConnectionOptions;
use bullmq::types::RemoveOnFinish;
use bullmq::worker::CancellationToken;
use bullmq::{BulkJob, Job, Queue, QueueOptions, Worker, WorkerOptions};
use serde::Deserialize;
use serde_json::Value;

const QUEUE: &str = "bench";
const CONCURRENCY: usize = 100;

struct Bull {
    connection: RedisConnectionOptions,
    queue: Queue,
}

pub async fn open(args: &Args) -> Result<impl Peer> {
    let connection = RedisConnectionOptions::new().url(&args.store);
    let options = QueueOptions::new().connection(connection.clone());
    let queue = Queue::with_options(QUEUE, options).await?;
    Ok(Bull { connection, queue })
}

async fn handle(job: Job, _cancelled: CancellationToken) -> bullmq::Result<Value> {
    bench_queue_workloads::record(Email::deserialize(job.data())?);
    Ok(Value::Null)
}

impl Peer for Bull {
    async fn push(&mut self, job: Email) -> Result<()> {
        self.queue.add("email", job).await?;
        Ok(())
    }

    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        let jobs = jobs.into_iter().map(|job| BulkJob::new("email", job));
        self.queue.add_bulk(jobs.collect()).await?;
        Ok(())
    }

    async fn start_worker(&mut self) -> Result<()> {
        let options = WorkerOptions {
            connection: self.connection.clone(),
            concurrency: CONCURRENCY,
            remove_on_complete: Some(RemoveOnFinish::Bool(true)),
            ..Default::default()
        };
        let worker = Worker::with_options(QUEUE, handle, options).await?;
        // The worker's events pile up in memory unless they are read.
        tokio::spawn(async move { while worker.next_event().await.is_some() {} });
        Ok(())
    }

    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        let counts = self.queue.get_job_counts().await?;
        Ok(counts.waiting + counts.active + counts.delayed + counts.failed == 0)
    }
}
