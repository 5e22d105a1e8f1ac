//! The programs of command arms and command graders, waiting and running.

use std::collections::{BTreeMap, VecDeque};

use crate::journal::StepId;
use crate::steps::ProgramJob;

pub struct ProgramQueue {
    limit: usize,
    waiting: VecDeque<(StepId, ProgramJob)>,
    running: BTreeMap<StepId, RunningProgram>,
}

pub struct RunningProgram {
    /// Whether a pause may have held up its calls.
    pub was_paused: bool,
}

impl ProgramQueue {
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: VecDeque::new(), running: BTreeMap::new() }
    }

    /// Graders go before arms, so that units end before others start.
    pub fn push(&mut self, step: StepId, job: ProgramJob) {
        let is_arm = matches!(&job, ProgramJob::User(job) if job.is_arm);
        if is_arm { self.waiting.push_back((step, job)) } else { self.waiting.push_front((step, job)) }
    }

    /// The next program to run, if there is room for it. It counts as running from now on.
    pub fn start_next(&mut self, is_paused: bool) -> Option<(StepId, ProgramJob)> {
        let has_room = self.running.len() < self.limit;
        let (step, job) = self.waiting.pop_front_if(|_| has_room)?;
        self.running.insert(step, RunningProgram { was_paused: is_paused });
        Some((step, job))
    }

    pub fn end(&mut self, step: StepId) -> Option<RunningProgram> {
        self.running.remove(&step)
    }

    pub fn end_all(&mut self) -> impl Iterator<Item = StepId> + use<> {
        std::mem::take(&mut self.running).into_keys()
    }

    pub fn note_pause(&mut self) {
        self.running.values_mut().for_each(|program| program.was_paused = true);
    }

    pub fn is_running(&self, step: StepId) -> bool {
        self.running.contains_key(&step)
    }

    pub fn any_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Whether another program would start at once.
    pub fn is_free(&self) -> bool {
        self.waiting.is_empty() && self.running.len() < self.limit
    }

    pub fn has_room_to_wait(&self) -> bool {
        self.waiting.len() < self.limit
    }
}
