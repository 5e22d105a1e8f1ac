//! Whatever awaits a person's phrase: a phase's gate, a halt or an amendment.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    AttemptId, Change, CheckItemKind, CheckStatus, HypothesisName, MonitorKind, PhaseId, PhasePlan, Plan,
    RegisteredState, Registration, RepoHead, StepName, Verdict, Workload,
};
use crate::digest::{Digest, Verbatim};
use crate::money::Usd;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub evidence: Evidence,
    pub sha256: Digest,
}

/// Holds no clock and no command output, so that it hashes the same across restarts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub run: Digest,
    /// Covers the campaign and every pinned file.
    pub registration: Digest,
    /// How many phases, halts and amendments came before, so that no signature can be used twice.
    pub turn: u32,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Phase {
        confirm: Vec<String>,
        checklist: Vec<(CheckItemKind, String, CheckStatus)>,
        heads: Vec<RepoHead>,
        plan: PhasePlan,
        /// The most that the phase and those that it `releases` can spend.
        unlocks: Usd,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        releases: Vec<Released>,
        previous: Option<(PhaseId, Verdict)>,
        /// The verdicts that going on would override.
        overrides: Vec<(PhaseId, Verdict)>,
    },
    Halt {
        halts: Vec<Halt>,
        spent: Usd,
    },
    Amendment {
        reason: String,
        changes: Vec<Change>,
        superseded: u64,
        /// The work that would then remain.
        plan: Plan,
        reopens: Vec<PhaseId>,
        post_hoc: Vec<HypothesisName>,
        /// Only journals of format 2 have this, in place of `kept`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        forestalled: Vec<CappedVerdict>,
        /// What stays registered of each hypothesis in `post_hoc`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        kept: Vec<RegisteredState>,
        /// The halts that ratifying also clears.
        clears: Vec<Halt>,
    },
}

/// A later phase that starts without a phrase of its own once this gate is passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Released {
    pub phase: PhaseId,
    pub plan: Workload,
}

/// A registered hypothesis that an amendment touches after it has results, but before its phase has a verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CappedVerdict {
    pub phase: PhaseId,
    pub hypothesis: HypothesisName,
    /// The best verdict that it can still have as registered.
    pub at_best: Verdict,
}

impl Gate {
    /// The gate, and the bytes of evidence that its hash is of.
    pub fn new(name: &str, evidence: Evidence) -> (Self, Vec<u8>) {
        let bytes = serde_json::to_vec(&evidence).expect("evidence has text keys");
        (Self { name: name.to_owned(), evidence, sha256: Digest::of(&bytes) }, bytes)
    }

    pub fn phrase(&self) -> String {
        format!("{} {}", self.name, self.sha256.short(4))
    }

    pub fn rejection_phrase(&self) -> String {
        format!("reject {}", self.phrase())
    }

    pub fn can_be_waived(&self) -> bool {
        let Question::Halt { halts, .. } = &self.evidence.question else { return false };
        halts.iter().any(|halt| halt.reason.can_be_waived())
    }

    pub fn releases(&self) -> &[Released] {
        match &self.evidence.question {
            Question::Phase { releases, .. } => releases,
            _ => &[],
        }
    }

    /// The lines that the operator ticks.
    pub fn confirm(&self) -> &[String] {
        match &self.evidence.question {
            Question::Phase { confirm, .. } => confirm,
            _ => &[],
        }
    }

    pub fn overrides(&self) -> &[(PhaseId, Verdict)] {
        match &self.evidence.question {
            Question::Phase { overrides, .. } => overrides,
            _ => &[],
        }
    }

    pub fn needs_reason(&self) -> bool {
        !self.overrides().is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Amendment {
    pub gate: Gate,
    pub by: String,
    pub registration: Verbatim<Registration>,
    /// The ended steps whose keys it changes.
    pub superseded: Vec<StepName>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    /// The hash of the evidence that was shown.
    pub gate: Digest,
    pub by: String,
    pub reason: Option<String>,
    /// An armoured SSH signature of [`hash_to_sign`].
    pub signature: Option<String>,
    /// How it clears the run's halts. Without it, only `failed` and `mismatched` steps are asked for again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clearing: Option<Clearing>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Clearing {
    /// The steps that caused each halt are asked for again.
    AskAgain,
    /// Those steps stand, and the monitor only warns for the rest of the phase.
    Waive,
}

impl Decision {
    pub fn waives(&self) -> bool {
        self.clearing == Some(Clearing::Waive)
    }
}

/// A waiver is signed under a hash of its own, so that a signature for asking again cannot be used to waive.
pub fn hash_to_sign(gate: Digest, waive: bool) -> Digest {
    if waive { Digest::of(format!("waive {gate}")) } else { gate }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Halt {
    pub reason: HaltReason,
    /// The model, panel, file or repository concerned.
    pub subject: Option<String>,
    /// The measured value, the limit and the setting to change.
    pub message: String,
    /// The latest calls that caused it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<AttemptId>,
}

/// Which budget a limit is set in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BudgetScope {
    Campaign,
    Phase,
}

impl BudgetScope {
    /// How a halt in this phase stores the scope. [`Halt::halt_line_scope`] reads it back.
    pub fn to_subject(self, phase: &PhaseId) -> Option<String> {
        (self == Self::Phase).then(|| phase.to_string())
    }
}

impl Halt {
    /// For a halt at `halt_usd`, the budget whose line was reached.
    pub fn halt_line_scope(&self) -> Option<BudgetScope> {
        let scope = if self.subject.is_some() { BudgetScope::Phase } else { BudgetScope::Campaign };
        (self.reason == HaltReason::BudgetHalt).then_some(scope)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HaltReason {
    BudgetCap,
    BudgetHalt,
    Overrun,
    Blocked,
    ModelMismatch,
    /// A program seems to call its models without the meter.
    Unmetered,
    /// A conversation went on with an MCP server that may have lost its state.
    ToolRestarted,
    Batch,
    /// The folder lacks events that the user's record knows of.
    BehindRecord,
    HeadDrifted,
    FileDrifted,
    MaxMissing,
    #[serde(untagged)]
    Monitor(MonitorKind),
}

impl HaltReason {
    pub fn can_be_waived(self) -> bool {
        matches!(self, Self::Monitor(_) | Self::MaxMissing | Self::ToolRestarted)
    }
}

impl fmt::Display for HaltReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
