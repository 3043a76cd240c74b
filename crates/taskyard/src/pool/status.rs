//! A pool's counters.

use std::fmt;

/// What a pool is doing and has done. It prints as one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Jobs that wait for a worker, for their tag or for a retry.
    pub queued: u64,
    /// Jobs that a worker has started.
    pub running: u64,
    /// Jobs that gave a result.
    pub succeeded: u64,
    /// Jobs that failed for good, in any way but by cancellation.
    pub failed: u64,
    /// Those of the failed jobs that ran past their time limit.
    pub timed_out: u64,
    /// Jobs that ended as cancelled.
    pub cancelled: u64,
    /// Workers that were replaced because of their memory or their number of jobs.
    pub recycled: u64,
    /// Workers that exist now.
    pub workers: u64,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { queued, running, succeeded, failed, timed_out, cancelled, recycled, workers } =
            self;
        write!(
            f,
            "{queued} queued, {running} running, {succeeded} succeeded, {failed} failed ({timed_out} timed out), \
             {cancelled} cancelled; workers: {workers} live, {recycled} recycled"
        )
    }
}
