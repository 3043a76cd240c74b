//! The store's files: which are accepted, who may read them, and a full disk.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::thread;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use taskyard::{ErrorKind, Filter, Job, JobId, Queue};

use crate::child::{Child, Role};
use crate::running::square;
use crate::support::*;

/// Each file's name and bytes. SQLite's index of the log changes with every reader.
fn contents(directory: &Path) -> Vec<(String, Vec<u8>)> {
    let files = fs::read_dir(directory).unwrap().map(|file| file.unwrap().path());
    let files = files.map(|path| (path.display().to_string(), fs::read(path).unwrap()));
    let mut files: Vec<_> = files.filter(|(name, _)| !name.ends_with("-shm")).collect();
    files.sort();
    files
}

#[test]
fn what_is_no_store_of_this_version_is_refused_untouched() {
    let sql = |path: &Path, sql| {
        Connection::open(path).and_then(|db| db.execute_batch(sql).map(|()| db)).unwrap()
    };
    let in_wal_mode = "PRAGMA journal_mode = WAL; CREATE TABLE jobs (id)";
    type Make<'a> = &'a dyn Fn(&Path);
    let cases: [(&str, Make<'_>); 6] = [
        ("not a taskyard store", &|path| fs::write(path, "store: jobs.db\n".repeat(99)).unwrap()),
        ("not a taskyard store", &|path| fs::write(path, "\n").unwrap()),
        ("not a taskyard store", &|path| drop(sql(path, "CREATE TABLE jobs (id)"))),
        ("not a taskyard store", &|path| drop(sql(path, in_wal_mode))),
        ("not a taskyard store", &|path| {
            sql(path, in_wal_mode)
                .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
                .unwrap();
        }),
        ("has version 99", &|path| {
            drop(Queue::open(path).unwrap());
            sql(path, "PRAGMA user_version = 99");
        }),
    ];
    for (cause, make) in cases {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("file");
        make(&path);
        let before = contents(directory.path());
        let error = Queue::open(&path).unwrap_err();
        assert!(
            error.kind() == ErrorKind::Incompatible && error.to_string().contains(cause),
            "{error:?}"
        );
        assert!(contents(directory.path()) == before, "{error}");
    }
}

#[test]
fn a_wrong_place_is_named_and_nothing_is_created() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    for (result, kind, cause) in [
        (Queue::open_existing(path.join("typo.db")), ErrorKind::NotFound, "typo.db"),
        (Queue::open(path.join("missing/jobs.db")), ErrorKind::Store, "missing/jobs.db"),
        (Queue::open(path), ErrorKind::Store, "is a directory"),
        (Queue::open(path.join("jobs.db?durable")), ErrorKind::Config, "`durable`"),
        (Queue::open("postgres://user:secret@host"), ErrorKind::Config, "`postgres:`"),
    ] {
        let error = result.unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
        assert!(!error.to_string().contains("secret"));
    }
    assert_eq!(contents(path), []);
}

#[test]
fn new_files_are_private_unless_they_are_for_a_group() {
    for (options, mode) in [("", 0o600), ("?access=group", 0o660)] {
        let directory = tempfile::tempdir().unwrap();
        let queue = Queue::open(directory.path().join(format!("jobs.db{options}"))).unwrap();
        queue.enqueue(square::job(1)).unwrap();
        let files =
            fs::read_dir(directory.path()).unwrap().map(|file| file.unwrap().metadata().unwrap());
        assert_eq!(
            files.map(|file| file.permissions().mode() & 0o777).collect::<Vec<_>>(),
            [mode; 4]
        );
    }
}

#[test]
fn many_can_create_one_store_at_once() {
    for _ in 0..5 {
        let directory = tempfile::tempdir().unwrap();
        let url = directory.path().join("jobs.db?durability=relaxed");
        thread::scope(|scope| {
            for n in 0..6 {
                let url = &url;
                scope.spawn(move || Queue::open(url).unwrap().enqueue(square::job(n)).unwrap());
            }
        });
        assert_eq!(Queue::open(url).unwrap().counts().unwrap().ready, 6);
    }
}

#[test]
fn the_file_alone_holds_every_job_once_its_service_has_ended() {
    let yard = Yard::new();
    let service = yard.start();
    let id = yard.queue.enqueue(square::job(2).delay(HOUR)).unwrap();
    service.shutdown().unwrap();

    // In another process, since closing the file here would drop SQLite's locks on it.
    let [store, copy] = ["jobs.db", "copy.db"].map(|name| yard.path(name));
    assert!(Command::new("cp").args([&store, &copy]).status().unwrap().success());
    assert_eq!(Queue::open_existing(copy).unwrap().job(id).unwrap(), Some(yard.job(id)));
    assert_eq!(fs::metadata(yard.path("jobs.db-wal")).unwrap().len(), 0);
}

/// Runs in a process whose files cannot grow far.
pub fn fill_disk(queue: &Queue, journal: &Journal) {
    let job = Job::raw("filler", format!("\"{}\"", "x".repeat(10_000)));
    loop {
        match queue.enqueue_all([job.clone(), job.clone()]) {
            Ok(ids) => ids.iter().for_each(|id| journal.note(format_args!("stored {id}"))),
            Err(error) => return journal.note(format_args!("{error:?}")),
        }
    }
}

#[test]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let yard = Yard::new();
    assert!(
        Child::start_after("trap '' XFSZ; ulimit -f 2000", &yard, Role::FillDisk).wait().success()
    );
    let error = yard.journal.lines().pop().unwrap();
    assert!(
        error.starts_with("Store: ") && error.contains("jobs.db") && error.contains("full"),
        "{error}"
    );

    let stored: Vec<JobId> = yard.journal.numbers_after("stored ");
    let listed = yard.queue.jobs(&Filter::new().oldest_first()).map(|job| job.unwrap().id);
    assert!(!stored.is_empty() && listed.eq(stored));
    let (id, _service) = (yard.queue.enqueue(square::job(2)).unwrap(), yard.start());
    assert_eq!(yard.result::<u64>(id).unwrap(), 4);
}

#[test]
fn another_program_can_enqueue_with_plain_sql() {
    let yard = Yard::new();
    let deleted = yard.queue.enqueue(square::job(1)).unwrap();
    assert!(yard.queue.delete(deleted).unwrap());
    let other = Connection::open(yard.path("jobs.db")).unwrap();
    let _service = yard.start();
    let sql = r#"INSERT INTO new_jobs (task, args) VALUES ('square', '{"n": 2}');
                 INSERT INTO new_jobs (task, args, queue, tag, priority, delay)
                 VALUES ('square', CAST('{"n": 3}' AS BLOB), 'new', 't', 1, 5)"#;
    other.execute_batch(sql).unwrap();
    for bad in [
        "(task, args) VALUES ('square', '{')",
        "(task, args, priority) VALUES ('square', '{}', 'high')",
    ] {
        assert!(other.execute_batch(&format!("INSERT INTO new_jobs {bad}")).is_err());
    }
    let results =
        [1, 2].map(|later| yard.result::<u64>((u64::from(deleted) + later).into()).unwrap());
    assert_eq!(results, [4, 9]);
}
