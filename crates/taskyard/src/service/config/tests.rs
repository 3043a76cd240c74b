use std::time::Duration;

use super::*;

fn load(name: &str, text: impl AsRef<[u8]>, variables: &[(&str, &str)]) -> Result<Config, String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    fs::write(&path, text).unwrap();
    let variables = variables.iter().map(|&(name, value)| (name.into(), value.into()));
    Config::load_with(&path, variables).map_err(|error| error.to_string())
}

fn tree(config: Result<Config, String>) -> serde_json::Value {
    serde_json::to_value(config.unwrap().file).unwrap()
}

const YAML: &str = r#"store: jobs.db
queues:
  default: { concurrency: 4, capacity: 100000, max_args: 64 KiB }
  bulk-mail: { concurrency: 1 }
workers: { timeout: 5m, recycle_above: 256 MiB }
tasks:
  resize: { command: [convert, "{src}", -resize, 50, "{dst}"], retries: 3 }
  invoice: { worker: [php, worker.php], queue: bulk-mail }
"#;

const TOML: &str = r#"store = "jobs.db"
workers = { timeout = "5m", recycle_above = "256 MiB" }

[queues]
default = { concurrency = 4, capacity = 100000, max_args = 65536 }
bulk-mail.concurrency = 1

[tasks]
resize = { command = ["convert", "{src}", "-resize", "50", "{dst}"], retries = 3 }
invoice = { worker = ["php", "worker.php"], queue = "bulk-mail" }
"#;

#[test]
fn yaml_and_toml_say_the_same() {
    let config = load("a.yml", YAML, &[]).unwrap();
    assert_eq!(config.file.workers.unwrap().timeout.unwrap().0, Duration::from_secs(300));
    let rules = config.rules();
    assert_eq!(rules.limits("default"), Limits { capacity: Some(100_000), max_args: 65_536 });
    assert_eq!(rules.tasks["invoice"].queue.as_deref(), Some("bulk-mail"));
    let worker = ["php".to_owned(), "worker.php".to_owned()];
    assert_eq!(config.programs().next(), Some(("invoice", Program::Worker(&worker))));
    assert_eq!(tree(Ok(config)), tree(load("a.TOML", TOML, &[])));
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for (name, text) in [("a.yml", YAML), ("a.toml", TOML)] {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let clean = tree(load(name, text, &[]));
        assert_eq!(tree(load(name, windows, &[])), clean);
        assert_eq!(tree(load(name, utf16, &[])), clean);
    }
    let latin1 = load("a.yml", b"lease: 1s\nstore: caf\xe9.db\n", &[]).unwrap_err();
    assert!(latin1.contains("line 2 is not UTF-8"), "{latin1}");
}

#[test]
fn sections_and_the_whole_file_may_be_empty() {
    for text in ["", "# nothing\n", "queues:\ntasks:\nworkers:\n", "queues:\n  mail:\n"] {
        assert_eq!(load("a.yml", text, &[]).unwrap().rules(), Rules::default(), "{text}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_key_and_line() {
    for (name, text, parts) in [
        ("a.yml", "store: a\nworkers:\n  timeuot: 5m\n", &["timeuot", "line 3", "timeout"][..]),
        ("a.yml", "store: a\nlease: 30\n", &["`lease`", "line 2", "`30s`"]),
        ("a.yml", "store: a\nlease: 1ms\n", &["`lease`", "line 2", "100ms"]),
        (
            "a.yml",
            "queues:\n  a:\n    capacity: 1\n    concurrency: 0\n",
            &["queues.a.concurrency", "line 4"],
        ),
        (
            "a.yml",
            "queues:\n  a:\n    capacity: 1\n    concurrency: many\n",
            &["queues.a.concurrency", "line 4"],
        ),
        (
            "a.yml",
            "queues:\n  a:\n    capacity: 1\n    max_args: 1 GiB\n",
            &["max_args", "line 4", "256"],
        ),
        ("a.yml", "store: a\ntasks:\n  a: { command: [] }\n", &["tasks.a.command", "line 3"]),
        ("a.yml", "store: a\ntasks:\n  a: { command: [a], worker: [b] }\n", &["tasks.a", "line 3"]),
        ("a.yml", "store: a\nstore: b\n", &["store", "line 2"]),
        ("a.toml", "store = 'a'\n[workers]\ntimeuot = '5m'\n", &["timeuot", "line 3"]),
        (
            "a.toml",
            "store = 'a'\n[workers]\nkill_above = 'big'\n",
            &["workers.kill_above", "line 3"],
        ),
        ("a.toml", "store = 'a'\nlease = 30s\n", &["line 2"]),
    ] {
        let message = load(name, text, &[]).unwrap_err();
        assert!(parts.iter().chain([&name]).all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_message_quotes_no_password() {
    for (name, text) in [
        ("a.yml", "store: redis://:secret@host\nleese: 1s\n"),
        ("a.toml", "store = 'redis://:secret@host' x\n"),
    ] {
        let message = load(name, text, &[]).unwrap_err();
        assert!(!message.contains("secret"), "{message}");
    }
}

#[test]
fn the_environment_overrides_any_key() {
    let variables = [
        ("TASKYARD_STORE", "123"),
        ("TASKYARD_LEASE", "2s"),
        ("TASKYARD_ONLY_QUEUES", "[a, b]"),
        ("TASKYARD_QUEUES__BULK_MAIL__CONCURRENCY", "7"),
        ("TASKYARD_QUEUES__NEW__MAX_ARGS", "1 KiB"),
        ("TASKYARD_WORKERS__TIMEOUT", ""),
        ("TASKYARD_ROLE", "other use"),
    ];
    let config = load("a.yml", YAML, &variables).unwrap();
    assert_eq!(config.store_directory, Path::new(""));
    let tree = tree(Ok(config));
    assert_eq!((&tree["store"], &tree["lease"]), (&"123".into(), &"2s".into()));
    assert_eq!(tree["only_queues"], serde_json::json!(["a", "b"]));
    assert_eq!(tree["queues"]["bulk-mail"]["concurrency"], 7);
    assert_eq!(tree["queues"]["new"]["max_args"], 1024);
    assert_eq!(tree["workers"]["timeout"], "5m");

    for variable in [("TASKYARD_WORKERS__TIMEUOT", "1s"), ("TASKYARD_LEASE", "soon")] {
        let message = load("a.yml", YAML, &[variable]).unwrap_err();
        assert!(message.starts_with(variable.0), "{message}");
    }
}
