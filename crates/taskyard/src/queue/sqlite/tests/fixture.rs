//! `version-1.db` is a store with jobs in every state, which every later build must read and serve.
//! Until version 1 is released, running this test with `WRITE_FIXTURE=1` writes the file anew.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use crate::queue::sqlite::Sql;
use crate::queue::store::contract::{death, exchange, job, retry_in};
use crate::queue::store::*;
use crate::{Filter, Job, JobId, JobState, Limits, Queue, Timing};

const CENTURY: Duration = Duration::from_hours(100 * 365 * 24);

fn write(path: &Path) {
    let queue = Queue::open(path).unwrap();
    // Its times are in 2020, and so have passed on any machine.
    let db = rusqlite::Connection::open(path).unwrap();
    db.run("UPDATE meta SET clock_offset = (1600000000 - unixepoch()) * 1000", []).unwrap();
    let (store, tasks) = (queue.store(), ["task".to_owned()]);
    let jobs = [
        job().args(r#"{"n":18446744073709551615}"#),
        job(),
        job().tag("a"),
        job(),
        job().tag("a"),
        job().delay(CENTURY).unique("key"),
        job().priority(-1),
        job(),
    ];
    store.job_enqueue(&[&jobs]).unwrap();
    let claim = Exchange { limit: 4, ..exchange(&tasks, &[]) };
    store.service_renew(claim.service, &Profile::default(), CENTURY).unwrap();
    store.job_exchange(&claim).unwrap();
    let success = Verdict::Succeeded { result: "[]".into(), took: Duration::ZERO };
    let outcomes = [(1, success), (2, death()), (3, retry_in(CENTURY))]
        .map(|(id, verdict)| Outcome { id: JobId(id), token: claim.token, verdict });
    store.job_exchange(&exchange(&tasks, &outcomes)).unwrap();
    store.service_renew(claim.service, &Profile::default(), Duration::ZERO).unwrap();
    queue.cancel(JobId(8)).unwrap();
    queue.pause("paused").unwrap();
    queue.set_limits("paused", Limits { capacity: Some(7), ..Limits::default() }).unwrap();
    let nightly = Timing::cron("30 2 * * *").zone("Europe/Berlin");
    queue.add_schedule("nightly", nightly, Job::raw("task", "{}")).unwrap();
    // This one stays unfiled.
    store.job_enqueue(&[&[job()]]).unwrap();
    db.run("UPDATE meta SET clock_offset = 0", []).unwrap();
}

fn schema_of(path: &Path) -> Vec<Option<String>> {
    let db = rusqlite::Connection::open(path).unwrap();
    db.column("SELECT sql FROM sqlite_schema ORDER BY name", []).unwrap()
}

#[test]
fn a_store_of_version_1_is_read_and_served() {
    let directory = tempfile::tempdir().unwrap();
    let [old, new] = ["old.db", "new.db"].map(|name| directory.path().join(name));
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/queue/sqlite/tests/version-1.db");
    write(&new);
    if env::var_os("WRITE_FIXTURE").is_some() {
        fs::copy(&new, &fixture).unwrap();
    }
    fs::copy(fixture, &old).unwrap();
    let queue = Queue::open_existing(&old).unwrap();
    assert_eq!(schema_of(&old), schema_of(&new));

    use JobState::*;
    let jobs: Vec<_> = queue.jobs(&Filter::new().oldest_first()).map(Result::unwrap).collect();
    let states =
        [Succeeded, Dead, Scheduled, Running, Scheduled, Scheduled, Ready, Cancelled, Ready];
    assert_eq!(jobs.iter().map(|job| job.state).collect::<Vec<_>>(), states);
    assert_eq!(
        (&*jobs[0].args, jobs[0].result.as_deref()),
        (r#"{"n":18446744073709551615}"#, Some("[]"))
    );
    assert_eq!(queue.job(JobId(2)).unwrap().unwrap().attempts[0].stderr, "last words");
    let paused = queue.queues().unwrap().into_iter().find(|it| it.name == "paused").unwrap();
    assert_eq!((paused.is_paused, paused.limits.capacity), (true, Some(7)));
    assert_eq!(queue.schedules().unwrap()[0].name, "nightly");

    let (store, tasks) = (queue.store(), ["task".to_owned()]);
    assert_eq!(
        store.job_enqueue(&[&[job().unique("key")]]).unwrap()[0].as_ref().unwrap(),
        &[JobId(6)]
    );
    store.clock_advance(2 * CENTURY).unwrap();
    assert_eq!(store.service_reap().unwrap(), 1);
    let mut outcomes = Vec::new();
    for expected in [&[3, 4, 6, 7, 9][..], &[5], &[]] {
        let step = Exchange { limit: 9, ..exchange(&tasks, &outcomes) };
        store.service_renew(step.service, &Profile::default(), CENTURY).unwrap();
        let mut ids: Vec<_> =
            store.job_exchange(&step).unwrap().claimed.iter().map(|job| job.id.0).collect();
        ids.sort();
        assert_eq!(ids, expected);
        let token = step.token;
        outcomes =
            ids.into_iter().map(|id| Outcome { id: JobId(id), token, verdict: death() }).collect();
    }
}
