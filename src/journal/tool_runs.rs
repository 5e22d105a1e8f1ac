//! Where the journal holds the results of tools.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::stored::{AttemptId, Seq, ToolCallId, ToolRun, ToolStatus};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolRuns {
    events: BTreeSet<(AttemptId, u32, Seq)>,
    by_tool: BTreeMap<String, ResultCounts>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct ResultCounts {
    ok: u64,
    errors: u64,
}

impl ToolRuns {
    pub(super) fn add(&mut self, run: &ToolRun, event: Seq) {
        self.events.insert((run.call.attempt, run.call.index, event));
        let counts = self.by_tool.entry(run.name.clone()).or_default();
        counts.ok += u64::from(run.status == ToolStatus::Ok);
        counts.errors += u64::from(run.status == ToolStatus::Error);
    }

    /// Each tool that has never worked, with how many errors it gave the model.
    pub fn only_erred(&self) -> impl Iterator<Item = (&str, u64)> {
        self.by_tool.iter().filter(|(_, counts)| counts.ok == 0).map(|(name, counts)| (name.as_str(), counts.errors))
    }

    /// The `ToolRan` events of a call, newest first. It has several if the tool failed or was amended.
    pub fn of(&self, ToolCallId { attempt, index }: ToolCallId) -> impl Iterator<Item = Seq> {
        let events = (attempt, index, Seq::after(0))..=(attempt, index, Seq::after(usize::MAX));
        self.events.range(events).rev().map(|(.., event)| *event)
    }
}
