//! What a change did, carried in the address of the page after it. It holds no free text, so a link
//! cannot put words on a page.

use std::fmt;

use crate::changes::Verb;
use crate::link::{Link, Params};
use crate::words::some;

pub(crate) struct Notice {
    pub verb: Verb,
    /// How many things were changed.
    pub count: u64,
}

impl Notice {
    pub fn on(self, page: &Link) -> Link {
        page.with("done", format_args!("{}-{}", self.verb, self.count))
    }

    pub fn take(params: &mut Params) -> Option<Self> {
        let done = params.take("done")?;
        let (verb, count) = done.split_once('-')?;
        Some(Self { verb: verb.parse().ok()?, count: count.parse().ok()? })
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let jobs = some(self.count, "job");
        match (self.verb, self.count) {
            (_, 0) => f.write_str("Nothing was changed: it was gone, or in no state for that."),
            (Verb::Retry, _) => write!(f, "Put {jobs} in line to run."),
            (Verb::Cancel, _) => write!(f, "Cancelled {jobs}."),
            (Verb::Delete, _) => write!(f, "Deleted {jobs}."),
            (Verb::Pause, _) => f.write_str("Paused. Jobs that are running will finish."),
            (Verb::Resume, _) => f.write_str("Resumed."),
            (Verb::Run, _) => f.write_str("Put a run in line."),
        }
    }
}
