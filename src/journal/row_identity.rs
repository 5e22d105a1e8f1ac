//! Telling whether two runs had the same item.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::campaign::EXAMPLES;
use crate::digest::{Digest, Hasher};

/// An item's own cells. The order of its columns does not matter, nor do the examples that the campaign gave it.
pub struct RowIdentity<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> RowIdentity<'a> {
    /// `row` is one line of JSON, as the journal keeps it.
    pub fn of(row: &'a [u8]) -> Self {
        let mut cells: BTreeMap<String, _> = serde_json::from_slice(row).unwrap_or_default();
        if cells.len() > 1 {
            cells.remove(EXAMPLES);
        }
        Self(cells)
    }

    pub fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for (column, cell) in &self.0 {
            hasher.field(column).field(cell.get());
        }
        hasher.finish()
    }

    /// Covers only the item's id and its longest cell, so it survives a corrected reference or a new column.
    pub fn loose_digest(&self, id: &str) -> Digest {
        let longest = self.0.values().map(|cell| cell.get()).max_by_key(|cell| cell.len());
        Hasher::default().field(id).field(longest.unwrap_or_default()).finish()
    }
}
