//! What a pool costs besides time, as Linux's `/proc` tells it.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, process, thread};

use crate::{BATCH, tiny};

const SETTLE: Duration = Duration::from_millis(500);
const WATCH: Duration = Duration::from_secs(2);
const ITEMS: u64 = 100_000_000;

/// `batch` is as for [`throughput`](crate::throughput). Call this on the main thread.
pub fn idle(mut batch: impl FnMut(u64) -> Vec<u64>) {
    assert!(batch(BATCH).into_iter().eq((0..BATCH).map(tiny)));
    idle_cost();
}

/// Prints the CPU time of this process's other threads, and of its descendants, once they settle.
pub fn idle_cost() {
    thread::sleep(SETTLE);

    let mut threads = threads_of_tree(process::id());
    threads.retain(|thread| !thread.ends_with(process::id().to_string()));
    assert!(!threads.is_empty(), "found no worker");
    let times = || threads.iter().map(|thread| nanoseconds_on_cpu(thread)).collect::<Vec<_>>();
    let before = times();
    thread::sleep(WATCH);
    let used: u64 = times().into_iter().zip(before).map(|(now, then)| now - then).sum();
    println!("{:.1}\tus/s", used as f64 / 1e3 / WATCH.as_secs_f64());
}

/// `map(n)` yields `tiny` of `0..n`, in input order.
pub fn memory<I: Iterator<Item = u64>>(map: impl FnOnce(u64) -> I) {
    assert!(map(ITEMS).eq((0..ITEMS).map(tiny)));
    println!("{:.1}\tMiB", peak_memory() as f64 / f64::from(1 << 20));
}

/// The most bytes that this process has had resident.
pub fn peak_memory() -> u64 {
    status_field(Path::new("/proc/self"), "VmHWM:").unwrap() << 10
}

/// The `/proc` directories of the threads of `root` and of its descendants.
fn threads_of_tree(root: u32) -> Vec<PathBuf> {
    let entries = |directory: &str| fs::read_dir(directory).unwrap().map(|e| e.unwrap().path());
    let children = entries("/proc")
        .filter(|process| status_field(process, "PPid:") == Some(root.into()))
        .filter_map(|process| process.file_name()?.to_str()?.parse().ok());
    entries(&format!("/proc/{root}/task")).chain(children.flat_map(threads_of_tree)).collect()
}

fn nanoseconds_on_cpu(thread: &Path) -> u64 {
    first_number(&fs::read_to_string(thread.join("schedstat")).unwrap()).unwrap()
}

fn status_field(process: &Path, name: &str) -> Option<u64> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    first_number(status.lines().find_map(|line| line.strip_prefix(name))?)
}

fn first_number(text: &str) -> Option<u64> {
    text.split_whitespace().next()?.parse().ok()
}
