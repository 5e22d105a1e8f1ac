//! The run at a glance. It is stored with every commit, so that `status` needs no fold.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::next_action::Obstacles;
use super::{BatchSummary, NextAction, RunStage, RunState};
use crate::digest::Digest;
use crate::money::Usd;
use crate::stored::{
    ArmName, CampaignId, HaltReason, Hypothesis, HypothesisName, HypothesisResult, PhaseId, PhaseResult, Verdict,
};

/// The document that `status --json` prints.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub campaign: CampaignId,
    pub state: RunStage,
    pub simulated: bool,
    /// Whether the folder holds tries.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exploratory: bool,
    pub gate: Option<GateSummary>,
    pub halt: Option<HaltSummary>,
    /// The checklist items that keep the gate shut.
    pub failed_checks: Vec<String>,
    pub awaiting_review: Option<u64>,
    pub batches: Vec<BatchSummary>,
    pub spend: Spend,
    pub phases: Vec<PhaseSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GateSummary {
    pub name: String,
    pub phrase: String,
    pub evidence_sha256: Digest,
    pub needs_reason: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HaltSummary {
    pub reason: HaltReason,
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub usd: Usd,
    pub uncertain_usd: Usd,
    pub held_usd: Usd,
    pub cap_usd: Option<Usd>,
    pub attempts: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PhaseSummary {
    pub id: PhaseId,
    pub started: bool,
    pub ended: bool,
    pub verdict: Option<Verdict>,
    pub post_hoc: bool,
    pub registered_verdict: Option<Verdict>,
    pub hypotheses: IndexMap<HypothesisName, HypothesisSummary>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HypothesisSummary {
    pub verdict: Option<Verdict>,
    pub value: serde_json::Value,
    /// The value as the memo gives it. Empty while there is none.
    pub shown: String,
    pub p: Option<f64>,
    pub n: u64,
    pub interval: Option<[f64; 2]>,
    /// Its ends as the memo gives them.
    #[serde(default)]
    pub shown_interval: Option<[String; 2]>,
    /// The last arm left in a race.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub winner: Option<ArmName>,
    /// The arms that a race did not tell apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shortlist: Option<Vec<ArmName>>,
    pub post_hoc: bool,
    pub registered_verdict: Option<Verdict>,
}

impl PhaseSummary {
    /// The worse of the verdict and the registered one, like [`PhaseResult::binding_verdict`].
    pub fn binding_verdict(&self) -> Option<Verdict> {
        self.verdict.max(self.registered_verdict)
    }
}

impl HypothesisSummary {
    fn of(hypothesis: &Hypothesis, result: &HypothesisResult) -> Self {
        Self {
            verdict: result.verdict,
            value: result.value.as_ref().map(|value| value.to_json()).unwrap_or_default(),
            shown: match &result.race {
                Some(race) => race.standing(),
                None => result.value.as_ref().map(|value| hypothesis.shown(value, 4)).unwrap_or_default(),
            },
            winner: result.race.as_ref().and_then(|race| race.winner().cloned()),
            shortlist: result.race.as_ref().and_then(|race| race.shortlist()),
            p: result.p,
            n: result.n,
            interval: result.interval.as_ref().map(|ends| ends.each_ref().map(|end| end.to_f64())),
            shown_interval: result.interval.as_ref().map(|ends| ends.each_ref().map(|end| hypothesis.shown(end, 4))),
            post_hoc: result.post_hoc,
            registered_verdict: result.registered,
        }
    }
}

impl Summary {
    /// Summarises a run that a process has open. `provisional` gives values for a phase that has not ended.
    pub fn of(state: &RunState, provisional: Option<&PhaseResult>) -> Self {
        let phases = state.spec.phases.iter().zip(&state.phases).enumerate().map(|(index, (phase, progress))| {
            let provisional = provisional.filter(|result| result.id == phase.id && progress.result.is_none());
            let result = provisional.map_or_else(|| state.result(index), Cow::Borrowed);
            let hypotheses = phase.work.iter().flat_map(|work| &work.hypotheses).map(|name| {
                let own = result.hypotheses.get(name);
                (
                    name.clone(),
                    own.map(|own| HypothesisSummary::of(&state.spec.hypotheses[name], own)).unwrap_or_default(),
                )
            });
            PhaseSummary {
                id: phase.id.clone(),
                started: progress.started_at.is_some(),
                ended: progress.result.is_some(),
                verdict: result.verdict,
                post_hoc: result.post_hoc,
                registered_verdict: result.registered,
                hypotheses: hypotheses.collect(),
            }
        });
        let failed = state.checked.iter().flat_map(|(checklist, _)| checklist.with(crate::stored::CheckStatus::Fail));
        let ledger = &state.ledger;
        Self {
            campaign: state.spec.id.clone(),
            state: state.stage(true),
            simulated: state.simulated,
            exploratory: state.is_exploratory(),
            gate: state.awaiting().map(|gate| GateSummary {
                name: gate.name.clone(),
                phrase: gate.phrase(),
                evidence_sha256: gate.sha256,
                needs_reason: gate.needs_reason(),
            }),
            halt: state.halts.first().map(|halt| HaltSummary { reason: halt.reason, message: halt.message.clone() }),
            failed_checks: failed.map(ToString::to_string).collect(),
            awaiting_review: state.review_awaited,
            batches: state.batches.summaries(),
            spend: Spend {
                usd: ledger.spent.usd,
                uncertain_usd: ledger.uncertain,
                held_usd: ledger.held.usd,
                cap_usd: state.spec.budget.cap_usd,
                attempts: ledger.committed().attempts,
                input_tokens: ledger.spent.input_tokens,
                output_tokens: ledger.spent.output_tokens,
            },
            phases: phases.collect(),
        }
    }

    /// The same as [`RunState::next_action`]. It is worked out from the fields that every release has stored.
    pub fn next_action(&self) -> NextAction {
        let obstacles = Obstacles {
            is_rejected: self.state == RunStage::Rejected,
            // An amendment looks like any other gate, except that a run with a halt is then `waiting`.
            has_amendment: self.state == RunStage::Waiting && self.halt.is_some(),
            halt: self.halt.as_ref().map(|halt| halt.reason),
            is_complete: self.state == RunStage::Complete,
            gate: self.gate.as_ref().map(|gate| gate.needs_reason),
            has_failed_check: !self.failed_checks.is_empty(),
            grades_awaited: self.awaiting_review,
            has_batches: !self.batches.is_empty(),
        };
        obstacles.next_action()
    }

    /// The worst that binds any phase.
    pub fn verdict(&self) -> Option<Verdict> {
        self.phases.iter().filter_map(PhaseSummary::binding_verdict).max()
    }

    /// As it stands once no process has the run: calls left in flight may have been billed, and batches go on.
    pub fn without_process(mut self) -> Self {
        self.state = self.next_action().stage(false, false);
        let in_batches = self.batches.iter().map(|batch| batch.held_usd).sum();
        let lost = std::mem::replace(&mut self.spend.held_usd, in_batches) - in_batches;
        self.spend.usd += lost;
        self.spend.uncertain_usd += lost;
        self
    }
}
