//! Between passes: checklists, gates, and the starts and ends of phases.

use std::sync::Arc;

use super::lanes::Lanes;
use super::units::Pass;
use super::{Dispatcher, Need, Stop};
use crate::analysis::{self, EarlyStop};
use crate::money::Usd;
use crate::steps::PreparedCampaign;
use crate::stored::{Checklist, Event, Grader, PhaseResult, Plan, Preview, Question, Released, Status};

impl Dispatcher {
    pub(super) fn idle(&mut self) -> Need {
        let state = &self.buffer.state;
        if !state.rejected && !state.halts.is_empty() && state.gate.is_none() {
            let question = Question::Halt { halts: state.halts.clone(), spent: state.ledger.spent.usd };
            let (gate, evidence) = self.buffer.gate("resume", question);
            self.buffer.emit_with(Event::GateOpened(Box::new(gate)), evidence);
        }
        let state = &self.buffer.state;
        let failed = state.checked.as_ref().is_some_and(|(checklist, _)| !checklist.passes());
        let waiting = self.checked && (failed || state.gate.is_some() || state.review_awaited.is_some());
        match state.current() {
            _ if self.stop > Stop::No || state.rejected => Need::Nothing,
            _ if state.proposal.is_some() || !state.halts.is_empty() => Need::Person,
            None => Need::Nothing,
            Some(_) if waiting => Need::Person,
            Some(phase) => Need::Checklist(phase),
        }
    }

    /// Answers [`Need::Checklist`]. If it passes, `study` must be the campaign that the run has registered.
    pub fn checked(&mut self, study: Arc<PreparedCampaign>, checklist: Checklist, plan: Plan, previews: Vec<Preview>) {
        let Some(index) = self.buffer.state.current() else { return };
        let phase_plan = plan.phase(&checklist.phase).cloned().unwrap_or_default();
        let question = self.question(index, &checklist, &plan);
        let asks_again = self.needs_new_phrase(index);
        self.recheck_asked = false;
        let passes = checklist.passes();
        self.buffer.emit(Event::Checked { checklist: Box::new(checklist), plan: Box::new(plan), previews });
        (self.checked, self.study) = (true, study);
        if !passes {
            return;
        }

        let state = &self.buffer.state;
        let (phase, progress) = state.phase(index);
        let (started, overriding) = (progress.started_at.is_some(), state.setbacks_before(index).next().is_some());
        let is_gated = overriding
            || asks_again
            || state.needs_first_phrase()
            || (phase.gate.is_some() && !started)
            || state.gate.is_some()
            || state.ratified.is_some();
        if is_gated {
            let (gate, evidence) = self.buffer.gate(phase.gate.as_ref().map_or(&phase.id, |gate| &gate.name), question);
            if asks_again || state.ratified.as_ref() != Some(&gate) {
                if state.gate.as_ref() != Some(&gate) {
                    self.buffer.emit_with(Event::GateOpened(Box::new(gate)), evidence);
                }
                return;
            }
        }
        let id = phase.id.clone();
        if is_gated || !started {
            self.buffer.emit(Event::PhaseStarted { phase: id.clone() });
        }
        self.lanes = Lanes::new(&self.buffer.state, self.buffer.now);
        self.pass = Pass::new(&self.buffer.state, index, &phase_plan, self.buffer.now);
        if self.pass.is_none() {
            self.buffer.emit(Event::PhaseEnded(Box::new(PhaseResult { id, ..PhaseResult::default() })));
        }
    }

    /// A failed checklist voids the phrase that came before it. Nor may the key that checks again resume spending in a
    /// run that a person has had to let through.
    fn needs_new_phrase(&self, index: usize) -> bool {
        let state = &self.buffer.state;
        let has_failed = state.checked.as_ref().is_some_and(|(checklist, _)| !checklist.passes());
        let is_behind_gate = state.spec.phases[index].gate.is_some() || !state.decisions.is_empty();
        has_failed && (state.ratified.is_some() || (self.recheck_asked && is_behind_gate))
    }

    fn question(&self, index: usize, checklist: &Checklist, plan: &Plan) -> Question {
        let state = &self.buffer.state;
        let plan_of = |index: usize| plan.phase(&state.spec.phases[index].id).cloned().unwrap_or_default();
        let to_come = (index + 1..state.phases.len()).filter(|later| state.phases[*later].result.is_none());
        let has_no_gate =
            |later: &usize| state.spec.phases[*later].gate.is_none() || state.phases[*later].started_at.is_some();
        let released: Vec<_> = to_come.take_while(has_no_gate).collect();
        let spending = std::iter::once(&index).chain(&released).filter(|phase| plan_of(**phase).total.calls > 0);
        let room = |phase: &usize| {
            state.budgets(*phase).filter_map(|(budget, ledger, _)| Some(budget.cap_usd? - ledger.spent.usd)).min()
        };
        let campaign_room = state.spec.budget.cap_usd.unwrap_or_default() - state.ledger.spent.usd;
        let results = state.phases[..index].iter().rev().filter_map(|phase| phase.result.as_ref());
        Question::Phase {
            confirm: state.spec.phases[index].gate.iter().flat_map(|gate| gate.confirm.clone()).collect(),
            checklist: checklist.items.iter().map(|item| (item.kind, item.subject.clone(), item.status)).collect(),
            heads: checklist.heads.clone(),
            plan: plan_of(index),
            unlocks: spending.filter_map(room).sum::<Usd>().min(campaign_room),
            releases: (released.iter())
                .map(|later| Released { phase: state.spec.phases[*later].id.clone(), plan: plan_of(*later).total })
                .collect(),
            previous: results.filter_map(|result| Some((result.id.clone(), result.binding_verdict()?))).next(),
            overrides: state.setbacks_before(index).map(|(result, verdict)| (result.id.clone(), verdict)).collect(),
        }
    }

    /// Ends the phase if it can. Otherwise what is left of it waits for people, or for another pass.
    pub(super) fn end_pass(&mut self, pass: &Pass) {
        let state = &self.buffer.state;
        // A stop can leave a batch open, even with all of its results in. The next pass closes it.
        if state.open_phase() != Some(pass.phase) || !state.batches.open.is_empty() {
            return;
        }
        let (mut for_people, mut others) = (0, 0);
        for (track, &item) in
            pass.scope.tracks.iter().flat_map(|track| pass.scope.items.iter().map(move |item| (track, item)))
        {
            others += u64::from(state.grid.cell(track.answers, item).status == Status::Pending);
            for grade in
                track.grades.iter().filter(|grade| state.grid.grade_status(track, grade, item) == Status::Pending)
            {
                *if matches!(state.spec.graders[&grade.grader], Grader::Human { .. }) {
                    &mut for_people
                } else {
                    &mut others
                } += 1;
            }
        }
        // Replies that were still in flight may have unsettled an early verdict.
        let decided = || {
            pass.decided && EarlyStop::new(state, pass.phase).is_some_and(|mut early_stop| early_stop.decided(state))
        };
        let early = for_people + others > 0;
        if !early || decided() {
            self.buffer.emit(Event::PhaseEnded(Box::new(analysis::conclude(state, pass.phase, early))));
        } else if others == 0 && state.review_awaited != Some(for_people) {
            self.buffer.emit(Event::ReviewAwaited { steps: for_people });
        }
    }
}
