//! What is running on this thread.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::rc::Rc;
use std::thread::LocalKey;

use super::scheduler::Scheduler;
use super::timers::Timers;

thread_local! {
    /// The tasks of the innermost running loop.
    pub(super) static LOOP: Current<Scheduler> = const { Current::new() };
    /// The innermost scheduler at work, which is a loop's or a `consume`'s.
    pub(super) static SCHEDULER: Current<Scheduler> = const { Current::new() };
    /// Where a `sleep` goes.
    pub(super) static TIMERS: Current<Timers> = const { Current::new() };
}

/// It has no destructor, so it still works in those of other thread-locals. Nothing leaks: it is
/// empty outside every [`enter`].
pub(super) struct Current<T>(ManuallyDrop<RefCell<Option<Rc<T>>>>);

impl<T> Current<T> {
    const fn new() -> Self {
        Self(ManuallyDrop::new(RefCell::new(None)))
    }

    #[inline]
    pub fn get(&self) -> Option<Rc<T>> {
        self.0.borrow().clone()
    }
}

/// Makes `value` current until the result is dropped.
pub(super) fn enter<T>(key: &'static LocalKey<Current<T>>, value: &Rc<T>) -> Entered<T> {
    Entered { key, outer: key.with(|current| current.0.replace(Some(Rc::clone(value)))) }
}

pub(super) struct Entered<T: 'static> {
    key: &'static LocalKey<Current<T>>,
    outer: Option<Rc<T>>,
}

impl<T> Drop for Entered<T> {
    fn drop(&mut self) {
        self.key.with(|current| current.0.replace(self.outer.take()));
    }
}
