//! Where a run stands by its journal alone, and what it asks of a person.

use crate::journal::{DecidedGate, NextAction, RunState};
use crate::report::wording::listed;
use crate::stored::{CheckItem, CheckStatus, Gate, Halt, HaltReason, Question, Verdict};
use crate::text::counted;

/// A [`NextAction`] with what it is about.
#[derive(Clone, Copy)]
pub(super) enum RunStatus<'a> {
    /// The first item that fails the checklist.
    Blocked(&'a CheckItem),
    Halted(&'a Halt),
    AtGate(&'a Gate),
    InReview(u64),
    /// Running, paused or interrupted: a journal cannot tell whether a process has it.
    Unfinished,
    Rejected,
    Complete,
}

impl<'a> RunStatus<'a> {
    pub fn of(state: &'a RunState) -> Self {
        let failed = state.checked.as_ref().and_then(|(checklist, _)| checklist.with(CheckStatus::Fail).next());
        match state.next_action() {
            NextAction::StartOver => Some(Self::Rejected),
            NextAction::Nothing => Some(Self::Complete),
            NextAction::ClearHalt | NextAction::RaiseCap => state.halts.first().map(Self::Halted),
            NextAction::Ratify { .. } => state.awaiting().map(Self::AtGate),
            NextAction::FixChecks => failed.map(Self::Blocked),
            NextAction::Review(grades) => Some(Self::InReview(grades)),
            NextAction::Run | NextAction::CollectBatches => None,
        }
        .unwrap_or(Self::Unfinished)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Blocked(_) => "blocked",
            Self::Halted(_) => "halted",
            Self::AtGate(_) | Self::InReview(_) => "waiting",
            Self::Unfinished => "unfinished",
            Self::Rejected => "rejected",
            Self::Complete => "complete",
        }
    }
}

/// The worst verdict that binds in any phase, with that phase. The latest wins a tie.
pub(super) fn worst_verdict(state: &RunState) -> Option<(Verdict, usize)> {
    let verdicts = (0..state.phases.len()).map(|index| state.result(index).binding_verdict());
    verdicts.enumerate().filter_map(|(index, verdict)| Some((verdict?, index))).max()
}

/// Each with the decision that cleared it.
pub(super) fn cleared_halts(state: &RunState) -> impl Iterator<Item = (&Halt, &DecidedGate)> {
    let ratified = state.decisions.iter().filter(|decided| decided.ratified);
    ratified.flat_map(|decided| decided.halts().iter().map(move |halt| (halt, decided)))
}

/// The decision asked for, in a sentence or two.
pub(super) fn decision(state: &RunState) -> String {
    if state.is_exploratory() {
        return "None. Edit and try again, or `holdpoint freeze` and `holdpoint run` for a verdict.".to_owned();
    }
    let ratify = || match state.awaiting() {
        Some(gate) => format!("`holdpoint ratify` with the phrase `{}`", gate.phrase()),
        None => "`holdpoint ratify`".to_owned(),
    };
    match RunStatus::of(state) {
        RunStatus::Blocked(_) => "Fix what the checklist names, then run again.".to_owned(),
        RunStatus::Halted(Halt { reason: HaltReason::BudgetCap, .. }) => {
            "Raise the cap, or stop here? Only `holdpoint amend` can raise it.".to_owned()
        }
        RunStatus::Halted(halt) if halt.reason.can_be_waived() => {
            format!("Go on or stop? {} asks again for what is missing; `--waive` goes on without it.", ratify())
        }
        RunStatus::Halted(_) => format!("Go on or stop? Once the cause is dealt with, {} clears the halt.", ratify()),
        RunStatus::AtGate(gate) => match &gate.evidence.question {
            Question::Phase { plan, unlocks, overrides, .. } => {
                let mut work = plan.total;
                gate.releases().iter().for_each(|later| work += later.plan);
                let cost = match work.calls {
                    0 => "It plans no model call.".to_owned(),
                    calls => {
                        let (calls, estimate) = (counted(calls, "call"), work.estimate_usd);
                        format!("It plans {calls} for about {estimate}, and can spend at most {unlocks}.")
                    }
                };
                let setback = overrides.iter().map(|(_, verdict)| verdict).max();
                let reason = setback.map(|verdict| format!(" Going on overrides the {verdict}, so it needs a reason."));
                let is_sign_off = state.spec.phase(&plan.id).is_some_and(|phase| phase.work.is_none());
                let asked = if !gate.releases().is_empty() {
                    let released = listed(gate.releases().iter().map(|later| &later.phase), 4);
                    format!("Open phase {}, which also releases {released}? {cost}", plan.id)
                } else if is_sign_off {
                    format!("Sign off {}?", plan.id)
                } else {
                    format!("Open phase {}? {cost}", plan.id)
                };
                format!("{asked} Use {}.{}", ratify(), reason.unwrap_or_default())
            }
            Question::Amendment { changes, superseded, .. } => {
                let (changes, steps) = (counted(changes.len() as u64, "change"), counted(*superseded, "step"));
                format!("Accept the amendment? It makes {changes} and supersedes {steps}. Use {}.", ratify())
            }
            Question::Halt { .. } => format!("Go on or stop? {} clears the halt.", ratify()),
        },
        RunStatus::InReview(steps) => {
            format!("Give {} in `holdpoint review`, then run again.", counted(steps, "grade"))
        }
        RunStatus::Unfinished if let Some(batches) = state.batches.in_words() => {
            format!("None yet. The run has {batches}. If no process has it, `holdpoint run` collects them.")
        }
        RunStatus::Unfinished => "None yet. If no process has the run, `holdpoint run` goes on from here.".to_owned(),
        RunStatus::Rejected => "None: the run was rejected, and is over.".to_owned(),
        RunStatus::Complete => "None: the run is complete.".to_owned(),
    }
}
