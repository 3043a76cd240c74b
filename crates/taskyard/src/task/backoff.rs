//! How long a failed job waits before it runs again.

use std::time::Duration;

use super::Retry;

/// Pauses that triple from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub retries: u32,
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause after a job's `failures`-th failure, or `None` if the job has failed for good.
    ///
    /// Up to a quarter is added at random, so that jobs that failed together do not return together.
    pub fn after(&self, failures: u32, wish: Retry) -> Option<Duration> {
        match wish {
            _ if failures > self.retries => None,
            Retry::Never => None,
            Retry::After(pause) => Some(pause),
            Retry::WithBackoff => {
                let growth = 3u32.saturating_pow(failures.saturating_sub(1));
                let pause = self.first.saturating_mul(growth).min(self.longest.max(self.first));
                Some(pause.saturating_add((pause / 4).mul_f64(fastrand::f64())))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const BACKOFF: Backoff =
        Backoff { retries: 100, first: SECOND, longest: Duration::from_secs(20) };

    #[test]
    fn pauses_triple_up_to_the_longest() {
        for (failures, least) in [(1, 1), (2, 3), (3, 9), (4, 20), (100, 20)] {
            let pause = BACKOFF.after(failures, Retry::WithBackoff).unwrap();
            assert!(
                (SECOND * least..=SECOND * least * 5 / 4).contains(&pause),
                "{failures}: {pause:?}"
            );
        }
    }

    #[test]
    fn a_task_chooses_its_pause_but_not_more_retries() {
        assert_eq!(BACKOFF.after(1, Retry::Never), None);
        assert_eq!(BACKOFF.after(1, Retry::After(SECOND * 99)), Some(SECOND * 99));
        assert_eq!(BACKOFF.after(101, Retry::After(SECOND)), None);
    }
}
