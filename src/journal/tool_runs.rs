//! Where the journal holds the results of tools.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::stored::{AttemptId, Seq, ToolCallId};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRuns(BTreeSet<(AttemptId, u32, Seq)>);

impl ToolRuns {
    pub(super) fn add(&mut self, call: ToolCallId, event: Seq) {
        self.0.insert((call.attempt, call.index, event));
    }

    /// The `ToolRan` events of a call, newest first. It has several if the tool failed or was amended.
    pub fn of(&self, ToolCallId { attempt, index }: ToolCallId) -> impl Iterator<Item = Seq> {
        let events = (attempt, index, Seq::after(0))..=(attempt, index, Seq::after(usize::MAX));
        self.0.range(events).rev().map(|(.., event)| *event)
    }
}
