use anyhow::Result;
use bench_queue_workloads::{Args, Email, Peer};
use sidekiq::{Processor, ProcessorConfig, RedisConnectionManager, RedisPool, Worker};

const WORKERS: usize = 100;

struct Handler;

#[async_trait::async_trait]
impl Worker<Email> for Handler {
    async fn perform(&self, job: Email) -> sidekiq::Result<()> {
        bench_queue_workloads::record(job);
        Ok(())
    }
}

struct Sidekiq {
    producer: RedisPool,
    fetcher: RedisPool,
}

async fn pool(url: &str, size: usize) -> Result<RedisPool> {
    let builder = RedisPool::builder()
        .max_size(size as u32)
        .min_idle(size as u32)
        // Saves a PING on each use of a connection.
        .test_on_check_out(false);
    Ok(builder.build(RedisConnectionManager::new(url)?).await?)
}

pub async fn open(args: &Args) -> Result<impl Peer> {
    Ok(Sidekiq {
        producer: pool(&args.store, 1).await?,
        // Spare connections for the scheduler and the heartbeat.
        fetcher: pool(&args.store, WORKERS + 4).await?,
    })
}

impl Peer for Sidekiq {
    async fn push(&mut self, job: Email) -> Result<()> {
        Ok(Handler::perform_async(&self.producer, job).await?)
    }

    async fn start_worker(&mut self) -> Result<()> {
        let mut processor = Processor::new(self.fetcher.clone(), vec!["default".into()])
            .with_config(ProcessorConfig::default().num_workers(WORKERS));
        processor.register(Handler);
        tokio::spawn(processor.run());
        Ok(())
    }

    /// A job leaves Redis when it is fetched, so there is nothing to acknowledge.
    async fn acknowledged(&mut self, _jobs: usize) -> Result<bool> {
        Ok(true)
    }
}
