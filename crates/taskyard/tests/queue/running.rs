//! Jobs that a service runs while nothing else goes wrong.

use std::time::{Duration, Instant, SystemTime};

use taskyard::{Job, JobId, JobState, Queue, TaskError, background, task};

use crate::support::*;

#[task]
pub fn square(n: u64) -> u64 {
    n * n
}

#[test]
fn many_quick_jobs_each_give_their_result() {
    let yard = Yard::new();
    let ids = yard.queue.enqueue_all((0..5000).map(square::job)).unwrap();
    let service = yard.start();
    service.drain().unwrap();
    assert_eq!(yard.queue.counts().unwrap().succeeded, 5000);
    for n in (0..5000).step_by(97) {
        assert_eq!(yard.result::<usize>(ids[n]).unwrap(), n * n);
    }
    service.shutdown().unwrap();
    assert_eq!(yard.queue.services().unwrap(), []);
}

#[test]
fn four_services_run_each_job_once_and_tags_in_order() {
    let yard = Yard::new();
    let services = [(); 4].map(|()| yard.start());
    for n in 0..600 {
        let job = yard.note(&format!("{} {n}", n % 6));
        yard.queue.enqueue(if n % 6 < 3 { job.tag(n % 6) } else { job }).unwrap();
    }
    services[0].drain().unwrap();
    for kind in 0..6 {
        let mut run: Vec<u32> = yard.journal.numbers_after(&format!("{kind} "));
        if kind >= 3 {
            run.sort();
        }
        assert_eq!(run, (kind..600).step_by(6).collect::<Vec<_>>());
    }
}

#[test]
fn each_queue_has_its_own_workers() {
    let yard = Yard::new();
    let service = yard.service().concurrency(1).start().unwrap();
    yard.queue.enqueue(yard.hold("slow")).unwrap();
    let behind = yard.queue.enqueue(square::job(1)).unwrap();
    yard.journal.await_count("start slow", 1);
    let aside = yard.queue.enqueue(square::job(2).queue("new")).unwrap();
    assert_eq!(yard.result::<u64>(aside).unwrap(), 4);
    assert_eq!(yard.job(behind).state, JobState::Ready);
    yard.release("slow");
    service.drain().unwrap();
}

#[background]
pub fn count_down(n: u32) -> Result<(JobId, String), TaskError> {
    match n {
        0 => {}
        1 => _ = std::thread::spawn(|| count_down(0)).join().unwrap()?,
        _ => _ = count_down(n - 1)?,
    }
    Ok((taskyard::job_id().unwrap(), taskyard::context::<String>()?.to_string()))
}

#[test]
fn jobs_enqueue_jobs_and_see_the_context_even_in_memory() {
    let queue = Queue::open("memory:").unwrap();
    let service = taskyard::Service::builder(&queue).context("mine").start().unwrap();
    let id = queue.as_default(|| count_down(3)).unwrap();
    service.drain().unwrap();
    assert_eq!(queue.counts().unwrap().succeeded, 4);
    assert_eq!(queue.wait::<(JobId, String)>(id).unwrap().unwrap(), (id, "mine".into()));
}

#[test]
fn a_failing_job_is_retried_while_it_holds_its_tag() {
    let yard = Yard::new();
    let flaky = yard.queue.enqueue(succeed_at::job(yard.journal.clone(), 3).tag("a")).unwrap();
    yard.queue.enqueue(yard.note("next").tag("a")).unwrap();
    yard.queue.enqueue(Job::raw("nobody.knows", "{}")).unwrap();
    yard.queue.enqueue(yard.note("later").delay(HOUR)).unwrap();
    yard.start().drain().unwrap();
    assert_eq!(yard.journal.lines(), ["attempt", "attempt", "attempt", "next"]);
    let stderr: Vec<_> = yard.job(flaky).attempts.into_iter().map(|it| it.stderr).collect();
    assert_eq!(stderr, ["attempt 1\n", "attempt 2\n"]);
}

#[test]
fn higher_priorities_start_first() {
    let yard = Yard::new();
    let jobs = [("low", -1), ("first", 0), ("high", 5), ("second", 0)];
    yard.queue
        .enqueue_all(jobs.map(|(name, priority)| yard.note(name).priority(priority)))
        .unwrap();
    yard.service().concurrency(1).start().unwrap().drain().unwrap();
    assert_eq!(yard.journal.lines(), ["high", "first", "second", "low"]);
}

