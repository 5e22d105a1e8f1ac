//! The seeded random sample of a phase's items that a grader with `sample` grades.

use std::sync::Arc;

use crate::digest::Hasher;

/// Each item's place in one seeded order, by its index in the dataset. Every sample of a phase is the start of that
/// order, so a smaller sample lies within a larger one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SampleOrder(Arc<[u32]>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ItemSample {
    order: SampleOrder,
    size: usize,
}

impl SampleOrder {
    /// Takes each item's index and id.
    pub(super) fn new<'a>(seed: u64, items: impl Iterator<Item = (u32, &'a str)>) -> Self {
        let draw = |id| Hasher::default().field("sample").field(seed.to_be_bytes()).field(id).finish();
        let mut drawn: Vec<_> = items.map(|(index, id)| (draw(id), index as usize)).collect();
        drawn.sort_unstable();
        let mut places = vec![u32::MAX; drawn.iter().map(|(_, index)| index + 1).max().unwrap_or(0)];
        (0..).zip(drawn).for_each(|(place, (_, index))| places[index] = place);
        Self(places.into())
    }

    pub fn first(&self, size: usize) -> ItemSample {
        ItemSample { order: self.clone(), size }
    }
}

impl ItemSample {
    /// When the item with this index was drawn. `None` if it is not in the sample.
    pub fn place(&self, index: u32) -> Option<u32> {
        self.order.0.get(index as usize).copied().filter(|place| (*place as usize) < self.size)
    }
}
