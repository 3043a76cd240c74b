//! How a command finds its store.

use crate::support::Place;

#[test]
fn only_enqueue_and_serve_create_a_store() {
    let place = Place::new();
    for command in [
        "jobs",
        "jobs show 1",
        "jobs delete --all",
        "queues",
        "queues pause q",
        "schedules",
        "services",
    ] {
        place.script(&format!("$0 {command} --store typo.db")).with(1, &["typo.db"]);
        assert!(!place.path("typo.db").exists(), "{command}");
    }
    place.script("$0 enqueue t {}").with(2, &["--store", "TASKYARD_STORE"]);
    place.script("$0 enqueue --store new.db t '{'").with(2, &["not JSON"]);
    assert!(!place.path("new.db").exists());
    assert_eq!(place.script("$0 enqueue --store new.db t {}").ok(), "1\n");
}

#[test]
fn the_option_wins_over_the_variable_and_that_over_the_file() {
    let place = Place::new();
    place.write("taskyard.yml", "store: file.db\n");
    place.write("other.toml", "store = 'other.db'\ntasks.t.queue = 'mail'\n");
    for (script, store) in [
        ("TASKYARD_STORE= $0 enqueue t {}", "file.db"),
        ("TASKYARD_STORE=variable.db $0 enqueue t {}", "variable.db"),
        ("TASKYARD_STORE=variable.db $0 enqueue --store option.db t {}", "option.db"),
        ("TASKYARD_CONFIG=other.toml $0 enqueue t {}", "other.db"),
        ("$0 enqueue -c other.toml --store both.db t {}", "both.db"),
    ] {
        assert!(!place.path(store).exists());
        assert_eq!(place.script(script).ok(), "1\n", "{script}");
        assert!(place.path(store).exists(), "{script}");
    }
    assert!(place.script("$0 jobs --store both.db list --queue mail").ok().contains("ready"));
    place.write("taskyard.toml", "");
    place.script("$0 queues").with(2, &["both taskyard.yml and taskyard.toml"]);
}
