use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::condition::Condition;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MonitorKind {
    ParseRate,
    ErrorRate,
    AttemptErrorRate,
    LatencyP50,
    LatencyP95,
    FailureStreak,
    MalformedStreak,
    EmptyStreak,
    Refusals,
    AnswerCallUsd,
    JudgeCallUsd,
    UnitUsd,
    UnitTime,
    PhaseTime,
    Kappa,
}

/// These stop nothing, so they are no part of a registration.
pub(super) static DEFAULT_WARNINGS: LazyLock<[(MonitorKind, Monitor); 3]> = LazyLock::new(|| {
    use MonitorKind::*;
    [(ParseRate, "< 90%"), (ErrorRate, "> 5%"), (AttemptErrorRate, "> 10%")]
        .map(|(kind, warn)| (kind, Monitor { warn: warn.parse().ok(), halt: None, after: Some(10) }))
});

impl MonitorKind {
    pub fn warns_by_default(self) -> bool {
        DEFAULT_WARNINGS.iter().any(|(kind, _)| *kind == self)
    }

    pub fn is_latency(self) -> bool {
        matches!(self, Self::LatencyP50 | Self::LatencyP95)
    }

    pub fn is_rate(self) -> bool {
        matches!(self, Self::ParseRate | Self::ErrorRate | Self::AttemptErrorRate)
    }

    pub fn is_streak(self) -> bool {
        matches!(self, Self::FailureStreak | Self::MalformedStreak | Self::EmptyStreak)
    }

    /// Whether trouble is a low value. Its conditions then use `<` or `<=`, and the others' `>` or `>=`.
    pub fn falls(self) -> bool {
        matches!(self, Self::ParseRate | Self::Kappa)
    }
}

/// Each condition describes trouble: `halt: "< 90%"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Monitor {
    pub warn: Option<Condition>,
    pub halt: Option<Condition>,
    pub after: Option<u64>,
}

impl Monitor {
    /// It warns where it would have halted, if not sooner.
    pub fn without_halt(&self) -> Self {
        Self { warn: self.warn.clone().or_else(|| self.halt.clone()), halt: None, after: self.after }
    }
}
