//! What the user's record told a run: of its own lost events, and of its campaign's lost runs.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{PhaseId, Verdict};
use crate::digest::Digest;
use crate::money::{Amounts, Usd};

/// What people and the statistics have decided in a run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunDecisions {
    /// The worst that each phase has had.
    pub verdicts: IndexMap<PhaseId, Verdict>,
    pub rejected: bool,
}

/// An earlier run of the campaign whose folder is gone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostRun {
    pub run: Digest,
    pub usd: Usd,
    pub findings: RunDecisions,
}

/// The tries that a campaign had before its registered run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierTries {
    pub tries: u64,
    /// Those whose folders are gone, so that it is not known which items they saw.
    pub lost: u64,
    /// How many of the run's `items` a try took.
    pub items_seen: u64,
    pub items: u64,
}

/// What the run did in events that this journal lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LostEvents {
    /// Beyond this journal's own ledger.
    pub spent: Amounts,
    /// The same for each phase that has a budget.
    pub phases: IndexMap<PhaseId, Amounts>,
    pub findings: RunDecisions,
    pub halted_for_money: bool,
}
