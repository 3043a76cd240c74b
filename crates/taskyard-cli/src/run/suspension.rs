//! Ctrl+Z. Workers are out of the terminal's reach, so this process stops them before it stops.

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use signal_hook::consts::SIGTSTP;
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::emulate_default_handler;
use taskyard::Pool;

use super::console::Console;

/// Passes Ctrl+Z on to a pool, and holds that pool, until it is dropped.
pub struct Suspension {
    signals: Handle,
    thread: Option<JoinHandle<()>>,
}

impl Suspension {
    pub fn watch(pool: Pool, console: Arc<Console>) -> io::Result<Self> {
        let mut signals = Signals::new([SIGTSTP])?;
        let handle = signals.handle();
        let thread = thread::Builder::new().name("suspension".into()).spawn(move || {
            for _ in &mut signals {
                pool.suspend();
                let mut screen = console.try_hold();
                screen.iter_mut().for_each(|screen| screen.set_bar(String::new()));
                let _runs_on = emulate_default_handler(SIGTSTP);
                pool.resume();
            }
        })?;
        Ok(Self { signals: handle, thread: Some(thread) })
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        self.signals.close();
        let _reported_by_hook = self.thread.take().map(JoinHandle::join);
    }
}
