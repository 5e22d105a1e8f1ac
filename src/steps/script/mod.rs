//! A step as a state machine that does no I/O: it says what it needs next, and hears what came of it.

mod build;

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use super::judging::{self, JudgeState};
use super::{LoopEnding, LoopState, ProgramFailure, StepError};
use crate::campaign::{Item, Vars};
use crate::chat::{ChatRequest, FinishReason, Reply};
use crate::digest::Digest;
use crate::grade::{self, AskedMarks, CheckOutcome};
use crate::reasoning;
use crate::stored::{ArmName, CallPurpose, Grade, ModelName, Program, Rubric, Status, StepEnd};

/// An item, and what its templates see.
#[derive(Clone)]
pub struct ItemContext {
    pub item: Item,
    pub vars: Vars,
    /// What they saw before embeddings chose its passages.
    pub stand_in: Option<Vars>,
}

impl ItemContext {
    /// Builds a step under the key that it had before any embedding was bought, which plans and amendments know.
    pub fn script(&self, build: impl Fn(&Self) -> Result<Script, StepError>) -> Script {
        let keyed = build(self).and_then(|script| match self.stand_in.clone() {
            Some(vars) => {
                Ok(Script { key: build(&Self { item: self.item.clone(), vars, stand_in: None })?.key, ..script })
            }
            None => Ok(script),
        });
        keyed.unwrap_or_else(Script::failed)
    }
}

pub struct Script {
    /// The hash of everything that shapes the step.
    pub key: Digest,
    state: State,
}

enum State {
    Ended(StepOutput),
    Answering { model: ModelName, prompt: ChatRequest },
    Looping { model: ModelName, agent: Box<LoopState> },
    Judging { judging: JudgeState, prompts: Vec<ChatRequest> },
    Running { job: ProgramJob, grading: Option<(Box<Rubric>, Arc<str>)> },
    AwaitingPerson,
}

pub enum Next<'a> {
    Ask { model: &'a ModelName, prompt: Cow<'a, ChatRequest>, purpose: CallPurpose },
    Run(&'a ProgramJob),
    Person,
    End,
}

/// One run of a user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProgramJob {
    pub program: Program,
    pub stdin: Vec<u8>,
    /// The command arm whose calls it may make through the meter.
    pub arm: Option<ArmName>,
}

/// The last word on a call, after its retries.
pub enum CallResult {
    Reply(Reply),
    Failed(String),
    Mismatched(String),
}

/// How one reply read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplyStatus {
    pub status: Status,
    pub cause: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StepOutput {
    pub end: StepEnd,
    /// An answer, or a JSON object with what else a grader said.
    pub text: String,
}

impl ReplyStatus {
    pub const OK: Self = Self { status: Status::Ok, cause: None };

    pub fn bad(status: Status, cause: impl Display) -> Self {
        Self { status, cause: Some(cause.to_string()) }
    }

    pub(super) fn truncated() -> Self {
        Self::bad(Status::Truncated, "max_tokens was reached with nothing usable")
    }
}

impl CallResult {
    /// The reply, if it has text to read.
    pub fn usable(&self) -> Result<&Reply, ReplyStatus> {
        match self {
            Self::Failed(cause) => Err(ReplyStatus::bad(Status::Failed, cause)),
            Self::Mismatched(served) => {
                Err(ReplyStatus::bad(Status::Mismatched, format_args!("the reply came from {served}")))
            }
            Self::Reply(reply) => match (reply.finish, reply.text().trim().is_empty()) {
                (FinishReason::Refused, _) => Err(ReplyStatus::bad(Status::Refused, "the model or a filter declined")),
                (FinishReason::Length, true) => Err(ReplyStatus::truncated()),
                (_, true) => Err(ReplyStatus::bad(Status::Empty, "the reply has no text")),
                (_, false) => Ok(reply),
            },
        }
    }
}

impl StepOutput {
    fn lacking(read: ReplyStatus) -> Self {
        Self { end: StepEnd { status: read.status, cause: read.cause, ..StepEnd::default() }, text: String::new() }
    }

    fn answer(text: Option<String>) -> Self {
        match text.filter(|text| !text.trim().is_empty()) {
            Some(text) => Self { end: StepEnd { status: Status::Ok, ..StepEnd::default() }, text },
            None => Self::lacking(ReplyStatus::bad(Status::Empty, "there is no answer")),
        }
    }

    /// An answer that no provider has taken the reasoning out of.
    fn written(text: Option<&str>) -> Self {
        Self::answer(text.map(|text| reasoning::answer(text).to_owned()))
    }

    fn checked(CheckOutcome { grade, extracted, found_nothing }: CheckOutcome) -> Self {
        let end = StepEnd { status: Status::Ok, grade: Some(grade), extracted, found_nothing, ..StepEnd::default() };
        Self { end, text: String::new() }
    }

    fn graded(grade: Result<Option<Grade>, impl Display>) -> Self {
        match grade {
            Ok(None) => Self::lacking(ReplyStatus::bad(Status::Empty, "there is no verdict")),
            Ok(grade) => Self { end: StepEnd { status: Status::Ok, grade, ..StepEnd::default() }, text: String::new() },
            Err(malformed) => Self::lacking(ReplyStatus::bad(Status::Malformed, malformed)),
        }
    }

