//! The single-thread loop and its queues.

mod clocks;
mod model;
mod order;
mod panics;
mod queues;
mod runtimes;
mod wakers;

use std::cell::RefCell;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Poll, Waker};
use std::time::Duration;

taskyard::test_worker!();

const SECOND: Duration = Duration::from_secs(1);

/// What happened, in order.
#[derive(Clone, Default)]
struct Log(Rc<RefCell<Vec<String>>>);

impl Log {
    fn push(&self, event: impl ToString) {
        self.0.borrow_mut().push(event.to_string());
    }

    /// The events since the last call.
    fn take(&self) -> String {
        self.0.take().join(" ")
    }

    /// Logs `event` after a sleep.
    fn after(&self, length: Duration, event: &'static str) -> impl Future<Output = ()> + use<> {
        let log = self.clone();
        async move {
            taskyard::local::sleep(length).await;
            log.push(event);
        }
    }

    /// Logs `event` in its first step.
    fn now(&self, event: &'static str) -> impl Future<Output = ()> + use<> {
        self.steps_named(vec![event.to_owned()])
    }

    /// Logs `name1`, `name2` and so on, one per turn.
    fn steps(&self, name: &str, count: u32) -> impl Future<Output = ()> + use<> {
        self.steps_named((1..=count).map(|step| format!("{name}{step}")).collect())
    }

    fn steps_named(&self, events: Vec<String>) -> impl Future<Output = ()> + use<> {
        let log = self.clone();
        async move {
            for (step, event) in events.into_iter().enumerate() {
                if step > 0 {
                    taskyard::local::next().await;
                }
                log.push(event);
            }
        }
    }

    fn on_drop(&self, event: &'static str) -> OnDrop {
        let log = self.clone();
        on_drop(move || log.push(event))
    }
}

struct OnDrop(Option<Box<dyn FnOnce()>>);

fn on_drop(act: impl FnOnce() + 'static) -> OnDrop {
    OnDrop(Some(Box::new(act)))
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// A future that answers `poll()`, and keeps `value` until it is dropped.
fn holding<V, T>(value: V, mut poll: impl FnMut() -> Poll<T>) -> impl Future<Output = T> {
    poll_fn(move |_| {
        let _kept = &value;
        poll()
    })
}

fn panic_of<T>(act: impl FnOnce() -> T) -> String {
    let payload = catch_unwind(AssertUnwindSafe(act)).err().expect("it should panic");
    match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(other) => other.downcast_ref::<&str>().unwrap().to_string(),
    }
}

async fn own_waker() -> Waker {
    poll_fn(|context| Poll::Ready(context.waker().clone())).await
}

async fn poll_once<F: Future + Unpin>(future: &mut F) -> Poll<F::Output> {
    poll_fn(|context| Poll::Ready(Pin::new(&mut *future).poll(context))).await
}
