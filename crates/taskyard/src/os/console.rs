//! Ctrl+C on Windows.
#![allow(unsafe_code)]

use std::io;

use super::interrupts;

const CTRL_C_EVENT: u32 = 0;
const SIGINT: i32 = 2;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn SetConsoleCtrlHandler(handler: extern "system" fn(u32) -> i32, add: i32) -> i32;
}

/// Sends Ctrl+C to [`interrupts`] until it is dropped.
pub(super) struct Diversion(());

/// Windows calls this on a new thread, before the handlers that were added earlier.
extern "system" fn divert(event: u32) -> i32 {
    if event == CTRL_C_EVENT {
        interrupts::record(SIGINT);
        interrupts::wake_watchers();
    }
    i32::from(event == CTRL_C_EVENT)
}

impl Diversion {
    pub fn begin() -> io::Result<Self> {
        // SAFETY: `divert` has the signature of a handler routine.
        match unsafe { SetConsoleCtrlHandler(divert, 1) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(Self(())),
        }
    }
}

impl Drop for Diversion {
    fn drop(&mut self) {
        // SAFETY: as in `begin`.
        unsafe { SetConsoleCtrlHandler(divert, 0) };
    }
}
