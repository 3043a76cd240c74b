//! How a task is woken.
//!
//! Most tasks never keep their waker: they end, or wake themselves and yield. So a step starts with a
//! waker that lives on the stack. The first clone of it allocates the task's [`Signal`], an ordinary
//! `Arc` that names the task and never points to it. It can therefore go to any thread and outlive
//! the task and the loop.
#![allow(unsafe_code)]

use std::mem::{self, ManuallyDrop};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, RawWaker, RawWakerVTable, Wake, Waker};

use super::current::{Current, SCHEDULER};
use super::table::TaskId;

/// Collects the wake-ups that come from other threads, or while the scheduler is not at work.
#[derive(Default)]
pub(super) struct Inbox {
    mail: Mutex<Mail>,
    /// Spares a busy scheduler the lock. It changes only under the lock.
    has_mail: AtomicBool,
}

#[derive(Default)]
struct Mail {
    woken: Vec<TaskId>,
    sleeper: Option<Waker>,
}

impl Inbox {
    fn lock(&self) -> MutexGuard<'_, Mail> {
        self.mail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn post(&self, task: TaskId) {
        let sleeper = {
            let mut mail = self.lock();
            mail.woken.push(task);
            self.has_mail.store(true, Relaxed);
            mail.sleeper.take()
        };
        if let Some(sleeper) = sleeper {
            sleeper.wake();
        }
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.has_mail.load(Relaxed)
    }

    /// Exchanges the woken tasks for an `empty` list.
    pub fn collect(&self, empty: &mut Vec<TaskId>) {
        let mut mail = self.lock();
        mem::swap(&mut mail.woken, empty);
        self.has_mail.store(false, Relaxed);
    }

    /// Has `sleeper` woken by the next mail. Returns false if there is some already.
    pub fn watch(&self, sleeper: &Waker) -> bool {
        // A waker is foreign code, so it is cloned and dropped outside the lock.
        let mut sleeper = Some(sleeper.clone());
        let mut mail = self.lock();
        let is_empty = mail.woken.is_empty();
        if is_empty {
            mem::swap(&mut mail.sleeper, &mut sleeper);
        }
        is_empty
    }
}

/// What a task's wakers share.
pub(super) struct Signal {
    inbox: Arc<Inbox>,
    task: TaskId,
    /// Keeps the task from being in the inbox twice.
    is_posted: AtomicBool,
}

impl Signal {
    /// Lets the task be posted again. The swap also makes visible what those wakers wrote that found
    /// it posted, and so never took the inbox's lock.
    pub fn acknowledge(&self) {
        self.is_posted.swap(false, AcqRel);
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        match SCHEDULER.with(Current::get) {
            Some(scheduler) if scheduler.reads(&self.inbox) => scheduler.table().wake(self.task),
            _ if self.is_posted.swap(true, AcqRel) => {}
            _ => self.inbox.post(self.task),
        }
    }
}

/// Calls `poll` with a waker for `task`, and fills in `signal` if that is cloned. Also returns
/// whether there was a wake-up that the caller must act on.
#[inline]
pub(super) fn lend<T>(
    inbox: &Arc<Inbox>,
    task: TaskId,
    signal: &mut Option<Arc<Signal>>,
    poll: impl FnOnce(&mut Context<'_>) -> T,
) -> (T, bool) {
    let loan = Loan { inbox, task, is_woken: AtomicBool::new(false), signal: OnceLock::new() };
    let waker = ManuallyDrop::new(match signal {
        // Some futures wake a stored waker that `will_wake` does not match, and would spin if every
        // step had the waker on the stack.
        // SAFETY: `signal` keeps the count above zero for the whole call, and the copy, being never
        // dropped or given away, does not lower it.
        Some(signal) => Waker::from(unsafe { ptr::read(signal) }),
        // SAFETY: `poll` gets only a reference that ends with the call, so `loan` outlives every use
        // of the pointer; a clone does not contain it. `Loan` is `Sync`.
        None => unsafe { Waker::new(ptr::from_ref(&loan).cast(), &LENT) },
    });
    let result = poll(&mut Context::from_waker(&waker));
    if let Some(made) = loan.signal.into_inner() {
        *signal = Some(made);
    }
    (result, loan.is_woken.into_inner())
}

/// The waker on the stack. A scoped thread can use it too, but only until the step ends.
struct Loan<'a> {
    inbox: &'a Arc<Inbox>,
    task: TaskId,
    is_woken: AtomicBool,
    signal: OnceLock<Arc<Signal>>,
}

/// Nobody owns a lent waker, so it is neither woken by value nor dropped.
static LENT: RawWakerVTable = RawWakerVTable::new(clone_lent, wake_lent, wake_lent, |_| {});

/// # Safety
/// `loan` points to a live `Loan`.
unsafe fn clone_lent(loan: *const ()) -> RawWaker {
    // SAFETY: the caller's promise.
    let Loan { inbox, task, signal, .. } = unsafe { &*loan.cast::<Loan<'_>>() };
    let make = || Signal { inbox: Arc::clone(inbox), task: *task, is_posted: false.into() };
    Arc::clone(signal.get_or_init(|| Arc::new(make()))).into()
}

/// # Safety
/// `loan` points to a live `Loan`.
unsafe fn wake_lent(loan: *const ()) {
    // SAFETY: the caller's promise.
    unsafe { &*loan.cast::<Loan<'_>>() }.is_woken.store(true, Relaxed);
}
