//! What the work that remains will take, as locks, gates and `plan --json` give it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{DatasetName, DesignWarning, ModelName, PhaseId, RacePlan, Selection, Sensitivity};
use crate::money::Usd;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub total: Workload,
    pub seconds: u64,
    pub phases: Vec<PhasePlan>,
    pub datasets: IndexMap<DatasetName, Selection>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PhasePlan {
    pub id: PhaseId,
    pub units: u64,
    #[serde(flatten)]
    pub total: Workload,
    /// The time is estimated from the rate limits, the concurrency and an assumed output speed.
    pub seconds: u64,
    /// Units of command arms. Each is planned as one call to each of its models, but only the cap bounds it.
    pub open_ended_units: u64,
    pub models: IndexMap<ModelName, ModelPlan>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sensitivity: Vec<Sensitivity>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<DesignWarning>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub race: Option<RacePlan>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelPlan {
    #[serde(flatten)]
    pub total: Workload,
    /// The estimated input tokens of its longest request.
    pub longest_input: u64,
    pub largest_hold_usd: Usd,
    /// How many days of its `rpd` the calls take.
    pub quota_days: Option<u64>,
}

/// Calls without retries and backups. The estimate is a third of the bytes in and `max_tokens` out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub estimate_usd: Usd,
    /// The sum of the holds.
    pub worst_case_usd: Usd,
}

impl std::ops::AddAssign for Workload {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.estimate_usd += other.estimate_usd;
        self.worst_case_usd += other.worst_case_usd;
    }
}

impl Plan {
    pub fn phase(&self, id: &PhaseId) -> Option<&PhasePlan> {
        self.phases.iter().find(|phase| phase.id == *id)
    }
}
