//! A cache of bounded size that keeps what was used lately.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::mem;

/// Two generations of entries. When the newer is full, the older is dropped.
pub struct Cache<K, V> {
    newer: BTreeMap<K, (V, usize)>,
    older: BTreeMap<K, (V, usize)>,
    newer_bytes: usize,
    most_bytes: usize,
}

impl<K: Ord + Clone, V: Clone> Cache<K, V> {
    pub fn new(most_bytes: usize) -> Self {
        Self { newer: BTreeMap::new(), older: BTreeMap::new(), newer_bytes: 0, most_bytes }
    }

    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        if self.newer_bytes >= self.most_bytes / 2 {
            (self.older, self.newer_bytes) = (mem::take(&mut self.newer), 0);
        }
        self.newer_bytes += bytes;
        self.newer.insert(key, (value, bytes));
    }

    pub fn get(&mut self, key: impl Borrow<K>) -> Option<V> {
        if let Some((value, _)) = self.newer.get(key.borrow()) {
            return Some(value.clone());
        }
        let (key, (value, bytes)) = self.older.remove_entry(key.borrow())?;
        self.insert(key, value.clone(), bytes);
        Some(value)
    }

    /// The value with the greatest key up to `key`.
    pub fn get_at_or_before(&mut self, key: &K) -> Option<V> {
        let nearest = [&self.newer, &self.older].map(|entries| entries.range(..=key).next_back().map(|(key, _)| key));
        let nearest = nearest.into_iter().max()??.clone();
        self.get(nearest)
    }
}
