//! A file in which every job notes its start and its end.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use taskyard::{State, TaskError};

pub struct Ledger(File);

impl State for Ledger {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(File::options().append(true).open(&*taskyard::context::<String>()?)?))
    }
}

impl Ledger {
    pub fn note(&mut self, sign: char, producer: usize, number: u64) -> io::Result<()> {
        self.0.write_all(format!("{sign}{producer} {number}\n").as_bytes())
    }
}

/// A third of the jobs have a tag. Tags outlive producers.
pub fn tag_of(producer: usize, number: u64) -> Option<u64> {
    number.is_multiple_of(3).then_some((number / 3 + producer as u64) % 16)
}

/// Returns how many jobs ended more than once. `acknowledged` has each producer's number of jobs.
pub fn check(path: &Path, acknowledged: &[u64]) -> Result<usize> {
    let (mut ends, mut latest) = (HashMap::<_, u32>::new(), HashMap::new());
    for line in fs::read_to_string(path)?.lines() {
        let (producer, number) = line[1..].split_once(' ').context("a torn line")?;
        let job: (usize, u64) = (producer.parse()?, number.parse()?);
        if let Some(tag) = tag_of(job.0, job.1) {
            let before = latest.insert(tag, job);
            ensure!(before <= Some(job), "job {job:?} ran after {before:?}, in tag {tag}");
        }
        *ends.entry(job).or_default() += u32::from(line.starts_with('-'));
    }
    for (producer, &jobs) in acknowledged.iter().enumerate() {
        let lost = (0..jobs).find(|&number| ends.get(&(producer, number)).is_none_or(|&n| n == 0));
        ensure!(lost.is_none(), "job {lost:?} of producer {producer} was lost");
    }
    Ok(ends.values().filter(|&&ends| ends > 1).count())
}
