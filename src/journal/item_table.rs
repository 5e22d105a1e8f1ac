//! Every item that a dataset has ever selected, and where the journal holds its row.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::quality::RandomState;
use serde::{Deserialize, Serialize};

use crate::campaign::ItemInfos;
use crate::packed::{PackedRow, PackedVec};
use crate::stored::{ItemInfo, Seq};

/// An item's place among all that its dataset has ever selected. Amendments never change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ItemIndex(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemEntry {
    pub info: ItemInfo,
    /// Its place in the selection, while it is selected.
    pub position: u32,
    /// The `Items` event that holds its row, and the row's line there.
    pub row: (Seq, u32),
}

/// The parts of an [`ItemEntry`] beside its info.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Place {
    position: u32,
    row: (Seq, u32),
}

impl PackedRow for Place {
    type Fields = [u64; 3];

    fn pack(&self) -> [u64; 3] {
        [self.position.into(), self.row.0.index() as u64, self.row.1.into()]
    }

    fn unpack([position, event, line]: [u64; 3]) -> Self {
        Self { position: position as u32, row: (Seq::after(event as usize), line as u32) }
    }
}

/// A list of [`ItemEntry`]s.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ItemEntries {
    infos: ItemInfos,
    places: PackedVec<Place>,
}

impl ItemEntries {
    pub fn len(&self) -> usize {
        self.infos.len()
    }

    pub fn truncate(&mut self, len: usize) {
        self.infos.truncate(len);
        self.places.truncate(len);
    }

    /// Adds the next item of a selection.
    pub fn push(&mut self, info: &ItemInfo, row: (Seq, u32)) {
        self.places.push(Place { position: self.len() as u32, row });
        self.infos.push(info);
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ItemTable {
    entries: ItemEntries,
    selection: Vec<ItemIndex>,
    /// Built when first needed, which for a run that has ended is never.
    #[serde(skip)]
    by_id: OnceLock<IdIndex>,
}

/// A hash table with linear probing. It holds only indexes, since a map of its own would store each id again.
#[derive(Clone, Debug)]
struct IdIndex {
    /// A power of two of them, of which at least half are `VACANT`.
    slots: Vec<u32>,
    hasher: RandomState,
}

impl IdIndex {
    const VACANT: u32 = u32::MAX;

    /// It has room for `more` items beside these.
    fn of(infos: &ItemInfos, more: usize) -> Self {
        let slots = vec![Self::VACANT; (2 * (infos.len() + more)).next_power_of_two()];
        let mut index = Self { slots, hasher: RandomState::default() };
        for (id, item) in infos.ids().zip(0..) {
            let slot = index.slot(infos, id);
            index.slots[slot] = item;
        }
        index
    }

    /// Where an id is, or else belongs.
    fn slot(&self, infos: &ItemInfos, id: &str) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = self.hasher.hash_one(id) as usize & mask;
        while self.slots[slot] != Self::VACANT && infos.id(self.slots[slot] as usize) != id {
            slot = (slot + 1) & mask;
        }
        slot
    }

    fn item_in(&self, slot: usize) -> Option<ItemIndex> {
        (self.slots[slot] != Self::VACANT).then(|| ItemIndex(self.slots[slot]))
    }
}

impl ItemTable {
    /// It copies the id, so a loop over all items does better with the methods for single fields.
    pub fn get(&self, item: ItemIndex) -> ItemEntry {
        let Place { position, row } = self.entries.places.at(item.0 as usize);
        ItemEntry { info: self.entries.infos.get(item.0 as usize), position, row }
    }

    pub fn id(&self, item: ItemIndex) -> &str {
        self.entries.infos.id(item.0 as usize)
    }

    pub fn group(&self, item: ItemIndex) -> Option<&Arc<str>> {
        self.entries.infos.group(item.0 as usize)
    }

    pub fn cluster(&self, item: ItemIndex) -> Option<&Arc<str>> {
        self.entries.infos.cluster(item.0 as usize)
    }

    /// See [`ItemEntry::position`].
    pub fn position(&self, item: ItemIndex) -> usize {
        self.entries.places.at(item.0 as usize).position as usize
    }

    pub fn find(&self, id: &str) -> Option<ItemIndex> {
        let infos = &self.entries.infos;
        let by_id = self.by_id.get_or_init(|| IdIndex::of(infos, 0));
        by_id.item_in(by_id.slot(infos, id))
    }

    pub(super) fn drop_id_index(&mut self) {
        self.by_id.take();
    }

    pub fn selection(&self) -> &[ItemIndex] {
        &self.selection
    }

    pub fn is_selected(&self, item: ItemIndex) -> bool {
        self.selection.get(self.position(item)) == Some(&item)
    }

    /// An item whose id has been selected before keeps its index.
    pub(super) fn select(&mut self, selected: &ItemEntries) {
        let ItemEntries { infos, places } = &mut self.entries;
        let mut by_id = IdIndex::of(infos, selected.len());
        let add = |(info, place): (ItemInfo, Place)| {
            let slot = by_id.slot(infos, &info.id);
            if let Some(item) = by_id.item_in(slot) {
                infos.relabel(item.0 as usize, &info);
                *places.at_mut(item.0 as usize) = place;
                return item;
            }
            by_id.slots[slot] = infos.len() as u32;
            infos.push(&info);
            places.push(place);
            ItemIndex(by_id.slots[slot])
        };
        self.selection = selected.infos.iter().zip(selected.places.iter()).map(add).collect();
        self.by_id = by_id.into();
    }
}

impl PartialEq for ItemTable {
    fn eq(&self, other: &Self) -> bool {
        (&self.entries, &self.selection) == (&other.entries, &other.selection)
    }
}

impl Eq for ItemTable {}
