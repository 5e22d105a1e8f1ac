//! The programs of command arms and command graders, waiting and running.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use indexmap::IndexMap;

use crate::journal::StepId;
use crate::steps::{ProgramJob, UserProgramJob};
use crate::stored::ArmName;

/// Quick workers are handed this much work ahead, so that they do not stand idle while the journal is synced.
const WORK_AHEAD: Duration = Duration::from_millis(50);
const MOST_ITEMS_AHEAD: usize = 512;

pub struct ProgramQueue {
    limit: usize,
    waiting: VecDeque<(StepId, ProgramJob)>,
    running: BTreeMap<StepId, RunningProgram>,
    /// Each arm's workers have places of their own, apart from `limit`.
    workers: IndexMap<ArmName, WorkerLane>,
}

#[derive(Default)]
struct WorkerLane {
    places: usize,
    /// Calls cost money, so an item that may make some is not handed over before a worker is free.
    calls_models: bool,
    ahead: usize,
    running: usize,
    waiting: VecDeque<(StepId, ProgramJob)>,
}

impl WorkerLane {
    fn has_room(&self) -> bool {
        self.running < self.places + self.ahead
    }
}

pub struct RunningProgram {
    /// Whether a pause may have held up its calls.
    pub was_paused: bool,
    lane: Option<usize>,
}

impl ProgramQueue {
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: VecDeque::new(), running: BTreeMap::new(), workers: IndexMap::new() }
    }

    /// Graders go before arms, so that units end before others start.
    pub fn push(&mut self, step: StepId, job: ProgramJob) {
        if let ProgramJob::User(UserProgramJob { worker: Some(worker), meter, .. }) = &job {
            let lane = self.workers.entry(worker.arm.clone()).or_default();
            lane.places = worker.count as usize;
            lane.calls_models = meter.as_ref().is_some_and(|meter| !meter.models.is_empty());
            return lane.waiting.push_back((step, job));
        }
        let is_arm = matches!(&job, ProgramJob::User(job) if job.is_arm);
        if is_arm { self.waiting.push_back((step, job)) } else { self.waiting.push_front((step, job)) }
    }

    /// The next program to run, if there is room for it. It counts as running from now on.
    pub fn start_next(&mut self, is_paused: bool) -> Option<(StepId, ProgramJob)> {
        let lane = self.workers.values().position(|lane| lane.has_room() && !lane.waiting.is_empty());
        let (step, job) = match lane {
            Some(lane) => {
                self.workers[lane].running += 1;
                self.workers[lane].waiting.pop_front()?
            }
            None if self.has_room() => self.waiting.pop_front()?,
            None => return None,
        };
        self.running.insert(step, RunningProgram { was_paused: is_paused, lane });
        Some((step, job))
    }

    pub fn end(&mut self, step: StepId, took: Option<Duration>) -> Option<RunningProgram> {
        let program = self.running.remove(&step)?;
        if let Some(lane) = program.lane {
            let lane = &mut self.workers[lane];
            let each =
                took.filter(|_| !lane.calls_models).map_or(0, |took| WORK_AHEAD.as_micros() / took.as_micros().max(1));
            lane.ahead = (lane.places * each as usize).min(MOST_ITEMS_AHEAD);
            lane.running -= 1;
        }
        Some(program)
    }

    pub fn end_all(&mut self) -> impl Iterator<Item = StepId> + use<> {
        self.workers.values_mut().for_each(|lane| lane.running = 0);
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
        self.waiting.is_empty() && self.has_room()
    }

    /// The same, for an item of an arm with workers.
    pub fn are_workers_free(&self, arm: &ArmName) -> bool {
        self.workers.get(arm).is_none_or(|lane| lane.running + lane.waiting.len() < lane.places + lane.ahead)
    }

    fn has_room(&self) -> bool {
        self.running.len() - self.workers.values().map(|lane| lane.running).sum::<usize>() < self.limit
    }

    pub fn has_room_to_wait(&self) -> bool {
        self.waiting.len() < self.limit
    }
}
