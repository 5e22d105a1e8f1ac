//! Decisions, and the starts and ends of phases.

use jiff::Timestamp;

use super::{Checked, require};
use crate::journal::{DecidedGate, RunState};
use crate::stored::{Decision, Gate, PhaseId, PhaseResult, Question, Seq};

impl RunState {
    pub(super) fn decide(&mut self, at: Timestamp, decision: &Decision, ratified: bool) -> Checked {
        let gate = self.awaiting().filter(|gate| gate.sha256 == decision.gate).cloned();
        let gate = gate.ok_or("decides a gate that is not open")?;
        require(!ratified || self.spec.ratifiers.is_empty() || decision.signature.is_some(), "lacks a signature")?;
        require(
            !ratified || !gate.needs_reason() || decision.reason.is_some(),
            "overrides a verdict without a reason",
        )?;
        let may_waive = ratified && gate.can_be_waived() && decision.reason.is_some();
        require(!decision.waives() || may_waive, "waives what cannot be waived, or gives no reason")?;
        let mut asked_again = 0;
        match (self.proposal.take(), &gate.evidence.question) {
            (Some(_), _) if !ratified => self.staged.clear(),
            (None, _) if !ratified => (self.gate, self.rejected) = (None, true),
            (Some(amendment), Question::Amendment { reopens, post_hoc, forestalled, kept, .. }) => {
                let before = self.registration().clone();
                asked_again = self.clear_halts(decision.clearing);
                self.adopt(Seq::after(self.events), &amendment.registration)?;
                self.registration_sha256 = amendment.registration.sha256();
                self.supersede(&amendment.superseded);
                for (phase, state) in self.spec.phases.iter().zip(&mut self.phases) {
                    state.result.take_if(|_| reopens.contains(&phase.id));
                }
                let by_name = kept.is_empty().then(|| self.kept_by_name(&before, &amendment, post_hoc, forestalled));
                kept.iter().chain(by_name.iter().flatten()).try_for_each(|kept| self.keep(kept))?;
            }
            (None, Question::Halt { .. }) => {
                self.waive_halt_lines();
                asked_again = self.clear_halts(decision.clearing);
            }
            (None, Question::Phase { .. }) => self.ratified = self.gate.take(),
            _ => return Err("decides a gate of the wrong kind"),
        }
        // A phase gate's turn passes when its phase starts, so that its evidence stays the same until then.
        self.turn += u32::from(self.ratified.as_ref() != Some(&gate) && ratified);
        self.decisions.push(DecidedGate { at, gate, decision: decision.clone(), ratified, asked_again });
        Ok(())
    }

    pub(super) fn start_phase(&mut self, at: Timestamp, id: &PhaseId) -> Checked {
        let index =
            self.current().filter(|index| self.spec.phases[*index].id == *id).ok_or("starts a phase out of turn")?;
        let checked = self.checked.as_ref().is_some_and(|(checklist, _)| checklist.phase == *id && checklist.passes());
        require(checked, "starts a phase whose checklist has not passed")?;
        let gate = self.ratified.take();
        let gated = self.spec.phases[index].gate.is_some() && self.phases[index].started_at.is_none();
        let opened = gate
            .as_ref()
            .is_some_and(|gate| matches!(&gate.evidence.question, Question::Phase { plan, .. } if plan.id == *id));
        require(opened || !(gated || self.needs_first_phrase()), "starts a phase whose gate was not ratified")?;
        for (id, verdict) in gate.iter().flat_map(Gate::overrides) {
            let overridden =
                self.spec.phases.iter().position(|phase| phase.id == *id).ok_or("names an unknown phase")?;
            self.phases[overridden].overridden = Some(*verdict);
        }
        let phase = &mut self.phases[index];
        phase.started_at.get_or_insert(at);
        let limit = self.spec.phases[index].work.as_ref().map(|work| work.max_missing.clone());
        phase.first_max_missing = phase.first_max_missing.take().or(limit);
        phase.running_since.get_or_insert(at);
        self.turn += 1;
        require(self.open_phase() == Some(index), "starts a phase past a halt, a gate or a verdict")
    }

    pub(super) fn end_phase(&mut self, at: Timestamp, result: &PhaseResult) -> Checked {
        let index = self.open_phase().filter(|index| self.spec.phases[*index].id == result.id);
        let index = index.ok_or("ends a phase that is not under way")?;
        require(self.calls.in_flight.is_empty(), "ends a phase with calls in flight")?;
        require(self.batches.open.is_empty(), "ends a phase with a batch open")?;
        self.stop_clock(at);
        let phase = &mut self.phases[index];
        phase.first_result.get_or_insert_with(|| result.clone());
        (phase.result, phase.ended_at, self.review_awaited) = (Some(result.clone()), Some(at), None);
        if index + 1 == self.phases.len() {
            self.grid.drop_id_indexes();
        }
        self.keep_verdicts(index, result)
    }
}
