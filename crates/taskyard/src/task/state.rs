//! What a worker keeps from one job to the next: its states and the pool's context.

use std::any::{Any, TypeId, type_name};
use std::cell::{Cell, RefCell};
use std::ops::{Deref, DerefMut};
use std::rc::Rc;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::TaskError;
use crate::codec;

/// Something that each worker builds once and keeps: a connection, a loaded model.
///
/// A task asks for it with a parameter of type `&S` or `&mut S`. It is dropped when the worker is
/// recycled or the pool ends.
///
/// ```
/// use taskyard::{Pool, State, TaskError, task};
///
/// struct Seen(u32);
///
/// impl State for Seen {
///     fn configure() -> Result<Self, TaskError> {
///         Ok(Seen(0))
///     }
/// }
///
/// #[task]
/// fn count(seen: &mut Seen) -> u32 {
///     seen.0 += 1;
///     seen.0
/// }
///
/// fn main() -> anyhow::Result<()> {
///     taskyard::init();
///     let pool = Pool::builder().concurrency(1).build()?;
///     assert_eq!(pool.spawn(count::job()).join()?, 1);
///     assert_eq!(pool.spawn(count::job()).join()?, 2);
///     Ok(())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "a task cannot borrow `{Self}`, because its arguments come from another process",
    note = "take an owned value, such as `String`, `PathBuf` or `Vec<T>`; \
            or implement `taskyard::State` for a type that each worker should build once"
)]
pub trait State: Sized + 'static {
    /// Builds the state, before the first job that needs it.
    ///
    /// An error fails that job, and the next job tries again.
    fn configure() -> Result<Self, TaskError>;
}

/// The value that was given to [`PoolBuilder::context`](crate::PoolBuilder::context).
///
/// Tasks and `configure` can call this on the thread that they were called on.
pub fn context<T: DeserializeOwned + Send + Sync + 'static>() -> Result<Arc<T>, TaskError> {
    Ok(Arc::clone(&Lent::<Context<T>>::take_or(Context::decode)?.0))
}

/// The number of the worker that calls this, from 1 to the pool's concurrency, or `None` outside one.
///
/// No two workers of a pool have the same at once, so it can choose a GPU, a port or a directory.
pub fn worker_slot() -> Option<usize> {
    HOME.with_borrow(|home| home.as_ref().map(|home| home.worker.slot()))
}

/// Which attempt at its job the calling task is making: 1, then 2 for the first retry, and so on.
///
/// It is 1 outside a worker's own thread.
pub fn attempt() -> u32 {
    ATTEMPT.get()
}

/// The store of the service that this thread works for.
#[cfg(feature = "queue")]
pub(crate) fn store_of_worker() -> Option<crate::queue::Referral> {
    HOME.with_borrow(|home| home.as_ref()?.worker.store().cloned())
}

struct Context<T>(Arc<T>);

impl<T: DeserializeOwned> Context<T> {
    fn decode(worker: &dyn Resident) -> Result<Self, TaskError> {
        let encoded = worker
            .context()
            .ok_or("the pool has no context; give it one with `Pool::builder().context(...)`")?;
        let value = codec::decode(encoded).map_err(|cause| {
            TaskError::from(cause)
                .context(format_args!("the context is not a `{}`", type_name::<T>()))
        })?;
        Ok(Self(Arc::new(value)))
    }
}

/// The worker, as the code that it runs sees it.
pub(crate) trait Resident {
    fn context(&self) -> Option<&[u8]>;
    #[cfg(feature = "queue")]
    fn store(&self) -> Option<&crate::queue::Referral>;
    fn slot(&self) -> usize;
    /// Brackets each `configure`, which does not count against the job's time limit.
    fn configuring(&self, busy: bool);
}

struct Home {
    worker: Rc<dyn Resident>,
    /// In the order they were built. A state is out of its place while a job has it.
    states: Vec<(TypeId, Option<Box<dyn Any>>)>,
}

thread_local! {
    pub(crate) static ATTEMPT: Cell<u32> = const { Cell::new(1) };
    static HOME: RefCell<Option<Home>> = const { RefCell::new(None) };
}

/// Makes this thread a worker's. Dropping it drops the states, the newest first.
pub(crate) struct Residence(());

impl Residence {
    pub fn begin(worker: Rc<dyn Resident>) -> Self {
        HOME.set(Some(Home { worker, states: Vec::new() }));
        Self(())
    }
}

impl Drop for Residence {
    fn drop(&mut self) {
        while let Some(state) = HOME.with_borrow_mut(|home| home.as_mut()?.states.pop()) {
            #[cfg(feature = "tokio")]
            super::runtime::within_if_started(|| drop(state));
            #[cfg(not(feature = "tokio"))]
            drop(state);
        }
        HOME.take();
    }
}

/// A state that a job is using. Dropping it gives the state back to the worker.
pub struct Lent<S: 'static> {
    state: Option<Box<S>>,
}

impl<S: State> Lent<S> {
    /// Takes this worker's `S`, which is built first if need be.
    pub fn take() -> Result<Self, TaskError> {
        Self::take_or(|worker| {
            worker.configuring(true);
            let state = S::configure();
            worker.configuring(false);
            state.map_err(|cause| cause.context("`configure` failed"))
        })
    }
}

impl<S> Lent<S> {
    fn take_or(build: fn(&dyn Resident) -> Result<S, TaskError>) -> Result<Self, TaskError> {
        let state = match HOME
            .with_borrow_mut(|home| home.as_mut()?.place_of::<S>()?.take()?.downcast().ok())
        {
            Some(state) => state,
            None => {
                let worker =
                    HOME.with_borrow(|home| home.as_ref().map(|home| Rc::clone(&home.worker)));
                Box::new(build(
                    &*worker.ok_or("states and the context exist only on a worker's own thread")?,
                )?)
            }
        };
        Ok(Self { state: Some(state) })
    }
}

impl Home {
    fn place_of<S: 'static>(&mut self) -> Option<&mut Option<Box<dyn Any>>> {
        self.states.iter_mut().find(|(id, _)| *id == TypeId::of::<S>()).map(|(_, place)| place)
    }
}

impl<S> Drop for Lent<S> {
    fn drop(&mut self) {
        let state = self.state.take().map(|state| state as Box<dyn Any>);
        HOME.with_borrow_mut(|home| {
            let Some(home) = home else { return };
            match home.place_of::<S>() {
                Some(place) => *place = state,
                None => home.states.push((TypeId::of::<S>(), state)),
            }
        });
    }
}

impl<S> Deref for Lent<S> {
    type Target = S;

    fn deref(&self) -> &S {
        self.state.as_ref().expect("present until dropped")
    }
}

impl<S> DerefMut for Lent<S> {
    fn deref_mut(&mut self) -> &mut S {
        self.state.as_mut().expect("present until dropped")
    }
}
