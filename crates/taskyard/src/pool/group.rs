//! Many jobs with one consumer: what `map`, `run` and `scope` are built on.

use std::collections::VecDeque;
use std::mem;
use std::task::{Poll, Waker, ready};

use super::Pool;
use super::dispatch::{Dispatcher, GroupId, JobId, Outcome, Owner};
use super::shared::Shared;
use super::submit::Prepared;

/// The most items that are pulled ahead of the consumer, and the most memory that they may hold.
const MOST_AHEAD: usize = 4096;
const MOST_BYTES_AHEAD: usize = 64 << 20;

/// Jobs whose outcomes arrive in the order they end, each with the token it was submitted with.
///
/// Dropping it cancels the jobs that have not started, and detaches the rest.
pub(crate) struct Group {
    pool: Pool,
    id: GroupId,
    inbox: VecDeque<(u64, Outcome)>,
    outstanding: usize,
    is_pool_hungry: bool,
}

impl Group {
    pub fn new(pool: &Pool) -> Self {
        let id = pool.shared().lock().board.groups.insert(Default::default());
        Self {
            pool: pool.clone(),
            id,
            inbox: VecDeque::new(),
            outstanding: 0,
            is_pool_hungry: true,
        }
    }

    /// For preparing jobs and opening outcomes.
    #[inline]
    pub fn shared(&self) -> &Shared {
        self.pool.shared()
    }

    /// Jobs that were submitted, and whose outcomes have not been taken.
    #[inline]
    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    /// Whether, when last seen, the workers would soon have run out of this group's jobs.
    #[inline]
    pub fn wants_more(&self) -> bool {
        self.is_pool_hungry
            || self.outstanding - self.inbox.len() < self.shared().settings.concurrency
    }

    /// Whether a source may be pulled from, with `items` that hold `bytes` ahead of its consumer.
    #[inline]
    pub fn may_run_ahead(&self, items: usize, bytes: usize) -> bool {
        (items < MOST_AHEAD && bytes < MOST_BYTES_AHEAD)
            || items < self.shared().settings.concurrency.saturating_mul(2)
    }

    /// Takes the job out of `job` and submits it, unless the pool's backlog is full.
    #[inline(always)]
    pub fn poll_submit(
        &mut self,
        job: &mut Option<Prepared>,
        token: u64,
        waker: &Waker,
    ) -> Poll<JobId> {
        let mut locked = ready!(self.pool.shared().poll_room(waker));
        let job = job.take().expect("there is a job to submit");
        let id = locked.submit(job, Owner::Group { group: self.id, token });
        self.outstanding += 1;
        self.is_pool_hungry = fetch(&mut locked, self.id, &mut self.inbox);
        Poll::Ready(id)
    }

    /// An outcome that has been fetched already, without taking the lock.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<(u64, Outcome)> {
        self.inbox.pop_front().inspect(|_| self.outstanding -= 1)
    }

    /// Ready when `pop` has something.
    #[inline]
    pub fn poll_ended(&mut self, waker: &Waker) -> Poll<()> {
        let (id, inbox, is_pool_hungry) = (self.id, &mut self.inbox, &mut self.is_pool_hungry);
        let check = |dispatcher: &mut Dispatcher| {
            *is_pool_hungry = fetch(dispatcher, id, inbox);
            (!inbox.is_empty()).then_some(())
        };
        let register = |dispatcher: &mut Dispatcher| {
            dispatcher.board.register(waker, |board| Some(&mut board.groups[id].waker));
        };
        self.pool.shared().poll(check, register)
    }

    /// Treats outcomes that were taken but not looked at like those of detached jobs.
    pub fn discard(&self, outcomes: impl IntoIterator<Item = Outcome>) {
        let mut locked = self.shared().lock();
        outcomes.into_iter().for_each(|outcome| locked.board.discard(outcome));
    }

    /// Makes the first job that fails for good stop the group, before its worker can claim another.
    pub fn set_fail_fast(&self) {
        self.shared().lock().board.groups[self.id].fails_fast = true;
    }

    /// Ends a job as cancelled, and kills it if it is running.
    #[cfg_attr(not(feature = "queue"), allow(dead_code, reason = "only services use it"))]
    pub fn cancel(&self, id: JobId) {
        self.shared().lock().cancel(id);
    }

    /// Ends a job as cancelled, with no attempts, if it has not started.
    #[cfg_attr(not(feature = "queue"), allow(dead_code, reason = "only services use it"))]
    pub fn recall(&self, id: JobId) {
        self.shared().lock().recall(id);
    }

    /// No job of this group starts after this returns; those that have not started end as cancelled.
    pub fn stop(&self) {
        self.shared().lock().stop(Some(self.id));
    }

    /// Like `stop`, and kills the running jobs.
    pub fn kill(&self) {
        self.shared().lock().kill(Some(self.id));
    }

    pub fn brake(&self) -> Brake {
        Brake { pool: self.pool.clone(), id: self.id }
    }
}

/// [`Group::stop`] and [`Group::kill`] for another thread. It must not outlive its group.
pub(crate) struct Brake {
    pool: Pool,
    id: GroupId,
}

impl Brake {
    pub fn stop(&self) {
        self.pool.shared().lock().stop(Some(self.id));
    }

    pub fn kill(&self) {
        self.pool.shared().lock().kill(Some(self.id));
    }
}

/// Returns whether the pool is hungry.
#[inline]
fn fetch(dispatcher: &mut Dispatcher, id: GroupId, inbox: &mut VecDeque<(u64, Outcome)>) -> bool {
    let ended = &mut dispatcher.board.groups[id].ended;
    if ended.is_empty() {
    } else if inbox.is_empty() {
        mem::swap(inbox, ended);
    } else {
        inbox.append(ended);
    }
    dispatcher.is_hungry()
}

impl Drop for Group {
    fn drop(&mut self) {
        let unread = mem::take(&mut self.inbox);
        self.discard(unread.into_iter().map(|(_, outcome)| outcome));
        let mut locked = self.shared().lock();
        locked.stop(Some(self.id));
        locked.board.close_group(self.id);
    }
}
