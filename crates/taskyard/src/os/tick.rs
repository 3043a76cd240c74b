//! A sign that time has passed, several times cheaper than reading the clock.

/// Changes about every 10 ms or sooner. `None` where the system has no such thing.
#[inline]
pub(crate) fn tick() -> Option<super::Nanos> {
    cfg_select! {
        target_os = "linux" => {
            let time = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicCoarse);
            Some(time.tv_sec as super::Nanos * 1_000_000_000 + time.tv_nsec as super::Nanos)
        }
        _ => None,
    }
}
