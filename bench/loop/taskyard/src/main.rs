//! taskyard's driver for the loop's workloads.

use std::cell::Cell;
use std::time::{Duration, Instant};

use bench_loop_workloads::{Executor, Tally, args, spawn, switch, tiny, wake, wake_self};
use taskyard::local::{Loop, Queues, next, sleep};

const SWITCHES: u64 = 10_000_000;
const ACTIONS: u64 = 1_000_000;

struct Taskyard;

impl Executor for Taskyard {
    fn run<F>(&self, _: &Tally, count: u64, task: impl Fn(u64) -> F)
    where
        F: Future<Output = ()> + 'static,
    {
        let tasks = Loop::new();
        (0..count).for_each(|x| drop(tasks.defer(task(x))));
        tasks.run();
    }
}

/// The cost of a switch among `awake` tasks, while `asleep` others sleep.
fn among_sleepers(awake: u64, asleep: u64) {
    let tasks = Loop::new();
    (0..asleep).for_each(|_| drop(tasks.defer(sleep(Duration::from_secs(3600)))));
    tasks.block_on(async {});

    let start = Instant::now();
    let yielder = || async move {
        for _ in 0..SWITCHES / awake {
            next().await;
        }
    };
    let handles: Vec<_> = (0..awake).map(|_| tasks.defer(yielder())).collect();
    handles.into_iter().for_each(|handle| tasks.block_on(handle));
    println!("{:.2}\tns", start.elapsed().as_secs_f64() * 1e9 / SWITCHES as f64);
}

/// The cost of queueing and running an action.
fn actions(on_tokio: bool, tags: u64) {
    let sum: &Cell<u64> = Box::leak(Box::default());
    let start = Instant::now();
    let queues = Queues::new();
    (0..ACTIONS)
        .for_each(|x| queues.queue(x % tags, async move { sum.update(|sum| sum + tiny(x)) }));
    let outcome = if on_tokio {
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(queues.consume())
    } else {
        queues.consume_blocking()
    };
    assert!(outcome.is_ok() && sum.get() == ACTIONS * ACTIONS);
    drop(queues);
    println!("{:.1}\tns", start.elapsed().as_secs_f64() * 1e9 / ACTIONS as f64);
}

fn main() {
    let (workload, driver) = args();
    let number = |n| std::env::args().nth(n).and_then(|arg| arg.parse().ok()).expect("a number");
    match (workload.as_str(), driver.as_str()) {
        ("loop-switch", "taskyard:wake") => switch(&Taskyard, wake_self),
        ("loop-switch", "taskyard:next") => switch(&Taskyard, next),
        ("loop-spawn", _) => spawn(&Taskyard),
        ("loop-wake", _) => wake(&Taskyard),
        ("loop-sleepers", _) => among_sleepers(number(3), number(4)),
        ("loop-tags", _) => actions(driver.contains("tokio"), number(3)),
        other => panic!("unsupported: {other:?}"),
    }
}
