//! One model as the simulator plays it: what it says, how long it takes and when it fails.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::answer::answer;
use super::answer_text::{BYTES_PER_TOKEN, UNREADABLE, tokens};
use super::judge::verdict;
use super::random::SeededRandom;
use super::request::ReceivedRequest;
use super::tool_calls::tool_calls;
use super::user::user_message;
use crate::chat::{FinishReason, Message, Part, Reply, Role, TokenLogprob};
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
    /// Requests that have just been given an error. Each succeeds when it is sent again.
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

    fn random(&self, request: &ReceivedRequest, use_for: &str) -> SeededRandom {
        SeededRandom::new([use_for, &self.name].into_iter().chain(request.turns.iter().map(|(_, text)| text.as_str())))
    }

    pub fn usual_latency(&self) -> Duration {
        self.model().simulate.latency.unwrap_or(DEFAULT_LATENCY)
    }

    pub fn latency(&self, request: &ReceivedRequest) -> Duration {
        self.usual_latency().mul_f64(self.random(request, "latency").spread())
    }

    pub fn fault(&self, request: &ReceivedRequest) -> Option<InjectedFault> {
        let mut random = self.random(request, "fault");
        let share = self.model().simulate.faults.as_ref().map_or_else(|| self.default_faults(), Exact::to_f64);
        // The first call goes alone, so a fault in it would hold up all the others.
        if self.calls.fetch_add(1, Ordering::Relaxed) == 0 || !random.chance(share) {
            return None;
        }
        let (request, mut faulted) = (random.number(), self.faulted.lock().unwrap_or_else(PoisonError::into_inner));
        let is_new = !faulted.remove(&request) && faulted.insert(request);
        is_new
            .then(|| random.pick(&[InjectedFault::RateLimited, InjectedFault::Overloaded, InjectedFault::ServerError]))
    }

    /// Errors that the campaign did not ask for must not change how a rehearsal ends, so there are none where a retry might not be allowed.
    fn default_faults(&self) -> f64 {
        let mut budgets =
            self.spec.phases.iter().filter_map(|phase| Some(&phase.work.as_ref()?.budget)).chain([&self.spec.budget]);
        if self.model().retries == 0 || budgets.any(|budget| budget.attempts.is_some()) { 0.0 } else { DEFAULT_FAULTS }
    }

    pub fn reply(&self, request: &ReceivedRequest, purpose: &CallPurpose) -> (Reply, Usage) {
        let (model, mut random) = (self.model(), self.random(request, "reply"));
        let (mut calls, mut text) = (Vec::new(), None);
        match purpose {
            CallPurpose::Answer => calls = tool_calls(request, &mut random),
            CallPurpose::Grade { grader, dimension } => text = self.judge(request, grader, *dimension, &mut random),
            CallPurpose::User { until } => text = Some(user_message(request, until.as_deref(), &mut random)),
        }
        let mut text = match text {
            None if calls.is_empty() => answer(&self.spec, &self.name, request, &mut random),
            text => text.unwrap_or_default(),
        };
        let limit = model.max_tokens;
        let wanted = tokens(&text) + calls.iter().map(|call| tokens(&call.name) + tokens(&call.arguments)).sum::<u64>();
        let finish = if wanted > limit {
            text.truncate(text.floor_char_boundary(limit as usize * BYTES_PER_TOKEN));
            calls.clear();
            FinishReason::Length
        } else if calls.is_empty() {
            FinishReason::Stop
        } else {
            FinishReason::ToolCall
        };
        let written = wanted.min(limit);
        let thought = if limit >= ROOM_TO_REASON { (180.0 * random.spread()) as u64 } else { 0 };
        let reasoning = thought.min(limit - written);
        let usage =
            Usage { input: request.input_tokens(model), output: written + reasoning, reasoning, ..Usage::default() };
        let logprobs = logprobs(model, &text, &mut random);
        let parts = match calls.first() {
            None => vec![Part::Text(text)],
            Some(first) => {
                let thought =
                    (reasoning > 0).then(|| Part::Reasoning(format!("`{}` should tell me this.", first.name)));
                thought.into_iter().chain(calls.into_iter().map(Part::ToolCall)).collect()
            }
        };
        let message = Message::of(Role::Assistant, parts);
        (Reply { message, finish, served: Some(self.served_name()), logprobs }, usage)
    }

    fn judge(
        &self,
        request: &ReceivedRequest,
        grader: &GraderName,
        dimension: Option<usize>,
        random: &mut SeededRandom,
    ) -> Option<String> {
        let Grader::Judge(judge) = self.spec.graders.get(grader)? else { return None };
        let rubric = self.spec.rubrics.get(&judge.rubric)?;
        if self.model().simulate.unreadable.contains(&(self.verdicts.fetch_add(1, Ordering::Relaxed) + 1)) {
            return Some(random.pick(&UNREADABLE).to_owned());
        }
        let asked = match dimension.filter(|index| *index < rubric.dimensions.len()) {
            _ if judge.versus.is_some() => AskedMarks::Pairwise,
            Some(index) => AskedMarks::Dimension(index),
            None => AskedMarks::All,
        };
        Some(verdict(self.model(), rubric, asked, &request.turns.last()?.1, random))
    }
}

/// A token for each word, if the model's `params` ask for log-probabilities.
fn logprobs(model: &Model, text: &str, random: &mut SeededRandom) -> Vec<TokenLogprob> {
    let is_set = |name: &str| model.params.get(name).is_some_and(|value| *value != false && !value.is_null());
    if !is_set("logprobs") && !is_set("top_logprobs") {
        return Vec::new();
    }
    let token = |word: &str| {
        let alone = TokenLogprob { token: word.to_owned(), logprob: -random.share(), top_logprobs: Vec::new() };
        TokenLogprob { top_logprobs: Vec::from_iter(is_set("top_logprobs").then(|| alone.clone())), ..alone }
    };
    text.split_inclusive(' ').map(token).collect()
}
