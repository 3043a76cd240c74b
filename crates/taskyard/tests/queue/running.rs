//! Jobs that a service runs while nothing else goes wrong.

use taskyard::{Job, JobId, JobState, Queue, TaskError, background, task};

use crate::support::*;

#[task]
fn square(n: u64) -> u64 {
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
    let lines = yard.journal.lines();
    for kind in 0..6 {
        let prefix = format!("{kind} ");
        let mut run: Vec<u32> =
            lines.iter().filter_map(|it| it.strip_prefix(&prefix)?.parse().ok()).collect();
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
fn count_down(n: u32) -> Result<(JobId, String), TaskError> {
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
    assert!(yard.path("jobs.db").exists());
}
