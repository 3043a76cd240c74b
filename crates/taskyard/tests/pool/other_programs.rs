//! Programs other than this one: as workers, and the quickstart.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;

use taskyard::FailureKind::Error;
use taskyard::{job, task};

use crate::example::example;
use crate::support::*;

/// `worker.rs` has a task of this name.
#[task]
fn introduce(greeting: String) -> String {
    format!("{greeting} from the tests")
}

#[task]
fn known_only_here() {}

#[test]
fn another_program_runs_named_tasks_and_refuses_the_rest() {
    let program = example("test-worker");
    let pool = builder(1).program(program).args(["two words", "--flag"]).build().unwrap();
    let introduction = || pool.spawn(introduce::job("hello".into())).join().unwrap();
    assert_eq!(introduction(), r#"hello from a worker with ["two words", "--flag"]"#);
    assert_fails(pool.spawn(known_only_here::job()).join(), Error, "known_only_here");
    assert_fails(pool.spawn(job(1, |n| n)).join(), Error, "#[task]");
    assert!(introduction().starts_with("hello from a worker"));
}

#[test]
fn a_program_that_exits_before_the_handshake_is_an_error_with_its_last_words() {
    let shell = builder(1).program("/bin/sh").args(["-c", "echo bad option >&2; exit 3"]);
    let error = shell.build().unwrap_err().to_string();
    assert!(error.contains("code 3") && error.contains("bad option"), "{error}");
}

#[test]
fn a_program_that_hangs_before_the_handshake_is_an_error_and_is_killed() {
    let board = Board::new();
    let script = format!("sleep 300 & echo pids $$ $! >>'{}'; wait", board.path().display());
    let shell = builder(1).program("/bin/sh").args(["-c", &script]).start_timeout(10 * MOMENT);
    let error = shell.build().unwrap_err().to_string();
    assert!(error.contains("1s") && error.contains("init()"), "{error}");
    for pid in board.wait_for("pids ").split(' ') {
        processes::wait_for_end(pid.parse().unwrap());
    }
}

#[test]
fn the_quickstart_reports_each_file_the_crash_and_the_hang() {
    let directory = tempfile::tempdir().unwrap();
    for (name, text) in [
        (&b"digits"[..], "123456789"),
        (b"deep/caf\xe9", "one\ntwo\n"),
        (b".git/HEAD", "skipped"),
        (b"target/output", "skipped"),
    ] {
        let path = directory.path().join(OsStr::from_bytes(name));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let quickstart = example("quickstart");
    let output = Command::new(&quickstart).current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report = String::from_utf8(output.stdout).unwrap();
    for part in
        ["cbf43926        0  ./digits", "2  ./deep/caf", "SIGABRT", "Timeout", "2 succeeded"]
    {
        assert!(report.contains(part), "no {part:?} in\n{report}");
    }

    let output = Command::new(&quickstart).arg("/no/such/directory").output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stderr).contains("/no/such/directory"));
}
