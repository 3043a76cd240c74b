//! Wakes a future at a given time on a runtime whose timers are unknown.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::task::Waker;
use std::thread;
use std::time::Instant;

type Setting = (Instant, Waker);

/// Its thread starts when it is first set, and ends when it is dropped.
#[derive(Default)]
pub(super) struct Alarm {
    thread: Option<Sender<Setting>>,
    setting: Option<Setting>,
}

impl Alarm {
    /// Replaces the earlier setting. `time` must not be one that has already rung.
    pub fn set(&mut self, time: Instant, waker: &Waker) {
        if self.setting.as_ref().is_some_and(|set| set.0 == time && set.1.will_wake(waker)) {
            return;
        }
        let thread = self.thread.get_or_insert_with(|| {
            let (sender, settings) = mpsc::channel();
            let builder = thread::Builder::new().name("taskyard-alarm".into());
            builder
                .spawn(move || ring(&settings))
                .expect("cannot start a thread for `local::sleep`");
            sender
        });
        thread
            .send((time, waker.clone()))
            .expect("a waker panicked on the thread for `local::sleep`");
        self.setting = Some((time, waker.clone()));
    }
}

fn ring(settings: &Receiver<Setting>) {
    let mut setting = settings.recv().ok();
    while let Some((time, waker)) = setting {
        setting = match settings.recv_timeout(time.saturating_duration_since(Instant::now())) {
            Err(RecvTimeoutError::Timeout) => {
                waker.wake();
                settings.recv().ok()
            }
            newer => newer.ok(),
        };
    }
}
