use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::ErrorKind;
use crate::queue::sqlite::open::{MIGRATIONS, connect_as_writer};
use crate::queue::sqlite::{Sql, Sqlite, Transaction};
use crate::queue::store::contract::{exchange, job};
use crate::queue::store::*;
use crate::queue::url::SqliteUrl;

fn url(directory: &Path, is_relaxed: bool) -> SqliteUrl {
    SqliteUrl { path: directory.join("jobs.db"), is_relaxed, is_for_group: false }
}

#[test]
fn commits_wait_for_the_disk_unless_the_url_says_otherwise() {
    let directory = tempfile::tempdir().unwrap();
    for (is_relaxed, level) in [(false, 2), (true, 1)] {
        let store = Sqlite::open(url(directory.path(), is_relaxed), true).unwrap();
        store.job_exchange(&exchange(&[], &[])).unwrap();
        store.job_enqueue(&[&[job()]]).unwrap();
        let db = &store.writer.lock().connection;
        assert_eq!(db.value("PRAGMA synchronous", []), Ok(level));
        assert_eq!(db.value("PRAGMA journal_mode", []), Ok("wal".to_owned()));
    }
}

#[test]
fn a_migration_happens_once_and_wholly_or_not_at_all() {
    let directory = tempfile::tempdir().unwrap();
    let open_with = |steps: &[&str]| {
        connect_as_writer(&url(directory.path(), true), true, &[MIGRATIONS, steps].concat())
    };
    Sqlite::open(url(directory.path(), true), true).unwrap();
    let step = "CREATE TABLE later (n); INSERT INTO later VALUES (1)";
    assert_eq!(open_with(&[step, "NONSENSE"]).unwrap_err().kind(), ErrorKind::Store);
    open_with(&[]).unwrap();
    for _ in 0..2 {
        assert_eq!(open_with(&[step]).unwrap().column("SELECT n FROM later", []), Ok(vec![1]));
    }
    assert_eq!(open_with(&[]).unwrap_err().kind(), ErrorKind::Incompatible);
}

#[test]
fn an_outcome_that_finds_the_disk_full_can_be_sent_again() {
    let store = Sqlite::temporary().unwrap();
    let limit_pages = |pages: u32| {
        store.writer.lock().connection.pragma_update(None, "max_page_count", pages).unwrap()
    };
    let tasks = ["task".to_owned()];
    let claim = Exchange { limit: 1, ..exchange(&tasks, &[]) };
    store.service_renew(claim.service, &Profile::default(), Duration::MAX).unwrap();
    store.job_enqueue(&[&[job(), job()]]).unwrap();
    let id = store.job_exchange(&claim).unwrap().claimed[0].id;

    limit_pages(1);
    let result = "1".repeat(100_000);
    let verdict = Verdict::Succeeded { result: result.clone(), took: Duration::ZERO };
    let outcomes = [Outcome { id, token: claim.token, verdict }];
    let record = Exchange { limit: 1, ..exchange(&tasks, &outcomes) };
    assert!(store.job_exchange(&record).unwrap_err().to_string().contains("disk is full"));

    limit_pages(1 << 20);
    let answer = store.job_exchange(&Exchange { is_repeat: true, ..record }).unwrap();
    assert_eq!((answer.claimed.len(), answer.refused), (1, vec![]));
    assert_eq!(store.job_get(&[id]).unwrap()[0].result, Some(result));
}

#[test]
fn a_writer_that_never_pauses_lets_others_have_their_turn() {
    const ENQUEUES: usize = 20;
    let directory = tempfile::tempdir().unwrap();
    let [greedy, other] =
        [(); 2].map(|()| Sqlite::open(url(directory.path(), true), true).unwrap());
    let commits = AtomicUsize::new(0);
    thread::scope(|scope| {
        let producer = scope.spawn(|| {
            for _ in 0..ENQUEUES {
                let seen = commits.load(SeqCst);
                while commits.load(SeqCst) == seen {
                    thread::sleep(Duration::from_millis(1));
                }
                other.job_enqueue(&[&[job()]]).unwrap();
            }
        });
        while !producer.is_finished() {
            let hold = |_: &mut Transaction<'_>| {
                commits.fetch_add(1, SeqCst);
                thread::sleep(Duration::from_millis(20));
                Ok(())
            };
            greedy.write(hold).unwrap();
        }
    });
    assert!(commits.load(SeqCst) < 5 * ENQUEUES, "{commits:?}");
}
