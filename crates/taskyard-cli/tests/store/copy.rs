//! `taskyard copy`.

use std::time::Duration;

use taskyard::{Job, Timing};

use crate::yard::{Yard, on_each_store};

#[test]
fn jobs_are_copied_into_an_empty_store_only() {
    on_each_store(|target| {
        let source = Yard::sqlite();
        source.feed("enqueue t --tag a", "18446744073709551615\n[]\n").ok();
        let hourly = Timing::fixed_rate(Duration::from_secs(3600));
        source.queue.add_schedule("s", hourly, Job::raw("t", "{}")).unwrap();
        source.run("copy").with(2, &["--to"]);
        source.run("copy --store typo.db --to new.db").with(1, &["typo.db"]);
        assert!(!source.place.path("new.db").exists());
        let copy = format!("copy --to {}", target.url);
        assert_eq!(source.run(&copy).ok(), "copied 2 jobs and 1 schedule\n");
        assert_eq!(target.json("jobs list"), source.json("jobs list"));
        assert_eq!(target.json("schedules")[0]["name"], "s");
        source.run(&copy).with(1, &["has jobs"]);
    });
}
