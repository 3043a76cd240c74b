//! `taskyard serve`: what it runs, what it refuses and how it stops.

use std::fs;

use rustix::process::Signal;
use taskyard::JobState;

use crate::support::{HOLD, has_ended, send, status, wait_until};
use crate::yard::{Yard, on_each_store};

#[test]
fn a_value_stays_one_word_and_is_never_code() {
    on_each_store(|yard| {
        let config = r#"tasks:
  words: { command: [printf, "<%s>", "{v}", "--n={n}", "{#}"] }
  script: { command: [env, bash, -euo, pipefail, -c, "printf '<%s>' {v} \"--n={n}\" '{#}'"] }"#;
        let value = "a b'\"; touch planted; $(touch planted) {n}";
        for task in ["words", "script"] {
            let id =
                yard.enqueue(task, &serde_json::json!({ "v": value, "n": u64::MAX }).to_string());
            yard.drain(config).ok();
            let result: String = yard.queue.wait(id.into()).unwrap().unwrap();
            assert_eq!(result, format!("<{value}><--n=18446744073709551615><{id}>"));
        }
        assert!(!yard.place.path("planted").exists());
    });
}

#[test]
fn a_job_that_can_never_be_right_is_refused_without_a_retry() {
    let yard = Yard::sqlite();
    let config = r#"tasks:
  strict: { command: [touch, ran, "{a}{b}"] }
  script: { command: [sh, -c, "touch ran {a}"] }
  lax: { command: [echo, "{a}", "x"], allow_options: true }"#;
    let refused = [
        ("strict", r#"{"a": "-x", "b": ""}"#, "`-x` would be taken for an option"),
        ("strict", r#"{"a": "", "b": -1}"#, "`-1` would be taken for an option"),
        ("script", r#"{"a": "--help"}"#, "allow_options"),
        ("strict", r#"{"a": "x"}"#, "no field `b`"),
        ("strict", r#"{"a": null, "b": 1}"#, "is null"),
        ("strict", r#"{"a": "\u0000", "b": 1}"#, "NUL"),
        ("strict", r#"["rm", "-rf"]"#, "no field `a`"),
    ];
    let ids = refused.map(|(task, args, _)| yard.enqueue(task, args));
    let allowed = yard.enqueue("lax", r#"{"a": "-n"}"#);
    let undeclared = yard.enqueue("touch", r#"["ran"]"#);
    let built_in = yard.queue.enqueue(taskyard::Job::raw("taskyard run", "{}")).unwrap();
    yard.drain(config).with(1, &["7 jobs died", "task `touch` is not declared"]);

    for (id, (.., cause)) in ids.into_iter().zip(refused) {
        let job = yard.job(id);
        assert_eq!((job.state, job.attempts.len()), (JobState::Dead, 1));
        assert!(job.attempts[0].cause.contains(cause), "{}", job.attempts[0].cause);
    }
    assert_eq!(yard.job(allowed).result.unwrap(), "\"x\"");
    for job in [undeclared, built_in.into()].map(|id| yard.job(id)) {
        assert_eq!((job.state, job.failures), (JobState::Ready, 0));
    }
    assert!(!yard.place.path("ran").exists());
}

#[test]
fn a_wrong_declaration_is_refused_at_the_start() {
    let yard = Yard::sqlite();
    for (task, problem) in [
        ("{ command: ['{program}'] }", "could run anything"),
        ("{ command: [sh, -c, 'echo {a} $1', sh, '{b}'] }", "either in the script or after it"),
        ("{ worker: [cat], allow_options: true }", "`allow_options` is for a `command`"),
        ("{ retries: 1 }", "declares no task"),
    ] {
        yard.drain(&format!("tasks: {{ t: {task} }}")).with(1, &[problem]);
    }
    yard.run("serve").with(2, &["--config"]);
}

#[test]
fn a_long_output_is_cut_and_says_so() {
    let yard = Yard::sqlite();
    let id = yard.enqueue("t", "{}");
    yard.drain("tasks: { t: { command: [seq, '400000'] } }").ok();
    let result: String = yard.queue.wait(id.into()).unwrap().unwrap();
    assert!(result.starts_with("1\n2\n") && result.ends_with("\n[cut after 1.0 MiB]\n"));
}

#[test]
fn a_worker_stays_between_jobs_and_ends_in_peace() {
    on_each_store(|yard| {
        let worker = r#"while read -r line; do
            echo "$line" >> requests
            case $line in
                *'"attempt":1,"input":"flaky"'*) reply='"error":"not yet","retry_in":0' ;;
                *) reply="\"output\":$$" ;;
            esac
            echo "${line%%,*},$reply}" >&3
        done; echo goodbye"#;
        yard.place.write("worker.sh", worker);
        let ids = ["\"flaky\"", "[1,\n2]"].map(|args| yard.enqueue("t --tag a", args));
        let ended =
            yard.drain("workers: { concurrency: 1 }\ntasks: { t: { worker: [sh, worker.sh] } }");
        ended.with(0, &["not yet", "goodbye"]);
        let [first, second] = ids;
        let requests = [
            format!("{{\"id\":{first},\"attempt\":1,\"input\":\"flaky\"}}\n"),
            format!("{{\"id\":{first},\"attempt\":2,\"input\":\"flaky\"}}\n"),
            format!("{{\"id\":{second},\"attempt\":1,\"input\":[1, 2]}}\n"),
        ];
        assert_eq!(yard.place.read("requests"), requests.concat());
        assert_eq!(yard.job(first).result, yard.job(second).result);
    });
}

#[test]
fn a_signal_lets_the_running_job_finish() {
    let yard = Yard::sqlite();
    let ids = ["\"a\"", "\"b\""].map(|args| yard.enqueue("hold --tag t", args));
    let service =
        yard.serve(&format!("tasks: {{ hold: {{ command: [sh, -c, '{HOLD}'] }} }}"), "--drain");
    yard.place.started("a");
    service.signal(Signal::TERM);
    yard.elsewhere.wait_for("stderr", "shutting down");
    yard.place.release(&["a"]);
    service.wait().with(143, &[]);
    assert_eq!(ids.map(|id| yard.job(id).state), [JobState::Succeeded, JobState::Ready]);
}

#[test]
fn a_sigterm_for_the_whole_unit_interrupts_jobs_and_fails_none() {
    on_each_store(|yard| {
        let config = format!(
            "workers: {{ concurrency: 2, retries: 0 }}\ntasks:
  plain: {{ command: [sh, -c, '{HOLD}'] }}
  tidy: {{ command: [sh, -c, 'trap \"exit 1\" TERM; {HOLD}'] }}"
        );
        let ids = [yard.enqueue("plain", "\"a\""), yard.enqueue("tidy", "\"b\"")];
        let service = yard.serve(&config, "");
        let commands = ["a", "b"].map(|item| yard.place.started(item));
        let parent = |pid| status(pid, "PPid").unwrap().parse().unwrap();
        let workers = commands.map(parent);
        let all = [&[service.child.id(), parent(workers[0])][..], &workers, &commands].concat();
        all.iter().for_each(|&pid| send(Signal::TERM, pid));
        service.wait().with(143, &[]);
        wait_until("no process is left", || all.iter().all(|&pid| has_ended(pid)));
        for job in ids.map(|id| yard.job(id)) {
            assert_eq!((job.state, job.attempts), (JobState::Ready, vec![]));
        }
    });
}

#[test]
fn a_job_is_told_neither_the_token_nor_the_services_arguments() {
    let yard = Yard::sqlite();
    let script = "env; cat /proc/$PPID/cmdline";
    let config = format!("tasks: {{ t: {{ command: [sh, -c, '{script}'] }} }}");
    let (service, _) = yard.listen(&config, crate::yard::TOKEN);
    let seen = yard.run("enqueue t {} --wait").ok();
    assert!(seen.contains("serve\0") && !seen.contains("--store"), "{seen}");
    let arguments = fs::read_to_string(format!("/proc/{}/cmdline", service.child.id())).unwrap();
    for text in [seen, arguments, yard.elsewhere.read("stderr")] {
        assert!(!text.contains(crate::yard::TOKEN), "{text}");
    }
}
