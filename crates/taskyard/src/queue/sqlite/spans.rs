//! Lists of ids, in which consecutive ones take no room.

use serde::{Deserialize, Serialize};

/// The first and last id of each stretch.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Spans(pub Vec<[i64; 2]>);

impl Spans {
    pub fn push(&mut self, id: i64) {
        match self.0.last_mut() {
            Some([_, last]) if *last + 1 == id => *last = id,
            _ => self.0.push([id, id]),
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.0.iter().flat_map(|&[first, last]| first..=last)
    }
}
