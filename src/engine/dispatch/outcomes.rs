//! What comes back from providers and programs: settling it, retrying it, and passing it to its step.

use super::Dispatcher;
use super::lanes::PendingCall;
use super::units::Pass;
use crate::campaign::preset;
use crate::journal::StepId;
use crate::money::{Amounts, Usd};
use crate::preflight::PreflightError;
use crate::provider::{self, DecodedResponse, Exchange};
use crate::steps::{CallResult, ProgramFailure, ReplyStatus, Script};
use crate::stored::{
    AttemptId, CallFailure, Event, FailureKind, Halt, HaltReason, Model, ModelName, RetryDecision, Settled, Status,
};
use crate::text;

impl Dispatcher {
    pub(super) fn model_of(&self, lane: usize) -> (&ModelName, &Model) {
        self.buffer.state.spec.models.get_index(lane).expect("there is a lane for each model")
    }

    /// Runs `act` on the pass under way, if there is one.
    pub(super) fn in_pass(
        &mut self,
        act: impl FnOnce(&mut Self, &mut Pass) -> Result<(), PreflightError>,
    ) -> Result<(), PreflightError> {
        let Some(mut pass) = self.pass.take() else { return Ok(()) };
        let result = act(self, &mut pass);
        self.pass = Some(pass);
        result
    }

    /// Answers [`Effect::Send`].
    pub fn exchanged(&mut self, attempt: AttemptId, exchange: Exchange) -> Result<(), PreflightError> {
        let Some(call) = self.flying.remove(&attempt) else { return Ok(()) };
        self.in_pass(|this, pass| this.settle(pass, attempt, call, exchange))
    }

    fn settle(
        &mut self,
        pass: &mut Pass,
        attempt: AttemptId,
        mut call: PendingCall,
        exchange: Exchange,
    ) -> Result<(), PreflightError> {
        let outcome = provider::decode(self.model_of(call.lane).1, call.request.api, &exchange);
        self.lanes.arrive(&call, outcome.result.is_ok());
        let failure = outcome.result.as_ref().err().cloned();
        let sequel = failure
            .as_ref()
            .map_or(RetryDecision::Final, |failure| self.sequel(attempt, &mut call, failure, exchange.wire.ending));
        let mut running = pass.steps.remove(&call.step);
        let script = running.as_mut().map(|running| &mut running.script);
        let (status, usd) = self.record(pass, (attempt, call.lane, call.hold), &exchange, outcome, sequel, script);

        if call.is_for_retrieval() {
            return self.hear_vectors(pass, (attempt, call), (sequel, status), (failure, &exchange.body));
        }
        let Some(mut running) = running else { return Ok(()) };
        if let Some(unit) = pass.units.get_mut(&running.unit) {
            unit.usd += usd;
        }
        self.watch_unit(pass, running.unit);
        let step = call.step;
        match (sequel, call.ticket) {
            (RetryDecision::Final, None) => {
                running.heard.push(attempt);
                self.drive(pass, step, running)?;
                return self.begin_grades(pass, step.item);
            }
            (RetryDecision::Final, Some(ticket)) if status != Status::Mismatched => {
                running.heard.push(attempt);
                self.answer_program(pass, (&call, ticket), exchange, failure);
            }
            (RetryDecision::RetryAt(_) | RetryDecision::DeferredTo(_), Some(_))
                if pass.metering.forget_orphan(&call) => {}
            (RetryDecision::RetryAt(due) | RetryDecision::DeferredTo(due), _) => {
                drop(pass.retries.insert((due, attempt), call))
            }
            // The run is halting or stopping, so the step is about to be cut off.
            _ => {}
        }
        pass.steps.insert(step, running);
        Ok(())
    }

    /// Settles an attempt, tells its step's script if that was the last word, and gives how it read and what it cost.
    pub(super) fn record(
        &mut self,
        pass: &mut Pass,
        (attempt, lane, hold): (AttemptId, usize, Amounts),
        exchange: &Exchange,
        DecodedResponse { result, bill }: DecodedResponse,
        sequel: RetryDecision,
        script: Option<&mut Script>,
    ) -> (Status, Usd) {
        let name = self.model_of(lane).0.clone();
        let failure = result.as_ref().err().cloned();
        let served = result.as_ref().ok().and_then(|reply| reply.served.clone());
        let heard = self.buffer.state.heard(&name, result);
        let read = match script.filter(|_| sequel.is_final()) {
            Some(script) => script.on_result(&heard),
            None => heard.usable().err().filter(|read| read.status != Status::Empty).unwrap_or(ReplyStatus::OK),
        };
        let (charge, usd, usage) = bill.charge(hold.usd);
        let cause = read.cause.filter(|_| failure.is_none());
        let wire = exchange.wire.clone();
        let settled =
            Settled { attempt, wire, charge, usd, usage, status: read.status, cause, failure, served, sequel };
        let halts = self.halts_for(lane, hold, &settled, &heard);
        self.buffer.emit_with(Event::Settled(Box::new(settled)), exchange.body.clone());
        halts.into_iter().for_each(|halt| self.halt(halt));
        self.watch_model(pass, &name, sequel.is_final());
        (read.status, usd)
    }

