//! Lanes: each of a campaign's models has one, with its own queue and its own limits.

use std::ops::{Index, IndexMut};

use crate::stored::{Model, ModelName, Spec};

/// A model's position in the campaign.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LaneIndex(usize);

impl LaneIndex {
    /// Panics for a model that the campaign does not declare, which the loader rules out.
    pub fn of(spec: &Spec, model: &ModelName) -> Self {
        Self(spec.models.get_index_of(model).expect("a loaded campaign declares every model that it names"))
    }

    pub fn name(self, spec: &Spec) -> &ModelName {
        spec.models.get_index(self.0).expect("a pass keeps its campaign").0
    }

    pub fn model(self, spec: &Spec) -> &Model {
        &spec.models[self.0]
    }
}

/// One value for each lane.
pub struct PerLane<T>(Vec<T>);

impl<T> PerLane<T> {
    pub fn new<'a>(spec: &'a Spec, make: impl FnMut(&'a Model) -> T) -> Self {
        Self(spec.models.values().map(make).collect())
    }

    pub fn lanes(&self) -> impl Iterator<Item = LaneIndex> + use<T> {
        (0..self.0.len()).map(LaneIndex)
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut()
    }
}

impl<T> Index<LaneIndex> for PerLane<T> {
    type Output = T;

    fn index(&self, lane: LaneIndex) -> &T {
        &self.0[lane.0]
    }
}

impl<T> IndexMut<LaneIndex> for PerLane<T> {
    fn index_mut(&mut self, lane: LaneIndex) -> &mut T {
        &mut self.0[lane.0]
    }
}
