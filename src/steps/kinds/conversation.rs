//! An answer that is a conversation: the model may call tools, and a script or a simulated user may reply to it.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::campaign::Item;
use crate::chat::{Answer, ChatRequest, FinishReason, Media, Message, Reply, Role, TokenLogprob, ToolDeclaration};
use crate::digest::{Digest, Hasher};
use crate::steps::attachments::attach;
use crate::steps::error::StepFault;
use crate::steps::inputs::StepInputs;
use crate::steps::keys::model_shape;
use crate::steps::output::{CallResult, ReplyStatus, StepOutput};
use crate::steps::simulated_user::{self, CompiledUser};
use crate::steps::step::{Action, ActionResult, CallBound, ModelCall, Progress, RemainingCalls, Stage, Step};
use crate::steps::tools::{MAX_CALLS_A_REPLY, McpSessions, Prepared, ToolJob, ToolOutcome, Toolset};
use crate::stored::{ArmTools, CallPurpose, ModelArm, Pin, Spec, Status, ToolStatus};

/// The plan's estimate takes each round of tools to return this much, unless `max_bytes` is less.
const USUAL_RESULT_BYTES: u64 = 1_000;
/// Covers the id, the name and the markup around one result.
const RESULT_OVERHEAD_BYTES: u64 = 256;

pub struct CompiledConversation {
    /// The hash of what shapes it beyond its model and its messages.
    shape: Digest,
    arm: ModelArm,
    /// `None` if it has no tools that can be run.
    toolset: Option<Toolset>,
    user: Option<CompiledUser>,
    /// The most calls for one user message.
    steps: u32,
    max_tokens: u64,
    user_max_tokens: u64,
}

impl CompiledConversation {
    pub fn new(arm: &ModelArm, spec: &Spec, pins: &[Pin]) -> Result<Self, StepFault> {
        let tools = arm.tool_names().iter().map(|name| &spec.tools[name]);
        let toolset = (!arm.tool_names().is_empty()).then(|| Toolset::new(tools, spec, pins)).transpose()?;
        let user_model = arm.user.as_ref().map(|user| &spec.models[&user.model]);
        let limits = arm.user.as_ref().map(|user| (&user.until, user.turns));
        let toolset_shape = toolset.as_ref().map(|toolset| toolset.shape);
        Ok(Self {
            shape: Digest::of_json(&(toolset_shape, arm.steps, user_model.map(model_shape), limits)),
            arm: arm.clone(),
            toolset,
            user: arm.user.as_ref().map(CompiledUser::new).transpose()?,
            steps: arm.steps.unwrap_or(1),
            max_tokens: spec.models[&arm.model].max_tokens,
            user_max_tokens: user_model.map_or(0, |model| model.max_tokens),
        })
    }

    /// The tools that the model is offered for an item.
    pub fn declarations(&self, item: &Item) -> Result<Arc<[ToolDeclaration]>, StepFault> {
        Ok(match (&self.toolset, &self.arm.tools) {
            (Some(toolset), _) => toolset.declarations.clone(),
            (None, Some(ArmTools::Declared { column })) => item.tools(column).map_err(StepFault::Column)?.into(),
            (None, _) => Arc::default(),
        })
    }
}

struct Conversation {
    compiled: Arc<CompiledConversation>,
    item: Item,
    /// The next request to the model. Its messages are the transcript so far.
    request: ChatRequest,
    /// How many messages the arm opened with.
    opening: usize,
    /// The scripted user messages that have yet to be sent.
    script: VecDeque<String>,
    /// A message with the attachments that wait for the first user message, if there are any.
    unsent: ChatRequest,
    user: UserState,
    waiting: WaitingFor,
    /// How many more times the model may be called for the current user message.
    steps_left: u32,
    sessions: McpSessions,
    /// Those of the model's last reply.
    logprobs: Vec<TokenLogprob>,
    was_cut: bool,
    ran_out_of_steps: bool,
}

#[derive(Default)]
struct UserState {
    request: ChatRequest,
    /// How many of the transcript's messages are in `request`.
    shown: usize,
    turns_left: u32,
}

