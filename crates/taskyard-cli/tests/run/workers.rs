//! Long-lived workers.

use std::path::Path;

use crate::support::{Ended, Place, has_ended, numbers, sorted};

/// Runs a Python worker whose loop has `body`, with `id`, `attempt`, `item`, `count` and `reply`.
#[track_caller]
fn python(place: &Place, options: &str, body: &str, input: impl AsRef<[u8]>) -> Ended {
    let program = format!(
        "import json, os, sys, time
replies = open(3, 'w')
def reply(**members): print(json.dumps({{'id': id, **members}}), file=replies, flush=True)
for count, line in enumerate(sys.stdin.buffer, 1):
    id, attempt, item = json.loads(line).values()
    {}
print('goodbye', end='')",
        body.replace('\n', "\n    ")
    );
    place.run(&format!("--worker -k {options}"), &["python3", "-c", &program], input)
}

#[test]
fn the_examples_work() {
    let place = Place::new();
    ["a b", "ü\"", "c"].into_iter().for_each(|name| place.write(name, name.repeat(50_000)));
    let expected = place.script("sha256sum 'a b' 'ü\"' c").ok();
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/workers");
    for (language, file) in
        [("php", "checksum.php"), ("python3", "checksum.py"), ("node", "checksum.mjs")]
    {
        let script = examples.join(file);
        let options = "--worker -k --retries 1 --backoff 1ms";
        let ended =
            place.run(options, &[language, script.to_str().unwrap()], "a b\nü\"\nabsent\n.\nc\n");
        let failures = ["line 3 (absent): no such file\n", "line 4 (.): ", "after 2 attempts"];
        assert_eq!(ended.with(1, &failures), expected, "{language}");
    }
}

#[test]
fn one_program_serves_many_items_and_is_given_time_to_end() {
    let place = Place::new();
    let ended = python(&place, "-j1 --resume state", "reply(output=count)", numbers(500));
    assert_eq!(ended.with(0, &["goodbye\n"]), numbers(500));
    assert_eq!(python(&place, "--resume state", "reply(output=count)", numbers(501)).ok(), "1\n");
}

#[test]
fn json_passes_through_unchanged_and_strings_are_printed_bare() {
    let input = "{\"a\": [1.0, 123456789012345678901234567890]}\n\"te\\u00dft\"\nnull\n";
    let echo = r#"sed -u 's/"attempt":1,"input"/"output"/' >&3"#;
    let ended = Place::new().run("--worker --jsonl -k", &["sh", "-c", echo], input);
    assert_eq!(ended.ok(), input.replace("\"te\\u00dft\"", "teßt"));
    let spaced = Place::new().run("--worker --jsonl", &["sh", "-c", echo], "[1,\r2]");
    assert_eq!(spaced.ok(), "[1,2]\n");
    let ended = python(&Place::new(), "", "reply(output=item)", b"\xff\n\"1\"\n");
    assert_eq!(ended.with(1, &["line 1", "not UTF-8"]), "\"1\"\n");
}

#[test]
fn what_it_prints_is_its_log_however_large_the_messages() {
    let item = "x".repeat(3 << 20);
    let body = "print('out ' * 50000); print('err', file=sys.stderr); reply(output=item)";
    let ended = python(&Place::new(), "-j2", body, format!("{item}\n{item}\n"));
    let line = "out ".repeat(50_000);
    assert!(sorted(&ended.stderr.replace("goodbye\n", "")) == ["err", "err", &line, &line]);
    assert!(ended.ok() == format!("{item}\n{item}\n"));
}

#[test]
fn a_reply_that_is_printed_is_an_error_that_says_where_to_write_it() {
    let printed = "print(json.dumps({'id': id, 'output': 'printed'})";
    for ending in [")", ", end='')", "); break"] {
        let ended = python(&Place::new(), "", &format!("{printed}{ending}"), "a");
        assert_eq!(ended.with(1, &["write replies to file descriptor 3"]), "");
    }
    let both = python(&Place::new(), "", &format!("{printed}); reply(output='sent')"), "a");
    assert_eq!(both.ok(), "sent\n");
}

