//! The ways to define stored tasks and their options, and the default queue.

use std::fs;

use serde::{Deserialize, Serialize};
use taskyard::testing::TestQueue;
use taskyard::{
    Config, ErrorKind, Handler, Job, JobState, Limits, Queue, Service, State, TaskError,
};
use taskyard::{background, task, tasks};

use crate::child::{Child, Role};
use crate::support::*;

struct Tally(u32);

impl State for Tally {
    fn configure() -> Result<Self, TaskError> {
        Ok(Self(0))
    }
}

#[tasks]
impl Tally {
    /// Adds to the tally.
    #[background]
    fn raise(&mut self, by: u32) -> u32 {
        self.0 += by;
        self.0
    }
}

#[background(queue = "mail", priority = -3, delay = "1h")]
fn greet(tally: &Tally, name: String) -> String {
    format!("{name} {}", tally.0)
}

#[test]
fn a_plain_call_enqueues_without_its_states() {
    let queue = TestQueue::new();
    let (greeting, raised) =
        (greet("Ada".into()).unwrap(), [2, 3].map(|by| Tally::raise(by).unwrap()));
    assert_eq!((greet_now(&Tally(1), "Ada".into()), Tally(1).raise_now(1)), ("Ada 1".into(), 2));
    let job = queue.job(greeting).unwrap().unwrap();
    assert_eq!((&*job.queue, job.priority, &*job.args), ("mail", -3, r#"{"name":"Ada"}"#));
    assert_eq!(queue.enqueued::<raise>().iter().map(|call| call.by).collect::<Vec<_>>(), [2, 3]);

    assert_eq!(queue.run_ready().scheduled, 1);
    assert_eq!(queue.wait::<u32>(raised[1]).unwrap().unwrap(), 5);
    assert!(queue.enqueued::<raise>().is_empty());
    queue.advance(HOUR);
    assert_eq!(queue.run_ready().succeeded, 3);
}

#[cfg(feature = "tokio")]
#[tokio::test(flavor = "multi_thread")]
async fn the_call_of_an_async_function_is_awaited() {
    #[background]
    async fn relay(hops: u32) -> Result<(), TaskError> {
        if hops > 0 {
            relay(hops - 1).await?;
        }
        Ok(())
    }
    let queue = TestQueue::new();
    let shared = queue.clone();
    tokio::spawn(async move { shared.as_default_async(relay(2)).await }).await.unwrap().unwrap();
    assert_eq!(queue.run_ready().succeeded, 3);
}

/// Runs in a process of its own, since it changes what is global.
pub fn use_defaults(journal: &Journal) {
    let ready = |queue: &Queue| queue.counts().unwrap().ready;
    assert!(Tally::raise(1).unwrap_err().to_string().contains("no default queue"));

    // Workers find a store with a relative path, wherever they and their service have moved.
    let [served, chosen, scoped] =
        ["relative.db", "memory:", "memory:"].map(|url| Queue::open(url).unwrap());
    std::env::set_current_dir("/").unwrap();
    let service = Service::builder(&served).context("").start().unwrap();
    crate::running::count_down(2).unwrap();
    service.drain().unwrap();
    assert_eq!(served.counts().unwrap().succeeded, 3);

    chosen.set_default();
    drop((service, Service::builder(&served).start().unwrap()));
    Tally::raise(1).unwrap();
    scoped.as_default(|| Tally::raise(1)).unwrap();
    Tally::raise(1).unwrap();
    assert_eq!([&served, &chosen, &scoped].map(ready), [0, 2, 1]);
    journal.note("checked");
}

#[test]
fn the_default_queue_is_the_scopes_or_the_chosen_or_the_services() {
    let yard = Yard::new();
    assert!(Child::start(&yard, Role::UseDefaults).wait().success());
    assert_eq!(yard.journal.lines(), ["checked"]);
    let names = fs::read_dir(yard.path(""))
        .unwrap()
        .map(|it| it.unwrap().file_name().into_string().unwrap());
    assert_eq!(names.filter(|name| name.starts_with("taskyard-")).collect::<Vec<_>>(), [""; 0]);
}

#[task(name = "scale.v2", alias = "scale", alias = "resize")]
fn scale(width: u32, factor: Option<u32>) -> u32 {
    width * factor.unwrap_or(2)
}

#[test]
fn a_task_can_be_renamed_and_gain_an_optional_argument() {
    let queue = TestQueue::new();
    let old = queue.enqueue(Job::raw("resize", r#"{"width": 4}"#)).unwrap();
    assert_eq!(queue.run_ready().succeeded, 1);
    assert_eq!(queue.wait::<u32>(old).unwrap().unwrap(), 8);
}

#[derive(Clone, Serialize, Deserialize)]
struct Wrap(String);

impl Handler for Wrap {
    fn run(self, args: &str) -> Result<String, TaskError> {
        Ok(self.0.replace('_', args))
    }
}

#[test]
fn a_job_of_an_unknown_task_waits_for_a_service_that_knows_it() {
    let yard = Yard::new();
    let unknown = yard.queue.enqueue(Job::raw("wrap", "1").tag("a")).unwrap();
    let broken = yard.queue.enqueue(Job::raw("broken", "1")).unwrap();
    yard.queue.enqueue_all(["a", "b"].map(|tag| yard.note(tag).tag(tag))).unwrap();
    yard.start().drain().unwrap();
    assert_eq!(
        (yard.job(unknown).state, yard.journal.lines()),
        (JobState::Ready, vec!["b".into()])
    );
    assert_eq!(yard.queue.queues().unwrap()[0].tasks["wrap"].ready, 1);

    let builder =
        yard.service().declare("wrap", Wrap("[_]".into())).declare("broken", Wrap("[_".into()));
    builder.start().unwrap().drain().unwrap();
    assert_eq!((yard.result::<Vec<u8>>(unknown).unwrap(), yard.journal.count("a")), (vec![1], 1));
    assert!(yard.result::<()>(broken).unwrap_err().to_string().contains("not JSON"));

    let clash = yard.service().declare("scale", Wrap(String::new())).start().unwrap_err();
    assert!(clash.to_string().contains("two tasks are named `scale`"), "{clash}");
}

#[task(retries = 1, queue = "of attribute")]
fn overruled() -> Result<(), TaskError> {
    Err("always".into())
}

#[test]
fn a_job_wins_over_the_file_and_that_over_the_attribute_and_the_runner() {
    let yard = Yard::new();
    let path = yard.path("taskyard.yml");
    let run = |text: &str, job: Job<overruled>| {
        fs::write(
            &path,
            format!("store: jobs.db\nworkers: {{ retries: 4, backoff: 1ms }}\n{text}"),
        )
        .unwrap();
        let service = Service::from_config(&path).unwrap().start().unwrap();
        let id = yard.queue.enqueue(job).unwrap();
        service.drain().unwrap();
        (yard.job(id).queue, yard.job(id).failures)
    };
    let file = "tasks: { overruled: { retries: 2, queue: of file } }";
    assert_eq!(run(file, overruled::job().retries(0).queue("of job")), ("of job".into(), 1));
    assert_eq!(run(file, overruled::job()), ("of file".into(), 3));
    assert_eq!(run("", overruled::job()), ("of attribute".into(), 2));
}

#[test]
fn the_files_limits_bind_every_producer_until_it_drops_them() {
    let yard = Yard::new();
    let path = yard.path("taskyard.toml");
    let enqueue = |queue| {
        yard.queue.enqueue(yard.note("").delay(HOUR).queue(queue)).map(drop).map_err(|it| it.kind())
    };
    yard.queue.set_limits("in code", Limits { max_args: 1, ..Limits::default() }).unwrap();
    fs::write(&path, "store = 'jobs.db'\nqueues.a.capacity = 1").unwrap();
    Config::load(&path).unwrap().open_queue().unwrap();
    assert_eq!([enqueue("a"), enqueue("a")], [Ok(()), Err(ErrorKind::QueueFull)]);

    fs::write(&path, "store = 'jobs.db'").unwrap();
    drop(Service::from_config(&path).unwrap().start().unwrap());
    assert_eq!([enqueue("a"), enqueue("in code")], [Ok(()), Err(ErrorKind::TooLarge)]);
}
