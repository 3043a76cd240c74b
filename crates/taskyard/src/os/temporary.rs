//! Directories that go when they are dropped, or else when the program exits.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, Once};
use std::{fs, io, process};

use tempfile::TempDir;

/// Each with the process that made it, which a forked one must leave it to.
static LIVE: Mutex<Vec<(u32, PathBuf)>> = Mutex::new(Vec::new());

/// One that a static holds, or that `process::exit` passes by, is never dropped.
pub(crate) struct TemporaryDirectory(TempDir);

impl TemporaryDirectory {
    pub fn new() -> io::Result<Self> {
        // SAFETY: this is the declaration in every C library, and any such function may be passed.
        unsafe extern "C" {
            safe fn atexit(handler: extern "C" fn()) -> c_int;
        }
        static REGISTERED: Once = Once::new();
        REGISTERED.call_once(|| _ = atexit(remove_live));

        let directory = TempDir::with_prefix("taskyard-")?;
        if let Ok(mut live) = LIVE.lock() {
            live.push((process::id(), directory.path().to_owned()));
        }
        Ok(Self(directory))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for TemporaryDirectory {
    fn drop(&mut self) {
        if let Ok(mut live) = LIVE.lock() {
            live.retain(|(_, path)| path != self.path());
        }
    }
}

/// It does not wait for the lock, which after a fork may be a thread's that is gone.
extern "C" fn remove_live() {
    let Ok(live) = LIVE.try_lock() else { return };
    for (_, path) in live.iter().filter(|(maker, _)| *maker == process::id()) {
        let _nobody_to_tell = fs::remove_dir_all(path);
    }
}
