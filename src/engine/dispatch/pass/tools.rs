//! Starting the tools that a model has called, and recording their results.
//!
//! A tool may change something outside the run, so one that has started is left to finish, as a call in flight is.

use super::Pass;
use crate::engine::dispatch::context::{DispatchContext, Stop};
use crate::engine::dispatch::effect::Effect;
use crate::engine::dispatch::tool_queue::ToolRound;
use crate::engine::error::RunError;
use crate::engine::event_buffer::EventBuffer;
use crate::steps::ToolOutcome;
use crate::stored::{Event, Halt, HaltReason, ToolCallId, ToolRun, ToolStatus};

impl Pass {
    pub(super) fn start_tools(&mut self, cx: &mut DispatchContext) {
        let state = &cx.buffer.state;
        while let Some(ToolRound { step, reply, jobs }) = self.scheduler.tools.start_next() {
            for job in jobs {
                let call = ToolCallId { attempt: reply, index: job.index };
                cx.effects.push(Effect::RunTool { call, step: state.grid.name(step), job });
            }
        }
        if self.scheduler.tools.any_running() && !state.paused && !state.phases[self.phase].is_running() {
            cx.buffer.emit(Event::Continued);
        }
    }

    /// The steps stay pending, and a later pass runs the tools again.
    pub(super) fn kill_tools_if_stopping(&mut self, cx: &mut DispatchContext) {
        if cx.stop == Stop::Now {
            cx.effects.extend(self.scheduler.tools.end_all().map(Effect::KillTool));
        }
    }

    /// Answers [`Effect::RunTool`]. With no `outcome`, the step stays pending and the next pass runs the tool.
    pub fn on_tool_ended(
        &mut self,
        cx: &mut DispatchContext,
        call: ToolCallId,
        outcome: Option<ToolOutcome>,
    ) -> Result<(), RunError> {
        let Some((step, job)) = self.scheduler.tools.end(call) else { return Ok(()) };
        match outcome {
            Some(outcome) => {
                // The hold of the model's next call comes after this event, so the result is durable before it is sent.
                let run = ToolRun { call, name: job.request.name, key: job.key, status: outcome.status };
                cx.buffer.emit_with(Event::ToolRan(Box::new(run)), outcome.text.clone());
                if outcome.status == ToolStatus::Restarted {
                    self.halt_for_restart(cx.buffer, &outcome.text);
                }
                self.steps.on_tool_result(cx, step, call.index, outcome)?;
            }
            None => drop(self.steps.suspend(cx.buffer, step)),
        }
        self.apply_step_updates(cx.buffer);
        Ok(())
    }

    /// Clearing a halt asks again for the failed steps. Without one, a stop alone could cost a run its verdict.
    fn halt_for_restart(&self, buffer: &mut EventBuffer, cause: &str) {
        let reason = HaltReason::ToolRestarted;
        if !buffer.state.is_exploratory() && !buffer.state.phases[self.phase].waived.contains(&reason) {
            let message = format!(
                "A conversation cannot go on: {cause}. Then use `holdpoint amend`. Or waive this halt, and such \
                 conversations are missing."
            );
            buffer.halt(Halt { reason, subject: None, message, calls: Vec::new() });
        }
    }
}
