//! Which unit starts and which call leaves. This is the only place that grants a hold.

use super::embedding::Vectors;
use super::lanes::later;
use super::units::Pass;
use super::{Dispatcher, Effect};
use crate::journal::{ArmRepeat, Cap, ItemIndex, RefusedHold};
use crate::money::Amounts;
use crate::preflight::PreflightError;
use crate::provider::LONGEST_WAIT;
use crate::steps::programs_at_once;
use crate::stored::{Arm, AttemptId, Event, Grader, Halt, HaltReason, Held, Status};
use crate::text;

impl Dispatcher {
    pub(super) fn pump(&mut self, pass: &mut Pass) -> Result<(), PreflightError> {
        while let Some(due) = pass.retries.first_entry().filter(|retry| retry.key().0 <= self.buffer.now) {
            let call = due.remove();
            pass.enqueue(call);
        }
        self.open_batch_lanes(pass)?;
        let mut refused = None;
        while self.may_go_on(pass) && self.may_spend() {
            refused = self.grant(pass);
            self.run_programs(pass);
            let scope = pass.scope.clone();
            while let Some((item, _)) = scope.unit(pass.cursor).filter(|(item, track)| {
                self.buffer.state.grid.unit_has_ended(track, *item) || self.awaits_batches(track, *item)
            }) {
                self.skip_unit(pass, item);
            }
            match scope.unit(pass.cursor) {
                Some((item, track)) if !matches!(pass.vectors, Vectors::Ready(_)) => {
                    if !self.buy_vectors(pass, item, track)? {
                        break;
                    }
                }
                Some((item, track)) if !self.buffer.is_full() && self.may_start(pass, item, track) => {
                    self.start_unit(pass)?
                }
                _ => break,
            }
        }
        if self.allowance.awaits_slice() {
            // The answer comes with the next commit, which is too soon to seal a batch or to halt for.
            pass.batching.is_quiet = false;
            return Ok(());
        }
        let awaits_batches = self.seal_batches(pass, refused.is_some() || self.allowance.is_refused());
        if !awaits_batches && self.may_go_on(pass) && self.flying.is_empty() && !self.buffer.state.paused {
            self.halt_if_stuck(pass, refused);
        }
        Ok(())
    }

    fn may_spend(&self) -> bool {
        !self.buffer.state.paused || self.allowed_while_paused > 0
    }

    /// Sends every waiting call that its lane and the caps allow, and tells of one that the caps refused.
    fn grant(&mut self, pass: &mut Pass) -> Option<RefusedHold> {
        let mut refused = None;
        self.allowance.begin_granting();
        for opens_unit in [false, true] {
            for lane in 0..self.lanes.count() {
                while let Some(call) = pass.queues[lane][usize::from(opens_unit)].front()
                    && self.may_spend()
                    && self.lanes.is_open(lane, self.buffer.now, self.buffer.state.concurrency)
                {
                    // A new answer may not take the money that the grades of paid answers are waiting for.
                    let ahead =
                        if opens_unit { pass.queued_holds + pass.batching.reserved } else { Amounts::default() };
                    if let Err(refusal) = self.buffer.state.admits(pass.phase, call.hold + ahead) {
                        refused = refused.or((ahead.attempts == 0).then_some(refusal));
                        break;
                    }
                    if !self.pool_admits((call.hold + ahead).usd) {
                        break;
                    }
                    self.send_first(pass, lane, opens_unit);
                }
            }
        }
        refused
    }

