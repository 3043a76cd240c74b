//! The workloads of schedules. bench/README.md defines them.

use std::time::{Duration, SystemTime};

pub use bench_pool_workloads::idle_cost;

/// Due at each whole second.
pub const EVERY_SECOND: &str = "* * * * * *";
/// How many runs are timed, after one to warm up.
pub const RUNS: usize = 5;

/// The expression of the idle schedule `index`, which is due on 29 February.
pub fn far_off(index: usize) -> String {
    format!("0 {} {} 29 2 *", index % 60, index / 60 % 24)
}

/// What a run reports as its first step.
pub fn clock() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap()
}

/// Takes the [`clock`] of each run of [`EVERY_SECOND`]. An early run would show as a second late.
pub fn lateness(starts: impl Iterator<Item = Duration>) {
    let starts: Vec<_> = starts.skip(1).take(RUNS).collect();
    assert_eq!(starts.len(), RUNS);
    let are_consecutive = starts.windows(2).all(|pair| pair[0].as_secs() + 1 == pair[1].as_secs());
    assert!(are_consecutive, "a run was early, missed or doubled: {starts:?}");
    let mut late: Vec<_> =
        starts.iter().map(|start| f64::from(start.subsec_nanos()) / 1e6).collect();
    late.sort_by(f64::total_cmp);
    println!("{:.2}\tms", late[RUNS / 2]);
    println!("{:.2}\tms at worst", late[RUNS - 1]);
}
