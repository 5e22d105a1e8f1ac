//! What comes back from providers and programs: settling it, retrying it, and passing it to its step.

use super::Pass;
use crate::engine::dispatch::call::{Caller, MeterRequestId, PendingCall};
use crate::engine::dispatch::context::{DispatchContext, Stop};
use crate::engine::dispatch::effect::Effect;
use crate::engine::dispatch::rate_limiter::CoolDown;
use crate::engine::dispatch::retry::{Circumstances, FailedAttempt};
use crate::engine::dispatch::settlement::Settlement;
use crate::engine::dispatch::steps::ProgramOutcome;
use crate::engine::error::RunError;
use crate::journal::StepId;
use crate::provider::{self, EncodedRequest, Exchange};
use crate::steps::ProgramFailure;
use crate::stored::{
    AttemptId, CallFailure, CallPurpose, Event, FailureKind, ModelName, ResponseEnd, RetryDecision, Status,
};

impl Pass {
    /// Answers [`Effect::Send`].
    pub fn on_exchange(
        &mut self,
        cx: &mut DispatchContext,
        attempt: AttemptId,
        exchange: Exchange,
    ) -> Result<(), RunError> {
        let Some(mut call) = self.scheduler.on_ended(attempt) else { return Ok(()) };
        let (lane, step, model) = (call.lane, call.step, call.lane.name(&cx.buffer.state.spec).clone());
        let decoded = provider::decode(lane.model(&cx.buffer.state.spec), call.request.api, &exchange);
        let failure = decoded.result.as_ref().err().cloned();
        self.limiter.on_ended(&call, failure.is_none());
        let retry = match &failure {
            Some(failure) => self.decide_retry(cx, attempt, &call, failure, exchange.wire.ending),
            None => RetryDecision::Final,
        };
        call.retries_used += u32::from(retry.uses_retry());

        let reader = self.steps.get_mut(step).filter(|_| retry.is_final() && call.caller == Caller::Step);
        let settlement = Settlement { attempt, lane, hold: call.hold, exchange: &exchange, decoded, retry };
        let (status, usd) = settlement.record(cx.buffer, reader);
        self.monitors.on_settled(cx.buffer, &model, retry.is_final());
        if call.caller != Caller::Retrieval {
            let Some((unit, usage)) = self.steps.charge(step, usd) else { return Ok(()) };
            self.monitors.check_unit(cx.buffer, unit, usage);
        }

        match (retry, call.caller) {
            (RetryDecision::RetryAt(due) | RetryDecision::DeferredTo(due), caller) => {
                let has_hung_up =
                    matches!(caller, Caller::Program(request) if self.meter.of(step).take_orphan(request));
                if !has_hung_up {
                    self.scheduler.calls.retry_at(due, attempt, call);
                }
            }
            (RetryDecision::Final, Caller::Step) => {
                self.steps.advance(cx, step)?;
                self.apply_step_updates(cx.buffer);
            }
            (RetryDecision::Final, Caller::Program(request)) if status != Status::Mismatched => {
                self.steps.get_mut(step).into_iter().for_each(|running| running.note_attempt(attempt));
                let traffic = self.meter.of(step);
                let reply = traffic.reply(&model, exchange, failure);
                cx.effects.extend(traffic.pass_on(&call, request, reply));
            }
            (RetryDecision::Final, Caller::Retrieval) if status != Status::Mismatched => {
                let result = failure.map_or(Ok(&*exchange.body), Err);
                let halt = self.steps.vectors.on_result(&cx.buffer.state.spec, (attempt, &call), result)?;
                halt.into_iter().for_each(|halt| cx.buffer.halt(halt));
            }
            // The run is halting or stopping, so the step is about to be cut off.
            (RetryDecision::Final | RetryDecision::Pending, _) => {}
        }
        Ok(())
    }

    /// Also slows the call's route down after a 429.
    fn decide_retry(
        &mut self,
        cx: &mut DispatchContext,
        attempt: AttemptId,
        call: &PendingCall,
        failure: &CallFailure,
        ending: ResponseEnd,
    ) -> RetryDecision {
        let (now, spec) = (cx.buffer.now, cx.buffer.state.spec.clone());
        let circumstances = if failure.kind == FailureKind::RateLimited {
            let was_alone = self.limiter.was_alone(call);
            let wait = |earlier| failure.wait.unwrap_or_else(|| self.retry.backoff(attempt, earlier + 1));
            if let Some(CoolDown { until, concurrency }) = self.limiter.cool_down(call, now, wait) {
                cx.buffer.emit(Event::CooledDown { model: call.lane.name(&spec).clone(), until, concurrency });
            }
            Circumstances::RateLimited { opens_at: self.limiter.opens_at(call.lane), was_alone }
        } else {
            Circumstances::Direct { is_abandoning: cx.stop == Stop::Now }
        };
        let (retries_used, retries_allowed) = (call.retries_used, call.lane.model(&spec).retries);
        self.retry.decide(
            &FailedAttempt { attempt, failure, ending, retries_used, retries_allowed },
            circumstances,
            now,
        )
    }