#[task]
fn tell_time() -> SystemTime {
    SystemTime::now()
}

#[test]
fn a_job_never_starts_before_its_time() {
    let yard = Yard::new();
    let _service = yard.start();
    for wait in (1..20).map(|n| Duration::from_micros(n * 777)) {
        let due = SystemTime::now() + wait;
        let ids = yard.queue.enqueue_all([tell_time::job().at(due), tell_time::job().delay(wait)]);
        assert!(ids.unwrap().into_iter().all(|id| yard.result::<SystemTime>(id).unwrap() >= due));
    }
}

/// A wake-up that is missed shows as a wait for the next poll, a second later.
#[test]
fn an_enqueue_that_races_with_its_tags_last_job_runs_promptly() {
    let yard = Yard::new();
    let (_service, began) = (yard.start(), Instant::now());
    for n in 0..200 {
        yard.queue.enqueue(square::job(0).tag("a")).unwrap();
        std::thread::sleep(Duration::from_micros(n * 10));
        let id = yard.queue.enqueue(square::job(n).tag("a")).unwrap();
        assert_eq!(yard.result::<u64>(id).unwrap(), n * n);
    }
    assert!(began.elapsed() < Duration::from_secs(30), "{:?}", began.elapsed());
}

#[test]
fn jobs_claimed_behind_a_slow_one_go_back_for_other_services() {
    let yard = Yard::new();
    yard.queue.enqueue_all((0..500).map(square::job)).unwrap();
    yard.queue.enqueue(yard.hold("slow")).unwrap();
    let last = *yard.queue.enqueue_all((0..500).map(square::job)).unwrap().last().unwrap();
    let _first = yard.service().concurrency(1).start().unwrap();
    yard.journal.await_count("start slow", 1);
    await_that("only the slow job is claimed", || yard.queue.counts().unwrap().running == 1);
    let _second = yard.start();
    assert_eq!(yard.result::<u64>(last).unwrap(), 499 * 499);
    assert_eq!(yard.journal.count("start slow"), 1);
    yard.release("slow");
}

#[test]
fn a_service_can_keep_to_some_queues() {
    let yard = Yard::new();
    yard.queue.enqueue_all([yard.note("mine").queue("a"), yard.note("not mine")]).unwrap();
    let service = yard.service().only_queues(["a"]).queue_concurrency("a", 3).start().unwrap();
    service.drain().unwrap();
    assert_eq!(yard.journal.lines(), ["mine"]);
    let [listed] = yard.queue.services().unwrap().try_into().unwrap();
    assert_eq!((listed.id, listed.pid), (service.id(), std::process::id()));
    assert_eq!(listed.queues, [("a".to_owned(), 3)].into());
}

#[test]
fn a_unique_job_can_be_enqueued_again_once_it_has_started() {
    let yard = Yard::new();
    let service = yard.service().concurrency(1).start().unwrap();
    let enqueue = || yard.queue.enqueue(yard.hold("index").unique("page")).unwrap();
    let running = enqueue();
    yard.journal.await_count("start index", 1);
    let (waiting, duplicate) = (enqueue(), enqueue());
    assert!(waiting != running && duplicate == waiting);
    yard.release("index");
    service.drain().unwrap();
    assert_eq!(yard.journal.count("end index"), 2);
}

#[test]
fn a_bad_setting_is_refused_at_the_start() {
    let yard = Yard::new();
    for (builder, setting) in [
        (yard.service().concurrency(0), "`concurrency`"),
        (yard.service().queue_concurrency("a", 0), "`concurrency`"),
        (yard.service().lease(MOMENT), "`lease`"),
        (yard.service().timeout(Duration::ZERO), "`timeout`"),
        (yard.service().recycle_after(0), "`recycle_after`"),
        (yard.service().only_queues([""]), "empty"),
    ] {
        let error = builder.start().unwrap_err();
        assert!(
            error.kind() == taskyard::ErrorKind::Config && error.to_string().contains(setting),
            "{error}"
        );
    }
    assert_eq!(yard.queue.services().unwrap(), []);
}
