//! The interface of a step: a state machine that does no I/O.
//!
//! A step asks for an action and is resumed with the result. The journal records both, and the same results always
//! lead to the same actions, so a step can be restored after a crash by giving it the recorded results.

use super::error::StepFault;
use super::output::{CallResult, ReplyStatus, StepOutput};
use super::process::ProgramFailure;
use crate::chat::ChatRequest;
use crate::stored::{CallPurpose, ModelName, Program};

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
    /// The command arm whose calls it may make through the meter.
    pub arm: Option<crate::stored::ArmName>,
}

pub enum ActionResult<'a> {
    Call(&'a CallResult),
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
pub struct CallBound<'a> {
    pub model: &'a ModelName,
    pub messages: usize,
    /// The most bytes that it has apart from the replies in it.
    pub bytes: u64,
    /// The output limits of the replies in it, in tokens, added up.
    pub reply_tokens: u64,
    /// The most times that the text of one reply can appear in it.
    pub reply_copies: u64,
}
