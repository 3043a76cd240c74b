//! Services that stop, start, differ and freeze.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;
use std::{process, thread};

use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use taskyard::{Handler, JobState, Pool, Queue, Service, TaskError, Timing, task};

use crate::support::*;

pub fn a_restart_resets_no_interval_and_repeats_no_initial_delay(yard: &Yard) {
    for key in ["fixed_rate", "fixed_delay"] {
        let declared =
            format!("{key}: {{ task: say, args: {{ word: a }}, {key}: 24h, initial_delay: 24h }}");
        let mut service = yard.serve(&declared);
        for hour in (2..=48).step_by(2) {
            yard.advance(2 * HOUR + Duration::from_secs(if hour == 48 { 600 } else { 0 }));
            if hour % 10 == 0 {
                drop(service);
                service = yard.serve(&declared);
            }
            assert_eq!(yard.settle(key), hour / 24, "at hour {hour}");
        }
    }
}

pub fn downtime_is_made_up_for_once_or_skipped(yard: &Yard) {
    let declared = "once: { task: say, args: { word: a }, fixed_rate: 1h }, \
                    never: { task: say, args: { word: a }, fixed_rate: 1h, catch_up: false }, \
                    second: { task: say, args: { word: a }, cron: '* * * * * *' }";
    let service = yard.serve(declared);
    assert_eq!((yard.settle("once"), yard.settle("never")), (1, 1));
    drop(service);

    let before = yard.runs("second").len();
    yard.advance(100 * HOUR + Duration::from_secs(100));
    let restart = yard.queue.now().unwrap();
    let service = yard.serve(declared);
    assert_eq!((yard.settle("once"), yard.settle("never")), (2, 1));
    yard.settle("second");
    drop(service);
    // A run is enqueued a moment before its time.
    let end = yard.queue.now().unwrap() + Duration::from_millis(100);
    let seconds_begun = end.duration_since(restart).unwrap().as_secs() + 1;
    assert!((yard.runs("second").len() - before) as u64 <= 1 + seconds_begun);
}

pub fn the_latest_definition_fires_until_its_services_are_gone(yard: &Yard) {
    let version = |word| format!("tick: {{ task: say, args: {{ word: {word} }}, fixed_rate: 1h }}");
    let mut runs = 1;
    let mut assert_next_says = |word: &str| {
        yard.advance(HOUR);
        runs += 1;
        assert_eq!((yard.settle("tick"), &*yard.last_result::<String>("tick")), (runs, word));
    };
    let _old = yard.serve(&version("old"));
    assert_eq!(yard.settle("tick"), 1);
    let [first, second] = [(); 2].map(|()| yard.serve(&version("new")));
    assert_next_says("new");
    drop(second);
    assert_next_says("new");
    assert_next_says("new");
    drop(first);
    wait_until("the old definition is back", || yard.info("tick").args.contains("old"));
    assert_next_says("old");
}

pub fn a_schedule_fires_only_while_a_service_declares_it(yard: &Yard) {
    let declared = |name| format!("{name}: {{ task: say, args: {{ word: a }}, fixed_rate: 1h }}");
    let (old, _new) = (yard.serve(&declared("old")), yard.serve(&declared("new")));
    for runs in 1..=2 {
        yard.advance(HOUR * (runs as u32 - 1));
        assert_eq!((yard.settle("old"), yard.settle("new")), (runs, runs));
    }
    drop(old);
    yard.advance(HOUR);
    assert_eq!((yard.settle("new"), yard.runs("old").len()), (3, 2));
    assert!(yard.info("new").is_served && !yard.info("old").is_served);
    assert!(yard.queue.remove_schedule("old").unwrap());
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Echo;

impl Handler for Echo {
    fn run(self, args: &str) -> Result<String, TaskError> {
        Ok(args.into())
    }
}

pub fn a_run_of_a_task_that_is_gone_holds_nothing_up(yard: &Yard) {
    yard.queue.pause("scheduled").unwrap();
    let old = yard.configure("schedules: { tick: { task: echo, fixed_rate: 1h } }").unwrap();
    drop(old.declare("echo", Echo).start().unwrap());
    yard.queue.resume("scheduled").unwrap();
    yard.advance(HOUR);
    let _new = yard.serve("tick: { task: say, args: { word: a }, fixed_rate: 1h }");
    assert_eq!(yard.settle("tick"), 2);
    let states: Vec<_> = yard.runs("tick").iter().map(|run| run.state).collect();
    assert_eq!(states, [JobState::Cancelled, JobState::Succeeded]);
}

/// The first call keeps the file locked for ever. A later one tells whether it is free.
#[task]
fn is_alone(path: PathBuf) -> anyhow::Result<bool> {
    let mark = path.with_extension("taken");
    let file = File::create(path)?;
    let is_free = file.try_lock().is_ok();
    if File::create_new(mark).is_ok() {
        loop {
            thread::park();
        }
    }
    Ok(is_free)
}

/// Runs a service that is a process of its own.
#[task]
fn serve_apart(url: String, pid_file: PathBuf) -> anyhow::Result<()> {
    fs::write(pid_file, process::id().to_string())?;
    let _service = Service::builder(&Queue::open(url)?).lease(Duration::from_secs(2)).start()?;
    loop {
        thread::park();
    }
}

pub fn a_frozen_service_does_not_overlap_with_its_successor(yard: &Yard) {
    let job = is_alone::job(yard.path("lock"));
    yard.queue.add_schedule("lone", Timing::fixed_rate(HOUR), job).unwrap();
    let pool = Pool::builder().concurrency(1).build().unwrap();
    let _apart = pool.spawn(serve_apart::job(yard.url.clone(), yard.path("pid")));
    wait_until("the first run has begun", || yard.path("lock.taken").exists());
    let pid = fs::read_to_string(yard.path("pid")).unwrap().parse().unwrap();
    kill_process(Pid::from_raw(pid).unwrap(), Signal::STOP).unwrap();

    let _successor = yard.serve("");
    assert_eq!(yard.settle("lone"), 1);
    assert!(yard.last_result::<bool>("lone"));
    pool.kill();
}
