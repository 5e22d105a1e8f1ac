//! The interface of a step: a state machine that does no I/O.
//!
//! A step asks for an action and is resumed with the result. The journal records both, and the same results always
//! lead to the same actions, so a step can be restored after a crash by giving it the recorded results.

use super::error::StepFault;
use super::output::{CallResult, ReplyStatus, StepOutput};
use super::process::ProgramFailure;
use super::tools::{ToolJob, ToolOutcome};
use crate::chat::ChatRequest;
use crate::stored::{ArmName, CallPurpose, ModelName, Program};

pub trait Step: Send {
    /// What it is waiting for.
    fn action(&self) -> Action<'_>;

    /// Takes the result of that action. It should be quick, since a reply is recorded only after this.
    fn resume(&mut self, result: ActionResult<'_>) -> Progress;

    /// Does the slow work that a call's result left, such as a search, before the next [`Step::action`]. Gives the
    /// step's output if that work ends it.
    fn prepare(&mut self) -> Option<StepOutput> {
        None
    }

    /// The model calls that it may still make, for the plan.
    fn remaining_calls(&self) -> Result<RemainingCalls<'_>, StepFault>;
}

pub enum Action<'a> {
    Call(ModelCall<'a>),
    /// They run side by side, and the step is resumed with each result as it comes.
    Tools(&'a [ToolJob]),
    Program(&'a ProgramJob),
    /// A person grades it in `review`.
    Review,
}

pub struct ModelCall<'a> {
    pub model: &'a ModelName,
    pub prompt: &'a ChatRequest,
    pub purpose: CallPurpose,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ProgramJob {
    User(UserProgramJob),
    Sandboxed(Box<crate::sandbox::Job>),
}

/// One run of a user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UserProgramJob {
    pub program: Program,
    pub stdin: Vec<u8>,
    /// Whether it gives an answer, and not a grade.
    pub is_arm: bool,
    /// `None` if it is not pointed at the meter.
    pub meter: Option<MeterAccess>,
    /// Set if it goes to a program that stays running.
    pub worker: Option<WorkerPlaces>,
}

/// The workers of an arm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerPlaces {
    pub arm: ArmName,
    pub count: u32,
}

/// What a program may ask of the meter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MeterAccess {
    pub models: Vec<ModelName>,
    /// The input tokens held for each image. Without it, images are refused.
    pub image_tokens: Option<u64>,
}

pub enum ActionResult<'a> {
    Call(&'a CallResult),
    /// The outcome of the job with this `index`.
    Tool(u32, ToolOutcome),
    /// What the program printed, or why it failed.
    Program(Result<String, ProgramFailure>),
}

/// What a step made of a result.
pub struct Progress {
    /// Whether the result could be used. It is recorded with the call, and monitors count it.
    pub reply: ReplyStatus,
    /// Set if the step has ended.
    pub output: Option<StepOutput>,
}

impl Progress {
    pub const CONTINUE: Self = Self { reply: ReplyStatus::OK, output: None };

    pub fn done(output: StepOutput) -> Self {
        Self { reply: output.status(), output: Some(output) }
    }
}

/// A step as it is built. One that needs no action has ended already.
#[expect(clippy::large_enum_variant, reason = "most steps end at once, and a box would add an allocation to each")]
pub enum Stage {
    Waiting(Box<dyn Step>),
    Done(StepOutput),
}

impl Stage {
    pub fn waiting(step: impl Step + 'static) -> Self {
        Self::Waiting(Box::new(step))
    }
}

pub enum RemainingCalls<'a> {
    /// These prompts, if every reply can be used.
    Prompts(&'a ModelName, &'a [ChatRequest]),
    /// At most these calls, whose prompts depend on replies that have yet to be given.
    Bounded(Vec<CallBound<'a>>),
    /// A program decides for itself.
    Program(&'a UserProgramJob),
    Nothing,
}

/// The size of a prompt that cannot be rendered yet.
#[derive(Clone, Copy)]
pub struct CallBound<'a> {
    pub model: &'a ModelName,
    /// A request with the attachments that it will have.
    pub attaching: &'a ChatRequest,
    pub messages: usize,
    /// The most bytes that it has apart from the replies in it.
    pub bytes: u64,
    /// The plan's estimate of `bytes`.
    pub usual_bytes: u64,
    /// The output limits of the model's own replies in it, added up.
    pub own_tokens: u64,
    /// The same for other models' replies.
    pub other_tokens: u64,
    /// The most times that the text of one of its own replies can appear in it.
    pub reply_copies: u64,
    /// False if the step may well end before it.
    pub is_likely: bool,
}

impl<'a> CallBound<'a> {
    pub fn new(model: &'a ModelName, start: &'a ChatRequest) -> Self {
        let (bytes, messages) = (crate::provider::prompt_bytes(start), start.messages.len());
        Self {
            model,
            attaching: start,
            messages,
            bytes,
            usual_bytes: bytes,
            own_tokens: 0,
            other_tokens: 0,
            reply_copies: 1,
            is_likely: true,
        }
    }

    pub fn add_message(&mut self, bytes: u64, usual_bytes: u64) {
        self.messages += 1;
        self.bytes = self.bytes.saturating_add(bytes);
        self.usual_bytes = self.usual_bytes.saturating_add(usual_bytes);
    }

    pub fn add_reply(&mut self, by: &ModelName, max_tokens: u64) {
        self.messages += 1;
        let tokens = if by == self.model { &mut self.own_tokens } else { &mut self.other_tokens };
        *tokens = tokens.saturating_add(max_tokens);
    }
}