#[test]
fn a_reply_that_makes_no_sense_fails_its_item_alone() {
    let body = "if item == 'ok': reply(output=item)\nelse: os.write(3, item.encode() + b'\\n')";
    let input = r#"nonsense
{"id":7,"output":1}
{"output":1}
{"id":4,"result":1}
{"id":5,"error":"x","retry_in":"soon"}
{"id":6,"error":{"code":1}}
{"id":"7","output":"lenient","error":null}
ok"#;
    let problems = [
        "not a JSON object",
        "it has the id 7, and the request had 2",
        "it has no `id`",
        "neither `output` nor `error`",
        "`retry_in` is neither",
        r#"): {"code":1}"#,
    ];
    assert_eq!(python(&Place::new(), "-j1", body, input).with(1, &problems), "lenient\nok\n");
    let unfinished = r#"os.write(3, b'{"id":1,"output":"no line break"}')"#;
    assert_eq!(python(&Place::new(), "", unfinished, "a").ok(), "no line break\n");
}

#[test]
fn replies_decide_about_retries() {
    let body = "if attempt == 3: reply(output=attempt)\nelse: reply(error='busy', **item)";
    let input = "{\"retry_in\": 0.001}\n{\"retry_in\": \"1ms\"}\n{\"retry\": false}\n";
    let ended = python(&Place::new(), "--jsonl --retries 5 --backoff 1h", body, input);
    assert_eq!(ended.with(1, &["line 3 ({\"retry\": false}): busy\n"]), "3\n3\n");
}

#[test]
fn a_program_that_dies_hangs_or_grows_is_replaced() {
    let body = "if item == 'exit': sys.exit('fatal')
if item == 'kill': os.system('sleep 300 &'); os.kill(os.getpid(), 9)
if item == 'hang': open('pid', 'w').write(str(os.getpid())); time.sleep(300)
if item == 'grow': kept = b'x' * 300_000_000; time.sleep(300)
reply(output=item)";
    let place = Place::new();
    let ended = python(&place, "-j1 --kill-above 100MiB", body, "a\nexit\nb\nkill\nc\ngrow\nd\n");
    let texts = [
        "fatal\n",
        "(exit): the worker gave no reply: `python3` exited with exit code 1",
        "(kill): the worker gave no reply: `python3` was killed by signal 9",
        "(grow): the job used",
    ];
    assert_eq!(ended.with(1, &texts), "a\nb\nc\nd\n");
    let ended = python(&place, "-j1 --timeout 3s", body, "hang\na\n");
    assert_eq!(ended.with(1, &["(hang): the job timed out"]), "a\n");
    assert!(has_ended(place.read("pid").parse().unwrap()));
    place
        .run("--worker", &["true"], "a")
        .with(1, &["gave no reply: `true` exited with exit code 0"]);
}

#[test]
fn a_program_is_restarted_between_items_without_failing_one() {
    let place = Place::new();
    for (options, body) in [
        ("--recycle-after 2", "reply(output=count)"),
        ("", "reply(output=count)\nif count == 2: time.sleep(0.02); break"),
        (
            "--recycle-above 100MiB",
            "kept = b'x' * (count - 1) * 150_000_000; time.sleep(0.01); reply(output=count)",
        ),
    ] {
        assert_eq!(
            python(&place, &format!("-j1 {options}"), body, numbers(4)).ok(),
            "1\n2\n1\n2\n"
        );
    }
}

#[test]
fn tags_keep_their_order() {
    let body = "open(item['t'], 'a').write(f\"{item['n']}\\n\"); reply(output=0)";
    let input: String =
        (2..402).map(|n| format!("{{\"t\":\"{}\",\"n\":{}}}\n", n % 2, n / 2)).collect();
    let place = Place::new();
    python(&place, "-j3 --jsonl --tag {t}", body, input).ok();
    assert_eq!([place.read("0"), place.read("1")], [numbers(200), numbers(200)]);
}

#[test]
fn a_program_that_never_replies_gets_a_hint() {
    let place = Place::new();
    let _running = place.start("--worker", &["cat"], "a\n");
    place.wait_for("stderr", "first reply; it is to write a line to file descriptor 3");
}