    /// Answers [`Effect::Run`]. With no `output`, the step stays pending and the next pass runs the program again.
    pub fn on_program_ended(
        &mut self,
        cx: &mut DispatchContext,
        step: StepId,
        output: Option<(Result<String, ProgramFailure>, std::time::Duration)>,
    ) -> Result<(), RunError> {
        let took = output.as_ref().map(|(_, took)| *took);
        let Some(program) = self.scheduler.programs.end(step, took) else { return Ok(()) };
        let output = output.filter(|_| self.may_go_on(&cx.buffer.state, cx.stop));
        let outcome = match (output, self.meter.close(step)) {
            (None, _) => ProgramOutcome::Discarded,
            // A pause can make a healthy program miss its deadline.
            (Some((Err(_), _)), _) | (_, Some(_)) if program.was_paused => ProgramOutcome::Discarded,
            (_, Some(failed_call)) => ProgramOutcome::CallFailed(failed_call),
            (Some((output, took)), None) => ProgramOutcome::Ran(output, took),
        };
        if let Some(end) = self.steps.end_program(cx, step, outcome)? {
            if end.status == Status::Ok
                && let Some(halt) = self.meter.check_for_bypass(&cx.buffer.state, self.phase, step)
            {
                cx.buffer.halt(halt);
            }
            self.monitors.on_program_ended(cx.buffer, step, &end);
        }
        self.withdraw_calls(cx.effects);
        self.apply_step_updates(cx.buffer);
        Ok(())
    }

    /// Takes a program's request to the meter, which [`Effect::Deliver`] answers.
    pub fn on_meter_request(
        &mut self,
        cx: &mut DispatchContext,
        (step, id): (StepId, MeterRequestId),
        model: &ModelName,
        request: EncodedRequest,
    ) -> Result<(), RunError> {
        // After a halt the program is about to be killed, and may not take over another step's reply.
        if !self.scheduler.programs.is_running(step) || !self.may_go_on(&cx.buffer.state, cx.stop) {
            cx.effects.push(Effect::Deliver { request: id, answer: None });
            return Ok(());
        }
        let key = self.campaign.compiled.metered_key(model, &request.body);
        let column = cx.buffer.state.grid.key(step.column);
        let grading = column.grader.clone().map(|grader| CallPurpose::Grade { grader, dimension: None });
        self.meter.note_request_by(column);
        let traffic = self.meter.of(step);
        if let Some(reply) = traffic.claim(key) {
            cx.effects.push(traffic.deliver(id, reply));
        } else if let Some((exchange, failure)) = self.steps.replay_for_program(cx, step, key)? {
            let reply = traffic.reply(model, exchange, failure);
            cx.effects.push(traffic.deliver(id, reply));
        } else if let Some(call) = traffic.await_call(model, key).and_then(|id| self.scheduler.in_flight_for(id)) {
            call.caller = Caller::Program(id);
        } else {
            self.scheduler.calls.push(PendingCall {
                caller: Caller::Program(id),
                purpose: grading.unwrap_or_default(),
                retries_used: self.steps.get_mut(step).map_or(0, |running| running.take_retries(key)),
                ..PendingCall::new(&cx.buffer.state.spec, step, model, request, key)
            });
        }
        Ok(())
    }

    pub fn on_meter_refusal(&mut self, step: StepId, why: &str) {
        if self.scheduler.programs.is_running(step) {
            self.meter.of(step).on_refused(why);
        }
    }

    /// The client of a request has stopped waiting. A call that has not left is not bought.
    pub fn on_hang_up(&mut self, step: StepId, request: MeterRequestId) {
        if !self.scheduler.programs.is_running(step) {
            return;
        }
        match self.scheduler.in_flight_for(request) {
            Some(call) => self.meter.of(step).on_hang_up(call.key, request),
            None => drop(self.scheduler.calls.withdraw(|call| call.caller == Caller::Program(request))),
        }
    }
}