    fn by(mut self, model: &ModelName, heard: &CallResult) -> Self {
        self.end.model = Some(model.clone());
        self.end.cut =
            self.end.status == Status::Ok && heard.usable().is_ok_and(|reply| reply.finish == FinishReason::Length);
        self
    }

    fn read(&self) -> ReplyStatus {
        ReplyStatus { status: self.end.status, cause: self.end.cause.clone() }
    }
}

impl Script {
    /// A step that cannot be built from what it was given.
    pub fn failed(fault: StepError) -> Self {
        Self {
            key: Digest::default(),
            state: State::Ended(StepOutput::lacking(ReplyStatus::bad(Status::Failed, fault.cause))),
        }
    }

    pub fn next(&self) -> Next<'_> {
        match &self.state {
            State::Ended(_) => Next::End,
            State::Answering { model, prompt } => {
                Next::Ask { model, prompt: Cow::Borrowed(prompt), purpose: CallPurpose::Answer }
            }
            State::Looping { model, agent } => {
                Next::Ask { model, prompt: Cow::Owned(agent.prompt()), purpose: CallPurpose::Answer }
            }
            State::Judging { judging, prompts } => Next::Ask {
                model: judging.model(),
                prompt: Cow::Borrowed(&prompts[judging.part()]),
                purpose: judging.purpose(),
            },
            State::Running { job, .. } => Next::Run(job),
            State::AwaitingPerson => Next::Person,
        }
    }

    /// Takes the outcome of the call that [`Script::next`] asked for.
    pub fn on_result(&mut self, heard: &CallResult) -> ReplyStatus {
        let ending = match (&mut self.state, heard.usable()) {
            (State::Judging { judging, .. }, _) => {
                let (read, ending) = judging.on_result(heard);
                if let Some(ending) = ending {
                    self.state = State::Ended(ending);
                }
                return read;
            }
            (State::Answering { model, .. } | State::Looping { model, .. }, Err(read)) => {
                StepOutput::lacking(read).by(model, heard)
            }
            (State::Answering { model, .. }, Ok(reply)) => {
                StepOutput::answer(Some(reply.text().into_owned())).by(model, heard)
            }
            (State::Looping { model, agent }, Ok(reply)) => match agent.on_result(&reply.text()) {
                Ok(None) => return ReplyStatus::OK,
                Ok(Some(last)) => {
                    let mut ending = StepOutput::answer(Some(last.answer)).by(model, heard);
                    ending.end.out_of_steps = last.ending == LoopEnding::OutOfSteps;
                    ending
                }
                Err(cause) => StepOutput::lacking(ReplyStatus::bad(Status::Failed, cause)).by(model, heard),
            },
            // A command arm reads its replies itself, and a tool call or an embedding has no text.
            (_, Err(read)) if read.status != Status::Empty => return read,
            _ => return ReplyStatus::OK,
        };
        let read = ending.read();
        self.state = State::Ended(ending);
        read
    }

    /// Takes what its program printed, or why it failed.
    pub fn ran(&mut self, output: Result<String, ProgramFailure>) {
        let State::Running { grading, .. } = &self.state else { return };
        self.state = State::Ended(match (output, grading) {
            (Err(failure), _) => StepOutput::lacking(ReplyStatus::bad(failure.status(), failure)),
            (Ok(output), None) => StepOutput::written(Some(&output)),
            (Ok(output), Some((rubric, answer))) => {
                let shown = judging::shown(answer, rubric);
                let mut said = serde_json::Map::new();
                let reading = grade::read_reply(reasoning::answer(&output), &[shown], rubric, AskedMarks::All);
                let mut ending = StepOutput::graded(reading.map(|reading| {
                    said = reading.extra;
                    Some(Grade::of(reading.marks))
                }));
                (ending.text, ending.end.cut) = (judging::remarks(said), shown.len() < answer.len());
                ending
            }
        });
    }

    /// Ends it without a result, whatever its program printed.
    pub fn fail(&mut self, read: ReplyStatus) {
        self.state = State::Ended(StepOutput::lacking(read));
    }

    /// `None` until [`Script::next`] says `End`.
    pub fn end(&self) -> Option<&StepEnd> {
        if let State::Ended(ending) = &self.state { Some(&ending.end) } else { None }
    }

    /// As [`Script::end`], with its text.
    pub fn into_ending(self) -> Option<StepOutput> {
        if let State::Ended(ending) = self.state { Some(ending) } else { None }
    }

    /// The calls that remain if all goes well.
    pub fn calls_ahead(&self) -> RemainingCalls<'_> {
        match &self.state {
            State::Answering { model, prompt } => RemainingCalls::Prompts(model, std::slice::from_ref(prompt)),
            State::Judging { judging, prompts } => RemainingCalls::Prompts(judging.model(), &prompts[judging.part()..]),
            State::Looping { model, agent } => RemainingCalls::Turns(model, agent),
            State::Running { job: ProgramJob { arm: Some(arm), .. }, .. } => RemainingCalls::Unknown(arm),
            State::Running { .. } | State::Ended(_) | State::AwaitingPerson => RemainingCalls::Nothing,
        }
    }
}

pub enum RemainingCalls<'a> {
    Nothing,
    Prompts(&'a ModelName, &'a [ChatRequest]),
    Turns(&'a ModelName, &'a LoopState),
    /// A command arm decides for itself.
    Unknown(&'a ArmName),
}
