//! The items that earlier runs have finished.

use super::identity::ItemId;

/// About this many ids share a bucket, so that a search stays within a few cache lines.
const BUCKET: usize = 4;

/// A multiset of ids, in under 19 bytes for each.
pub(super) struct Done {
    sorted: Vec<ItemId>,
    /// Where each bucket begins in `sorted`, and where the last one ends.
    bounds: Vec<usize>,
    /// A bit for each of `sorted`. Of equal ids, the first are taken first.
    taken: Vec<u64>,
}

impl Done {
    pub fn new(mut ids: Vec<ItemId>) -> Self {
        ids.sort_unstable();
        let buckets = ids.len() / BUCKET + 1;
        let mut bounds = vec![0; buckets + 1];
        ids.iter().for_each(|&id| bounds[bucket_of(id, buckets) + 1] += 1);
        (0..buckets).for_each(|bucket| bounds[bucket + 1] += bounds[bucket]);
        Self { taken: vec![0; ids.len().div_ceil(64)], sorted: ids, bounds }
    }

    /// Removes one `id`, and returns whether there was one.
    #[inline]
    pub fn take(&mut self, id: ItemId) -> bool {
        let bucket = bucket_of(id, self.bounds.len() - 1);
        let end = self.bounds[bucket + 1];
        // A binary search, since millions of items may be the same.
        let (mut low, mut high) = (self.bounds[bucket], end);
        while low < high {
            let middle = low.midpoint(high);
            let found = self.sorted[middle];
            if found < id || (found == id && self.taken[middle / 64] >> (middle % 64) & 1 == 1) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        let is_found = low < end && self.sorted[low] == id;
        if is_found {
            self.taken[low / 64] |= 1 << (low % 64);
        }
        is_found
    }
}

/// Ids are spread evenly, and a greater one never gets an earlier bucket.
#[inline]
fn bucket_of(id: ItemId, buckets: usize) -> usize {
    (((id >> 64) * buckets as u128) >> 64) as usize
}
