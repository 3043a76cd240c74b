//! The state of a scheduler's tasks, and the order of their turns.
//!
//! Nothing here runs foreign code: a future, value or waker that is no longer needed is handed back.

use std::any::Any;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use slab::Slab;

use super::waker::{Inbox, Signal};

/// Names one task for good, although its slot is used again.
#[derive(Clone, Copy)]
pub(super) struct TaskId {
    order: u64,
    slot: u32,
}

/// A future whose type is forgotten.
pub(super) trait Erased {
    fn step(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Value>;
}

impl<F: Future<Output: 'static>> Erased for F {
    fn step(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Value> {
        self.poll(context).map(|value| Box::new(value) as _)
    }
}

pub(super) type Task = Pin<Box<dyn Erased>>;
pub(super) type Value = Box<dyn Any>;

/// What leaves the table for the length of a step.
pub(super) struct Step {
    pub id: TaskId,
    /// `None` for a guest.
    pub task: Option<Task>,
    pub signal: Option<Arc<Signal>>,
}

#[derive(Default)]
pub(super) struct Table {
    slots: Slab<Slot>,
    /// The wakers of those who await a task. Few do, so they are kept out of the slots.
    joiners: Slab<Waker>,
    added: u64,
    /// The number of tasks that have not ended.
    live: usize,
    /// The slots of the pass under way, of which `stepped` have had their turn.
    pass: Vec<u32>,
    stepped: usize,
    ready: Ready,
    /// Empty; kept for its allocation.
    mail: Vec<TaskId>,
}

/// The slots of the next pass.
#[derive(Default)]
struct Ready {
    slots: Vec<u32>,
    last_order: u64,
    is_shuffled: bool,
}

struct Slot {
    order: u64,
    body: Body,
    signal: Option<Arc<Signal>>,
    joiner: u32,
    turn: Turn,
    has_handle: bool,
}

const NO_JOINER: u32 = u32::MAX;

enum Body {
    /// `None` during the task's step, and for a guest.
    Live(Option<Task>),
    /// `None` if the task panicked or was dropped.
    Ended(Option<Value>),
}

#[derive(Clone, Copy, PartialEq)]
enum Turn {
    Waiting,
    /// In `pass` or `ready`.
    Listed,
    Stepping,
    WokenInStep,
    Ended,
}

impl Table {
    /// Adds a task, or a guest, to the next pass. With a handle, its slot stays until
    /// [`release`](Self::release).
    #[inline]
    pub fn add(&mut self, task: Option<Task>, has_handle: bool) -> TaskId {
        let slot = u32::try_from(self.slots.vacant_key()).expect("a loop holds under 2^32 tasks");
        let id = TaskId { order: self.added, slot };
        self.slots.insert(Slot {
            order: id.order,
            body: Body::Live(task),
            signal: None,
            joiner: NO_JOINER,
            turn: Turn::Listed,
            has_handle,
        });
        self.added += 1;
        self.live += 1;
        self.ready.push(id);
        id
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.live == 0
    }

    pub fn has_ready(&self) -> bool {
        self.stepped < self.pass.len() || !self.ready.slots.is_empty()
    }

    #[inline]
    fn find(&mut self, id: TaskId) -> Option<&mut Slot> {
        self.slots.get_mut(id.slot as usize).filter(|slot| slot.order == id.order)
    }

    /// The tasks that have not ended, oldest first.
    pub fn live_tasks(&self) -> Vec<TaskId> {
        let live = self.slots.iter().filter(|(_, slot)| slot.turn != Turn::Ended);
        let mut ids: Vec<_> =
            live.map(|(index, slot)| TaskId { order: slot.order, slot: index as u32 }).collect();
        ids.sort_unstable_by_key(|id| id.order);
        ids
    }

    #[inline]
    pub fn wake(&mut self, id: TaskId) {
        let Some(slot) = self.find(id) else { return };
        match slot.turn {
            Turn::Waiting => {
                slot.turn = Turn::Listed;
                self.ready.push(id);
            }
            Turn::Stepping => slot.turn = Turn::WokenInStep,
            Turn::Listed | Turn::WokenInStep | Turn::Ended => {}
        }
    }

    /// Begins a pass unless one is under way, and returns the number of steps left in it.
    #[inline]
    pub fn plan(&mut self, inbox: &Inbox) -> usize {
        if self.stepped == self.pass.len() {
            if inbox.has_mail() {
                self.collect(inbox);
            }
            self.pass.clear();
            self.stepped = 0;
            mem::swap(&mut self.pass, &mut self.ready.slots);
            self.ready.last_order = 0;
            if mem::take(&mut self.ready.is_shuffled) {
                // The list is mostly a few sorted runs, which the stable sort merges.
                self.pass.sort_by_key(|&index| self.slots[index as usize].order);
            }
        }
        self.pass.len() - self.stepped
    }

