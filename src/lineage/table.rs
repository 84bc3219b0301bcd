//! A compact multimap from hashed keys to sorted lists of events or positions.
//!
//! A key is a hash, so a list may hold more than was put under one text. It says only where to look.

use crate::trace::EventId;
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

pub(crate) type Key = u64;

/// The standard map with a faster hash, for what is looked up at every event.
pub(crate) type FastMap<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub(crate) type FastSet<K> = std::collections::HashSet<K, foldhash::fast::RandomState>;

pub(crate) fn key(of: impl Hash) -> Key {
    foldhash::quality::FixedState::default().hash_one(of)
}

#[derive(Debug)]
pub(crate) struct Table<T>(FastMap<Key, List<T>>);

/// Most keys have one item.
#[derive(Debug)]
#[expect(clippy::box_collection, reason = "it halves the size of a list of one")]
enum List<T> {
    One(T),
    Many(Box<Vec<T>>),
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(FastMap::default())
    }
}

impl<T: Copy + Ord> Table<T> {
    pub(crate) fn add(&mut self, key: Key, item: T) {
        let list = self.0.entry(key).or_insert(List::One(item));
        match list {
            List::One(only) if *only == item => {}
            List::One(only) => *list = List::Many(Box::new(vec![item.min(*only), item.max(*only)])),
            List::Many(items) => {
                let place = split(items, |other| *other < item);
                if items.get(place) != Some(&item) {
                    items.insert(place, item);
                }
            }
        }
    }

    pub(crate) fn get(&self, key: Key) -> &[T] {
        match self.0.get(&key) {
            None => &[],
            Some(List::One(only)) => std::slice::from_ref(only),
            Some(List::Many(items)) => items,
        }
    }

    /// The first of the keys with the shortest list.
    pub(crate) fn rarest(&self, keys: impl Iterator<Item = Key>) -> Option<Key> {
        keys.min_by_key(|key| self.get(*key).len())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// As `partition_point`, in a time that depends on the distance from the end and not on the length.
pub(crate) fn split<T>(items: &[T], is_early: impl Fn(&T) -> bool) -> usize {
    if !items.first().is_some_and(&is_early) {
        return 0;
    }
    let (mut end, mut stride) = (items.len(), 1);
    while stride < end && !is_early(&items[end - stride]) {
        (end, stride) = (end - stride, stride * 2);
    }
    let start = end.saturating_sub(stride);
    start + items[start..end].partition_point(is_early)
}

/// The events of a sorted list that lie in `span`.
pub(crate) fn inside<'a>(events: &'a [EventId], span: &Range<usize>) -> &'a [EventId] {
    let events = &events[..split(events, |event| event.0 < span.end)];
    &events[split(events, |event| event.0 < span.start)..]
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_split_is_the_partition_point() {
        let items = Vec::from_iter(0..40);
        for (length, point) in (0..=40).flat_map(|length| (0..=41).map(move |point| (length, point))) {
            assert_eq!(super::split(&items[..length], |item| *item < point), point.min(length));
        }
    }
}
