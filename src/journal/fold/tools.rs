//! The results of tools.

use super::{Checked, require};
use crate::journal::RunState;
use crate::stored::{Seq, ToolRun};

impl RunState {
    pub(super) fn record_tool_run(&mut self, seq: Seq, run: &ToolRun) -> Checked {
        let reply = self.calls.get(run.call.attempt).and_then(|attempt| attempt.end);
        require(reply.is_some_and(|end| end.is_final && end.failure.is_none()), "runs a tool that no reply asked for")?;
        self.calls.tool_runs.add(run, seq);
        Ok(())
    }
}
