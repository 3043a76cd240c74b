//! What becomes of a job whose attempt has failed.

use std::time::Duration;

use crate::queue::store::{FailedAttempt, Verdict};
use crate::task::{Backoff, Options};
use crate::{Failure, FailureKind};

const LONGEST_BACKOFF: Duration = Duration::from_hours(6);
const LONGEST_CAUSE: usize = 64 << 10;
/// A job that has been lost with this many services may be what kills them, and so runs alone.
pub(super) const SUSPICIOUS_LOSSES: u32 = 3;

/// For a job with these options and this many failures before this one.
pub(super) fn of_failure(
    failure: &Failure,
    took: Duration,
    options: &Options,
    failures: u32,
) -> Verdict {
    Verdict::Failed(attempt(failure, took, options, failures))
}

/// For a job that was lost while it ran alone.
pub(super) fn of_loss(options: &Options, failures: u32) -> Verdict {
    let cause = "its service died or froze again, while this was the only job that it ran";
    let mut attempt =
        attempt(&Failure::new(FailureKind::Crash, cause), Duration::ZERO, options, failures);
    attempt.is_loss = true;
    Verdict::Failed(attempt)
}

fn attempt(
    failure: &Failure,
    took: Duration,
    options: &Options,
    failures: u32,
) -> Box<FailedAttempt> {
    let backoff = Backoff {
        retries: options.retries.unwrap_or_default(),
        first: options.backoff.unwrap_or_default(),
        longest: LONGEST_BACKOFF,
    };
    let mut cause = failure.to_string();
    cause.truncate(cause.floor_char_boundary(LONGEST_CAUSE));
    Box::new(FailedAttempt {
        kind: failure.kind(),
        cause,
        stderr: failure.stderr().to_owned(),
        took,
        retry_in: backoff.after(failures.saturating_add(1), failure.report().retry),
        is_loss: false,
    })
}

/// Whether the job, or a program that it ran, may have died of the SIGTERM that systemd sends to
/// every process of a unit. A program's death reaches the service only as the text of an error.
pub(super) fn may_be_shutdown(failure: &Failure) -> bool {
    failure.chain().any(|text| text.contains("SIGTERM"))
}
