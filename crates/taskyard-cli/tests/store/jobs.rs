//! `taskyard jobs`, `queues` and `services`.

use serde_json::json;
use taskyard::JobState;

use crate::support::{numbers, wait_until};
use crate::yard::{Yard, on_each_store};

const CONFIG: &str = "tasks:
  pass: { command: ['true'] }
  fail: { command: [sh, -c, 'echo {} >&2; exit 9'], retries: 0 }";

/// Jobs that have succeeded, died, are delayed, wait behind that, and are ready.
fn mixed(yard: &Yard) -> [u64; 5] {
    let ids =
        [("pass", "1"), ("fail", "2"), ("pass --tag a --delay 1h", "3"), ("pass --tag a", "4")];
    let [a, b, c, d] = ids.map(|(task, args)| yard.enqueue(task, args));
    yard.drain(CONFIG).with(1, &["1 job died"]);
    [a, b, c, d, yard.enqueue("other --queue mail", "\"needle\"")]
}

#[test]
fn jobs_are_found_and_say_what_they_wait_for() {
    on_each_store(|yard| {
        let [passed, dead, delayed, blocked, ready] = mixed(yard);
        assert_eq!(yard.listed(""), [ready, blocked, delayed, dead, passed]);
        assert_eq!(yard.listed("--state succeeded"), [passed]);
        assert_eq!(yard.listed("--queue mail"), [ready]);
        assert_eq!(yard.listed("--task pass --tag a --oldest-first"), [delayed, blocked]);
        assert_eq!(yard.listed("--text needle"), [ready]);
        assert_eq!(yard.listed("--text exited"), [dead]);
        assert_eq!(yard.listed("--task fail --state ready"), [0; 0]);
        yard.run("jobs list --state gone").with(2, &["cancelled"]);
        assert!(yard.run("jobs").ok().contains("`sh` exited with exit code 9"));

        let show = |id| yard.run(&format!("jobs show {id}")).ok();
        assert!(show(dead).contains("exit code 9\n  | 2\n"), "{}", show(dead));
        assert!(show(blocked).contains(&format!("its tag, which job {delayed} holds")));
        assert!(show(ready).contains("a service that has its queue and its task"));
        assert_eq!(yard.json("jobs list --state dead")[0]["attempts"][0]["stderr"], "2\n");
        yard.run("jobs show 999").with(1, &["no job 999"]);

        let held = json!([{ "queue": "default", "tag": "a", "holder": delayed, "waiting": 1 }]);
        assert_eq!(yard.json("queues tags"), held);
        let queues = yard.json("queues");
        assert_eq!([&queues[0]["counts"]["scheduled"], &queues[0]["counts"]["dead"]], [2, 1]);
        assert_eq!(queues[1]["unserved"], json!(["other"]));
        assert!(yard.run("queues").ok().contains("no service runs other"));
    });
}

#[test]
fn changing_many_jobs_takes_a_filter_or_all() {
    on_each_store(|yard| {
        let [passed, dead, delayed, blocked, ready] = mixed(yard);
        for change in ["retry", "cancel", "delete"] {
            yard.run(&format!("jobs {change}")).with(2, &["--all"]);
        }
        yard.run("jobs delete --text=").with(2, &["--text"]);
        yard.run("jobs delete 1 --state dead").with(2, &["cannot be used with"]);

        assert_eq!(yard.run("jobs retry --all").ok(), "retried 1 job\n");
        assert_eq!(
            [dead, delayed].map(|id| yard.job(id).state),
            [JobState::Ready, JobState::Scheduled]
        );
        let ended = yard.run(&format!("jobs cancel {passed} {ready} 999"));
        assert_eq!(ended.with(1, &["its state is `succeeded`", "no job 999"]), "cancelled 1 job\n");
        assert_eq!(yard.json("jobs cancel --tag a")["changed"], 2);
        assert_eq!(yard.listed("--state cancelled"), [ready, blocked, delayed]);
        assert_eq!(yard.json("jobs delete --state cancelled --queue default")["changed"], 2);
        assert_eq!(yard.json("jobs delete --all")["changed"], 3);
        assert_eq!(yard.listed(""), [0; 0]);
    });
}

#[test]
fn a_long_listing_says_how_to_go_on() {
    on_each_store(|yard| {
        yard.feed("enqueue t", numbers(1100)).ok();
        let all = yard.listed("--all");
        assert_eq!(all.len(), 1100);
        let first = yard.run("jobs list");
        assert_eq!(first.stdout.lines().count(), 101);
        let after = first.stderr.split('`').nth(1).unwrap();
        assert_eq!(yard.listed(&format!("{after} -n 3")), all[100..103]);
    });
}

#[test]
fn json_has_arguments_and_results_byte_for_byte() {
    on_each_store(|yard| {
        let long = "é".repeat(3000);
        let args =
            format!("{{\"z\":  18446744073709551615,\n\"a\": [1.10, 1e400, \"\\u00e9{long}\"]}}");
        let id = yard.enqueue("echo", &args);
        let worker = r#"while read -r line; do line=${line%%,*}; echo "$line,\"output\":[18446744073709551615, 1.10]}" >&3; done"#;
        yard.place.write("worker.sh", worker);
        yard.drain("tasks: { echo: { worker: [sh, worker.sh] } }").ok();
        for command in [format!("jobs show {id} --json"), "jobs list --json".into()] {
            let printed = yard.run(&command).ok();
            assert!(printed.contains(&format!("\"args\":{args},")), "{printed}");
            assert!(printed.contains("\"result\":[18446744073709551615, 1.10],"), "{printed}");
        }
    });
}

#[test]
fn no_text_of_a_job_can_control_the_terminal() {
    let yard = Yard::sqlite();
    let id = yard.enqueue("fail --tag \x1b[2J --queue \x1b]0;", "\"\\u001b[31m\\r\u{9b}\u{202e}\"");
    yard.enqueue("\x1b[1m --tag \x1b[2J --queue \x1b]0;", "0");
    yard.enqueue("\x1b[1m --tag \x1b[2J --queue \x1b]0;", "0");
    let mut outputs = vec![yard.drain(CONFIG).stderr];
    let commands = ["jobs", "queues", "queues tags", &format!("jobs show {id}")];
    outputs.extend(commands.map(|command| yard.run(command).ok()));
    for output in outputs {
        assert!(!output.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{output:?}");
        assert!(output.contains("\\u{1b}"), "{output}");
    }
    let stderr = &yard.json(&format!("jobs show {id}"))["attempts"][0]["stderr"];
    assert_eq!(stderr, "\x1b[31m\r\u{9b}\u{202e}\n");
}

#[test]
fn a_paused_queue_waits_and_a_live_service_is_listed() {
    on_each_store(|yard| {
        yard.run("queues resume typo").with(1, &["no queue `typo`"]);
        yard.run("queues pause default").with(0, &["never had a job"]);
        let id = yard.enqueue("pass", "{}");
        let service = yard.serve(CONFIG, "");
        wait_until("it has a lease", || !yard.queue.services().unwrap().is_empty());
        let listed = &yard.json("services")[0];
        assert_eq!(
            (&listed["pid"], &listed["tasks"]),
            (&json!(service.child.id()), &json!(["fail", "pass"]))
        );
        assert!(yard.run("services").ok().contains("fail, pass"));
        assert!(yard.run(&format!("jobs show {id}")).ok().contains("paused"));
        yard.run("queues resume default").ok();
        yard.queue.wait::<String>(id.into()).unwrap().unwrap();
    });
}
