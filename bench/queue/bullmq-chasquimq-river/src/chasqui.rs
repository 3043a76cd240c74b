use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer};
use chasquimq::{Bytes, Consumer, ConsumerConfig, Job, Producer, ProducerConfig};
use redis::AsyncCommands;
use redis::aio::MultiplexedConnection;
use tokio_util::sync::CancellationToken;

const QUEUE: &str = "bench";
const CONCURRENCY: usize = 300;
const BATCH_SIZE: usize = 1000;

struct Chasqui {
    url: String,
    producer: Producer<Email>,
    observer: MultiplexedConnection,
}

pub async fn open(args: &Args) -> Result<impl Peer> {
    let config = ProducerConfig { queue_name: QUEUE.into(), ..Default::default() };
    let observer = redis::Client::open(args.store.as_str())?;
    Ok(Chasqui {
        url: args.store.clone(),
        producer: Producer::connect(&args.store, config).await?,
        observer: observer.get_multiplexed_async_connection().await?,
    })
}

async fn handle(job: Job<Email>) -> Result<Bytes, chasquimq::HandlerError> {
    bench_queue_workloads::record(job.payload);
    Ok(Bytes::new())
}

impl Peer for Chasqui {
    async fn push(&mut self, job: Email) -> Result<()> {
        self.producer.add(job).await?;
        Ok(())
    }

    async fn push_bulk(&mut self, jobs: Vec<Email>) -> Result<()> {
        self.producer.add_bulk(jobs).await?;
        Ok(())
    }

    async fn start_worker(&mut self) -> Result<()> {
        let config = ConsumerConfig {
            queue_name: QUEUE.into(),
            concurrency: CONCURRENCY,
            batch: BATCH_SIZE,
            ack_batch: BATCH_SIZE,
            ack_idle_ms: 2,
            // Events cost two more writes for each job.
            events_enabled: false,
            ..Default::default()
        };
        let run = Consumer::new(&self.url, config).run(handle, CancellationToken::new());
        tokio::spawn(async { run.await.expect("the worker stopped") });
        Ok(())
    }

    /// An entry leaves the stream when it is acknowledged.
    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        let left: usize = self.observer.xlen(self.producer.stream_key()).await?;
        Ok(left == 0)
    }
}
