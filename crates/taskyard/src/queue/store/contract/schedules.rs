use std::time::Instant;

use super::*;
use crate::Limits;
use crate::blocking::block_until;
use crate::queue::Signal;

fn put(name: &str, expected: Option<Revision>, document: &str) -> ScheduleWrite {
    let record = Some(ScheduleRecord { document: document.into(), ..ScheduleRecord::default() });
    ScheduleWrite { name: name.into(), expected, record, run: None }
}

impl Rig {
    fn schedule(&self, name: &str) -> StoredSchedule {
        self.schedule_get(name).unwrap().unwrap()
    }

    fn write(&self, write: ScheduleWrite) -> Written {
        self.schedule_write(&[write]).unwrap().pop().unwrap()
    }

    /// A write that changes nothing in the schedule, and has a run.
    fn firing(&self, name: &str) -> ScheduleWrite {
        let StoredSchedule { name, revision, record } = self.schedule(name);
        let run = Some(job().unique(&format!("{RUN_KEY_PREFIX}{name}")));
        ScheduleWrite { name, expected: Some(revision), record: Some(record), run }
    }

    fn fire(&self, name: &str) -> JobId {
        match self.write(self.firing(name)) {
            Written::Done(Some(run)) => run,
            other => panic!("{other:?}"),
        }
    }
}

pub fn a_schedule_is_written_only_at_the_expected_revision(rig: &Rig) {
    let document = "{\"n\": 18446744073709551615, \"e\": [], \"é\": {}}";
    let writes = [put("a", None, document), put("a", None, "x"), put("b", Some(1), "x")];
    let answers = rig.schedule_write(&writes).unwrap();
    assert!(matches!(answers[..], [Written::Done(None), Written::Outdated, Written::Outdated]));
    let first = rig.schedule("a");
    assert_eq!((&*first.record.document, rig.schedule_get("b").unwrap()), (document, None));

    let removal = |expected| ScheduleWrite { record: None, ..put("a", Some(expected), "") };
    assert!(matches!(rig.write(removal(first.revision + 1)), Written::Outdated));
    assert!(matches!(rig.write(removal(first.revision)), Written::Done(None)));
    assert_eq!(rig.schedule_list(0, 9).unwrap().0, []);
    rig.write(put("a", None, "again"));
    assert!(rig.schedule("a").revision > first.revision);
}

pub fn schedules_are_listed_by_their_latest_change(rig: &Rig) {
    rig.schedule_write(&["c", "b", "a"].map(|name| put(name, None, name))).unwrap();
    rig.write(put("b", Some(rig.schedule("b").revision), "new"));
    rig.advance(HOUR);
    let before = millis_of(rig.clock_now().unwrap());
    let (page, now) = rig.schedule_list(0, 2).unwrap();
    assert!(page == ["c", "a"].map(|name| rig.schedule(name)) && now >= before);
    assert_eq!(rig.schedule_list(page[1].revision, 2).unwrap().0, [rig.schedule("b")]);
    assert_eq!(rig.schedule_list(rig.schedule("b").revision, 2).unwrap().0, []);
}

pub fn a_run_is_enqueued_with_its_write_or_not_at_all(rig: &Rig) {
    rig.write(put("a", None, ""));
    let (write, run) = (rig.firing("a"), rig.fire("a"));
    assert_eq!((rig.schedule("a").record.current, rig.fire("a")), (Some(run), run));
    let [other] = rig.add([job().unique("key")]);
    let haul = rig.claim(9);
    let claimed: Vec<_> = haul.answer.claimed.iter().map(|job| (job.id, job.is_run)).collect();
    assert_eq!(claimed, [(run, true), (other, false)]);
    assert!(matches!(rig.write(write), Written::Outdated), "as when a reply was lost");

    rig.add([job()]);
    rig.queue.set_limits("default", Limits { capacity: Some(1), ..Limits::default() }).unwrap();
    let before = rig.schedule("a");
    let answers = rig.schedule_write(&[rig.firing("a"), put("b", None, "")]).unwrap();
    assert!(matches!(answers[..], [Written::Refused(_), Written::Done(None)]));
    assert_eq!((rig.schedule("a"), rig.counts().ready), (before, 1));
}

