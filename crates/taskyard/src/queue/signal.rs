//! A wake-up that is remembered until somebody looks.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Wake, Waker};

use parking_lot::Mutex;

/// Tells a wake-up from a store apart from the other reasons that a thread or a future has to wake.
pub(crate) struct Signal {
    state: Arc<State>,
    waker: Waker,
}

/// Whether it has been raised, and who is waiting for that.
#[derive(Default)]
struct State(Mutex<(bool, Option<Waker>)>);

impl Wake for State {
    fn wake(self: Arc<Self>) {
        let (_, waiter) = std::mem::replace(&mut *self.0.lock(), (true, None));
        waiter.into_iter().for_each(Waker::wake);
    }
}

impl Signal {
    pub fn new() -> Self {
        let state = Arc::<State>::default();
        Self { waker: Arc::clone(&state).into(), state }
    }

    /// Raises the signal.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Lowers the signal if it was raised. If not, `waiter` is woken when it is.
    pub fn poll(&self, waiter: &Waker) -> Poll<()> {
        let (is_raised, slot) = &mut *self.state.0.lock();
        if std::mem::take(is_raised) {
            return Poll::Ready(());
        }
        if !slot.as_ref().is_some_and(|known| known.will_wake(waiter)) {
            *slot = Some(waiter.clone());
        }
        Poll::Pending
    }

    pub async fn raised(&self) {
        poll_fn(|context| self.poll(context.waker())).await;
    }
}
