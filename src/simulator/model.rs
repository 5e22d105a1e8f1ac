//! One model as the simulator plays it: what it says, how long it takes and when it fails.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::answer::answer;
use super::answer_text::UNREADABLE;
use super::judge::verdict;
use super::random::SeededRandom;
use super::wire::turn_text;
use super::wire::{BYTES_PER_TOKEN, ReceivedRequest, SimulatedReply, tokens};
use crate::exact::Exact;
use crate::grade::AskedMarks;
use crate::stored::{CallPurpose, Grader, GraderName, Model, ModelName, Spec, Usage};

const DEFAULT_LATENCY: Duration = Duration::from_millis(10);
const DEFAULT_FAULTS: f64 = 0.005;
/// A model with at least this much room is taken for one that reasons before it answers.
const ROOM_TO_REASON: u64 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum InjectedFault {
    RateLimited,
    Overloaded,
    ServerError,
}

pub(super) struct SimulatedModel {
    spec: Arc<Spec>,
    name: ModelName,
    calls: AtomicU64,
    verdicts: AtomicU64,
    /// Requests that have just met a fault, which will have passed when they come again.
    faulted: Mutex<HashSet<u64>>,
}

impl SimulatedModel {
    pub fn new(spec: Arc<Spec>, name: ModelName) -> Self {
        Self { spec, name, calls: AtomicU64::new(0), verdicts: AtomicU64::new(0), faulted: Mutex::default() }
    }

    pub fn model(&self) -> &Model {
        &self.spec.models[&self.name]
    }

    /// The model's id, or a name that fits its `serves`.
    pub fn served_name(&self) -> String {
        let Model { id, serves, .. } = self.model();
        let fits = |glob: &&String| glob::Pattern::new(glob).is_ok_and(|pattern| pattern.matches(id));
        let Some(glob) = serves.as_ref().filter(|glob| !fits(glob)) else { return id.clone() };
        let mut parts = glob.split('[');
        let start = parts.next().unwrap_or_default().to_owned();
        let name = parts.filter_map(|part| part.split_once(']')).fold(start, |name, (class, rest)| {
            format!("{name}{}{rest}", class.chars().next().filter(|first| *first != '!').unwrap_or('_'))
        });
        name.replace('*', "").replace('?', "0")
    }

    fn dice(&self, heard: &ReceivedRequest, use_for: &str) -> SeededRandom {
        SeededRandom::new([use_for, &self.name].into_iter().chain(heard.turns.iter().map(turn_text)))
    }

    pub fn usual_latency(&self) -> Duration {
        self.model().simulate.latency.unwrap_or(DEFAULT_LATENCY)
    }

    pub fn latency(&self, heard: &ReceivedRequest) -> Duration {
        self.usual_latency().mul_f64(self.dice(heard, "latency").spread())
    }

    pub fn fault(&self, heard: &ReceivedRequest) -> Option<InjectedFault> {
        let mut dice = self.dice(heard, "fault");
        let share = self.model().simulate.faults.as_ref().map_or_else(|| self.default_faults(), Exact::to_f64);
        // The first call goes alone, so a fault in it would hold up all the others.
        if self.calls.fetch_add(1, Ordering::Relaxed) == 0 || !dice.chance(share) {
            return None;
        }
        let (request, mut faulted) = (dice.number(), self.faulted.lock().unwrap_or_else(PoisonError::into_inner));
        let is_new = !faulted.remove(&request) && faulted.insert(request);
        is_new.then(|| dice.pick(&[InjectedFault::RateLimited, InjectedFault::Overloaded, InjectedFault::ServerError]))
    }

    /// Unasked faults must not change how a rehearsal ends, so there are none where a retry might not be allowed.
    fn default_faults(&self) -> f64 {
        let mut budgets =
            self.spec.phases.iter().filter_map(|phase| Some(&phase.work.as_ref()?.budget)).chain([&self.spec.budget]);
        if self.model().retries == 0 || budgets.any(|budget| budget.attempts.is_some()) { 0.0 } else { DEFAULT_FAULTS }
    }

    pub fn say(&self, heard: &ReceivedRequest, purpose: &CallPurpose) -> SimulatedReply {
        let mut dice = self.dice(heard, "reply");
        let judged = match purpose {
            CallPurpose::Answer => None,
            CallPurpose::Grade { grader, dimension } => self.judge(heard, grader, *dimension, &mut dice),
        };
        let mut text = judged.unwrap_or_else(|| answer(&self.spec, &self.name, heard, &mut dice));
        let limit = self.model().max_tokens;
        let cut = tokens(&text) > limit;
        if cut {
            text.truncate(text.floor_char_boundary(limit as usize * BYTES_PER_TOKEN));
        }
        let thought = if limit >= ROOM_TO_REASON { (180.0 * dice.spread()) as u64 } else { 0 };
        let reasoning = thought.min(limit - tokens(&text));
        let usage =
            Usage { input: heard.input_tokens(), output: tokens(&text) + reasoning, reasoning, ..Usage::default() };
        SimulatedReply { model: self.served_name(), text, cut, usage }
    }

    fn judge(
        &self,
        heard: &ReceivedRequest,
        grader: &GraderName,
        dimension: Option<usize>,
        dice: &mut SeededRandom,
    ) -> Option<String> {
        let Grader::Judge(judge) = self.spec.graders.get(grader)? else { return None };
        let rubric = self.spec.rubrics.get(&judge.rubric)?;
        if self.model().simulate.unreadable.contains(&(self.verdicts.fetch_add(1, Ordering::Relaxed) + 1)) {
            return Some(dice.pick(&UNREADABLE).to_owned());
        }
        let asked = match dimension.filter(|index| *index < rubric.dimensions.len()) {
            _ if judge.versus.is_some() => AskedMarks::Pairwise,
            Some(index) => AskedMarks::Dimension(index),
            None => AskedMarks::All,
        };
        Some(verdict(self.model(), rubric, asked, &heard.turns.last()?.text(), dice))
    }
}