    fn send_first(&mut self, pass: &mut Pass, lane: usize, opens_unit: bool) {
        let Some(mut call) = pass.queues[lane][usize::from(opens_unit)].pop_front() else { return };
        if !opens_unit {
            pass.queued_holds -= call.hold;
        }
        let state = &self.buffer.state;
        let (attempt, model) = (AttemptId::after(state.calls.all().len()), self.model_of(lane).0.clone());
        let (step, request) = (state.grid.name(call.step), call.request.clone());
        let batched = self.model_of(lane).1.batch.then(|| Box::new(self.join_batch(pass, &call)));
        let is_batched = batched.is_some();
        let held = Held {
            attempt,
            step,
            model: model.clone(),
            key: call.key,
            api: request.api,
            usd: call.hold.usd,
            bound: request.bound,
            batched,
        };
        self.buffer.emit_with(Event::Held(held), request.body.clone());
        self.allowed_while_paused = self.allowed_while_paused.saturating_sub(1);
        if is_batched {
            return self.leave_in_batch(pass, &call);
        }
        self.effects.push(Effect::Send { attempt, model, request, purpose: call.purpose.clone() });
        call.sent_at = self.buffer.now;
        self.lanes.depart(&call, self.buffer.now);
        self.flying.insert(attempt, call);
    }

    fn program_limit(&self, pass: &Pass) -> usize {
        self.buffer.state.work(pass.phase).map_or(0, |(work, _)| programs_at_once(work))
    }

    fn run_programs(&mut self, pass: &mut Pass) {
        while pass.programs.len() < self.program_limit(pass)
            && let Some((step, job)) = pass.waiting_programs.pop_front()
        {
            pass.programs.insert(step, self.buffer.state.paused);
            self.effects.push(Effect::Run { step, job, spec: self.buffer.state.spec.clone() });
        }
        let state = &self.buffer.state;
        if !pass.programs.is_empty() && !state.paused && !state.phases[pass.phase].is_running() {
            self.buffer.emit(Event::Continued);
        }
    }

    /// A unit starts only when its first call can leave and its later ones will not pile up, so that memory follows
    /// concurrency and a halt finds few answers without their grades.
    fn may_start(&self, pass: &Pass, item: ItemIndex, track: &ArmRepeat) -> bool {
        let (state, spec) = (&self.buffer.state, &self.buffer.state.spec);
        let limit = state.work(pass.phase).and_then(|(work, _)| work.concurrency);
        if !self.may_spend()
            || pass.batching.holds_back_units()
            || limit.is_some_and(|limit| pass.units.len() >= limit as usize)
        {
            return false;
        }
        let lane_of = |model| spec.models.get_index_of(model).unwrap_or_default();
        let waiting = |lane: usize| pass.queues[lane].iter().map(|queue| queue.len()).sum::<usize>();
        let is_free = |lane| waiting(lane) == 0 && self.lanes.is_open(lane, self.buffer.now, state.concurrency);
        let is_pending = |column| state.grid.cell(column, item).status == Status::Pending;
        let arm = Some(&spec.arms[&track.arm]).filter(|_| is_pending(track.answers));
        let buys_answer = arm.is_some_and(|arm| !arm.models().is_empty());
        let graders =
            || track.grades.iter().filter(|grade| is_pending(grade.column)).map(|grade| &spec.graders[&grade.grader]);

        let can_answer = match arm {
            Some(Arm::Model(arm)) => is_free(lane_of(&arm.model)),
            Some(Arm::Command(_)) => pass.waiting_programs.is_empty() && pass.programs.len() < self.program_limit(pass),
            _ => true,
        };
        let can_grade = graders().all(|grader| match grader {
            Grader::Judge(judge) => {
                let has_room = |model| waiting(lane_of(model)) < self.lanes.concurrency(lane_of(model));
                grader.models().all(has_room) && (buys_answer || is_free(lane_of(&judge.model)))
            }
            Grader::Command { .. } => pass.waiting_programs.len() < self.program_limit(pass),
            _ => true,
        });
        // Calls that are waiting to be retried take up room too, or an outage would start every unit.
        let crowded =
            pass.retries.len() >= (0..self.lanes.count()).map(|lane| self.lanes.concurrency(lane)).max().unwrap_or(1);
        let costs = buys_answer || graders().any(|grader| grader.models().next().is_some());
        can_answer && can_grade && !crowded && !(costs && self.is_at_halt_line(pass, item, track))
    }