enum WaitingFor {
    Model,
    User,
    /// `outcomes` has a place for each call of the last reply, and `jobs` are those that have none yet.
    Tools {
        jobs: Vec<ToolJob>,
        outcomes: Vec<Option<ToolOutcome>>,
    },
}

/// Whether an arm's opening ends with something for its model to reply to.
pub fn awaits_reply(opening: &ChatRequest) -> bool {
    opening.messages.last().is_some_and(|last| matches!(last.role, Role::User | Role::Tool))
}

/// `attached` go with the first user message after the opening.
pub fn start(
    compiled: &Arc<CompiledConversation>,
    opening: ChatRequest,
    attached: Vec<Media>,
    inputs: &StepInputs,
    key: &mut Hasher,
) -> Result<Stage, StepFault> {
    let item = inputs.item.item.clone();
    let script = compiled.arm.turns.as_ref().map(|column| item.turns(column)).transpose().map_err(StepFault::Column)?;
    let mut user = UserState::default();
    if let Some(compiled) = &compiled.user {
        (user.request, user.turns_left) = (compiled.opening(&inputs.item, inputs.rendering)?, compiled.user.turns);
    }
    let tools = compiled.declarations(&item)?;
    // A tool is given the whole item.
    key.field(compiled.shape.0)
        .field(Digest::of_json(&(&tools, &script, compiled.toolset.as_ref().map(|_| item.json()))).0);
    user.request.hash_into(key);

    let mut unsent = ChatRequest::default();
    attach(&mut unsent.messages, &attached);
    unsent.hash_into(key);

    let awaits_reply = awaits_reply(&opening);
    let mut conversation = Conversation {
        compiled: compiled.clone(),
        item,
        opening: opening.messages.len(),
        request: ChatRequest { tools, ..opening },
        script: script.unwrap_or_default().into(),
        unsent,
        user,
        waiting: WaitingFor::Model,
        steps_left: compiled.steps,
        logprobs: Vec::new(),
        was_cut: false,
        sessions: McpSessions::default(),
        ran_out_of_steps: false,
    };
    if awaits_reply || !conversation.has_more_turns() {
        conversation.ask_model();
    } else {
        conversation.next_turn();
    }
    Ok(Stage::waiting(conversation))
}

impl Conversation {
    fn has_more_turns(&self) -> bool {
        !self.script.is_empty() || self.user.turns_left > 0
    }

    fn ask_model(&mut self) {
        self.request.extends = self.request.continues;
        self.request.continues = self.steps_left > 1 || self.has_more_turns();
        self.waiting = WaitingFor::Model;
    }

    fn add_user_message(&mut self, text: String) {
        let mut message = self.unsent.messages.pop().unwrap_or_else(|| Message::of(Role::User, Vec::new()));
        message.push_text(&text);
        self.request.messages.push(message);
        self.steps_left = self.compiled.steps;
        self.ask_model();
    }

    fn next_turn(&mut self) {
        if let Some(text) = self.script.pop_front() {
            return self.add_user_message(text);
        }
        simulated_user::show(&mut self.user.request, &self.request.messages[self.user.shown..]);
        self.user.shown = self.request.messages.len();
        self.user.request.extends = self.user.request.continues;
        self.user.request.continues = self.user.turns_left > 1;
        self.waiting = WaitingFor::User;
    }