    fn halts_for(&self, lane: usize, hold: Amounts, settled: &Settled, heard: &CallResult) -> Vec<Halt> {
        let (state, (name, model)) = (&self.buffer.state, self.model_of(lane));
        let halt =
            |reason, message| Halt { reason, subject: Some(name.to_string()), message, calls: vec![settled.attempt] };
        let mut halts = Vec::new();

        let usage = settled.usage.unwrap_or_default();
        let phase = state.calls.get(settled.attempt).map_or(0, |attempt| attempt.phase.into());
        let past_token_hold = state.budgets(phase).any(|(budget, ..)| {
            (budget.input_tokens.is_some() && usage.input > hold.input_tokens)
                || (budget.output_tokens.is_some() && usage.output > hold.output_tokens)
        });
        if settled.usd > hold.usd || past_token_hold {
            let message = format!(
                "a call to {name} cost {} against a hold of {}, for {} tokens in and {} out with max_tokens {}. \
                 Check models.{name}.price, and that the provider obeys the limit.",
                settled.usd, hold.usd, usage.input, usage.output, model.max_tokens
            );
            halts.push(halt(HaltReason::Overrun, message));
        }
        // An alias hides its model until the first reply, which comes while no other call is in flight.
        let is_new =
            |served: &&String| state.calls.models.get(name).is_none_or(|usage| !usage.served.contains_key(*served));
        if let Some(served) = settled.served.as_ref().filter(is_new)
            && let Some((key, why)) = preset::missing_for_served(model, served)
        {
            let served = text::one_line(served, 120);
            let message = format!(
                "{name} was answered by `{served}`, and its holds are too small: {why}. Amend models.{name}.{key}."
            );
            halts.push(halt(HaltReason::Overrun, message));
        }
        if let Some(failure) = settled.failure.as_ref().filter(|failure| failure.kind == FailureKind::Blocked) {
            halts.push(halt(HaltReason::Blocked, self.blocked(name, failure)));
        }
        if let CallResult::Mismatched(served) = heard {
            let earlier = state.calls.models.get(name).and_then(|usage| usage.accepted.first());
            let expected = earlier.or(model.serves.as_ref()).map_or("", String::as_str);
            let message = format!(
                "{name} was answered by `{}`, not `{}`. Clear the halt to ask again, or amend models.{name}.serves \
                 to a new pattern that matches it, to use the reply.",
                text::one_line(served, 120),
                text::one_line(expected, 120)
            );
            halts.push(halt(HaltReason::ModelMismatch, message));
        }
        halts
    }

    pub(super) fn blocked(&self, name: &ModelName, failure: &CallFailure) -> String {
        let model = &self.buffer.state.spec.models[name];
        let key = model.key_env.as_deref().or(model.key_command.as_ref().map(|_| "`key_command`"));
        let key = key.map_or_else(|| "the account".to_owned(), |key| format!("{key} or its account"));
        format!("{name} is blocked: {}. Mend {key}, then clear the halt.", failure.message.trim_end_matches('.'))
    }

    /// Answers [`Effect::Run`].
    pub fn ran(&mut self, step: StepId, output: Result<String, ProgramFailure>) -> Result<(), PreflightError> {
        self.in_pass(|this, pass| {
            let Some(disturbed) = pass.programs.remove(&step) else { return Ok(()) };
            let Some(mut running) = pass.steps.remove(&step) else { return Ok(()) };
            let failed_call = pass.metering.close(step);
            // A pause can make a healthy program miss its deadline, so it is run again in the next pass.
            if this.may_go_on(pass) && !(disturbed && (output.is_err() || failed_call.is_some())) {
                match failed_call {
                    Some(read) => running.script.fail(read),
                    None => running.script.ran(output),
                }
                if running.script.end().is_some_and(|end| end.status == Status::Ok) {
                    this.watch_for_bypass(pass, step);
                }
            }
            let end = running.script.end().cloned();
            this.withdraw_calls(pass);
            this.finish(pass, step, running);
            end.into_iter().for_each(|end| this.watch_program(pass, step, &end));
            this.begin_grades(pass, step.item)
        })
    }
}
