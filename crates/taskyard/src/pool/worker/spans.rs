//! The spans that are open in a worker process. They reach the parent only as part of an event, so
//! a job that logs nothing sends nothing.
//!
//! Values are formatted before they get here: a `Debug` that logs would deadlock under the lock.

use std::cell::RefCell;
use std::iter;
use std::sync::{Mutex, MutexGuard, PoisonError};

use slab::Slab;
use tracing::Metadata;
use tracing::span::Id;

use crate::pool::events::Values;

thread_local! {
    static ENTERED: RefCell<Vec<Id>> = const { RefCell::new(Vec::new()) };
}

/// The span that this thread entered last. There is none once the thread is being torn down.
pub fn current() -> Option<Id> {
    ENTERED.try_with(|entered| entered.borrow().last().cloned()).ok()?
}

pub fn enter(id: &Id) {
    _ = ENTERED.try_with(|entered| entered.borrow_mut().push(id.clone()));
}

pub fn exit(id: &Id) {
    _ = ENTERED.try_with(|entered| {
        let mut entered = entered.borrow_mut();
        entered.iter().rposition(|other| other == id).map(|at| entered.remove(at))
    });
}

#[derive(Default)]
pub struct Spans(Mutex<Slab<Open>>);

struct Open {
    values: Values,
    parent: Option<Id>,
    /// Its handles and its children.
    holders: usize,
}

fn key(id: &Id) -> usize {
    id.into_u64() as usize - 1
}

impl Spans {
    fn lock(&self) -> MutexGuard<'_, Slab<Open>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn open(&self, values: Values, parent: Option<Id>) -> Id {
        // One from a subscriber that was installed before `init` means nothing here.
        let parent = parent.filter(|parent| self.hold(parent));
        Id::from_u64(self.lock().insert(Open { values, parent, holders: 1 }) as u64 + 1)
    }

    pub fn metadata(&self, id: &Id) -> Option<&'static Metadata<'static>> {
        Some(self.lock().get(key(id))?.values.metadata)
    }

    pub fn update(&self, id: &Id, values: Values) {
        if let Some(open) = self.lock().get_mut(key(id)) {
            open.values.update(values);
        }
    }

    /// Returns whether there is such a span.
    pub fn hold(&self, id: &Id) -> bool {
        self.lock().get_mut(key(id)).map(|open| open.holders += 1).is_some()
    }

    /// Returns whether that has closed the span.
    pub fn release(&self, id: Id) -> bool {
        let (mut spans, mut next) = (self.lock(), Some(key(&id)));
        while let Some(at) = next.take() {
            let Some(open) = spans.get_mut(at) else { break };
            open.holders -= 1;
            if open.holders == 0 {
                next = spans.remove(at).parent.as_ref().map(key);
            }
        }
        !spans.contains(key(&id))
    }

    /// Gives `read` a span and all that it is within, the outermost first.
    pub fn with_lineage<T>(&self, id: Option<Id>, read: impl FnOnce(&[&Values]) -> T) -> T {
        let spans = self.lock();
        let find = |id: &Option<Id>| spans.get(key(id.as_ref()?));
        let outwards = iter::successors(find(&id), |open| find(&open.parent));
        let mut lineage: Vec<_> = outwards.map(|open| &open.values).collect();
        lineage.reverse();
        read(&lineage)
    }
}
