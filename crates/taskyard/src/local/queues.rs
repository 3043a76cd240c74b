//! Actions that wait under their tags.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::task::Waker;
use std::{fmt, mem};

use super::action::Action;
use super::{ActionFailure, ActionOutput, Consume, ConsumeError, Loop, Outcome};
use crate::lanes::{Lanes, Turn};

/// Runs futures, called actions, one at a time per tag, first in, first out. Different tags overlap.
///
/// Clones are the same queues. Actions need not be `Send`, and so `Queues` is not: on tokio, await
/// [`consume`](Self::consume) in `main`, in `block_on` or in a `LocalSet`.
///
/// ```
/// use taskyard::local::Queues;
///
/// let queues = Queues::new();
/// queues.queue("mail", async { Err::<(), _>("no route") });
/// queues.queue("mail", async { println!("this still runs") });
///
/// let outcome = queues.consume_blocking();
/// assert_eq!(outcome.failures()[0].message(), "no route");
/// ```
#[derive(Clone, Default)]
pub struct Queues(pub(super) Rc<Backlog>);

/// No borrow of a field is held while an action or a waker runs.
#[derive(Default)]
pub(super) struct Backlog {
    /// The first action of each tag that no `consume` has taken up, in order of first use.
    pub heads: RefCell<Vec<(Turn, Action)>>,
    /// The actions behind the first.
    pub lanes: RefCell<Lanes<Action>>,
    /// Those not yet reported.
    pub failures: RefCell<Vec<ActionFailure>>,
    pub is_consumed: Cell<bool>,
    pub is_in_action: Cell<bool>,
    /// The `consume` that runs the actions, while it has nothing to do.
    pub idle: Cell<Option<Waker>>,
    /// The calls of `consume` that wait for that one.
    pub waiting: RefCell<BTreeMap<u64, Waker>>,
    /// How many keys `waiting` has given out.
    pub waits: Cell<u64>,
}

impl Queues {
    /// Queues without tags or actions.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `action` to the end of `tag`. Nothing runs until [`consume`](Self::consume).
    ///
    /// A tag exists for as long as it has actions. An action fails if it returns `Err` or panics.
    pub fn queue(&self, tag: impl ToString, action: impl Future<Output: ActionOutput> + 'static) {
        self.add(tag.to_string(), Box::pin(action));
    }

    fn add(&self, tag: String, action: Action) {
        let Some(head) = self.0.lanes.borrow_mut().enter(tag, action) else { return };
        self.0.heads.borrow_mut().push(head);
        if let Some(consumer) = self.0.idle.take() {
            consumer.wake();
        }
    }

    /// Runs actions until every tag is empty, including what is queued meanwhile. It works on any
    /// runtime, and so does [`sleep`](super::sleep) in its actions.
    ///
    /// A second call waits for the first, which gets the failures. A call from inside an action is
    /// refused. Dropping the future drops the actions that have started; the others, and the failures
    /// so far, stay for the next call.
    pub fn consume(&self) -> Consume {
        Consume::new(Rc::clone(&self.0))
    }

    /// Runs [`consume`](Self::consume) on a loop of its own, with any tasks that the actions
    /// [`defer`](super::defer). It is refused while another `consume` is under way, which could not
    /// go on with the thread blocked.
    pub fn consume_blocking(&self) -> Outcome {
        if self.0.is_consumed.get() && !self.0.is_in_action.get() {
            return Outcome::refused(ConsumeError::WouldBlock);
        }
        let tasks = Loop::new();
        let outcome = tasks.defer(self.consume());
        tasks.run();
        tasks.block_on(outcome)
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        // Logs the failures that a dropped `consume` left behind.
        Outcome::of(mem::take(self.failures.get_mut()));
    }
}

impl fmt::Debug for Queues {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queues").finish_non_exhaustive()
    }
}
