//! When each job started, in a file that the driver and any worker processes map.
#![allow(unsafe_code)]

use std::fs::{self, OpenOptions};
use std::slice;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::UNIX_EPOCH;

use memmap2::MmapRaw;

const PATH: &str = "ledger";

/// The number of runs, then the time of each job's start.
static WORDS: LazyLock<&[AtomicU64]> = LazyLock::new(|| {
    let file = OpenOptions::new().read(true).write(true).open(PATH).unwrap();
    let map = Box::leak(Box::new(MmapRaw::map_raw(&file).unwrap()));
    // SAFETY: the mapping is aligned and never ends, and every process uses it only as atomics.
    unsafe { slice::from_raw_parts(map.as_mut_ptr().cast(), map.len() / size_of::<u64>()) }
});

pub fn create(jobs: usize) {
    fs::write(PATH, vec![0; (1 + jobs) * size_of::<u64>()]).unwrap();
    // The first write to each page is slow.
    WORDS.iter().for_each(|word| word.store(0, SeqCst));
}

/// Nanoseconds, on a clock that all processes share.
pub fn now() -> u64 {
    UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64
}

pub fn note_start(job: usize) {
    WORDS[1 + job].store(now(), SeqCst);
    WORDS[0].fetch_add(1, SeqCst);
}

pub fn runs() -> usize {
    WORDS[0].load(SeqCst) as usize
}

/// Zero for a job that has not run.
pub fn starts() -> impl Iterator<Item = u64> {
    WORDS[1..].iter().map(|word| word.load(SeqCst))
}
