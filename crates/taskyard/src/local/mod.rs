//! Tasks that take turns on one thread, in an order that a test can rely on.
//!
//! A [`Loop`] runs futures that need not be `Send`. [`Queues`] runs futures one at a time per tag,
//! on a loop or on any other runtime.
//!
//! ```
//! use std::time::Duration;
//! use taskyard::local::{Loop, Queues, next, sleep};
//!
//! let tasks = Loop::with_virtual_clock(); // with `Loop::new()`, sleeps take real time
//! let two = tasks.defer(async { next().await; 2 });
//! tasks.defer(async move { assert_eq!(two.await, 2) });
//!
//! let queues = Queues::new();
//! queues.queue("a", async { sleep(Duration::from_secs(5)).await });
//! queues.queue("b", async { sleep(Duration::from_secs(2)).await });
//! tasks.defer(async move { queues.consume().await; });
//!
//! tasks.run();
//! assert_eq!(tasks.elapsed(), Duration::from_secs(5));
//! ```

mod action;
mod alarm;
mod consume;
mod current;
mod handle;
mod outcome;
mod pause;
mod queues;
mod run;
mod scheduler;
mod table;
mod timers;
mod waker;

pub use action::{ActionFailure, ActionOutput};
pub use consume::Consume;
pub use handle::Handle;
pub use outcome::{ConsumeError, Outcome};
pub use pause::{Next, Sleep, elapsed, next, sleep};
pub use queues::Queues;
pub use run::{Loop, defer};