    fn collect(&mut self, inbox: &Inbox) {
        let mut mail = mem::take(&mut self.mail);
        inbox.collect(&mut mail);
        for id in mail.drain(..) {
            if let Some(Slot { signal: Some(signal), .. }) = self.find(id) {
                signal.acknowledge();
                self.wake(id);
            }
        }
        self.mail = mail;
    }

    /// Takes out the next task of the pass, which must then be suspended or ended.
    #[inline]
    pub fn next_step(&mut self) -> Step {
        let index = self.pass[self.stepped];
        self.stepped += 1;
        let slot = &mut self.slots[index as usize];
        slot.turn = Turn::Stepping;
        let id = TaskId { order: slot.order, slot: index };
        Step { id, task: slot.take_task(), signal: slot.signal.take() }
    }

    #[inline]
    pub fn suspend(&mut self, Step { id, task, signal }: Step, is_woken: bool) {
        let slot = &mut self.slots[id.slot as usize];
        slot.body = Body::Live(task);
        slot.signal = signal;
        if is_woken || slot.turn == Turn::WokenInStep {
            slot.turn = Turn::Listed;
            self.ready.push(id);
        } else {
            slot.turn = Turn::Waiting;
        }
    }

    /// Takes out a task in order to end it early. It stays listed, so no pass may follow.
    pub fn take_task(&mut self, id: TaskId) -> Option<Task> {
        self.find(id)?.take_task()
    }

    /// Returns the value if nobody wants it, and the waker of whoever waits for it.
    #[inline]
    pub fn end(&mut self, id: TaskId, value: Option<Value>) -> (Option<Value>, Option<Waker>) {
        self.live -= 1;
        let slot = &mut self.slots[id.slot as usize];
        if !slot.has_handle {
            self.slots.remove(id.slot as usize);
            return (value, None);
        }
        slot.turn = Turn::Ended;
        slot.body = Body::Ended(value);
        (None, slot.take_joiner(&mut self.joiners))
    }

    /// Removes a guest that may not have ended. Not for use during a step.
    pub fn dismiss(&mut self, guest: TaskId) {
        if self.find(guest).is_some() {
            self.pass.drain(..mem::take(&mut self.stepped));
            self.pass.retain(|&slot| slot != guest.slot);
            self.ready.slots.retain(|&slot| slot != guest.slot);
            self.end(guest, None);
        }
    }

    pub fn has_ended(&self, id: TaskId) -> bool {
        self.slots[id.slot as usize].turn == Turn::Ended
    }

    /// Takes the value of a task that has a handle: `None` if it ended without one.
    pub fn take_value(&mut self, id: TaskId) -> Poll<Option<Value>> {
        match &mut self.slots[id.slot as usize].body {
            Body::Ended(value) => Poll::Ready(value.take()),
            Body::Live(_) => Poll::Pending,
        }
    }

    /// Has `waker` woken at the task's end, and returns the one that it replaces.
    pub fn set_joiner(&mut self, id: TaskId, waker: Waker) -> Option<Waker> {
        let slot = &mut self.slots[id.slot as usize];
        let earlier = slot.take_joiner(&mut self.joiners);
        slot.joiner = self.joiners.insert(waker) as u32;
        earlier
    }

    /// Notes that a task's handle is gone, and returns what was kept for it.
    #[inline]
    pub fn release(&mut self, id: TaskId) -> (Option<Value>, Option<Waker>) {
        let slot = &mut self.slots[id.slot as usize];
        slot.has_handle = false;
        let Body::Ended(value) = &mut slot.body else {
            return (None, slot.take_joiner(&mut self.joiners));
        };
        let value = value.take();
        self.slots.remove(id.slot as usize);
        (value, None)
    }
}

impl Ready {
    #[inline]
    fn push(&mut self, id: TaskId) {
        self.is_shuffled |= id.order < self.last_order;
        self.last_order = id.order;
        self.slots.push(id.slot);
    }
}

impl Slot {
    #[inline]
    fn take_task(&mut self) -> Option<Task> {
        match &mut self.body {
            Body::Live(task) => task.take(),
            Body::Ended(_) => None,
        }
    }

    #[inline]
    fn take_joiner(&mut self, joiners: &mut Slab<Waker>) -> Option<Waker> {
        joiners.try_remove(mem::replace(&mut self.joiner, NO_JOINER) as usize)
    }
}
