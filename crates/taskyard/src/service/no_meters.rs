//! What stands in for the meters in a build without the `metrics` feature.

use std::time::{Duration, Instant};

use super::observe::Subject;
use crate::queue::store::{Store, Verdict};

#[derive(Default)]
pub(super) struct JobMeters(());

impl JobMeters {
    pub fn refresh(&mut self, _: Instant) {}
    pub fn claimed(&mut self, _: &Subject<'_>, _: Duration) {}
    pub fn ended(&mut self, _: &Subject<'_>, _: &Verdict) {}
}

#[derive(Default)]
pub(super) struct StoreMeters(());

impl StoreMeters {
    pub fn refresh(&mut self, _: &dyn Store) {}
}
