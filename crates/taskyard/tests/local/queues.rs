//! Tagged queues on a loop.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::{error, fs, io};

use taskyard::TaskError;
use taskyard::local::{Consume, ConsumeError, Loop, Queues, defer, next, sleep};

use crate::{Log, SECOND, holding, on_drop, poll_once};

fn set_up() -> (Loop, Queues, Log) {
    (Loop::with_virtual_clock(), Queues::new(), Log::default())
}

#[test]
fn tags_overlap_and_the_actions_of_one_do_not() {
    for (second_tag, order, seconds) in [("b", "b a", 5), ("a", "a b", 7)] {
        let (tasks, queues, log) = set_up();
        queues.queue("a", log.after(5 * SECOND, "a"));
        queues.queue(second_tag, log.after(2 * SECOND, "b"));
        tasks.defer(async move {
            queues.consume().await;
        });
        tasks.run();
        assert_eq!((log.take().as_str(), tasks.elapsed()), (order, seconds * SECOND));
    }
}

#[test]
fn nothing_runs_until_consume_and_tags_start_in_order_of_first_use() {
    let (tasks, queues, log) = set_up();
    assert!(tasks.block_on(queues.consume()).is_ok());
    for (tag, event) in [("z", "z1"), ("a", "a1"), ("z", "z2"), ("m", "m1"), ("a", "a2")] {
        queues.queue(tag, log.now(event));
    }
    tasks.block_on(sleep(SECOND));
    assert_eq!(log.take(), "");
    tasks.block_on(queues.consume());
    assert_eq!(log.take(), "z1 a1 m1 z2 a2");
}

#[test]
fn an_actions_turn_is_a_turn_of_the_loop() {
    let (tasks, queues, log) = set_up();
    queues.queue(1, log.steps("a", 2));
    queues.queue(2, log.steps("b", 2));
    tasks.defer(queues.consume());
    tasks.defer(log.steps("t", 2));
    tasks.run();
    assert_eq!(log.take(), "a1 b1 t1 a2 b2 t2");
}

#[test]
fn consume_takes_in_what_is_queued_meanwhile() {
    let (tasks, queues, log) = set_up();
    let (same, inner) = (queues.clone(), log.clone());
    queues.queue("a", async move {
        same.queue("a", inner.now("own-tag"));
        same.queue("b", inner.now("new-tag"));
        inner.after(5 * SECOND, "first").await;
    });
    let consumed = tasks.defer(queues.consume());
    tasks.block_on(sleep(SECOND));
    queues.queue("c", log.after(SECOND, "outside"));
    assert!(tasks.block_on(consumed).is_ok());
    assert_eq!(log.take(), "new-tag outside first own-tag");
    assert_eq!(tasks.elapsed(), 5 * SECOND);
}

#[test]
fn a_second_consume_waits_for_the_first() {
    let (tasks, queues, log) = set_up();
    queues.queue("a", log.after(SECOND, "action"));
    queues.queue("a", async { Err::<(), _>("bad") });
    for name in ["first", "second", "third"] {
        let (consume, log) = (queues.consume(), log.clone());
        tasks.defer(async move { log.push(format!("{name}:{}", consume.await.failures().len())) });
    }
    assert!(tasks.block_on(poll_once(&mut queues.consume())).is_pending());
    assert_eq!(queues.consume_blocking().into_result(), Err(ConsumeError::WouldBlock));
    tasks.run();
    assert_eq!(log.take(), "action first:1 second:0 third:0");
}

#[test]
fn consume_inside_an_action_is_refused() {
    let (tasks, queues, log) = set_up();
    let (same, inner) = (queues.clone(), log.clone());
    queues.queue("a", async move {
        next().await;
        assert_eq!(same.consume().await.into_result(), Err(ConsumeError::InsideAction));
        assert_eq!(same.consume_blocking().into_result(), Err(ConsumeError::InsideAction));

        let other = Queues::new();
        other.queue("a", async move { same.consume().await.into_result() });
        inner.push(other.consume().await.failures()[0].message());
    });
    assert_eq!(tasks.block_on(queues.consume()).into_result(), Ok(()));
    assert!(log.take().starts_with("`consume` was called from inside an action"));
}

