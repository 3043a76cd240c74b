//! `taskyard enqueue`.

use std::time::{Duration, UNIX_EPOCH};

use rustix::process::Signal;
use taskyard::{JobState, Limits};

use crate::support::numbers;
use crate::yard::{Yard, on_each_store};

#[test]
fn a_job_gets_its_options() {
    on_each_store(|yard| {
        let options =
            "t --queue q --tag a-{n} --unique {{n}} --priority -3 --retries 2 --timeout 5s";
        let id = yard.enqueue(&format!("{options} --delay 1h"), r#"{"n": 7}"#);
        let job = yard.job(id);
        assert_eq!((&*job.queue, &*job.args, job.state), ("q", r#"{"n": 7}"#, JobState::Scheduled));
        assert_eq!((job.tag.as_deref(), job.unique.as_deref()), (Some("a-7"), Some("{n}")));
        assert_eq!(
            (job.priority, job.retries, job.timeout),
            (-3, Some(2), Some(Duration::from_secs(5)))
        );
        assert_eq!(yard.enqueue(options, r#"{"n": 8}"#), id);

        let id = yard.enqueue("t --at 2100-01-01T01:00:00+01:00", "-1");
        assert_eq!(yard.job(id).due_at, UNIX_EPOCH + Duration::from_secs(4_102_444_800));
        yard.run("enqueue t {} --at 2100-01-01T01:00:00").with(2, &["offset"]);
        yard.run("enqueue t {} --tag {n}").with(2, &["no field `n`"]);
        yard.run("enqueue {}").with(2, &["task's name"]);
        assert!(yard.json("enqueue t {}")["id"].as_u64() > Some(id));
        let far = yard.enqueue("t --delay 500000years", "{}");
        assert_eq!(yard.json(&format!("jobs show {far}"))["due_at"], "9999-12-31T23:59:59.000Z");
    });
}

#[test]
fn lines_are_read_as_people_save_them() {
    let text = "\u{feff}{\"a\": \"é\"}\r\n\r\n  [18446744073709551615] \r\n\"last\"";
    let utf16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for input in [Vec::from(text), utf16] {
        let yard = Yard::sqlite();
        let printed = yard.feed("enqueue t --json", input).ok();
        assert_eq!(
            printed,
            "{\"line\":1,\"id\":1}\n{\"line\":3,\"id\":2}\n{\"line\":4,\"id\":3}\n"
        );
        assert_eq!(yard.stored(), [r#"{"a": "é"}"#, "[18446744073709551615]", r#""last""#]);
    }
    let yard = Yard::sqlite();
    yard.run("enqueue t").with(0, &["no jobs"]);
    yard.feed("enqueue t", "[\n  1,\n  2\n]\n").with(1, &["over several lines", "jq -c"]);
    yard.feed("enqueue t", "1\r2\r").with(1, &["line 1: ", "CR alone"]);
    assert_eq!(yard.stored(), [""; 0]);
}

#[test]
fn a_bad_line_is_named_and_every_other_is_stored_once() {
    on_each_store(|yard| {
        yard.queue.set_limits("default", Limits { max_args: 9, ..Limits::default() }).unwrap();
        let ended = yard.feed("enqueue t", b"1\n{oops\n3\n\n\"far too long\"\n\"\xff\"\n7\n");
        let named =
            ["line 2: ", "line 5: ", "max_args", "line 6: ", "3 jobs enqueued and 3 lines refused"];
        assert_eq!(ended.stderr.matches("line 2: ").count(), 1);
        assert_eq!(ended.with(1, &named).lines().count(), 3);
        assert_eq!(yard.stored(), ["1", "3", "7"]);
    });
}

#[test]
fn a_full_queue_stops_it_at_a_line_from_which_it_can_go_on() {
    on_each_store(|yard| {
        yard.queue
            .set_limits("default", Limits { capacity: Some(70), ..Limits::default() })
            .unwrap();
        yard.feed("enqueue t", numbers(100)).with(1, &["is full", "70 jobs", "`--from-line 71`"]);
        yard.queue.set_limits("default", Limits::default()).unwrap();
        yard.feed("enqueue t --from-line 71", numbers(100)).ok();
        assert_eq!(yard.stored(), Vec::from_iter(numbers(100).lines()));
    });
}

#[test]
fn a_line_is_stored_before_the_input_ends_and_a_signal_says_how_far_it_got() {
    let yard = Yard::sqlite();
    let running = yard.place.spawn(&mut yard.command("enqueue t"), "1\n2\n{\"half");
    yard.place.wait_for("stdout", "1\n2\n");
    running.signal(Signal::INT);
    running.wait().with(130, &["2 jobs", "`--from-line 3`"]);
    assert_eq!(yard.stored(), ["1", "2"]);
}

#[test]
fn all_is_stored_even_if_nobody_reads_the_ids() {
    let yard = Yard::sqlite();
    let ended = yard.script("seq 40000 | $0 enqueue t | head -1");
    assert_eq!((&*ended.stdout, &*ended.stderr), ("1\n", ""));
    assert_eq!(yard.queue.counts().unwrap().ready, 40_000);

    let ended = yard.script("{ $0 jobs list --all --json; echo $? >&2; } | head -1");
    assert_eq!(ended.stderr, "141\n");
}

#[test]
fn wait_prints_results_or_the_failure() {
    on_each_store(|yard| {
        let config = "tasks:\n  say: { command: [printf, '%s', '{}'] }\n  \
                      fail: { command: [sh, -c, 'echo why >&2; exit 3'], retries: 0 }";
        let _service = yard.serve(config, "");
        assert_eq!(yard.run("enqueue say \"one\" --wait").ok(), "one\n");
        assert_eq!(yard.feed("enqueue say --wait", "1\n2\n3\n").ok(), "1\n2\n3\n");
        assert_eq!(yard.json("enqueue say 4 --wait")["result"], "4");
        assert_eq!(yard.run("enqueue fail {} --wait").with(1, &["exit code 3", "| why"]), "");
        yard.feed("enqueue fail --wait", "1\n").with(1, &["exit code 3"]);
    });
}
