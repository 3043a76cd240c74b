//! What `taskyard serve` offers over HTTP.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::wait_until;
use crate::yard::{TOKEN, Yard, on_each_store};

const CONFIG: &str = "queues: { small: { capacity: 1, max_args: 100 B } }
tasks:
  say: { command: [printf, '%s', '{text}'] }
  fail: { command: ['false'], retries: 1, backoff: 1ms }
  hang: { command: [sleep, '60'], retries: 0, timeout: 20ms }";

/// Gives the answer's status and body.
fn request(port: u16, method_and_path: &str, token: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    let length = body.len();
    let head =
        format!("Authorization: Bearer {token}\r\nContent-Length: {length}\r\nConnection: close");
    let _may_refuse_early =
        stream.write_all(format!("{method_and_path} HTTP/1.1\r\n{head}\r\n\r\n{body}").as_bytes());
    let mut answer = String::new();
    let _may_reset_after = stream.read_to_string(&mut answer);
    (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
}

pub fn get(port: u16, path: &str) -> (u16, String) {
    request(port, &format!("GET {path}"), TOKEN, "")
}

#[track_caller]
fn post(port: u16, body: &str, status: u16) -> Value {
    let answer = request(port, "POST /api/jobs", TOKEN, body);
    assert_eq!(answer.0, status, "{body:.200}: {}", answer.1);
    serde_json::from_str(&answer.1).unwrap()
}

#[test]
fn jobs_are_enqueued_and_looked_up() {
    on_each_store(|yard| {
        let (_service, port) = yard.listen(CONFIG, TOKEN);
        let args = r#"{"text":  18446744073709551615}"#;
        let id = &post(port, &format!(r#"{{"task": "say", "args": {args}, "tag": 7}}"#), 201)["id"];
        let (status, job) = get(port, &format!("/api/jobs/{id}?wait=60"));
        assert_eq!(status, 200);
        for part in [args, r#""result":"18446744073709551615""#, r#""tag":"7""#] {
            assert!(job.contains(part), "{job}");
        }
        let later = json!({ "task": "fail", "delay": "1h", "unique": "k", "priority": 2 });
        let ids = &post(port, &json!([later, later]).to_string(), 201)["ids"];
        assert_eq!(ids[0], ids[1]);
        assert!(get(port, &format!("/api/jobs/{}?wait=0", ids[0])).1.contains("\"scheduled\""));
    });
}

#[test]
fn each_kind_of_mistake_has_its_status_and_stores_nothing() {
    let yard = Yard::sqlite();
    let (_service, port) = yard.listen(CONFIG, TOKEN);
    let small = |args: &str| json!({ "task": "fail", "queue": "small", "args": args });
    for (body, status, problem) in [
        ("{".into(), 400, "EOF"),
        (json!({ "task": "fail", "command": "id" }).to_string(), 400, "unknown field `command`"),
        (json!([{ "task": "fail" }, { "task": "id" }]).to_string(), 422, "element 1: no task `id`"),
        (json!({ "task": "say", "args": { "text": "-x" } }).to_string(), 422, "an option"),
        (json!({ "task": "say" }).to_string(), 422, "no field `text`"),
        (json!({ "task": "fail", "delay": -1 }).to_string(), 422, "`delay`"),
        (json!({ "task": "fail", "timeout": 0 }).to_string(), 422, "`timeout`"),
        (small(&"x".repeat(100)).to_string(), 413, "max_args"),
        (" ".repeat((17 << 20) + 1), 413, "longer than"),
        (json!([small(""), small("")]).to_string(), 429, "is full"),
    ] {
        let answer = post(port, &body, status);
        assert!(answer["error"].as_str().unwrap().contains(problem), "{answer}");
    }
    for token in ["", "wrong", &TOKEN[1..], &format!("{TOKEN}x")] {
        assert_eq!(request(port, "POST /api/jobs", token, r#"{"task": "fail"}"#).0, 401);
        assert_eq!(request(port, "GET /api/jobs/1", token, "").0, 401);
    }
    assert_eq!(
        ["1", "1?wait=9", "one"].map(|id| get(port, &format!("/api/jobs/{id}")).0),
        [404, 404, 400]
    );
    assert_eq!(yard.stored(), [""; 0]);
}

#[test]
fn a_token_comes_from_a_file_and_a_weak_one_is_refused_unquoted() {
    let yard = Yard::sqlite();
    yard.elsewhere.write("token", "hunter2\n");
    let ended = yard.serve(CONFIG, "--listen 0 --token-file token").end();
    assert!(!ended.stderr.contains("hunter2"));
    ended.with(2, &["`token`", "16 or more"]);
    yard.elsewhere.write("token", format!("\u{feff}{TOKEN}\r\n"));
    yard.serve(CONFIG, "--listen 0 --token-file token --drain").end().with(0, &["the API is on"]);
}

#[test]
fn without_a_token_there_are_only_metrics_and_health() {
    on_each_store(|yard| {
        let (_service, port) = yard.listen(CONFIG, "");
        assert_eq!(request(port, "POST /api/jobs", "", r#"{"task": "fail"}"#).0, 403);
        assert_eq!(get(port, "/api/jobs/1").0, 403);
        assert_eq!(request(port, "GET /health", "", ""), (200, "ok\n".into()));

        for task in ["say", "fail", "hang", "undeclared"] {
            yard.enqueue(task, r#"{"text": "hi"}"#);
        }
        for line in [
            r#"taskyard_attempts_total{queue="default",task="say",outcome="succeeded"} 1"#,
            r#"taskyard_attempts_total{queue="default",task="fail",outcome="retried"} 1"#,
            r#"taskyard_attempts_total{queue="default",task="fail",outcome="dead"} 1"#,
            r#"taskyard_failures_total{queue="default",task="hang",kind="timeout"} 1"#,
            r#"taskyard_job_wait_seconds_count{queue="default",task="say"} 1"#,
            r#"taskyard_job_run_seconds_bucket{queue="default",task="hang",le="0.005"} 0"#,
            r#"taskyard_job_run_seconds_count{queue="default",task="fail"} 2"#,
            r#"taskyard_jobs{queue="default",state="dead"} 2"#,
            r#"taskyard_jobs{queue="default",state="ready"} 1"#,
            r#"taskyard_oldest_ready_seconds{queue="default"}"#,
            r#"taskyard_worker_restarts_total{reason="timeout"} 1"#,
        ] {
            wait_until(line, || request(port, "GET /metrics", "", "").1.contains(line));
        }
    });
}
