//! One simulated process: the real dispatcher, commit loop and committer. A crash loses all of it.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::programs::Programs;
use crate::engine::RunInputs;
use crate::engine::commit_loop::{CommitLoop, Executor};
use crate::engine::committer::Committer;
use crate::engine::dispatch::{Dispatcher, Effect, Input, Need};
use crate::engine::event_buffer::CommitGroup;
use crate::stored::AttemptId;

pub struct Process {
    pub dispatcher: Dispatcher,
    pub commits: CommitLoop,
    pub inputs: RunInputs,
    pub need: Need,
    /// The group that the commit loop has submitted, which is not durable yet.
    pub submitted: Option<Box<CommitGroup>>,
    pub workers: FakeWorkers,
    pub committer: Committer,
}

#[derive(Default)]
pub struct FakeWorkers {
    /// The world carries these out one by one, and may crash between them.
    pub effects: Vec<Effect>,
    pub programs: Programs,
    /// By when they arrive, and then by the order in which they were made.
    reports: BTreeMap<(Timestamp, u64), Input>,
    reports_made: u64,
}

impl FakeWorkers {
    pub fn report_at(&mut self, at: Timestamp, input: Input) {
        self.reports_made += 1;
        self.reports.insert((at, self.reports_made), input);
    }

    pub fn next_arrival(&self) -> Option<Timestamp> {
        self.reports.keys().next().map(|(at, _)| *at)
    }

    pub fn take_report(&mut self) -> Option<(Timestamp, Input)> {
        self.reports.pop_first().map(|((at, _), input)| (at, input))
    }

    /// False if the call has ended.
    pub fn abandon(&mut self, attempt: AttemptId) -> bool {
        self.reports.extract_if(.., |_, input| matches!(input, Input::Exchange(id, _) if *id == attempt)).count() > 0
    }
}

impl Executor for FakeWorkers {
    fn execute(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    fn calls_in_flight(&self) -> usize {
        self.reports.values().filter(|input| matches!(input, Input::Exchange(..))).count()
    }
}
