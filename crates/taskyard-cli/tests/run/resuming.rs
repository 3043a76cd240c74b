//! Checkpoints and signals.

use std::time::Duration;
use std::{fs, thread};

use rustix::process::Signal;

use crate::support::{HOLD, Place, Running, has_ended, send, sorted, status, wait_until};

#[test]
fn only_new_items_run_whatever_the_order() {
    let place = Place::new();
    let run = |input| place.run("-k --resume state", &["echo"], input);
    assert_eq!(run("a\nb\n").ok(), "a\nb\n");
    assert_eq!(place.run("--dry-run --resume state", &["echo"], "c\nb\na\n").ok(), "echo c\n");
    assert_eq!(run("c\r\nb\r\na\r\n").with(0, &["1 succeeded, 0 failed, 2 skipped"]), "c\n");
    assert_eq!(run("a\na\n").ok(), "a\n");
}

#[test]
fn another_command_is_other_work_and_other_options_are_not() {
    let place = Place::new();
    let run = |options: &str, words: &[&str], input| {
        place.run(&format!("-k --resume state {options}"), words, input).ok()
    };
    assert_eq!(run("", &["echo", "x", "y"], "a"), "x y a\n");
    assert_eq!(run("-j1 -0 --timeout 1h --tag {}", &["echo", "x", "y"], "a"), "");
    assert_eq!(run("", &["echo", "x y"], "a"), "x y a\n");
    assert_eq!(run("--shell", &["echo", "x", "y"], "a"), "x y a\n");
    assert_eq!(run("", &["echo", "{#}{}"], "a\nb\nc"), "1a\n2b\n3c\n");
    assert_eq!(run("", &["echo", "{#}{}"], "c\nb\na"), "1c\n3a\n");
    assert_eq!(run("--jsonl", &["echo", "{a}"], r#"{"a":1,"b":["ü",{"c":1,"d":2}]}"#), "1\n");
    assert_eq!(
        run("--jsonl", &["echo", "{a}"], r#"{"b": ["\u00fc", {"d":2, "c":1}], "a": 1}"#),
        ""
    );
    assert_eq!(run("--jsonl", &["echo", "{a}"], r#"{"a":1.0,"b":["ü",{"c":1,"d":2}]}"#), "1.0\n");
}

#[test]
fn a_checkpoint_of_version_1_resumes() {
    let place = Place::new();
    place.write("state", include_bytes!("version-1.checkpoint"));
    assert_eq!(
        place.run("--resume state", &["echo", "\"é\""], b"a b\n\xff\nnew\n").ok(),
        "\"é\" new\n"
    );
    let ended = place.run(
        "--resume state --jsonl --shell",
        &["echo {#} {b}"],
        "{\"b\":1,\"a\":2}\n{\"b\":2}",
    );
    assert_eq!(ended.ok(), "2 2\n");
}

#[test]
fn a_file_that_is_in_use_or_no_checkpoint_is_refused() {
    let (place, other) = (Place::new(), Place::new());
    place.write("list", "a\n");
    place.run("--resume list", &["echo"], "a").with(1, &["`list` is not a taskyard checkpoint"]);
    assert_eq!(place.read("list"), "a\n");
    let _first = place.start("--resume state", &["echo"], "a\n");
    place.wait_for("stdout", "a");
    let second = other.run(&format!("--resume {}", place.path("state").display()), &["echo"], "b");
    assert_eq!(second.with(1, &["in use by another run"]), "");
}

const OPTIONS: &str = "-j2 --resume state --shell";
const ITEMS: &str = "quick\nbad\none\ntwo\nlate\n";

fn script() -> String {
    format!("[ {{}} != bad ] || [ -e bad.go ] || exit 1; echo {{}}; {HOLD}")
}

/// With one item done, one failed and two running. Stdin stays open.
fn interrupt(place: &Place, signal: Signal) -> (Running<'_>, [u32; 2]) {
    place.release(&["quick"]);
    let mut running = place.start(OPTIONS, &[&script()], "quick\nbad\none\ntwo\n");
    let jobs = ["one", "two"].map(|item| place.started(item));
    running.feed("late\n");
    running.signal(signal);
    place.wait_for("stderr", "stopping");
    (running, jobs)
}

fn resume(place: &Place) -> String {
    assert!(!place.path("late.pid").exists());
    place.release(&["bad", "one", "two", "late"]);
    place.run(&format!("-k {OPTIONS}"), &[&script()], ITEMS).ok()
}

#[test]
fn the_first_signal_lets_running_items_end() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let place = Place::new();
        let (running, _) = interrupt(&place, signal);
        place.release(&["one", "two"]);
        let texts =
            ["3 succeeded, 1 failed", "interrupted", "failed: line 2 (bad)", "`--resume state`"];
        assert_eq!(sorted(&running.wait().with(code, &texts)), ["one", "quick", "two"]);
        assert_eq!(resume(&place), "bad\nlate\n");
    }
}

#[test]
fn the_second_kills_them() {
    let place = Place::new();
    let (running, jobs) = interrupt(&place, Signal::INT);
    running.signal(Signal::TERM);
    assert_eq!(running.wait().with(130, &["1 succeeded, 1 failed"]), "quick\n");
    assert!(jobs.into_iter().all(has_ended));
    assert_eq!(resume(&place), "bad\none\ntwo\nlate\n");
}

#[test]
fn commands_that_die_of_the_same_shutdown_have_not_failed() {
    let place = Place::new();
    let (running, jobs) = interrupt(&place, Signal::TERM);
    jobs.into_iter().for_each(|job| send(Signal::TERM, job));
    assert_eq!(running.wait().with(143, &["1 succeeded, 1 failed"]), "quick\n");
    assert_eq!(resume(&place), "bad\none\ntwo\nlate\n");
}

#[test]
fn work_is_saved_while_the_input_is_idle() {
    let place = Place::new();
    let running = place.start("--resume state", &["echo"], "a\nb\n");
    wait_until("both are saved", || {
        fs::read(place.path("state")).is_ok_and(|s| s.len() == 1024 + 48)
    });
    drop(running);
    assert_eq!(place.run("--resume state", &["echo"], "a\nb\nc\n").ok(), "c\n");
}

#[test]
fn checksums_survive_a_kill() {
    let place = Place::new();
    fs::create_dir(place.path("tree")).unwrap();
    let files: Vec<_> = (0..300).map(|n| format!("tree/file {n}")).collect();
    files.iter().for_each(|name| place.write(name, name));
    let running = place.start("--resume state", &["sha256sum"], files[..250].join("\n") + "\n");
    wait_until("half is done", || place.read("stdout").lines().count() >= 150);
    running.signal(Signal::KILL);
    let first = running.wait().stdout;
    let both = first + &place.run("--resume state", &["sha256sum"], files.join("\n")).ok();
    let mut lines = sorted(&both);
    assert!(lines.len() <= 305, "{} lines", lines.len());
    lines.dedup();
    assert_eq!(lines, sorted(&place.script("sha256sum tree/*").ok()));
}

#[test]
fn ctrl_z_stops_the_jobs_and_their_clocks() {
    let place = Place::new();
    let script = "mkfifo gate; echo $$ > {}.pid; read line < gate";
    let running = place.start("--timeout 2s --shell", &[script], "a\n");
    let job = place.started("a");
    running.signal(Signal::TSTP);
    for pid in [job, running.child.id()] {
        wait_until("it has stopped", || status(pid, "State").is_some_and(|state| state == "T"));
    }
    thread::sleep(Duration::from_millis(2100));
    running.signal(Signal::CONT);
    let gate = fs::File::options().read(true).write(true).open(place.path("gate")).unwrap();
    // A job whose clock had run on would be killed at once.
    thread::sleep(Duration::from_millis(100));
    rustix::io::write(&gate, b"\n").unwrap();
    running.end().ok();
}
