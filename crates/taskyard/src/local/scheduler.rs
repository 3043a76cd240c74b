//! Steps futures in passes, each in the order in which they were added.

use std::cell::{RefCell, RefMut};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::thread;

use super::table::{Step, Table, Task, TaskId, Value};
use super::waker::{self, Inbox};

/// Polls the future of a task that was added without one, because it borrows.
pub(super) type Guest<'a> = &'a mut dyn FnMut(&mut Context<'_>) -> Poll<()>;

/// The [`Guest`] of a caller that has added none.
pub(super) fn no_guest(_: &mut Context<'_>) -> Poll<()> {
    unreachable!("every task has its future")
}

#[derive(Default)]
pub(super) struct Scheduler {
    table: RefCell<Table>,
    inbox: Arc<Inbox>,
}

impl Scheduler {
    /// Let go of it before foreign code runs: a poll, a destructor or a waker may add, wake and
    /// release tasks.
    #[inline]
    pub fn table(&self) -> RefMut<'_, Table> {
        self.table.borrow_mut()
    }

    #[inline]
    pub fn reads(&self, inbox: &Arc<Inbox>) -> bool {
        Arc::ptr_eq(&self.inbox, inbox)
    }

    pub fn wake_all(&self) {
        let mut table = self.table();
        table.live_tasks().into_iter().for_each(|id| table.wake(id));
    }

    /// Returns whether no task is ready. In that case `waker` is woken when one is.
    pub fn rest(&self, waker: &Waker) -> bool {
        let has_ready = self.table().has_ready();
        !has_ready && self.inbox.watch(waker)
    }

    /// Goes on with the pass under way, or makes one of the tasks that are ready, for at most `limit`
    /// steps. Returns whether there was any. A task's panic comes out, and leaves the pass under way.
    pub fn pass(&self, limit: usize, guest: Guest<'_>) -> bool {
        let steps = self.table().plan(&self.inbox).min(limit);
        for _ in 0..steps {
            let Step { id, mut task, mut signal } = self.table().next_step();
            let (polled, is_woken) = waker::lend(&self.inbox, id, &mut signal, |context| {
                catch_unwind(AssertUnwindSafe(|| match &mut task {
                    Some(task) => task.as_mut().step(context),
                    None => guest(context).map(|()| Box::new(()) as _),
                }))
            });
            match polled {
                Ok(Poll::Pending) => self.table().suspend(Step { id, task, signal }, is_woken),
                Ok(Poll::Ready(value)) => {
                    self.end(id, task, Some(value)).unwrap_or_else(|panic| resume_unwind(panic));
                }
                Err(panic) => {
                    let _second_panic = self.end(id, task, None);
                    resume_unwind(panic)
                }
            }
        }
        steps > 0
    }

    /// Records a task's end, then drops what is left of it.
    #[inline]
    fn end(&self, id: TaskId, task: Option<Task>, value: Option<Value>) -> thread::Result<()> {
        let (unwanted, joiner) = self.table().end(id, value);
        if let Some(joiner) = joiner {
            joiner.wake();
        }
        // Apart, because a panic while another unwinds would abort.
        let dropped = catch_unwind(AssertUnwindSafe(|| drop(task)));
        dropped.and(catch_unwind(AssertUnwindSafe(|| drop(unwanted))))
    }

    /// Drops every task, oldest first, and returns the first panic. No pass may follow.
    pub fn close(&self) -> thread::Result<()> {
        let mut result = Ok(());
        // A destructor may add more.
        while !self.table().is_empty() {
            let live = self.table().live_tasks();
            for id in live {
                let task = self.table().take_task(id);
                result = result.and(self.end(id, task, None));
            }
        }
        result
    }
}
