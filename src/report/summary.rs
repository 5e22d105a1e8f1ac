//! `summary.json`: every figure.

use std::io::Write;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::claim::Claim;
use super::findings::{Comparisons, PhaseFindings};
use super::run_status::{RunStatus, worst_verdict};
use super::{Run, Written, json_document};
use crate::analysis::ArmScores;
use crate::exact::Exact;
use crate::journal::{RunState, Summary};
use crate::stored::{PhaseResult, Question};

/// The tables that grow with the number of groups are written from where they are, and not copied into a [`Value`].
#[derive(Serialize)]
struct Phase<'a> {
    #[serde(flatten)]
    figures: Value,
    scores: &'a [ArmScores],
    #[serde(flatten)]
    comparisons: &'a Comparisons,
}

#[derive(Serialize)]
struct Whole<'a> {
    #[serde(flatten)]
    figures: Value,
    phases: Vec<Phase<'a>>,
}

fn hypothesis(claim: Claim, phase: &PhaseResult) -> (String, Value) {
    let Claim { hypothesis, result, .. } = claim;
    let pair = |ends: &Option<[Exact; 2]>| ends.as_ref().map(|ends| ends.each_ref().map(Exact::to_json));
    let figures = json!({
        "verdict": result.verdict,
        "post_hoc": result.post_hoc,
        "registered_verdict": result.registered,
        "advisory": hypothesis.advisory,
        "measure": hypothesis.measure_in_words(),
        "grader": hypothesis.grader(),
        "rule": hypothesis.rule_in_words(),
        "value": result.value.as_ref().map(Exact::to_json),
        "exact_value": result.value,
        "p": result.p,
        "holm_p": claim.adjusted_p(phase),
        "n": result.n,
        "clusters": result.clusters,
        "interval": pair(&result.interval),
        "interval_method": result.method,
        "gaps": result.gaps,
        "extremes": pair(&result.extremes),
        "caveat": result.caveat,
    });
    (claim.name.to_string(), figures)
}

fn phase<'a>(state: &RunState, phase: &'a PhaseFindings) -> Phase<'a> {
    let (result, progress) = (&phase.result, phase.progress);
    let [ended, planned] = phase.units();
    let figures = json!({
        "id": result.id,
        "verdict": result.verdict,
        "post_hoc": result.post_hoc,
        "registered_verdict": result.registered,
        "overridden": progress.overridden.is_some(),
        "started_at": progress.started_at,
        "ended_at": progress.ended_at.filter(|_| phase.has_ended()),
        "running_seconds": progress.running_time(state.updated_at).as_secs_f64(),
        "usd": progress.ledger.spent.usd,
        "units": planned,
        "units_ended": ended,
        "stopped_early": result.stopped_early,
        "saved": result.saved,
        "hypotheses": phase.claims().map(|claim| hypothesis(claim, result)).collect::<Map<_, _>>(),
        "dropped_hypotheses": result.dropped,
        "too_many_missing": result.too_many_missing,
        "steps": phase.steps,
        "same_family": phase.kin,
        "models": phase.calls(),
    });
    Phase { figures, scores: phase.scores(), comparisons: phase.comparisons() }
}

pub(super) fn write(run: &Run, out: &mut dyn Write) -> Written {
    let (state, status) = (run.state, Summary::of(run.state, None));
    let decisions = state.decisions.iter().map(|decided| {
        let proposed_for = match &decided.gate.evidence.question {
            Question::Amendment { reason, .. } => Some(reason),
            _ => None,
        };
        json!({
            "at": decided.at,
            "phrase": decided.gate.phrase(),
            "ratified": decided.ratified,
            "by": decided.decision.by,
            "reason": decided.decision.reason.as_ref().or(proposed_for),
            "overrides": decided.gate.overrides(),
            "asked_again": decided.asked_again,
            "waived": decided.waived().collect::<Vec<_>>(),
        })
    });
    let retried = state.retried.iter().map(|(status, steps)| json!({ "status": status, "steps": steps }));
    let figures = json!({
        "campaign": state.spec.id,
        "title": state.spec.title,
        "simulated": state.simulated,
        "state": RunStatus::of(state).name(),
        "verdict": worst_verdict(state).map(|(verdict, _)| verdict),
        "gate": status.gate,
        "halt": status.halt,
        "head": run.head,
        "spend": status.spend,
        "models": run.findings.calls,
        "decisions": decisions.collect::<Vec<_>>(),
        "amendments": state.registrations.len() - 1,
        "superseded_steps": state.superseded,
        "retried": retried.collect::<Vec<_>>(),
    });
    json_document(out, &Whole { figures, phases: run.findings.phases.iter().map(|one| phase(state, one)).collect() })
}
