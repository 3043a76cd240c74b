//! taskyard's driver for the workloads of schedules.

use std::time::{Duration, Instant};
use std::{env, thread};

use bench_schedule_workloads::{EVERY_SECOND, RUNS, clock, far_off, idle_cost, lateness};
use taskyard::{Filter, Queue, Service, Timing, task};

#[task]
fn tick() -> Duration {
    clock()
}

fn main() -> anyhow::Result<()> {
    taskyard::init();
    let args: Vec<String> = env::args().collect();
    let filling = Queue::open("jobs.db?durability=relaxed")?;
    for index in 0..args[3].parse()? {
        filling.add_schedule(
            &format!("idle-{index}"),
            Timing::cron(far_off(index)),
            tick::job(),
        )?;
    }
    drop(filling);

    let (queue, began) = (Queue::open("jobs.db")?, Instant::now());
    let service = Service::builder(&queue).start()?;
    let start_up = began.elapsed();
    if args[1] == "schedule-idle" {
        idle_cost();
        let began = Instant::now();
        assert!(queue.schedules()?.iter().all(|schedule| schedule.is_served));
        println!("{}\tms to list", began.elapsed().as_millis());
        println!("{}\tms to start", start_up.as_millis());
        return Ok(());
    }
    queue.add_schedule("tick", Timing::cron(EVERY_SECOND), tick::job())?;
    thread::sleep(Duration::from_millis(1200) + Duration::from_secs(RUNS as u64));
    service.shutdown()?;
    let runs = queue.jobs(&Filter::new().oldest_first());
    lateness(runs.map(|run| queue.wait(run.unwrap().id).unwrap().unwrap()));
    Ok(())
}
