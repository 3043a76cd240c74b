//! Stopping a service on SIGINT and SIGTERM.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};
use std::task::Wake;
use std::time::Duration;

use super::control::Shared;
use crate::os::Interrupts;
use crate::{Error, ErrorKind};

/// While this lives, a first signal begins the shutdown and a second brings its deadline to now.
pub(super) struct Obedience {
    shared: Arc<Shared>,
    interrupts: OnceLock<Interrupts>,
}

/// Keeps a service [obeying signals](crate::Service::obey_signals) until it is dropped.
#[must_use = "dropping it makes signals act as they did before"]
pub struct SignalGuard(pub(super) Arc<Obedience>);

impl SignalGuard {
    /// The number of the latest signal that has come, if any has.
    pub fn signal(&self) -> Option<i32> {
        self.0.interrupts.get()?.tally().signal()
    }
}

impl fmt::Debug for SignalGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignalGuard").field("signal", &self.signal()).finish()
    }
}

struct OnSignal(Weak<Obedience>);

impl Wake for OnSignal {
    fn wake(self: Arc<Self>) {
        self.0.upgrade().inspect(|obedience| obedience.act());
    }
}

pub(super) fn obey(shared: &Arc<Shared>) -> Result<Arc<Obedience>, Error> {
    let obedience = Arc::new(Obedience { shared: Arc::clone(shared), interrupts: OnceLock::new() });
    let waker = Arc::new(OnSignal(Arc::downgrade(&obedience))).into();
    let interrupts = Interrupts::watch(waker).map_err(|cause| {
        Error::new(ErrorKind::Startup, format_args!("cannot watch for signals: {cause}"))
    })?;
    obedience.interrupts.get_or_init(|| interrupts);
    obedience.act();
    Ok(obedience)
}

impl Obedience {
    fn act(&self) {
        match self.interrupts.get().map_or(0, Interrupts::count) {
            0 => {}
            1 => self.shared.stop(self.shared.settings.shutdown_timeout),
            _ => self.shared.stop(Duration::ZERO),
        }
    }
}
