//! The tools that steps have asked for, waiting and running.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::journal::StepId;
use crate::steps::ToolJob;
use crate::stored::{AttemptId, ToolCallId};

/// The calls of one reply, which start together.
pub struct ToolRound {
    pub step: StepId,
    pub reply: AttemptId,
    pub jobs: Vec<ToolJob>,
}

pub struct ToolQueue {
    /// No round starts while this many tools are running.
    limit: usize,
    waiting: VecDeque<ToolRound>,
    running: HashMap<ToolCallId, (StepId, ToolJob)>,
}

impl ToolQueue {
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: VecDeque::new(), running: HashMap::default() }
    }

    pub fn push(&mut self, round: ToolRound) {
        self.waiting.push_back(round);
    }

    /// The next round to run, if there is room for it. Its tools count as running from now on.
    pub fn start_next(&mut self) -> Option<ToolRound> {
        let has_room = self.running.len() < self.limit;
        let round = self.waiting.pop_front_if(|_| has_room)?;
        for job in &round.jobs {
            self.running.insert(ToolCallId { attempt: round.reply, index: job.index }, (round.step, job.clone()));
        }
        Some(round)
    }

    pub fn end(&mut self, call: ToolCallId) -> Option<(StepId, ToolJob)> {
        self.running.remove(&call)
    }

    pub fn end_all(&mut self) -> impl Iterator<Item = ToolCallId> + use<> {
        std::mem::take(&mut self.running).into_keys()
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn has_room_to_wait(&self) -> bool {
        self.waiting.len() < self.limit
    }
}
