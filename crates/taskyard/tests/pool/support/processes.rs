//! Looks at and signals the processes that a test has started.

use std::fs;

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use super::wait_until;

pub fn send(signal: Signal, pid: u32) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// The first word of a line in the process's status file, if the process exists.
pub fn status(pid: u32, field: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(String::from)
}

pub fn parent_of(pid: u32) -> u32 {
    status(pid, "PPid").unwrap().parse().unwrap()
}

/// A zombie has ended: a container may have nobody who reaps orphans.
pub fn has_ended(pid: u32) -> bool {
    status(pid, "State").is_none_or(|state| state == "Z" || state == "X")
}

#[track_caller]
pub fn wait_for_end(pid: u32) {
    wait_until(&format!("process {pid} has ended"), || has_ended(pid));
}

#[track_caller]
pub fn wait_until_stopped(pid: u32) {
    wait_until(&format!("process {pid} has stopped"), || {
        let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let mut ids = threads.map(|t| t.unwrap().file_name().to_str().unwrap().parse().unwrap());
        ids.all(|thread| status(thread, "State").is_none_or(|state| state == "T"))
    });
}

#[track_caller]
pub fn wait_until_reaped(pid: u32) {
    wait_until(&format!("process {pid} is reaped"), || status(pid, "State").is_none());
}
