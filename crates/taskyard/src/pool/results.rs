//! The iterators of `map`, `run` and `run_unordered`.

use std::collections::VecDeque;
use std::fmt;
use std::iter::{Fuse, FusedIterator};
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use foldhash::HashMap;
use futures_core::Stream;

use super::Pool;
use super::dispatch::Outcome;
use super::group::Group;
use super::submit::Prepared;
use crate::blocking::block_on;
use crate::task::{Call, Failure, Job};

/// Shorter arguments cannot add up to much.
const NOTABLE_BYTES: usize = 1 << 10;

/// The results of [`Pool::map`] or [`Pool::run`], in input order. It is also a `Stream`.
///
/// Items are pulled only while a result is being asked for, as many as keep the workers busy, and at
/// most 4096 or 64 MiB ahead. Dropping it cancels the jobs that have not started and detaches the rest.
#[must_use = "no job runs until a result is asked for"]
pub struct Results<S, C>(Feed<S, C>);

/// The results of [`Pool::run_unordered`] as their jobs end, each with its index in the input.
/// In other ways it is like [`Results`].
#[must_use = "no job runs until a result is asked for"]
pub struct Completions<S, C>(Feed<S, C>);

type Indexed<C> = (usize, Result<<C as Call>::Output, Failure>);

struct Feed<S, C> {
    source: Fuse<S>,
    is_exhausted: bool,
    /// Pulled, but the pool's backlog was full.
    refused: Option<Prepared>,
    group: Group,
    is_ordered: bool,
    /// What is to be yielded next. In input order, it has a place for each unfinished job.
    window: VecDeque<Option<(u64, Outcome)>>,
    submitted: u64,
    yielded: u64,
    bytes_ahead: usize,
    argument_bytes: HashMap<u64, usize>,
    call: PhantomData<fn() -> C>,
}

impl<S: Iterator<Item: Into<Job<C>>>, C: Call> Feed<S, C> {
    fn new(pool: &Pool, source: S, is_ordered: bool) -> Self {
        Self {
            source: source.fuse(),
            is_exhausted: false,
            refused: None,
            group: Group::new(pool),
            is_ordered,
            window: VecDeque::new(),
            submitted: 0,
            yielded: 0,
            bytes_ahead: 0,
            argument_bytes: HashMap::default(),
            call: PhantomData,
        }
    }

    #[inline]
    fn poll_next(&mut self, waker: &Waker) -> Poll<Option<Indexed<C>>> {
        // One item replaces each result, even if the pool was not hungry when it was last seen.
        let mut pulls = 0;
        loop {
            self.absorb();
            let is_ready = matches!(self.window.front(), Some(Some(_)));
            let wants_more = if is_ready {
                pulls == 0 || (pulls == 1 && self.group.wants_more())
            } else {
                self.group.wants_more()
            };
            if wants_more && self.has_room() && self.pull(waker) {
                pulls += 1;
            } else if let Some((index, outcome)) =
                self.window.pop_front_if(|next| next.is_some()).flatten()
            {
                self.yielded += 1;
                self.bytes_ahead -= outcome.weight();
                return Poll::Ready(Some((index as usize, self.group.shared().open(outcome))));
            } else if self.is_exhausted && self.yielded == self.submitted {
                return Poll::Ready(None);
            } else if self.group.poll_ended(waker).is_pending() {
                // Jobs that have gone to wait for a retry may have left workers free.
                let may_pull = !self.is_exhausted && self.refused.is_none() && self.has_room();
                if !(may_pull && self.group.wants_more()) {
                    return Poll::Pending;
                }
            }
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        self.group.may_run_ahead((self.submitted - self.yielded) as usize, self.bytes_ahead)
    }

    /// Returns whether a job was submitted.
    #[inline]
    fn pull(&mut self, waker: &Waker) -> bool {
        if self.refused.is_none() {
            self.refused =
                self.source.next().map(|job| self.group.shared().prepare(&mut job.into()));
            self.is_exhausted = self.refused.is_none();
        }
        let Some(bytes) = self
            .refused
            .as_ref()
            .map(|job| job.as_ref().map_or(0, |parcel| parcel.arguments.len()))
        else {
            return false;
        };
        if self.group.poll_submit(&mut self.refused, self.submitted, waker).is_pending() {
            return false;
        }
        if bytes > NOTABLE_BYTES {
            self.bytes_ahead += bytes;
            self.argument_bytes.insert(self.submitted, bytes);
        }
        if self.is_ordered {
            self.window.push_back(None);
        }
        self.submitted += 1;
        true
    }

    #[inline]
    fn absorb(&mut self) {
        while let Some((index, outcome)) = self.group.pop() {
            if !self.argument_bytes.is_empty() {
                self.bytes_ahead -= self.argument_bytes.remove(&index).unwrap_or(0);
            }
            self.bytes_ahead += outcome.weight();
            match self.is_ordered {
                true => self.window[(index - self.yielded) as usize] = Some((index, outcome)),
                false => self.window.push_back(Some((index, outcome))),
            }
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let ahead = (self.submitted - self.yielded) as usize + usize::from(self.refused.is_some());
        let (least, most) = self.source.size_hint();
        (least.saturating_add(ahead), most.and_then(|most| most.checked_add(ahead)))
    }
}

impl<S, C> Drop for Feed<S, C> {
    fn drop(&mut self) {
        self.group.discard(self.window.drain(..).flatten().map(|(_, outcome)| outcome));
    }
}

/// Both public types are a `Feed`; they differ in order and in what of its items they give.
macro_rules! feed_of {
    ($name:ident, is_ordered: $is_ordered:literal, $item:ty, $select:expr) => {
        impl<S: Iterator<Item: Into<Job<C>>>, C: Call> $name<S, C> {
            pub(super) fn new(pool: &Pool, source: S) -> Self {
                Self(Feed::new(pool, source, $is_ordered))
            }
        }

        impl<S: Iterator<Item: Into<Job<C>>>, C: Call> Iterator for $name<S, C> {
            type Item = $item;

            #[inline]
            fn next(&mut self) -> Option<$item> {
                block_on(|waker| self.0.poll_next(waker)).map($select)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.0.size_hint()
            }
        }

        impl<S: Iterator<Item: Into<Job<C>>>, C: Call> Stream for $name<S, C> {
            type Item = $item;

            fn poll_next(
                mut self: Pin<&mut Self>,
                context: &mut Context<'_>,
            ) -> Poll<Option<$item>> {
                self.0.poll_next(context.waker()).map(|next| next.map($select))
            }
        }

        impl<S: Iterator<Item: Into<Job<C>>>, C: Call> FusedIterator for $name<S, C> {}

        impl<S, C> Unpin for $name<S, C> {}

        impl<S, C> fmt::Debug for $name<S, C> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($name))
                    .field("yielded", &self.0.yielded)
                    .finish_non_exhaustive()
            }
        }
    };
}

feed_of!(Results, is_ordered: true, Result<C::Output, Failure>, |(_, result)| result);
feed_of!(Completions, is_ordered: false, (usize, Result<C::Output, Failure>), |indexed| indexed);