    fn on_model_reply(&mut self, reply: &Reply) -> Option<StepOutput> {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.logprobs = reply.logprobs.clone();
        let is_cut = reply.finish == FinishReason::Length;
        self.was_cut |= is_cut;
        // The last call of a cut reply may lack some of its arguments, and others may be missing altogether.
        let message = if is_cut { reply.message.clone().without_tool_calls() } else { reply.message.clone() };
        let calls_tools = message.tool_calls().next().is_some();
        self.request.messages.push(message);
        let calls = reply.message.tool_calls().filter(|_| calls_tools);

        if let Some(toolset) = self.compiled.toolset.as_ref().filter(|_| calls_tools && self.steps_left > 0) {
            let (mut jobs, mut outcomes) = (Vec::new(), Vec::new());
            for (index, call) in (0..).zip(calls) {
                outcomes.push(
                    match toolset.prepare(
                        index,
                        call,
                        &self.item,
                        &self.request.messages[self.opening..],
                        &self.sessions,
                    ) {
                        Prepared::Done(outcome) => Some(outcome),
                        Prepared::Job(job) => {
                            jobs.push(job);
                            None
                        }
                    },
                );
            }
            self.waiting = WaitingFor::Tools { jobs, outcomes };
            return self.finish_tools();
        }
        self.ran_out_of_steps |= calls_tools && self.compiled.toolset.is_some();
        if !self.has_more_turns() {
            return Some(self.answer());
        }
        // Providers refuse a conversation that goes on past a call without a result.
        let not_run = ToolOutcome::error("this call was not run").text;
        self.request.messages.extend(calls.map(|call| Message::tool_result(call, &*not_run, true)));
        self.next_turn();
        None
    }

    /// Once every call of the last reply has an outcome, adds them in the order of the calls.
    fn finish_tools(&mut self) -> Option<StepOutput> {
        let WaitingFor::Tools { jobs, outcomes } = &mut self.waiting else { return None };
        if !jobs.is_empty() {
            return None;
        }
        let mut results = Vec::with_capacity(outcomes.len());
        let calls = self.request.messages.last().into_iter().flat_map(Message::tool_calls);
        for (call, ToolOutcome { status, text }) in calls.zip(std::mem::take(outcomes).into_iter().flatten()) {
            if status.fails_step() {
                return Some(StepOutput::failed(format_args!("the tool `{}` failed: {text}", call.name)));
            }
            results.push(Message::tool_result(call, text, status == ToolStatus::Error));
        }
        self.request.messages.extend(results);
        self.ask_model();
        None
    }

    fn on_user_reply(&mut self, reply: &Reply) -> Option<StepOutput> {
        self.user.turns_left -= 1;
        let text = reply.text();
        if self.compiled.user.as_ref().is_some_and(|user| user.ends_conversation(&text)) {
            return Some(self.answer());
        }
        self.add_user_message(text.into_owned());
        None
    }

    /// The result of a conversation that has come to its end.
    fn answer(&self) -> StepOutput {
        let mut said = self.request.messages[self.opening..].iter();
        let Some(last) = said.rfind(|message| message.role == Role::Assistant) else {
            return StepOutput::failed("the simulated user ended the conversation before the model had replied");
        };
        let mut output = StepOutput::ok(last.text().into_owned());
        (output.end.cut, output.end.out_of_steps) = (self.was_cut, self.ran_out_of_steps);
        output
    }

    /// The most bytes that one round of tools adds, and the plan's estimate of them.
    fn round_bytes(&self) -> (u64, u64) {
        let each = self.compiled.toolset.as_ref().map_or(0, Toolset::max_bytes) as u64;
        let calls = self.compiled.max_tokens.min(MAX_CALLS_A_REPLY.into());
        (calls * (each + RESULT_OVERHEAD_BYTES), each.min(USUAL_RESULT_BYTES))
    }
}

/// A reply that has no text can still be used if it calls tools.
fn usable(result: &CallResult) -> Result<&Reply, ReplyStatus> {
    match (result.usable(), result) {
        (Err(unusable), CallResult::Reply(reply))
            if unusable.status == Status::Empty && reply.message.tool_calls().next().is_some() =>
        {
            Ok(reply)
        }
        (usable, _) => usable,
    }
}

/// What went wrong with the simulated user is not held against the arm's model as a refusal or an empty answer.
fn user_failure(ReplyStatus { status, cause }: &ReplyStatus) -> StepOutput {
    let status = if *status == Status::Mismatched { *status } else { Status::Failed };
    let cause = cause.as_deref().unwrap_or_default();
    StepOutput::missing(ReplyStatus::bad(status, format_args!("the simulated user gave no message: {cause}")))
}

