//! The builder's settings.

use std::fs::{self, File};
use std::time::Duration;
use std::{env, io};

use taskyard::{Output, Pool, job};

use crate::support::*;

#[test]
fn the_default_is_one_worker_process_for_each_core() {
    let (board, pool) = (Board::new(), Pool::new().unwrap());
    assert!(Pool::is_supported());
    let cores = std::thread::available_parallelism().unwrap().get();
    let handles: Vec<_> = (0..=cores).map(|n| pool.spawn(board.hold(&n.to_string()))).collect();
    (0..cores).for_each(|n| assert_ne!(board.started(&n.to_string()), std::process::id()));
    assert_eq!(pool.status().queued, 1);
    handles.iter().for_each(|handle| handle.cancel());
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    for (builder, setting) in [
        (builder(0), "concurrency"),
        (builder(1).recycle_after(0), "recycle_after"),
        (builder(1).timeout(Duration::ZERO), "timeout"),
        (builder(1).program("/no/such/program"), "/no/such/program"),
        (builder(1).current_dir("/no/such/directory"), "/no/such/directory"),
    ] {
        let error = builder.build().expect_err(setting).to_string();
        assert!(error.contains(setting), "{error}");
    }
}

#[test]
fn workers_get_the_environment_and_directory() {
    let directory = tempfile::tempdir().unwrap();
    let pool = builder(1).env("COLOUR", "dark red").current_dir(directory.path()).build().unwrap();
    let look = job((), |()| {
        (env::var("COLOUR").unwrap(), env::var("PATH").ok(), env::current_dir().unwrap())
    });
    let directory = directory.path().canonicalize().unwrap();
    let expected = ("dark red".to_string(), env::var("PATH").ok(), directory);
    assert_eq!(pool.spawn(look).join().unwrap(), expected);
}

#[test]
fn output_goes_to_files_with_nothing_added_or_lost() {
    let files = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let [stdout, stderr] = files.each_ref().map(|f| Output::File(File::create(f.path()).unwrap()));
    let pool = builder(1).stdout(stdout).stderr(stderr).recycle_after(2).build().unwrap();
    let print = |n| {
        print!("out {n};");
        eprint!("err {n};");
    };
    pool.map(0..3, print).for_each(Result::unwrap);
    drop(pool);
    let [stdout, stderr] = files.map(|file| fs::read_to_string(file).unwrap());
    let sorted = |text: &str| {
        let mut parts: Vec<_> = text.split_inclusive(';').collect();
        parts.sort();
        parts.concat()
    };
    assert_eq!([sorted(&stdout), sorted(&stderr)], ["out 0;out 1;out 2;", "err 0;err 1;err 2;"]);
}

#[test]
fn a_job_that_reads_stdin_finds_it_empty() {
    let read = job((), |()| io::read_to_string(io::stdin()).unwrap());
    assert_eq!(pool(1).spawn(read).join().unwrap(), "");
}

#[test]
fn a_job_with_a_unique_key_is_refused() {
    let failure = pool(1).spawn(job((), |()| ()).unique("key")).join().unwrap_err();
    assert!(failure.to_string().contains("cannot honour `unique`"), "{failure}");
    assert_eq!(failure.attempts(), 0);
}
