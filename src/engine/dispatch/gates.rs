//! What comes between passes: checklists, gates, and the starts and ends of phases.

use foldhash::HashMap;

use crate::analysis::{self, EarlyStop};
use crate::engine::event_buffer::EventBuffer;
use crate::journal::RunState;
use crate::money::Usd;
use crate::stored::{Checklist, Event, Grader, Plan, Preview, Question, Released, Status};

#[derive(Default)]
pub struct Gatekeeper {
    /// Whether this process made the checklist on which the run's wait rests.
    has_checked: bool,
    /// Whether the operator asked for the checklist that is due.
    recheck_asked: bool,
}

impl Gatekeeper {
    pub fn has_checked(&self) -> bool {
        self.has_checked
    }

    pub fn recheck(&mut self) {
        (self.has_checked, self.recheck_asked) = (false, true);
    }

    /// Records a phase's checklist, and then opens its gate or starts it. Says whether the phase may run.
    pub fn on_checked(
        &mut self,
        buffer: &mut EventBuffer,
        index: usize,
        (checklist, plan, previews): (Checklist, Plan, Vec<Preview>),
    ) -> bool {
        let (asks_again, passes) = (self.needs_new_phrase(&buffer.state, index), checklist.passes());
        (self.has_checked, self.recheck_asked) = (true, false);
        buffer.emit(Event::Checked { checklist: Box::new(checklist), plan: Box::new(plan), previews });
        if !passes {
            return false;
        }

        let state = &buffer.state;
        let (phase, progress) = state.phase(index);
        let has_started = progress.started_at.is_some();
        let is_gated = state.non_passing_before(index).next().is_some()
            || asks_again
            || state.needs_first_phrase()
            || (phase.gate.is_some() && !has_started)
            || state.gate.is_some()
            || state.ratified.is_some();
        if is_gated && let Some((checklist, plan)) = &state.checked {
            let question = question(state, index, checklist, plan);
            let (gate, evidence) = buffer.gate(phase.gate.as_ref().map_or(&phase.id, |gate| &gate.name), question);
            if asks_again || state.ratified.as_ref() != Some(&gate) {
                if state.gate.as_ref() != Some(&gate) {
                    buffer.emit_with(Event::GateOpened(Box::new(gate)), evidence);
                }
                return false;
            }
        }
        if is_gated || !has_started {
            buffer.emit(Event::PhaseStarted { phase: phase.id.clone() });
        }
        true
    }

    /// A failed checklist voids the phrase that came before it. In a run that has gates, checking again must not be
    /// enough to resume spending either.
    fn needs_new_phrase(&self, state: &RunState, index: usize) -> bool {
        let has_failed = state.checked.as_ref().is_some_and(|(checklist, _)| !checklist.passes());
        let is_behind_gate = state.spec.phases[index].gate.is_some() || !state.decisions.is_empty();
        has_failed && (state.ratified.is_some() || (self.recheck_asked && is_behind_gate))
    }
}

/// Opens the gate whose phrase clears the run's halts, if it has any.
pub fn open_halt_gate(buffer: &mut EventBuffer) {
    let state = &buffer.state;
    if !state.rejected && !state.is_exploratory() && !state.halts.is_empty() && state.gate.is_none() {
        let question = Question::Halt { halts: state.halts.clone(), spent: state.ledger.spent.usd };
        let (gate, evidence) = buffer.gate("resume", question);
        buffer.emit_with(Event::GateOpened(Box::new(gate)), evidence);
    }
}

fn question(state: &RunState, index: usize, checklist: &Checklist, plan: &Plan) -> Question {
    let plans: HashMap<_, _> = plan.phases.iter().map(|phase| (&phase.id, phase)).collect();
    let plan_of = |index: usize| plans.get(&state.spec.phases[index].id).copied().cloned().unwrap_or_default();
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
        overrides: state.non_passing_before(index).map(|(result, verdict)| (result.id.clone(), verdict)).collect(),
    }
}

/// The event that follows a pass: the phase's end, or a wait for people's grades. `None` if another pass is needed.
pub fn after_pass(state: &RunState, phase: usize, was_decided: bool) -> Option<Event> {
    // A stop can leave a batch open, even with all of its results in. The next pass closes it.
    if state.open_phase() != Some(phase) || !state.batches.open.is_empty() {
        return None;
    }
    let (_, scope) = state.work(phase)?;
    let (mut for_people, mut others) = (0, 0);
    for (track, &item) in scope.tracks.iter().flat_map(|track| scope.items.iter().map(move |item| (track, item))) {
        others += u64::from(state.grid.answer_status(track, item) == Status::Pending);
        for grade in track.grades.iter().filter(|grade| state.grid.grade_status(track, grade, item) == Status::Pending)
        {
            match state.spec.graders[&grade.grader] {
                Grader::Human { .. } => for_people += 1,
                _ => others += 1,
            }
        }
    }
    // Replies that were still in flight may have reopened an early verdict.
    let is_decided = || was_decided && EarlyStop::new(state, phase).is_some_and(|mut stop| stop.decided(state));
    let is_early = for_people + others > 0;
    if !is_early || is_decided() {
        return Some(Event::PhaseEnded(Box::new(analysis::conclude(state, phase, is_early))));
    }
    (others == 0 && state.review_awaited != Some(for_people)).then_some(Event::ReviewAwaited { steps: for_people })
}
