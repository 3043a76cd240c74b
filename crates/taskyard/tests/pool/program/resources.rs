//! What a pool holds in its caller's process: memory, descriptors, threads and CPU.

use std::{fs, process, thread};

use rustix::process::{Resource, Rlimit, setrlimit};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use taskyard::{job, try_job};

use crate::support::misdeeds::abort;
use crate::support::processes::{parent_of, status};
use crate::support::*;

#[global_allocator]
static HEAP: &StatsAlloc<std::alloc::System> = &INSTRUMENTED_SYSTEM;

/// Unlike resident memory, this does not depend on what the allocator keeps for later.
fn heap_in_use() -> u64 {
    let stats = HEAP.stats();
    stats.bytes_allocated.saturating_sub(stats.bytes_deallocated) as u64
}

#[track_caller]
fn assert_heap_returns_to(level: u64) {
    wait_until("the heap is back at its level", || heap_in_use() < level + 2 * MIB);
}

fn count_entries(directory: &str) -> usize {
    fs::read_dir(directory).unwrap().count()
}

fn limit_open_files(limit: u64) {
    setrlimit(Resource::Nofile, Rlimit { current: Some(limit), maximum: Some(limit) }).unwrap();
}

#[test]
fn a_long_queue_needs_few_descriptors_and_gives_its_memory_back() {
    fn main(board: Board) {
        taskyard::init();
        limit_open_files(256);
        let pool = pool(2);
        warm_up(&pool);
        let level = heap_in_use();
        for collect in [true, false] {
            let names = ["a", "b"].map(|name| format!("{name} {collect}"));
            names.iter().for_each(|name| drop(pool.spawn(board.hold(name))));
            names.iter().for_each(|name| _ = board.started(name));
            let handles = (0..100_000).map(|n| pool.spawn(job(n, |n| format!("{n:100}"))));
            let handles: Vec<_> = handles.filter(|_| collect).collect();
            names.iter().for_each(|name| board.release(name));
            pool.wait().unwrap();
            for (n, handle) in handles.into_iter().enumerate() {
                assert_eq!(handle.join().unwrap().trim(), n.to_string());
            }
            assert_heap_returns_to(level);
        }
    }
    scenario!(main).run();
}

#[test]
fn memory_for_tags_and_failures_goes_with_their_jobs() {
    fn main(_: Board) {
        taskyard::init();
        let pool = pool(2);
        warm_up(&pool);
        let level = heap_in_use();
        for n in 0..50_000 {
            let failing = try_job(n, |n| Err::<(), _>(format!("{n:100}").into()));
            drop(pool.spawn(failing.tag(format!("{:100}", n / 2))));
        }
        assert_eq!(pool.wait().unwrap_err().count(), 50_000);
        assert_heap_returns_to(level);
    }
    scenario!(main).run();
}

#[test]
fn large_values_leave_no_memory_behind() {
    fn main(_: Board) {
        taskyard::init();
        let pool = pool(1);
        warm_up(&pool);
        let resident = || status(process::id(), "VmRSS").unwrap().parse::<u64>().unwrap() << 10;
        let level = resident();
        let echo = pool.spawn(job("x".repeat(100 << 20), |text| {
            thread::sleep(5 * MOMENT);
            text
        }));
        assert_eq!(echo.join().unwrap().len(), 100 << 20);
        wait_until("resident memory is back at its level", || resident() < level + 32 * MIB);
    }
    scenario!(main).run();
}

#[test]
fn crashed_workers_and_dropped_pools_leave_no_descriptor_thread_or_mapping() {
    fn main(_: Board) {
        taskyard::init();
        let builder = || taskyard::Pool::builder().concurrency(2);
        let held = || {
            let maps = fs::read_to_string("/proc/self/maps").unwrap();
            let shared = maps.lines().filter(|line| line.contains(" rw-s ")).count();
            (count_entries("/proc/self/fd"), count_entries("/proc/self/task"), shared)
        };
        let level = held();
        limit_open_files(64);
        for _ in 0..3 {
            let pool = builder().build().unwrap();
            for outcome in pool.map([(); 100], abort) {
                assert_fails(outcome, taskyard::FailureKind::Crash, "SIGABRT");
            }
        }
        wait_until("everything is released", || held() == level);
    }
    scenario!(main).run();
}

#[test]
fn running_out_of_descriptors_loses_no_job() {
    fn main(_: Board) {
        taskyard::init();
        limit_open_files(32);
        let pool = pool(64);
        pool.map([MOMENT / 10; 100], thread::sleep).for_each(Result::unwrap);
    }
    scenario!(main).run();
}

#[test]
fn an_idle_pool_never_wakes() {
    fn main(board: Board) {
        taskyard::init();
        let pool = builder(1).timeout(DEADLINE).kill_above(1024 * MIB).build().unwrap();
        warm_up(&pool);
        board.post(format!("worker {}", worker_pid(&pool)));
        misdeeds::hang(());
    }
    let program = scenario!(main).start();
    let worker = program.board.wait_for("worker ").parse().unwrap();
    let cpu_times = || {
        let threads = [program.pid(), parent_of(worker), worker]
            .into_iter()
            .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/task")).unwrap());
        Vec::from_iter(threads.map(|t| fs::read(t.unwrap().path().join("schedstat")).unwrap()))
    };
    wait_until("nothing has run for a second", || {
        let before = cpu_times();
        thread::sleep(10 * MOMENT);
        cpu_times() == before
    });
}