#[test]
fn failures_are_reported_and_stop_nothing() {
    let (_, queues, log) = set_up();
    queues.queue("a", async { Err::<(), _>(io::Error::other("disk")) });
    queues.queue("a", async { panic!("boom") });
    queues.queue("a", async { Err::<(), _>(anyhow::anyhow!("cause").context("effect")) });
    queues.queue("a", async { Err::<(), _>(TaskError::new("task")) });
    queues.queue("a", async { Err::<(), Box<dyn error::Error>>("boxed".into()) });
    queues.queue("a", holding(on_drop(|| std::panic::panic_any(7)), || Poll::Ready(())));
    queues.queue("a", async { Ok::<_, String>(7) });
    queues.queue("a", log.now("last"));
    queues.queue("b", log.steps("b", 2));

    let outcome = queues.consume_blocking();
    assert_eq!(log.take(), "b1 b2 last");
    assert!(outcome.is_err());
    let failures = outcome.failures();
    let messages: Vec<_> = failures.iter().map(|failure| failure.message()).collect();
    assert_eq!(
        messages,
        ["disk", "boom", "effect: cause", "task", "boxed", "(a value that is not text)"]
    );
    assert_eq!((failures[0].tag(), failures[0].is_panic()), ("a", false));
    assert_eq!(failures[0].downcast_ref::<io::Error>().unwrap().kind(), io::ErrorKind::Other);
    assert_eq!(failures[1].to_string(), r#"an action of tag "a" panicked: boom"#);
    assert_eq!(
        anyhow::Error::from(outcome.into_result().unwrap_err()).to_string(),
        r#"6 actions failed; the first: an action of tag "a" failed: disk"#
    );
    assert!(queues.consume_blocking().is_ok());
}

#[test]
fn dropping_consume_drops_only_the_actions_that_have_started() {
    let (tasks, queues, log) = set_up();
    queues.queue("a", holding(log.on_drop("dropped"), || Poll::<()>::Pending));
    queues.queue("a", log.now("a2"));
    queues.queue("b", async { Err::<(), _>("early") });
    queues.queue("b", log.now("b2"));
    queues.queue("c", sleep(3600 * SECOND));
    let mut consume = queues.consume();
    assert!(tasks.block_on(poll_once(&mut consume)).is_pending());
    queues.queue("d", log.now("d1"));
    drop(consume);
    assert_eq!(log.take(), "dropped");

    let outcome = tasks.block_on(queues.consume());
    assert_eq!(log.take(), "a2 b2 d1");
    assert_eq!(outcome.failures()[0].message(), "early");
    assert!(tasks.elapsed().is_zero());
}

#[test]
fn a_waiting_consume_takes_over_from_one_that_is_dropped() {
    let (tasks, queues, log) = set_up();
    queues.queue("a", pending::<()>());
    queues.queue("a", log.now("a2"));
    let mut first = queues.consume();
    assert!(tasks.block_on(poll_once(&mut first)).is_pending());
    tasks.defer(queues.consume());
    tasks.block_on(sleep(SECOND));
    drop(first);
    tasks.run();
    assert_eq!(log.take(), "a2");
}

#[test]
fn consume_can_move_to_another_loop() {
    let (tasks, queues, log) = set_up();
    queues.queue("a", log.after(SECOND, "done"));
    let mut consume = queues.consume();
    assert!(Loop::with_virtual_clock().block_on(poll_once(&mut consume)).is_pending());
    tasks.block_on(consume);
    assert_eq!((log.take().as_str(), tasks.elapsed()), ("done", SECOND));
}

#[test]
fn the_blocking_form_runs_what_actions_defer() {
    let (_, queues, log) = set_up();
    let task = log.steps("t", 3);
    queues.queue("a", async { drop(defer(task)) });
    assert!(queues.consume_blocking().is_ok());
    assert_eq!(log.take(), "t1 t2 t3");
}

#[test]
fn failures_that_nobody_looked_at_are_logged() {
    let file = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(file.reopen().unwrap()).init();

    let (tasks, queues, _) = set_up();
    queues.queue("logged", async { Err::<(), _>("seen") });
    assert!(queues.consume_blocking().is_err());
    queues.queue("logged", async { Err::<(), _>("ignored") });
    queues.consume_blocking();
    queues.queue("logged", async { Err::<(), _>("left behind") });
    queues.queue("logged", async {});
    assert!(tasks.block_on(poll_once(&mut queues.consume())).is_pending());
    drop(queues);

    let text = fs::read_to_string(file).unwrap();
    let logged = text.lines().filter_map(|line| Some(line.split_once("\"logged\" failed: ")?.1));
    assert_eq!(logged.collect::<Vec<_>>(), ["ignored", "left behind"]);
}

#[test]
fn each_of_many_waiting_consumes_is_woken_once() {
    struct Count(AtomicUsize);

    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    let (queues, wakes) = (Queues::new(), Arc::new(Count(0.into())));
    queues.queue("a", next());
    let mut first = queues.consume();
    let poll = |consume: &mut Consume, waker: &Waker| {
        Pin::new(consume).poll(&mut Context::from_waker(waker)).is_ready()
    };
    assert!(!poll(&mut first, Waker::noop()));
    let (mut others, waker) = ([(); 100].map(|()| queues.consume()), Arc::clone(&wakes).into());
    assert!(!others.iter_mut().any(|other| poll(other, &waker)));
    assert!(poll(&mut first, Waker::noop()));
    assert!(others.iter_mut().all(|other| poll(other, &waker)));
    assert_eq!(wakes.0.load(Relaxed), 100);
}
