//! Checks on what was registered, what people were shown and signed, and the verdicts.

use super::audit::{Audit, Recomputed};
use crate::analysis::{self, BeforeAndAfter, EarlyStop, PhaseGrades, Races};
use crate::campaign::signature;
use crate::digest::Digest;
use crate::journal::{CheckedEvent, RunState};
use crate::secrets::REDACTED;
use crate::stored::{Amendment, Event, Evidence, Gate, HypothesisResult, PhaseResult, Question, Status, hash_to_sign};

/// `state` is the run just before the entry.
pub fn check(state: &RunState, entry: &CheckedEvent, audit: &mut Audit) {
    let CheckedEvent { seq, event, payload, .. } = entry;
    match event {
        Event::Archived { path, sha256 } if Digest::of(payload) != *sha256 => {
            if payload.windows(REDACTED.len()).any(|window| window == REDACTED) {
                audit.notes.push(format!("The copy of {path} had a key taken out, so it cannot match its hash."));
            } else {
                audit.require(false, *seq, format_args!("keeps a copy of {path} that does not match its hash"));
            }
        }
        Event::GateOpened(gate) => evidence(state, entry, gate, state.registration_sha256, audit),
        Event::Proposed(amendment) => {
            evidence(state, entry, &amendment.gate, amendment.registration.sha256(), audit);
            let holds = state.versions.earlier_at(*seq).is_some() || keeps_registered_verdicts(state, amendment);
            audit.require(holds, *seq, "proposes an amendment with registered verdicts that its grades do not give");
        }
        Event::Ratified(decision) => {
            audit.gates += 1;
            if let Some(armored) = &decision.signature {
                audit.signatures += 1;
                match signature::verify(&state.spec.ratifiers, &hash_to_sign(decision.gate, decision.waives()), armored)
                {
                    Ok(signer) => audit.require(signer == decision.by, *seq, "names someone other than its signer"),
                    Err(why) => audit.require(false, *seq, format_args!("has a bad signature: {why}")),
                }
            }
        }
        Event::ArmDropped(drop) => {
            let is_given =
                state.open_phase().is_some_and(|phase| Races::new(state, phase).new_drops(state).contains(drop));
            let otherwise = format_args!("drops {} from a race, which its grades do not support", drop.arm);
            audit.expect(is_given, Recomputed::Result, state, *seq, otherwise);
        }
        Event::PhaseEnded(recorded) => {
            // The fold refuses a phase that is not under way.
            if let Some(phase) = state.open_phase() {
                audit.verdicts += u64::from(recorded.verdict.is_some());
                let (may_end, early) = (may_end(state, phase, recorded), "ends a phase that had steps left to run");
                if recorded.stopped_early {
                    audit.expect(may_end, Recomputed::Result, state, *seq, early);
                } else {
                    audit.require(may_end, *seq, early);
                }
                let recomputed = analysis::conclude(state, phase, recorded.stopped_early);
                if state.versions.earlier_at(*seq).is_some() {
                    return list_differences(recorded, &recomputed, audit);
                }
                let otherwise = format_args!("records a result for {} that its grades do not give", recorded.id);
                audit.require(recomputed == **recorded, *seq, otherwise);
            }
        }
        _ => {}
    }
}

fn keeps_registered_verdicts(before: &RunState, amendment: &Amendment) -> bool {
    let Question::Amendment { kept, .. } = &amendment.gate.evidence.question else { return false };
    before.as_amended(amendment).is_some_and(|after| {
        let amended = BeforeAndAfter::new(before, &after, &amendment.superseded);
        after.spec.phases.iter().flat_map(|phase| amended.change(&phase.id).kept).collect::<Vec<_>>() == *kept
    })
}

fn list_differences(recorded: &PhaseResult, recomputed: &PhaseResult, audit: &mut Audit) {
    let verdict = |result: &PhaseResult| result.binding_verdict().map_or("no verdict".to_owned(), |it| it.to_string());
    let figures = |result: &HypothesisResult| {
        let verdict = result.verdict.map(|verdict| verdict.to_string());
        let value = result.value.as_ref().map(|value| format!("at {}", value.fixed(4)));
        let interval = result.interval.as_ref().map(|[low, high]| format!("({} to {})", low.fixed(4), high.fixed(4)));
        [verdict, value, interval].into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let hypotheses = recorded.hypotheses.iter().map(|(name, then)| {
        let now = recomputed.hypotheses.get(name).map(figures).unwrap_or_default();
        (format!("{name} in {}", recorded.id), figures(then), now)
    });
    let phase = (format!("phase {}", recorded.id), verdict(recorded), verdict(recomputed));
    for (what, then, now) in std::iter::once(phase).chain(hypotheses).filter(|(_, then, now)| then != now) {
        audit.differs(Recomputed::Result, format_args!("{what} is {then}, and would be {now}"));
    }
}

fn evidence(state: &RunState, entry: &CheckedEvent, gate: &Gate, registration: Digest, audit: &mut Audit) {
    let shown = str::from_utf8(entry.payload).ok().and_then(|json| serde_json::from_str::<Evidence>(json).ok());
    let is_whole = Digest::of(entry.payload) == gate.sha256 && shown.as_ref() == Some(&gate.evidence);
    audit.require(is_whole, entry.seq, "opens a gate whose evidence does not match its hash");
    let Evidence { run, turn, registration: named, .. } = gate.evidence;
    audit.require(
        (run, turn) == (state.run, state.turn),
        entry.seq,
        "opens a gate with evidence from another run or time",
    );
    audit.require(registration == named, entry.seq, "opens a gate with evidence of another campaign");
}

fn may_end(state: &RunState, phase: usize, recorded: &PhaseResult) -> bool {
    if recorded.stopped_early {
        return EarlyStop::new(state, phase).is_some_and(|mut stopper| stopper.decided(state));
    }
    PhaseGrades::new(state, phase)
        .is_none_or(|phase_grades| phase_grades.steps().iter().all(|steps| steps.with(Status::Pending) == 0))
}
