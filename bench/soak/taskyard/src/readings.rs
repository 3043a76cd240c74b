//! What a leak would show in.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result};

pub const HEADING: &str = "seconds  service KiB  descriptors  threads  processes  store KiB";

pub fn take(service: u32, store: &str) -> Result<String> {
    let status = fs::read_to_string(format!("/proc/{service}/status"))?;
    let (memory, threads) = (number(&status, "VmRSS:")?, number(&status, "Threads:")?);
    let descriptors = fs::read_dir(format!("/proc/{service}/fd"))?.count();
    // By their arguments, so that those which have lost their parent count too.
    let arguments = |pid| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    let processes = pids().filter(|&pid| arguments(pid).contains(store)).count();
    let size = size_of_store(store)? / 1024;
    Ok(format!("{memory:>12} {descriptors:>12} {threads:>8} {processes:>10} {size:>10}"))
}

pub fn descendants(root: u32) -> Vec<u32> {
    let parent =
        |pid| number(&fs::read_to_string(format!("/proc/{pid}/status")).ok()?, "PPid:").ok();
    let children = pids().filter(|&pid| parent(pid) == Some(root.into()));
    children.flat_map(|child| descendants(child).into_iter().chain([child])).collect()
}

fn size_of_store(store: &str) -> Result<u64> {
    let Some(address) = store.strip_prefix("redis://") else {
        let size = |suffix| fs::metadata(format!("{store}{suffix}")).map_or(0, |file| file.len());
        return Ok(size("") + size("-wal"));
    };
    let mut server = TcpStream::connect(address.split(['/', '?']).next().unwrap_or(address))?;
    server.write_all(b"INFO memory\r\nQUIT\r\n")?;
    let mut info = String::new();
    server.read_to_string(&mut info)?;
    number(&info, "used_memory:")
}

fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn number(text: &str, label: &str) -> Result<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    Ok(value.with_context(|| format!("no {label}"))?.parse()?)
}
