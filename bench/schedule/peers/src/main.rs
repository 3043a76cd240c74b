//! tokio-cron-scheduler's driver for the workloads of schedules.

use std::env;
use std::sync::mpsc;

use bench_schedule_workloads::{EVERY_SECOND, clock, far_off, idle_cost, lateness};
use tokio_cron_scheduler::{Job, JobScheduler};

fn main() {
    let args: Vec<String> = env::args().collect();
    let is_idle = args[1] == "schedule-idle";
    let expressions = match is_idle {
        true => (0..args[3].parse().unwrap()).map(far_off).collect(),
        false => vec![EVERY_SECOND.to_owned()],
    };
    let (report, starts) = mpsc::channel();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _scheduler = runtime.block_on(async {
        let scheduler = JobScheduler::new().await.unwrap();
        for expression in expressions {
            let report = report.clone();
            let job = Job::new(expression, move |_, _| _ = report.send(clock())).unwrap();
            scheduler.add(job).await.unwrap();
        }
        scheduler.start().await.unwrap();
        scheduler
    });
    match is_idle {
        true => idle_cost(),
        false => lateness(starts.into_iter()),
    }
}
