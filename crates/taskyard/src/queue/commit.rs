//! Lets enqueues that come at the same time share a commit.
//!
//! A blocking caller that finds no commit under way makes its own. Everybody else leaves their jobs
//! for a helper thread, which commits all that have gathered, again and again until there are none.
//!
//! A commit that does not wait for the disk is quicker than waking a thread. While commits are like
//! that, the helper and a lone future each look out for the other for a moment before they sleep.

use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::store::{Enqueued, NewJob};
use super::{JobId, Queue};
use crate::blocking::block_on;
use crate::{Error, ErrorKind};

/// A commit takes no further request once it has this many jobs.
const ENOUGH_JOBS: usize = 10_000;
/// About what it costs to sleep and be woken.
const MOMENT: Duration = Duration::from_micros(40);

#[derive(Default)]
pub(super) struct Commits {
    is_under_way: bool,
    /// Whether the helper's last commit took less than a moment.
    was_quick: bool,
    waiting: Vec<Request>,
}

struct Request {
    jobs: Vec<NewJob>,
    reply: Arc<Reply>,
}

type Answer = Result<Vec<JobId>, Error>;

#[derive(Default)]
struct Reply(Mutex<(Option<Answer>, Option<Waker>)>);

impl Reply {
    fn poll(&self, waker: &Waker) -> Poll<Answer> {
        let (answer, waiter) = &mut *self.0.lock();
        answer.take().map(Poll::Ready).unwrap_or_else(|| {
            *waiter = Some(waker.clone());
            Poll::Pending
        })
    }

    fn send(&self, answer: Answer) {
        let (_, waiter) = std::mem::replace(&mut *self.0.lock(), (Some(answer), None));
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl Queue {
    pub(super) fn commit(&self, jobs: Vec<NewJob>) -> Answer {
        let mut commits = self.0.commits.lock();
        if commits.is_under_way {
            let reply = commits.add(jobs);
            drop(commits);
            return block_on(|waker| reply.poll(waker));
        }
        commits.is_under_way = true;
        drop(commits);
        let answer = self.store_batches(&[&jobs]).pop();
        let mut commits = self.0.commits.lock();
        commits.is_under_way = !commits.waiting.is_empty();
        if commits.is_under_way {
            self.start_helper();
        }
        answer.expect("a store answers each batch")
    }

    pub(super) async fn commit_async(&self, jobs: Vec<NewJob>) -> Answer {
        let (reply, is_due_soon) = {
            let mut commits = self.0.commits.lock();
            let has_helper = std::mem::replace(&mut commits.is_under_way, true);
            if !has_helper {
                self.start_helper();
            }
            let is_due_soon = has_helper && commits.was_quick && commits.waiting.is_empty();
            (commits.add(jobs), is_due_soon)
        };
        let eager_until = is_due_soon.then(|| Instant::now() + MOMENT);
        poll_fn(|context| match eager_until.filter(|&until| Instant::now() < until) {
            // The runtime gets its thread back, and polls again after its other work.
            Some(_) => reply.0.lock().0.take().map(Poll::Ready).unwrap_or_else(|| {
                context.waker().wake_by_ref();
                Poll::Pending
            }),
            None => reply.poll(context.waker()),
        })
        .await
    }

    fn start_helper(&self) {
        let queue = self.clone();
        ::blocking::unblock(move || queue.commit_waiting()).detach();
    }

    fn commit_waiting(&self) {
        loop {
            let requests = self.0.commits.lock().take();
            if requests.is_empty() {
                return;
            }
            let batches: Vec<_> = requests.iter().map(|request| &request.jobs[..]).collect();
            let began = Instant::now();
            let answers = self.store_batches(&batches);
            let was_quick = began.elapsed() < MOMENT;
            self.0.commits.lock().was_quick = was_quick;
            for (request, answer) in requests.iter().zip(answers) {
                request.reply.send(answer);
            }
            let until = Instant::now() + MOMENT;
            while was_quick && self.0.commits.lock().waiting.is_empty() && Instant::now() < until {
                thread::yield_now();
            }
        }
    }

    /// It never unwinds, which would leave later callers waiting for ever.
    fn store_batches(&self, batches: &[&[NewJob]]) -> Enqueued {
        panic::catch_unwind(AssertUnwindSafe(|| self.store().job_enqueue(batches)))
            .unwrap_or_else(|_| Err(Error::new(ErrorKind::Store, "the store's code panicked")))
            .unwrap_or_else(|error| vec![Err(error); batches.len()])
    }
}

impl Commits {
    fn add(&mut self, jobs: Vec<NewJob>) -> Arc<Reply> {
        let reply = Arc::<Reply>::default();
        self.waiting.push(Request { jobs, reply: Arc::clone(&reply) });
        reply
    }

    /// The requests for the next commit. If there are none, no commit is under way any more.
    fn take(&mut self) -> Vec<Request> {
        let mut jobs = 0;
        let fits = |request: &&Request| {
            let had_room = jobs < ENOUGH_JOBS;
            jobs += request.jobs.len();
            had_room
        };
        let count = self.waiting.iter().take_while(fits).count();
        self.is_under_way = count > 0;
        self.waiting.drain(..count).collect()
    }
}
