//! The services that hold a lease on the store.

use askama::Template;
use taskyard::ServiceInfo;

use crate::frame::Frame;
use crate::link::Params;
use crate::text;
use crate::visit::{Answer, Visit};
use crate::words;

#[derive(Template)]
#[template(path = "services.html")]
struct Services<'a> {
    visit: &'a Visit,
    services: Vec<ServiceInfo>,
}

pub(super) fn show(visit: &Visit, _: Params) -> Answer {
    let page = Services { visit, services: visit.store.services()? };
    Frame::new(visit, "services", "Services").around(&page)
}