pub fn every_end_of_a_run_reaches_its_schedule(rig: &Rig) {
    rig.write(put("a", None, "text"));
    let assert_ends = |state, is_claimed, end: &dyn Fn(JobId, Haul)| {
        let run = rig.fire("a");
        let haul = rig.claim(usize::from(is_claimed));
        let (claimed_at, before) = (rig.get(run).started_at.map(millis_of), rig.schedule("a"));
        rig.advance(HOUR);
        let earliest = millis_of(rig.clock_now().unwrap());
        end(run, haul);
        let StoredSchedule { revision, record, .. } = rig.schedule("a");
        let last = record.last.unwrap();
        assert_eq!((last.job, last.state, last.claimed_at), (run, state, claimed_at));
        assert!(last.ended_at >= earliest && revision > before.revision);
        assert_eq!((record.current, &*record.document), (None, "text"));
    };
    assert_ends(JobState::Succeeded, true, &|_, haul| _ = rig.record(&haul.all(success())));
    assert_ends(JobState::Dead, true, &|_, haul| _ = rig.record(&haul.all(death())));
    assert_ends(JobState::Cancelled, false, &|run, _| _ = rig.change(run, Change::Cancel));
    assert_ends(JobState::Cancelled, false, &|run, _| _ = rig.change(run, Change::Delete));
    assert_ends(JobState::Cancelled, true, &|run, _| {
        rig.change(run, Change::Cancel);
        rig.lose_claims();
    });
}

pub fn only_the_end_of_the_current_run_clears_it(rig: &Rig) {
    rig.write(put("a", None, ""));
    let (first, haul, second) = (rig.fire("a"), rig.claim(1), rig.fire("a"));
    rig.record(&haul.all(success()));
    rig.run(retry_in(HOUR));
    rig.change(first, Change::Delete);
    let StoredSchedule { revision, record, .. } = rig.schedule("a");
    let last = record.last.unwrap();
    assert_eq!((record.current, last.job, last.state), (Some(second), first, JobState::Succeeded));

    rig.write(ScheduleWrite { record: None, ..put("a", Some(revision), "") });
    assert!(rig.change(second, Change::Cancel));
    assert_eq!(rig.schedule_get("a").unwrap(), None);
}

pub fn schedules_can_be_copied_to_another_store(rig: &Rig) {
    rig.write(put("a", None, "text"));
    let ended = rig.fire("a");
    rig.run(death());
    let waiting = rig.fire("a");
    let (copy, StoredSchedule { name, record, .. }) = (Rig::new(rig.new_site), rig.schedule("a"));
    copy.write(ScheduleWrite { name, expected: None, record: Some(record.clone()), run: None });
    copy.job_import(&rig.job_get(&[ended, waiting]).unwrap()).unwrap();
    assert_eq!(copy.schedule("a").record, record);
    assert_eq!(copy.run(success()), [waiting]);
    assert_eq!(copy.schedule("a").record.current, None);
}

pub fn a_change_to_a_schedule_wakes_its_watchers(rig: &Rig) {
    let changes: [&dyn Fn(); 3] =
        [&|| _ = rig.write(put("a", None, "")), &|| _ = rig.fire("a"), &|| _ = rig.run(success())];
    for change in changes {
        // A new handle's first poll is a whole interval away, so only the change can wake it sooner.
        let (other, signal) = (rig.reopen(), Signal::new());
        let deadline = Instant::now() + FALLBACK_POLL * 9 / 10;
        other.store().watch(Topic::Schedules, signal.waker());
        change();
        assert!(block_until(Some(deadline), |waker| signal.poll(waker)).is_some());
    }
}
