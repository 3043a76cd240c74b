//! The schedules, with their last runs and next times.

use askama::Template;
use taskyard::ScheduleInfo;

use crate::frame::Frame;
use crate::link::{Link, Params};
use crate::selection::Selection;
use crate::text;
use crate::visit::{Answer, Visit};

const PAGE: usize = 100;

#[derive(Template)]
#[template(path = "schedules.html")]
struct Schedules<'a> {
    visit: &'a Visit,
    schedules: Vec<ScheduleInfo>,
    more: Option<Link>,
}

pub(super) fn show(visit: &Visit, mut params: Params) -> Answer {
    let from = params.take("from").unwrap_or_default();
    let mut schedules = visit.store.schedules()?;
    schedules.retain(|schedule| schedule.name >= from);
    let more = schedules.get(PAGE).map(|next| Link::to("schedules").with("from", &next.name));
    schedules.truncate(PAGE);
    Frame::new(visit, "schedules", "Schedules").around(&Schedules { visit, schedules, more })
}
