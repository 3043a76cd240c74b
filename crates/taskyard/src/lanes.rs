//! One at a time per tag, first in, first out.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use slab::Slab;

/// The tags that are held, each with the items that wait for it. A free tag takes no memory.
pub(crate) struct Lanes<T> {
    lanes: Slab<Lane<T>>,
    /// Kept small, so that it fits the processor's cache even with very many tags.
    by_tag: HashTable<Turn>,
    hasher: RandomState,
}

struct Lane<T> {
    tag: String,
    waiting: VecDeque<T>,
}

/// The hold on a tag. Whoever has it passes it on, once.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Turn {
    lane: u32,
    hash: u32,
}

impl Turn {
    /// The table takes bits from both ends.
    fn table_hash(&self) -> u64 {
        u64::from(self.hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { lanes: Slab::new(), by_tag: HashTable::new(), hasher: RandomState::default() }
    }
}

impl<T> Lanes<T> {
    /// Returns `item` if it now holds `tag`; otherwise it waits for its turn.
    pub fn enter(&mut self, tag: String, item: T) -> Option<(Turn, T)> {
        let turn =
            Turn { lane: self.lanes.vacant_key() as u32, hash: self.hasher.hash_one(&tag) as u32 };
        let is_same =
            |held: &Turn| held.hash == turn.hash && self.lanes[held.lane as usize].tag == tag;
        match self.by_tag.entry(turn.table_hash(), is_same, Turn::table_hash) {
            Entry::Occupied(held) => {
                self.lanes[held.get().lane as usize].waiting.push_back(item);
                None
            }
            Entry::Vacant(free) => {
                free.insert(turn);
                self.lanes.insert(Lane { tag, waiting: VecDeque::new() });
                Some((turn, item))
            }
        }
    }

    pub fn tag(&self, turn: Turn) -> &str {
        &self.lanes[turn.lane as usize].tag
    }

    /// Returns the item whose turn it is now, or frees the tag.
    pub fn pass(&mut self, turn: Turn) -> Option<T> {
        let next = self.lanes[turn.lane as usize].waiting.pop_front();
        if next.is_none() {
            self.lanes.remove(turn.lane as usize);
            if let Ok(held) = self.by_tag.find_entry(turn.table_hash(), |held| *held == turn) {
                held.remove();
            }
        }
        next
    }

    /// Gives back the memory that a burst of tags took.
    pub fn shrink(&mut self) {
        self.lanes.shrink_to_fit();
        self.by_tag.shrink_to_fit(Turn::table_hash);
    }
}
