mod apalis_redis;
mod apalis_sqlite;
mod rusty_sidekiq;

use anyhow::{Result, bail};
use bench_queue_workloads::{Args, measure};

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse()?;
    let (store, _) = args.workload.split_once('-').unwrap_or_default();
    match (store, args.peer.as_str()) {
        ("sqlite", "apalis" | "apalis-sync-off" | "apalis-polling") => {
            measure(apalis_sqlite::open(&args).await?, &args).await
        }
        ("redis", "apalis") => measure(apalis_redis::open(&args).await?, &args).await,
        ("redis", "rusty-sidekiq") => measure(rusty_sidekiq::open(&args).await?, &args).await,
        (store, peer) => bail!("no driver for {peer} on {store}"),
    }
}
