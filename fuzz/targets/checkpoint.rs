//! A damaged checkpoint is refused untouched or resumed, and never makes a new item look done.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use taskyard::{Batch, Pool, ResumePoint, job};

const INTACT: &[u8] = include_bytes!("../../crates/taskyard/tests/batch/version-1.checkpoint");

static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::builder().in_process(true).build().unwrap());

// The input is laid over a real checkpoint, since random bytes would not get past the header.
libfuzzer_sys::fuzz_target!(|input: (u16, u16, &[u8])| {
    let (length, offset, damage) = input;
    let mut bytes = INTACT.to_vec();
    bytes.resize(usize::from(length) % 2048, 0);
    bytes
        .iter_mut()
        .skip(usize::from(offset) % 2048)
        .zip(damage)
        .for_each(|(byte, flip)| *byte ^= flip);
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, &bytes).unwrap();

    let _ = ResumePoint::read(file.path());
    let jobs = (0..3u8).map(|n| job(n, |n| n).unique(n));
    match Batch::new(&POOL).checkpoint(file.path()).run(jobs, |_, _| Ok(())) {
        Ok(report) => assert_eq!((report.succeeded, report.skipped), (3, 0)),
        Err(_) => assert_eq!(fs::read(&file).unwrap(), bytes),
    }
});
