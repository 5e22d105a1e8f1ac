//! A hypothesis as it was registered, which is kept whatever is changed or removed later.

use serde::{Deserialize, Serialize};

use super::{Hypothesis, HypothesisName, PhaseId, Verdict};
use crate::exact::Exact;

/// A hypothesis as it stood when its phase first ended, or when an amendment first touched it after it had grades.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AsRegistered {
    pub hypothesis: Hypothesis,
    /// Its phase's limit at that time.
    pub max_missing: Exact,
    /// This is set once and never changed. Until then, the hypothesis is decided on the final grades.
    pub verdict: Option<Verdict>,
    /// False if it was first stated after its grades, or if a few of them informed a change to its steps. It then
    /// cannot pass as registered.
    pub blind: bool,
    /// Whether an amendment has touched it since it had grades.
    pub amended: bool,
}

/// What an amendment records about a hypothesis that it makes post hoc.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegisteredState {
    pub phase: PhaseId,
    pub name: HypothesisName,
    pub as_registered: AsRegistered,
}
