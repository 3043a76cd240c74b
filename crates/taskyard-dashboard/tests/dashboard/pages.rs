//! What the pages say, and what their changes do.

use std::time::Duration;

use taskyard::{Job, JobState, Limits, testing};

use crate::site::Site;

#[test]
fn the_pages_say_what_is_stuck_and_why() {
    let site = Site::new();
    let jobs = site.fill();
    site.queue.set_limits("reports", Limits { capacity: Some(1), ..Limits::default() }).unwrap();
    let held = format!("Job {} holds up the tag account-7", jobs.holder);
    site.shows(
        "queues",
        &[
            "No live service serves reports",
            "No service of default knows the task export_csv",
            "reports is full",
            "mail is paused",
            &held,
            "default has 1 dead job.",
            "Attempts that failed 2",
        ],
    );
    let job = |id| format!("job?id={id}");
    site.shows(&job(jobs.blocked), &[&format!("Job {} holds its tag", jobs.holder)]);
    site.shows(&job(jobs.dead), &["4000-0002 was declined", "asking the bank"]);
    site.shows(&job(jobs.succeeded), &["Result", "user0@example.com"]);
    site.shows("tags", &["account-7 stuck", "4000-9995 was declined"]);
    site.shows("services", &["live", "default 2 workers"]);
    site.shows("schedules", &["digest", "30 2 * * * (Europe/Berlin)"]);
    site.shows("jobs?text=9995+was", &["4000-9995"]);
    site.shows("jobs?text=9995+was&state=dead", &["No job matches"]);
    site.shows("jobs?queue=mail", &["Ready 60", "Older"]);
    site.shows(&format!("jobs?text={}", jobs.dead), &["Go to job"]);
    site.shows("confirm?do=cancel&queue=mail", &["Cancel 60 jobs?"]);
}

#[test]
fn changes_reach_what_they_name_and_nothing_else() {
    let site = Site::new();
    let job = |queue| Job::raw("t", "{}").queue(queue);
    let ids = site.queue.enqueue_all(["a", "a", "b"].map(job)).unwrap();
    let states = || {
        ids.iter().map(|&id| Some(site.queue.job_in_brief(id).unwrap()?.state)).collect::<Vec<_>>()
    };
    let (ready, cancelled) = (Some(JobState::Ready), Some(JobState::Cancelled));
    for wrong in ["", "&state=ready&queu=a", "&state=raedy", "&queue=a&back=//evil.example"] {
        assert_eq!(
            site.ask("POST", &format!("change-jobs?do=delete{wrong}")).status,
            400,
            "{wrong}"
        );
    }
    let reply = site.ask("POST", "change-jobs?do=cancel&queue=a&back=jobs");
    assert_eq!(reply.headers["location"], "jobs?done=cancel-2");
    assert_eq!(states(), [cancelled, cancelled, ready]);
    site.ask("POST", &format!("change-job?do=retry&id={}", ids[0]));
    site.ask("POST", &format!("change-job?do=delete&id={}", ids[1]));
    assert_eq!(states(), [ready, None, ready]);
    assert_eq!(site.ask("GET", &format!("job?id={}", ids[1])).status, 404);
    testing::advance_clock(&site.queue, Duration::from_secs(600)).unwrap();
    site.shows("queues?queue=b", &["10 min"]);
}

#[test]
fn a_huge_value_is_cut_and_can_be_saved_whole() {
    let site = Site::new();
    let args = format!("[1.10, \"{}\"]", "é".repeat(1 << 20));
    let id = site.queue.enqueue(Job::raw("t", &args)).unwrap();
    let page = site.ask("GET", &format!("job?id={id}")).body;
    assert!(page.len() < 100_000 && page.contains("Download all 2.0 MiB"));
    let whole = site.ask("GET", &format!("download?id={id}&part=args"));
    assert!(whole.body == args);
    assert_eq!(whole.headers["content-type"], "text/plain; charset=utf-8");
}