impl Step for Conversation {
    fn action(&self) -> Action<'_> {
        match (&self.waiting, &self.compiled.arm.user) {
            (WaitingFor::Tools { jobs, .. }, _) => Action::Tools(jobs),
            (WaitingFor::User, Some(user)) => {
                let purpose = CallPurpose::User { until: user.until.clone() };
                Action::Call(ModelCall { model: &user.model, prompt: &self.user.request, purpose })
            }
            _ => {
                let model = &self.compiled.arm.model;
                Action::Call(ModelCall { model, prompt: &self.request, purpose: CallPurpose::Answer })
            }
        }
    }

    fn resume(&mut self, result: ActionResult<'_>) -> Progress {
        let (reply, output) = match (result, &mut self.waiting) {
            (ActionResult::Call(result), WaitingFor::Model) => match usable(result) {
                Ok(reply) => (ReplyStatus::OK, self.on_model_reply(reply)),
                Err(unusable) => (unusable.clone(), Some(StepOutput::missing(unusable))),
            },
            (ActionResult::Call(result), WaitingFor::User) => match result.usable() {
                Ok(reply) => (ReplyStatus::OK, self.on_user_reply(reply)),
                Err(unusable) => (unusable.clone(), Some(user_failure(&unusable))),
            },
            (ActionResult::Tool(index, outcome), WaitingFor::Tools { jobs, outcomes }) => {
                if let Some(position) = jobs.iter().position(|job| job.index == index) {
                    jobs.remove(position).note_ended(&outcome);
                    outcomes[index as usize] = Some(outcome);
                }
                (ReplyStatus::OK, self.finish_tools())
            }
            _ => return Progress::CONTINUE,
        };
        let output = output.map(|mut output| {
            output.end.model = Some(self.compiled.arm.model.clone());
            let (transcript, logprobs) =
                (std::mem::take(&mut self.request.messages), std::mem::take(&mut self.logprobs));
            output.with_details(Answer { transcript, opening: self.opening, logprobs, ..Answer::default() })
        });
        Progress { reply, output }
    }

    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault> {
        let (compiled, (most, usual)) = (&*self.compiled, self.round_bytes());
        let model = &compiled.arm.model;
        // A call that is not run gets a short error in place of a result, which counts as a second copy of the call.
        let reply_copies = 1 + u64::from(compiled.toolset.is_some());
        let attaching = if self.unsent.messages.is_empty() { &self.request } else { &self.unsent };
        let mut to_model = CallBound { reply_copies, attaching, ..CallBound::new(model, &self.request) };
        let mut to_user = compiled.arm.user.as_ref().map(|user| CallBound::new(&user.model, &self.user.request));
        for unseen in self.request.messages[self.user.shown..].iter().filter(|message| message.role != Role::System) {
            let bytes = unseen.text().len() as u64;
            to_user.iter_mut().for_each(|to_user| to_user.add_message(bytes, bytes));
        }
        if matches!(self.waiting, WaitingFor::Tools { .. }) {
            to_model.add_message(most, usual);
        }
        let (mut script, mut user_turns) = (self.script.iter(), self.user.turns_left);
        let mut steps = if matches!(self.waiting, WaitingFor::User) { 0 } else { self.steps_left };
        let mut calls = Vec::new();
        loop {
            for step in 0..steps {
                // The model may do without tools, and the user may stop at once.
                calls.push(CallBound { is_likely: step == 0 && user_turns == self.user.turns_left, ..to_model });
                to_model.add_reply(model, compiled.max_tokens);
                if step + 1 < steps {
                    to_model.add_message(most, usual);
                }
            }
            to_user.iter_mut().filter(|_| steps > 0).for_each(|to_user| to_user.add_reply(model, compiled.max_tokens));
            if let Some(bytes) = script.next().map(|text| text.len() as u64) {
                to_user.iter_mut().chain([&mut to_model]).for_each(|call| call.add_message(bytes, bytes));
            } else if let Some(to_user) = to_user.as_mut().filter(|_| user_turns > 0) {
                calls.push(CallBound { is_likely: user_turns == self.user.turns_left, ..*to_user });
                to_model.add_reply(to_user.model, compiled.user_max_tokens);
                to_user.add_reply(to_user.model, compiled.user_max_tokens);
                user_turns -= 1;
            } else {
                return Ok(RemainingCalls::Bounded(calls));
            }
            steps = compiled.steps;
        }
    }
}
