//! taskyard's driver for batches. Each has a checkpoint, in the working directory.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, hint};

use bench_pool_workloads::{WORKERS, args, peak_memory, tiny};
use taskyard::{Batch, Call, Job, Pool, Report, job, task};

const TAGS: u64 = 1000;

#[task]
fn number(x: u64) -> u64 {
    tiny(x)
}

#[task]
fn record(x: u64, path: String, labels: HashMap<String, u32>) -> u64 {
    hint::black_box((path, labels));
    tiny(x)
}

fn main() {
    taskyard::init();
    let (workload, driver) = args();
    let items: u64 = env::args().nth(3).expect("the number of items follows").parse().unwrap();
    let pool = &Pool::builder().concurrency(WORKERS).build().unwrap();
    let is_resuming = workload.starts_with("batch-resume");
    if is_resuming {
        // In another process, which leaves this one's peak memory alone.
        let mut first = Command::new(env::current_exe().unwrap());
        first.args(["batch-throughput", &driver, &items.to_string()]);
        assert!(first.output().unwrap().status.success());
    }
    assert!(pool.map(0..2000, tiny).all(|result| result.is_ok()));

    let (before, start) = (peak_memory(), Instant::now());
    let report = match driver.split([':', '/']).nth(1).expect("a driver is `taskyard:WAY[/SIZE]`") {
        "task" => run(pool, items, number::job, |call| call.x),
        "closure" => run(pool, items, |x| job(x, tiny), |call| call.data),
        "unique" => run(pool, items, |x| number::job(x).unique(x), |call| call.x),
        "tags" => run(pool, items, |x| number::job(x).tag(x % TAGS), |call| call.x),
        "record" => {
            let labels = || ["width", "height", "depth"].map(|name| (name.into(), 7)).into();
            let job = |x| record::job(x, format!("/srv/photos/2024/{x}.jpeg"), labels());
            run(pool, items, job, |call| call.x)
        }
        other => panic!("unsupported: {other}"),
    };
    let rate = items as f64 / start.elapsed().as_secs_f64();
    assert_eq!(if is_resuming { report.skipped } else { report.succeeded }, items);
    match workload.as_str() {
        "batch-memory" => println!("{:.1}\tMiB", peak_memory() as f64 / f64::from(1 << 20)),
        "batch-resume" => {
            let each = (peak_memory() - before) as f64 / items as f64;
            println!("{each:.1}\tbytes/item\n{rate:.0}\tskips/s");
        }
        _ => println!("{rate:.0}\ttasks/s"),
    }
}

fn run<C: Call<Output = u64>>(
    pool: &Pool,
    items: u64,
    job: impl Fn(u64) -> Job<C>,
    input: impl Fn(&C) -> u64,
) -> Report {
    let batch = Batch::new(pool).checkpoint("state").report_every(Duration::from_secs(1), |_| {});
    let check = |call, result: Result<u64, _>| {
        assert_eq!(result?, tiny(input(&call)));
        Ok(())
    };
    batch.run((0..items).map(job), check).unwrap()
}
