//! Serving steps the results that are on record, so that none is bought twice.

use super::{RunningStep, StepDriver};
use crate::digest::Digest;
use crate::engine::dispatch::call::PendingCall;
use crate::engine::dispatch::context::DispatchContext;
use crate::engine::dispatch::step_jobs::{ReadyStep, StepBuilder};
use crate::engine::dispatch::unit::UnitIndex;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::{Attempt, Replay, Spare, StepId};
use crate::provider::Exchange;
use crate::steps::{Action, JournalResults, recorded_answers, recorded_exchange, restore_step};
use crate::stored::{AttemptId, CallFailure, Event};

/// Has a step take over a recorded result that it was served, if that was another step's.
fn take_over(buffer: &mut EventBuffer, step: StepId, attempt: AttemptId) {
    if buffer.state.calls.get(attempt).is_some_and(|call| call.step != step) {
        buffer.emit(Event::Reused { attempt, step: buffer.state.grid.name(step) });
    }
}

impl StepDriver {
    pub fn has_steps_to_restore(&self) -> bool {
        !self.restoring.is_empty()
    }

    pub(super) fn restore_or_act(
        &mut self,
        buffer: &mut EventBuffer,
        (unit, step): (UnitIndex, StepId),
        replay: Replay,
        ready: ReadyStep,
    ) {
        let may_be_recorded = match ready.active.action() {
            // A program is served its recorded replies as it asks for them.
            Some(Action::Program(_) | Action::Review) | None => false,
            Some(_) => {
                let has_spare = |call: &PendingCall| self.spare.as_ref().is_some_and(|spare| spare.has(call.key));
                !replay.is_empty() || ready.call.as_ref().is_some_and(has_spare)
            }
        };
        if may_be_recorded {
            self.restoring.push_back((unit, step, replay, ready));
        } else {
            self.act(buffer, (unit, step), replay, ready);
        }
    }

    /// Serves recorded results to the steps that may have some. This reads the journal, and searches and renders for
    /// each result, so it is for a long turn.
    pub fn restore_steps(&mut self, cx: &mut DispatchContext) -> Result<(), RunError> {
        while let Some((unit, step, mut replay, mut ready)) = self.restoring.pop_front() {
            let (state, reader, known) = (&cx.buffer.state, cx.reader, ready.active.attempts.len());
            // No reply may be taken over past a halt. The step stays pending.
            if state.open_phase().is_none() {
                continue;
            }
            let mut recorded =
                JournalResults { state, reader, replay: &mut replay, spare: self.spare.get_or_insert_default() };
            ready.active.catch_up(&self.builder.campaign.compiled, &mut recorded)?;
            ready.active.attempts[known..].iter().for_each(|attempt| take_over(cx.buffer, step, *attempt));
            self.act(cx.buffer, (unit, step), replay, self.builder.encode(step, ready.active));
            self.begin_grades(cx, step.item)?;
        }
        Ok(())
    }

    /// The recorded reply to a request that a step's program has made before, if there is one.
    pub fn replay_for_program(
        &mut self,
        cx: &mut DispatchContext,
        step: StepId,
        key: Digest,
    ) -> Result<Option<(Exchange, Option<CallFailure>)>, RunError> {
        let Some((_, running)) = self.steps.get_mut(&step) else { return Ok(None) };
        let recorded = running.replay.take(key, self.spare.get_or_insert_default(), (&cx.buffer.state, cx.reader))?;
        let Some(attempt) = recorded else { return Ok(None) };
        take_over(cx.buffer, step, attempt);
        running.note_attempt(attempt);
        let (exchange, result) = recorded_exchange(&cx.buffer.state, cx.reader, attempt)?;
        Ok(Some((exchange, result.err())))
    }

    /// How many retries the journal has of a call that is in a batch.
    pub fn retries_used(cx: &DispatchContext, call: &Attempt) -> Result<u32, RunError> {
        Ok(match cx.reader.event(call.held)? {
            Event::Held(held) => Replay::load(&cx.buffer.state, cx.reader, call.step)?.take_retries(held.key),
            _ => 0,
        })
    }

    /// The step of a call in a batch, as it stood when the call was held. Hand it to [`StepDriver::record_end`].
    pub fn restore(&mut self, cx: &DispatchContext, call: &Attempt) -> Result<Option<RunningStep>, RunError> {
        let (state, reader, step) = (&cx.buffer.state, cx.reader, call.step);
        let Some(answers) = recorded_answers(state, reader, step)? else { return Ok(None) };
        self.vectors.examine(state, reader, call.phase.into())?;
        let builder =
            StepBuilder { phase: call.phase.into(), embeddings: self.vectors.embeddings(), ..self.builder.clone() };
        let name = state.grid.name(step);
        let context = builder.item(&name.dataset, state.grid.position_of(step))?;
        let inputs = builder.campaign.inputs(name, context, answers)?;
        let mut replay = Replay::load(state, reader, step)?;
        let mut recorded = JournalResults { state, reader, replay: &mut replay, spare: &mut Spare::default() };
        let active = restore_step(&builder.campaign.compiled, &inputs, &mut recorded)?;
        Ok(Some(RunningStep { active, replay }))
    }
}
