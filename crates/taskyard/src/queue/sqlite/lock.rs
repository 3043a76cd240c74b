//! Waiting for SQLite's write lock, which has no line.
//!
//! A process that commits back to back leaves gaps of microseconds, and one that polls for the lock
//! can miss them for seconds. So a writer that has waited a while asks for its turn through the bell,
//! and the others hold back.

use std::cell::Cell;
use std::thread;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, Result};

use super::bell::Bell;
use super::sql::Begun;

/// How long a write waits for other writers.
pub(super) const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a writer waits before it asks for its turn.
const PATIENCE: Duration = Duration::from_millis(2);

/// The connection must have [`wait_briefly`] as its busy handler.
pub(super) fn begin_writing<'c>(connection: &'c Connection, bell: &Bell) -> Result<Begun<'c>> {
    bell.give_way(2 * PATIENCE);
    let mut waiting_since = None;
    loop {
        let begun = Begun::new(connection, "BEGIN IMMEDIATE");
        let waited =
            is_busy(&begun).then(|| waiting_since.get_or_insert_with(Instant::now).elapsed());
        let Some(waited) = waited.filter(|&waited| waited < LOCK_TIMEOUT) else {
            waiting_since.inspect(|_| bell.end_turn());
            return begun;
        };
        bell.ask_for_turn();
        // After so long the holder is some other program, and not about to give way.
        if waited > Duration::from_secs(1) {
            thread::sleep(5 * PATIENCE);
        }
    }
}

pub(super) fn is_busy<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|cause| cause.sqlite_error_code() == Some(ErrorCode::DatabaseBusy))
}

pub(super) fn wait_briefly(tries: i32) -> bool {
    pause(tries) < PATIENCE
}

pub(super) fn wait_long(tries: i32) -> bool {
    pause(tries) < LOCK_TIMEOUT
}

/// Returns the time since the first try. SQLite's own handler would soon sleep for 100 ms at a time.
fn pause(tries: i32) -> Duration {
    thread_local! {
        static SINCE: Cell<Instant> = Cell::new(Instant::now());
    }
    if tries == 0 {
        SINCE.set(Instant::now());
    }
    let waited = SINCE.get().elapsed();
    let longest = (waited / 16).clamp(Duration::from_micros(100), Duration::from_millis(10));
    thread::sleep(longest.mul_f64(fastrand::f64()));
    waited
}
