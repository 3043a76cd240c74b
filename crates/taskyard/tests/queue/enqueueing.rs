//! What an enqueue accepts, from threads and from futures.

use std::collections::BTreeSet;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::thread;
use std::time::SystemTime;

use serde_json::{Value, json};
use taskyard::testing::TestQueue;
use taskyard::{ErrorKind, Job, Limits, Pool, Queue, Service, TaskError, task};

use crate::running::square;
use crate::support::*;

#[task]
fn echo(value: Value, number: Option<f64>) -> Value {
    json!([value, number])
}

#[test]
fn each_refusal_has_its_kind_and_stores_nothing() {
    let queue = TestQueue::new();
    queue.set_limits("small", Limits { capacity: Some(1), max_args: 100 }).unwrap();
    let good = || echo::job(Value::Null, None).queue("small");
    let text = |bytes| echo::job("x".repeat(bytes).into(), None);
    for (job, kind, cause) in [
        (good(), ErrorKind::QueueFull, "`capacity` is 1"),
        (text(100).queue("small"), ErrorKind::TooLarge, "`max_args` of queue `small`"),
        (echo::job(Value::Null, Some(f64::NAN)), ErrorKind::InvalidJob, "NaN"),
        (good().queue(""), ErrorKind::InvalidJob, "empty"),
        (good().tag("x".repeat(1 << 17)), ErrorKind::InvalidJob, "a tag"),
    ] {
        let error = queue.enqueue_all([good(), job]).unwrap_err();
        assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
    }
    let long = queue.enqueue(Job::raw("echo", "1".repeat((16 << 20) + 1))).unwrap_err();
    assert!(long.kind() == ErrorKind::TooLarge && long.to_string().ends_with("16.0 MiB"), "{long}");
    assert_eq!(queue.enqueue(Job::raw("echo", "{")).unwrap_err().kind(), ErrorKind::InvalidJob);
    assert_eq!(queue.enqueue_all((0..).map(square::job)).unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(queue.counts().unwrap(), Default::default());
}

#[test]
fn long_arguments_and_results_pass() {
    let yard = Yard::new();
    let text = "é".repeat(1 << 19);
    let ids = yard.queue.enqueue_all(vec![echo::job(text.clone().into(), Some(0.1)); 6]).unwrap();
    let _service = yard.start();
    assert!(
        ids.into_iter().all(|id| yard.result::<(String, f64)>(id).unwrap() == (text.clone(), 0.1))
    );
}

#[task(retries = 1)]
fn inspect(
    number: u64,
    list: Vec<u8>,
    map: serde_json::Map<String, Value>,
) -> Result<(), TaskError> {
    Err(json!([number, list, map]).to_string().into())
}

#[test]
fn arguments_keep_their_bytes_through_delay_retry_and_death() {
    let queue = TestQueue::new();
    let id = queue.enqueue(inspect::job(u64::MAX, vec![], Default::default()).delay(HOUR)).unwrap();
    for dead in [0, 1] {
        queue.advance(HOUR);
        assert_eq!(queue.run_ready().dead, dead);
    }
    let job = queue.job(id).unwrap().unwrap();
    assert_eq!(job.args, r#"{"number":18446744073709551615,"list":[],"map":{}}"#);
    assert!(job.attempts.iter().all(|it| it.cause == "[18446744073709551615,[],{}]"));
}

#[test]
fn a_pool_refuses_what_only_a_queue_can_honour() {
    let (pool, job) = (Pool::builder().in_process(true).build().unwrap(), || square::job(1));
    for (job, option) in [
        (job().delay(HOUR), "`delay`"),
        (job().at(SystemTime::now()), "`at`"),
        (job().priority(0), "`priority`"),
        (job().queue("a"), "`queue`"),
    ] {
        let failure = pool.spawn(job).join().unwrap_err();
        assert!(failure.to_string().contains(option), "{failure}");
    }
}

#[test]
fn concurrent_callers_each_get_their_own_answer() {
    let yard = Yard::new();
    yard.queue.set_limits("default", Limits { capacity: Some(700), ..Limits::default() }).unwrap();
    let produce = |first: u64| {
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let enqueue = |n| match first % 2 {
            0 => yard.queue.enqueue(square::job(n)),
            _ => runtime.block_on(yard.queue.enqueue_async(square::job(n))),
        };
        (first..800).step_by(8).map(|n| (n, enqueue(n))).collect::<Vec<_>>()
    };
    let answers = thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|first| scope.spawn(move || produce(first))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect::<Vec<_>>()
    });
    let mut ids = BTreeSet::new();
    for (n, answer) in answers {
        match answer {
            Ok(id) => assert!(ids.insert(id) && yard.job(id).args == format!(r#"{{"n":{n}}}"#)),
            Err(error) => assert_eq!(error.kind(), ErrorKind::QueueFull),
        }
    }
    assert_eq!((ids.len(), yard.queue.counts().unwrap().ready), (700, 700));
}

#[test]
fn a_future_needs_no_runtime_and_does_not_block_on_a_locked_store() {
    let yard = Yard::new();
    let other = rusqlite::Connection::open(yard.path("jobs.db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut enqueue = pin!(yard.queue.enqueue_async(square::job(1)));
    let mut pause = pin!(yard.queue.pause_async("a"));
    let mut context = Context::from_waker(Waker::noop());
    assert!(
        enqueue.as_mut().poll(&mut context).is_pending()
            && pause.as_mut().poll(&mut context).is_pending()
    );
    drop(other);
    await_that("it is enqueued", || {
        matches!(enqueue.as_mut().poll(&mut context), Poll::Ready(Ok(_)))
    });
    await_that("it is paused", || matches!(pause.as_mut().poll(&mut context), Poll::Ready(Ok(()))));
}

#[tokio::test]
async fn a_whole_program_can_be_async() {
    let program = async {
        let queue = Queue::open_async("memory:").await?;
        let service = Service::builder(&queue).start_async().await?;
        let ids = queue.enqueue_all_async((1..4).map(square::job)).await?;
        assert_eq!(queue.wait_async::<u64>(ids[2]).await??, 9);
        service.drain_async().await?;
        assert_eq!(queue.counts_async().await?.succeeded, 3);
        anyhow::Ok(service.shutdown_async().await?)
    };
    tokio::spawn(program).await.unwrap().unwrap();
}
