//! What is printed, and what happens when it cannot be.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{HOLD, Place, has_ended, numbers, sorted, status, wait_until};

#[test]
fn each_item_s_output_stays_together_on_its_own_stream() {
    let script =
        "for n in 1 2 3; do printf {}; printf {} > /dev/stderr; sleep 0.01; done; echo; echo >&2";
    let ended = Place::new().run("-j4 --shell", &[script], "a\nb\nc\nd\n");
    assert_eq!(sorted(&ended.stderr), ["aaa", "bbb", "ccc", "ddd"]);
    assert_eq!(sorted(&ended.ok()), ["aaa", "bbb", "ccc", "ddd"]);
}

#[test]
fn outputs_come_as_items_end_or_in_the_order_of_the_input() {
    for (options, expected) in [("", "b\na\n"), ("-k", "a\nb\n")] {
        let place = Place::new();
        place.release(&["b"]);
        let script = format!("{HOLD}; echo {{}}");
        let running = place.start(&format!("-j2 --shell {options}"), &[&script], "a\nb\n");
        let quick = place.started("b");
        wait_until("b has ended", || has_ended(quick));
        place.wait_for("stdout", if options.is_empty() { "b" } else { "" });
        place.release(&["a"]);
        assert_eq!(running.end().ok(), expected);
    }
}

#[test]
fn large_outputs_are_exact_and_do_not_fill_memory() {
    let place = Place::new();
    let sizes = [40_000_000, 3, 1 << 20, 30_000_001, 0, 5 << 18];
    let mut expected = Vec::new();
    for (name, size) in sizes.into_iter().enumerate() {
        let pattern: Vec<u8> = (0..=255).chain([name as u8]).collect();
        let bytes = &pattern.repeat(size / pattern.len() + 1)[..size];
        place.write(&(name + 1).to_string(), bytes);
        expected.extend_from_slice(bytes);
    }
    let mut command = place.command("-k -j3", &["cat"]);
    let mut running = place.spawn(command.stdout(Stdio::piped()), numbers(6));
    let mut printed = vec![0; expected.len()];
    running.child.stdout.as_mut().unwrap().read_exact(&mut printed).unwrap();
    assert!(printed == expected);
    let peak: u64 = status(running.child.id(), "VmHWM").unwrap().parse().unwrap();
    assert!(peak < 30_000, "{peak} KiB");
    running.end().ok();
}

#[test]
fn line_by_line_output_comes_while_the_item_runs_and_lines_stay_whole() {
    let place = Place::new();
    let script = format!("printf 'first {{}}\\nsecond '; {HOLD}; printf '%09000d {{}}\\nend;' 0");
    let running = place.start("-j2 --line-buffer --shell", &[&script], "a\nb\n");
    ["first a\n", "first b\n"].into_iter().for_each(|line| place.wait_for("stdout", line));
    place.release(&["a", "b"]);
    let printed = running.end().ok().replace(&"0".repeat(9000), "0");
    assert_eq!(printed.matches("end;").count(), 2);
    assert_eq!(
        sorted(&printed.replace("end;", "")),
        ["first a", "first b", "second 0 a", "second 0 b"]
    );
}

#[test]
fn a_run_piped_into_head_ends_quietly_and_can_be_resumed() {
    for mode in ["", "--line-buffer"] {
        let place = Place::new();
        let job = "echo $$ >> pids; [ {} != 1 ] || [ -e again ] || exec sleep 300; echo {}";
        let run = format!("$0 run -j3 --resume state {mode} --shell -- '{job}'");
        let ended = place.script(&format!("seq 100000 | {{ {run}; echo $? > status; }} | head -1"));
        assert_eq!((&*ended.stderr, &*place.read("status")), ("", "141\n"));
        assert_eq!(ended.stdout.lines().count(), 1);
        let pids = place.read("pids");
        assert!(pids.lines().count() < 10_000);
        assert!(pids.lines().all(|pid| has_ended(pid.parse().unwrap())));
        place.write("again", "");
        assert_eq!(place.script(&format!("echo 1 | {run}")).ok(), "1\n");
    }
    let endless = Place::new().script("echo y | $0 run --line-buffer -- yes | head -1");
    assert_eq!((&*endless.stdout, &*endless.stderr), ("y\n", ""));
}

#[test]
fn output_that_cannot_be_written_names_the_path_and_is_not_done() {
    for (options, path) in [("", "standard output (`/dev/full`)"), ("--line-buffer", "/dev/full")] {
        let place = Place::new();
        let mut command = place.command(&format!("--resume state {options}"), &["echo"]);
        let full = File::options().write(true).open("/dev/full").unwrap();
        place.spawn(command.stdout(full), "a").end().with(1, &[path, "No space left"]);
        assert_eq!(place.run("--resume state", &["echo"], "a").ok(), "a\n");
    }
    let place = Place::new();
    place.run("--resume state --log /dev/full", &["echo"], "a").with(1, &["`/dev/full`"]);
    assert_eq!(place.run("--resume state", &["echo"], "a").ok(), "a\n");

    let words = ["head", "-c", "{}", "/dev/zero"];
    let mut command = place.command("--resume state", &words);
    let ended = place.spawn(command.env("TMPDIR", "absent"), "2000000").end();
    assert_eq!(ended.with(1, &["temporary file for output in `absent`"]), "");
    assert_eq!(place.run("--resume state", &words, "2000000").ok().len(), 2_000_000);
}

#[test]
fn a_checkpoint_that_cannot_grow_is_named() {
    let place = Place::new();
    place.run("--resume state", &["echo"], "a").ok();
    // Records that match nothing bring it past a limit that leaves room for the workers' memory.
    File::options().write(true).open(place.path("state")).unwrap().set_len(3 << 20).unwrap();
    let ended = place.script("ulimit -f 2048; echo b | $0 run --resume state -- echo");
    ended.with(1, &["cannot write the checkpoint `state`: File too large"]);
    assert_eq!(place.run("--resume state", &["echo"], "a\nb").ok(), "b\n");
}

#[test]
fn the_log_has_each_outcome() {
    let place = Place::new();
    let options = "-k --log log --timeout 1s --shell";
    place.run(options, &["[ {} != slow ] || sleep 300; exit {}"], "0\n\n7\nslow\n").with(1, &[]);
    place.run("--log log --retries 1", &["false"], "again").with(1, &[]);
    let log = fs::read_to_string(place.path("log")).unwrap();
    let entries: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let fields = ["number", "line", "item", "status", "attempts", "exit_code", "error"];
    let rows: Vec<_> =
        entries.iter().map(|entry| json!(fields.map(|field| &entry[field]))).collect();
    let expected = json!([
        [1, 1, "0", "succeeded", 1, 0, null],
        [2, 3, "7", "failed", 1, 7, "`/bin/sh` exited with exit code 7"],
        [3, 4, "slow", "timed_out", 1, null, "the job timed out after 1s"],
        [1, 1, "again", "failed", 2, 1, "`false` exited with exit code 1"],
    ]);
    assert_eq!(json!(rows), expected);
    assert!(entries[0]["seconds"].as_f64().unwrap() > 0.0);
}

#[test]
fn quiet_leaves_out_progress_and_the_summary_of_a_success() {
    let place = Place::new();
    let run = |quiet| place.run(&format!("--progress-every 1ms {quiet}"), &["sleep"], "0.05");
    run("").with(0, &["taskyard: 0 succeeded", "taskyard: 1 succeeded, 0 failed, 0 skipped in"]);
    assert_eq!(run("--quiet").stderr, "");
}
