//! How commands are made and run.

use std::fs;

use crate::support::{HOLD, PROGRAM, Place, has_ended, numbers, sorted};

#[test]
fn placeholders_are_filled_and_otherwise_the_item_is_appended() {
    let place = Place::new();
    let all = ["echo", "{}", "{.}", "{/}", "{//}", "{/.}", "{#}:{%}"];
    let expected = "d/a.txt d/a a.txt d a 1:1\nb b b . b 2:1\n";
    assert_eq!(place.run("-j1", &all, "d/a.txt\n\nb\n").ok(), expected);
    assert_eq!(place.run("", &["echo", "{name}", "{{}}"], "x").ok(), "{name} {} x\n");
    assert_eq!(place.run("--shell", &["echo a |", "tr a\n"], "b").ok(), "b\n");
}

#[test]
fn an_item_is_one_literal_argument() {
    let items: [&[u8]; 10] = [
        b"two  words",
        b" edges ",
        br#"it's "quoted" \"#,
        b"$HOME `touch hit` $(touch hit)",
        b"; touch hit #",
        b"'; touch hit; '",
        b"{} {#}",
        b"*",
        b"caf\xe9 \xff",
        b"line\nbreak",
    ];
    let place = Place::new();
    let expected = items.map(|item| [b"<", item, b">"].concat()).concat();
    for (options, words) in [
        ("", &["printf", "<%s>"][..]),
        ("", &["printf", "%s", "<{}>"]),
        ("--shell", &["printf '<%s>'"]),
        ("--shell", &["printf", "'<%s>'", "{}"]),
        ("--shell", &[r#"printf '<%s>' "{}""#]),
        ("--shell", &["printf %s '<{}>'"]),
        ("--shell", &[r#"printf '<%s>' "$(printf %s '{}')""#]),
        ("--shell", &["# it's a comment\nf() { printf '<%s>' {}; }; f other"]),
        ("--shell", &["text=$(cat <<END\n<{}>\nEND\n); printf %s \"${text}\""]),
    ] {
        place.run(&format!("-0 -k {options}"), words, items.join(&0)).ok();
        let printed = fs::read(place.path("stdout")).unwrap();
        assert_eq!(
            printed.escape_ascii().to_string(),
            expected.escape_ascii().to_string(),
            "{words:?}"
        );
    }
    assert!(!place.path("hit").exists());
}

#[test]
fn a_shell_never_evaluates_an_item() {
    let place = Place::new();
    let sums = place.run("-k --shell", &["echo $((10 - {} * (1 + 1)))"], "-2\nx=1\n08\n");
    assert_eq!(sums.with(1, &["line 2 (x=1): shell arithmetic needs a whole number"]), "14\n-6\n");
    for script in ["true;", "true &&\n", "true # note", "echo '", ""] {
        place.run("--shell", &[script], "touch hit").with(2, &["write `{}` where it belongs"]);
    }
}

#[test]
fn fields_come_from_json_lines() {
    let input = concat!(
        r#"{"name": "a b", "size": {"w": 10.0}}"#,
        "\n{broken\n\n",
        r#"{"size": {"w": 1}}"#,
        "\n",
        r#"{"name": "\u00fc", "size": {"w": 18446744073709551616}}"#,
    );
    let place = Place::new();
    let ended = place.run("--jsonl -k", &["printf", "%s=%s;", "{name}", "{size.w}"], input);
    let problems = ["line 2 ({broken): the line is not JSON", "line 4 (", "has no field `name`"];
    assert_eq!(ended.with(1, &problems), "a b=10.0;ü=18446744073709551616;");
    assert_eq!(place.run("--jsonl -k", &["echo"], "\"a\"\n[1, 2]\n").ok(), "a\n[1, 2]\n");
}

#[test]
fn no_more_than_the_slots_run_at_once() {
    let script = "mkdir slot{%} && sleep 0.01 && rmdir slot{%} && echo {%}";
    let slots = Place::new().run("-j3 --shell", &[script], numbers(30)).ok();
    let mut slots = sorted(&slots);
    slots.dedup();
    assert_eq!(slots, ["1", "2", "3"]);
}

#[test]
fn items_of_a_tag_run_one_at_a_time_in_order() {
    let place = Place::new();
    let input: String = (0..40).map(|n| format!("{{\"t\":{},\"n\":{n}}}\n", n % 2)).collect();
    let script = "mkdir {t}.lock && echo {n} >> {t} && rmdir {t}.lock";
    place.run("-j4 --jsonl --tag {t} --shell", &[script], input).ok();
    for tag in 0..2 {
        let expected: String = (tag..40).step_by(2).map(|n| format!("{n}\n")).collect();
        assert_eq!(place.read(&tag.to_string()), expected);
    }
    place.run("--jsonl --tag {t}", &["true"], "{}").with(1, &["line 1", "no field `t`"]);
}

#[test]
fn failures_are_named_and_the_rest_run() {
    let script = "case {} in 2) exit 3;; 3) kill -SEGV $$;; esac; echo {}";
    let ended = Place::new().run("-k --shell", &[&format!("ulimit -c 0; {script}")], numbers(4));
    let texts = [
        "failed: line 2 (2): `/bin/sh` exited with exit code 3",
        "failed: line 3 (3): `/bin/sh` was killed by signal 11 (SIGSEGV)",
        "2 succeeded, 2 failed",
        "--resume FILE",
    ];
    assert_eq!(ended.with(1, &texts), "1\n4\n");
    let missing = Place::new().run("", &["no-such-program"], "\x1b[2J\n".repeat(12));
    missing.with(1, &["(\\u{1b}[2J): cannot run `no-such-program`: No such file", "and 2 more"]);
}

#[test]
fn fail_fast_with_one_slot_runs_one_command() {
    let place = Place::new();
    let ended = place.start("--fail-fast -j1 --shell", &["echo {} >> ran; false"], numbers(5));
    ended.wait().with(1, &["0 succeeded, 1 failed"]);
    assert_eq!(place.read("ran"), "1\n");
}

#[test]
fn only_the_last_attempt_is_printed() {
    let script = "echo x >> tries; n=$(wc -l < tries); [ $n = 3 ] || echo try $n; [ $n = 3 ] # {}";
    let place = Place::new();
    assert_eq!(place.run("--retries 5 --backoff 1ms --shell", &[script], "a").ok(), "");
    let ended = place.run("--retries 1 --backoff 1ms --shell", &[script], "a");
    assert_eq!(ended.with(1, &["after 2 attempts"]), "try 5\n");
}

#[test]
fn a_timeout_kills_the_whole_tree_and_keeps_what_was_printed() {
    let place = Place::new();
    let ended =
        place.run("--timeout 1s --shell", &["echo {}; sleep 300 & echo $! > pid; wait"], "a");
    assert_eq!(ended.with(1, &["line 1 (a): the job timed out after 1s"]), "a\n");
    assert!(has_ended(place.read("pid").trim().parse().unwrap()));
}

#[test]
fn a_command_over_the_memory_limit_is_killed() {
    let grow = [
        "python3",
        "-c",
        "import sys, time; a = b'x' * int(sys.argv[1]); time.sleep(len(a) / 1e6)",
    ];
    let ended = Place::new().run("--kill-above 100MiB", &grow, "1\n300000000\n");
    ended.with(1, &["line 2", "over its limit of 100", "1 succeeded"]);
}

#[test]
fn a_command_neither_eats_the_list_nor_waits_for_its_children() {
    let place = Place::new();
    let script = "cat; sleep 300 & echo $! > {}.pid; echo {}";
    assert_eq!(place.run("-j1 --shell", &[script], numbers(2)).ok(), numbers(2));
    assert!(has_ended(place.started("1")) && has_ended(place.started("2")));
}

#[test]
fn a_dry_run_prints_commands_that_a_shell_can_run() {
    let place = Place::new();
    let shown = place.run("--dry-run --log log --resume state", &["touch"], "a\nit's\n").ok();
    assert_eq!(shown, "touch a\ntouch 'it'\\''s'\n");
    assert!(["a", "log", "state"].iter().all(|name| !place.path(name).exists()));
    assert_eq!(
        place.script("echo '$x y' | $0 run --dry-run --shell -- 'echo \"<{}>\"' | sh").ok(),
        "<$x y>\n"
    );
    let request = place.run("--dry-run --worker", &["absent"], "a").ok();
    assert_eq!(request, "{\"id\":1,\"attempt\":1,\"input\":\"a\"}\n");
}

#[test]
fn wrong_usage_exits_with_2_and_runs_nothing() {
    let place = Place::new();
    place.write("list", "a\n");
    for (options, text) in [
        ("-j0", "--jobs"),
        ("--timeout 30", "unit"),
        ("--timeout 0s", "more than zero"),
        ("--kill-above 512", "with its unit"),
        ("-0 --jsonl", "cannot be used with"),
        ("--shell --worker", "cannot be used with"),
        ("-k --line-buffer", "cannot be used with"),
        ("--tag {%}", "`{%}`"),
        ("-a list --log ./list", "a file of its own"),
        ("--resume state --log state", "a file of its own"),
    ] {
        place.run(options, &[HOLD], "a").with(2, &[text]);
    }
    place.run("", &[], "a").with(2, &["COMMAND"]);
}

#[test]
fn completions_know_the_options() {
    let place = Place::new();
    for shell in ["bash", "zsh", "fish"] {
        let script =
            place.spawn(place.program(PROGRAM).args(["completions", shell]), "").end().ok();
        assert!(script.contains("fail-fast"), "{script}");
    }
    let complete = "COMP_WORDS=(taskyard run --fai); COMP_CWORD=2; _taskyard taskyard --fai run; echo $COMPREPLY";
    let ended =
        place.script(&format!("$0 completions bash > script; bash -c '. ./script; {complete}'"));
    assert_eq!(ended.ok(), "--fail-fast\n");
}