    /// A unit that this phase has already paid towards goes on past the line.
    pub(super) fn is_at_halt_line(&self, pass: &Pass, item: ItemIndex, track: &ArmRepeat) -> bool {
        let state = &self.buffer.state;
        let last_attempts =
            || track.columns().filter_map(|column| state.calls.get(state.grid.cell(column, item).last_attempt?));
        state.halt_lines(pass.phase).any(|(line, ledger, _)| ledger.committed().usd >= line)
            && !last_attempts().any(|attempt| usize::from(attempt.phase) == pass.phase)
    }

    /// With nothing in flight, waiting frees no money.
    fn halt_if_stuck(&mut self, pass: &Pass, refused: Option<RefusedHold>) {
        let (state, now) = (&self.buffer.state, self.buffer.now);
        let phase = &state.spec.phases[pass.phase].id;
        let place = |by_phase| {
            if by_phase { format!("the budget of phase {phase}") } else { "the campaign's budget".to_owned() }
        };
        let subject = |by_phase: bool| by_phase.then(|| phase.to_string());
        let at_line = || {
            let (item, track) = pass.scope.unit(pass.cursor).filter(|_| pass.steps.is_empty())?;
            let reached = state.halt_lines(pass.phase).find(|(line, ledger, _)| ledger.spent.usd >= *line);
            reached.filter(|_| !self.buffer.is_full() && self.is_at_halt_line(pass, item, track))
        };
        let out_of_quota = || {
            let wanted = |lane: &usize| {
                pass.queues[*lane].iter().any(|queue| !queue.is_empty()) || self.next_unit_needs(pass, *lane)
            };
            let frees =
                |lane| Some((lane, self.lanes.quota_frees_at(lane).filter(|at| *at > later(now, LONGEST_WAIT))?));
            (0..self.lanes.count()).filter_map(frees).find(|(lane, _)| wanted(lane))
        };

        let (reason, subject, message) = if let Some(RefusedHold { shortfall, by_phase }) = refused {
            let noun = if shortfall.cap == Cap::CapUsd { "spend" } else { "use" };
            let message = format!(
                "{shortfall}. To {noun} more, raise {} in {}, run `holdpoint amend` with a --reason, and type its phrase.",
                shortfall.cap,
                place(by_phase)
            );
            (HaltReason::BudgetCap, subject(by_phase), message)
        } else if let Some(halt) = self.pool_halt() {
            return self.halt(halt);
        } else if let Some((line, ledger, by_phase)) = at_line() {
            let message = format!(
                "{} is spent, which reaches halt_usd {line} in {}. Clear the halt to go on up to the cap.",
                ledger.spent.usd,
                place(by_phase)
            );
            (HaltReason::BudgetHalt, subject(by_phase), message)
        } else if let Some((lane, frees_at)) = out_of_quota() {
            let (name, wait) = (self.model_of(lane).0, text::duration(frees_at.duration_since(now).unsigned_abs()));
            let message = format!(
                "{name} has used its daily quota, which has room again in {wait}. Clear the halt then, or raise models.{name}.rpd."
            );
            (HaltReason::Blocked, Some(name.to_string()), message)
        } else {
            return;
        };
        self.halt(Halt { reason, subject, message, calls: Vec::new() });
    }

    /// Whether the only thing left to wait for is a unit that calls this lane.
    fn next_unit_needs(&self, pass: &Pass, lane: usize) -> bool {
        let (spec, name) = (&self.buffer.state.spec, self.model_of(lane).0);
        pass.scope.unit(pass.cursor).filter(|_| pass.steps.is_empty()).is_some_and(|(_, track)| {
            let judges = track.grades.iter().filter_map(|grade| spec.graders[&grade.grader].models().next());
            spec.arms[&track.arm].models().iter().chain(judges).any(|model| model == name)
        })
    }
}
