//! Lets a batch treat an iterator as a stream.

use std::pin::Pin;
use std::task::{Context, Poll};

use futures_core::Stream;

/// An iterator as a stream that blocks instead of being pending.
pub(super) struct Blocking<I>(pub I);

impl<I> Unpin for Blocking<I> {}

impl<I: Iterator> Stream for Blocking<I> {
    type Item = I::Item;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<I::Item>> {
        Poll::Ready(self.0.next())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}
