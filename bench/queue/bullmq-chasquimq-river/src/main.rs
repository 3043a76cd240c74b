mod bull;
mod chasqui;
mod river;

use anyhow::{Result, bail};
use bench_queue_workloads::{Args, measure};

#[tokio::main]
async fn main() -> Result<()> {
    let args = Args::parse()?;
    let (store, _) = args.workload.split_once('-').unwrap_or_default();
    match (store, args.peer.as_str()) {
        ("sqlite", "river") => measure(river::open(&args).await?, &args).await,
        ("redis", "chasquimq") => measure(chasqui::open(&args).await?, &args).await,
        ("redis", "bullmq-official") => measure(bull::open(&args).await?, &args).await,
        (store, peer) => bail!("no driver for {peer} on {store}"),
    }
}
