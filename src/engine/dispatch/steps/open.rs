//! What is kept of an item and of a unit while they are under way.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::chat::Answer;
use crate::engine::dispatch::step_jobs::ReadyStep;
use crate::engine::dispatch::unit::UnitIndex;
use crate::journal::{ColumnIndex, StepId};
use crate::money::Usd;
use crate::steps::ItemContext;

#[derive(Clone, Copy)]
pub struct UnitUsage {
    pub usd: Usd,
    /// The phase's running time when the unit started.
    pub since: Duration,
}

/// A unit, and an index into its track's grades.
type GradePlace = (UnitIndex, usize);

/// An item whose units are under way.
pub struct OpenItem {
    pub context: ItemContext,
    pub answers: HashMap<ColumnIndex, Arc<Answer>>,
    pub first_unit: UnitIndex,
    /// The steps that were built before their units started.
    pub built: HashMap<ColumnIndex, ReadyStep>,
    /// The grades to look at next, and those that wait for each answer. An item may have very many units, so they are
    /// never searched through.
    pub due: Vec<GradePlace>,
    pub waiting: HashMap<ColumnIndex, Vec<GradePlace>>,
    /// The units whose last running step has left since [`StepDriver::close_units`] last looked.
    pub emptied: Vec<UnitIndex>,
    pub grades_begun: HashSet<ColumnIndex>,
}

pub struct RunningUnit {
    pub steps: u32,
    pub usage: UnitUsage,
}

impl OpenItem {
    pub fn take_built(&mut self, step: StepId) -> Option<ReadyStep> {
        self.built.remove(&step.column)
    }
}
