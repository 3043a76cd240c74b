//! One at a time per tag, first in, first out.

use std::collections::VecDeque;

use foldhash::HashMap;

/// The tags that are held, each with the items that wait for it. A free tag takes no memory.
pub(crate) struct Lanes<T> {
    waiting: HashMap<String, VecDeque<T>>,
}

impl<T> Default for Lanes<T> {
    fn default() -> Self {
        Self { waiting: HashMap::default() }
    }
}

impl<T> Lanes<T> {
    /// Returns `item` if it now holds `tag`; otherwise it waits for its turn.
    pub fn enter(&mut self, tag: &str, item: T) -> Option<T> {
        match self.waiting.get_mut(tag) {
            Some(lane) => {
                lane.push_back(item);
                None
            }
            None => {
                self.waiting.insert(tag.to_owned(), VecDeque::new());
                Some(item)
            }
        }
    }

    /// Passes `tag` from its holder to the next item, or frees it.
    pub fn pass(&mut self, tag: &str) -> Option<T> {
        let next = self.waiting.get_mut(tag)?.pop_front();
        if next.is_none() {
            self.waiting.remove(tag);
        }
        next
    }

    /// Gives back the memory that a burst of tags took.
    pub fn shrink(&mut self) {
        self.waiting.shrink_to_fit();
    }
}
