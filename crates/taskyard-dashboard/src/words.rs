//! Numbers and times as people read them.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use askama::filters::HtmlSafe;
use taskyard::FailureKind;

pub(crate) fn number(n: impl Borrow<u64>) -> String {
    match *n.borrow() {
        n @ ..1000 => n.to_string(),
        n => format!("{},{:03}", number(n / 1000), n % 1000),
    }
}

/// "1 dead job", "2,000 dead jobs".
pub(crate) fn some(n: impl Borrow<u64>, noun: &str) -> String {
    let n = *n.borrow();
    format!("{} {noun}{}", number(n), if n == 1 { "" } else { "s" })
}

pub(crate) fn span(span: impl Borrow<Duration>) -> String {
    let span = span.borrow();
    match span.as_secs() {
        0 => format!("{}\u{a0}ms", span.as_millis()),
        seconds @ ..120 => format!("{seconds}\u{a0}s"),
        seconds @ ..7200 => format!("{}\u{a0}min", seconds / 60),
        seconds @ ..172_800 => format!("{}\u{a0}h", seconds / 3600),
        seconds => format!("{}\u{a0}days", number(seconds / 86_400)),
    }
}

pub(crate) fn failure(kind: &FailureKind) -> &'static str {
    match kind {
        FailureKind::Panic => "panic",
        FailureKind::Crash => "crash",
        FailureKind::Timeout => "timeout",
        FailureKind::OutOfMemory => "out of memory",
        FailureKind::Cancelled => "cancelled",
        _ => "error",
    }
}

fn rfc3339(time: SystemTime) -> String {
    let end_of_9999 = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
    humantime::format_rfc3339_seconds(time.clamp(UNIX_EPOCH, end_of_9999)).to_string()
}

/// "2027-01-02 03:04:05 UTC".
pub(crate) fn utc(time: SystemTime) -> String {
    rfc3339(time).replace('T', " ").replace('Z', " UTC")
}

/// Shows as "3 min ago" or "in 5 s", with the exact time on hover.
pub(crate) struct Moment {
    pub time: SystemTime,
    pub now: SystemTime,
}

impl Moment {
    pub fn utc(&self) -> String {
        utc(self.time)
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<time datetime=\"{}\" title=\"{}\">", rfc3339(self.time), self.utc())?;
        match self.now.duration_since(self.time).map_err(|ahead| ahead.duration()) {
            Ok(gap) | Err(gap) if gap.as_secs() == 0 => f.write_str("now")?,
            Ok(gap) => write!(f, "{} ago", span(gap))?,
            Err(gap) => write!(f, "in {}", span(gap))?,
        }
        f.write_str("</time>")
    }
}

impl HtmlSafe for Moment {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_and_times_of_any_size_read_well() {
        assert_eq!([some(1, "job"), some(1_002_030, "job")], ["1 job", "1,002,030 jobs"]);
        let spans = [0, 119, 120, 7200, 172_800].map(|seconds| span(Duration::from_secs(seconds)));
        assert_eq!(spans.join(",").replace('\u{a0}', " "), "0 ms,119 s,2 min,2 h,2 days");
        assert_eq!(utc(UNIX_EPOCH + Duration::from_secs(1 << 39)), "9999-12-31 23:59:59 UTC");
    }
}
