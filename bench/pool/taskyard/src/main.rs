//! taskyard's driver for the pool's workloads. Settings are the defaults unless a name adds one.

use std::cell::Cell;
use std::time::Duration;

use bench_pool_workloads::*;
use serde_bytes::ByteBuf;
use taskyard::{Closure, Failure, Job, Pool, job};

const TAGS: u64 = 1000;

type Numeric = Job<Closure<u64, u64>>;

fn main() {
    taskyard::init();
    let (workload, driver) = args();
    let way = driver.strip_prefix("taskyard:").expect("a driver is named `taskyard:WAY`");
    let (call, option) = way.split_once('+').unwrap_or((way, ""));

    let builder = Pool::builder().concurrency(WORKERS);
    let builder = match option {
        "timeout" => builder.timeout(Duration::from_secs(30)),
        "limits" => builder.kill_above(1 << 30),
        _ if workload == "pool-fresh" => builder.recycle_after(1),
        _ => builder,
    };
    let pool = &builder.build().unwrap();

    match (workload.as_str(), call) {
        ("pool-throughput", _) if option == "tags" => {
            throughput(|n| run_all(pool, call, (0..n).map(|x| job(x, tiny).tag(x % TAGS))))
        }
        ("pool-throughput", _) => throughput(|n| apply(pool, call, 0..n, tiny)),
        ("pool-roundtrip", "join") => roundtrip(|x| pool.spawn(job(x, tiny)).join().unwrap()),
        ("pool-roundtrip", "await") => {
            let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
            roundtrip(|x| runtime.block_on(pool.spawn(job(x, tiny))).unwrap())
        }
        ("pool-payload", "bytes") => {
            let echo = |data: &[u8]| pool.spawn(job(ByteBuf::from(data), |b| b)).join().unwrap();
            payload(|| echo, |reply| reply)
        }
        ("pool-payload", "vec") => {
            let echo = |data: &[u8]| pool.spawn(job(data.to_vec(), |b| b)).join().unwrap();
            payload(|| echo, |reply| reply)
        }
        ("pool-fresh", "spawn") => fresh(|x| pool.spawn(job(x, tiny)).join().unwrap()),
        ("pool-crash", "spawn") => {
            crash(|n| spawn_all(pool, (0..n).map(|x| job(x, crashy))).map(Result::ok).collect())
        }
        ("pool-uneven", _) => uneven(|lengths| apply(pool, call, lengths.iter().copied(), churn)),
        ("pool-idle", _) => idle(|n| apply(pool, call, 0..n, tiny)),
        ("pool-memory", "map") => memory(|n| pool.map(0..n, tiny).map(Result::unwrap)),
        other => panic!("unsupported: {other:?}"),
    }
}

/// Runs `task` on each input through the interface named `call`; returns the results in order.
fn apply(
    pool: &Pool,
    call: &str,
    inputs: impl Iterator<Item = u64>,
    task: fn(u64) -> u64,
) -> Vec<u64> {
    match call {
        "map" => pool.map(inputs, task).map(Result::unwrap).collect(),
        _ => run_all(pool, call, inputs.map(|x| job(x, task))),
    }
}

fn run_all(pool: &Pool, call: &str, jobs: impl Iterator<Item = Numeric>) -> Vec<u64> {
    match call {
        "spawn" => spawn_all(pool, jobs).map(Result::unwrap).collect(),
        "run" => pool.run(jobs).map(Result::unwrap).collect(),
        "scope" => {
            let results = vec![Cell::new(0); jobs.size_hint().0];
            pool.scope(|scope| {
                for (job, result) in jobs.zip(&results) {
                    scope.add(job).then(|value| result.set(value));
                }
            })
            .unwrap();
            results.into_iter().map(Cell::into_inner).collect()
        }
        other => panic!("unsupported: {other}"),
    }
}

fn spawn_all(
    pool: &Pool,
    jobs: impl Iterator<Item = Numeric>,
) -> impl Iterator<Item = Result<u64, Failure>> {
    let handles: Vec<_> = jobs.map(|job| pool.spawn(job)).collect();
    handles.into_iter().map(|handle| handle.join())
}
