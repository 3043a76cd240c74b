//! The tags for which jobs are waiting, and the jobs that hold them.

use askama::Template;
use taskyard::JobState;

use crate::diagnosis::{Line, MOST_TAGS};
use crate::frame::Frame;
use crate::link::{Link, Params};
use crate::selection::Selection;
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words;

#[derive(Template)]
#[template(path = "tags.html")]
struct Tags<'a> {
    visit: &'a Visit,
    lines: Vec<Line>,
}

pub(super) fn show(visit: &Visit, mut params: Params) -> Answer {
    let mut lines = Line::longest(visit, params.take("queue").as_deref())?;
    lines.sort_by_key(|line| !line.is_stuck(visit));
    Frame::new(visit, "tags", "Tags").around(&Tags { visit, lines })
}
