//! A step as a state machine that does no I/O: it says what it needs next, and hears what came of it.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use serde_json::json;

use super::judging::{self, Judging};
use super::recipe::{ArmRecipe, Compiled, hash_prompt};
use super::{AgentEnding, AgentLoop, Fault, ProgramFailure, Recipes, StepEnd, person_key};
use crate::campaign::{Arm, ArmName, Grader, GraderName, Item, ModelArm, ModelName, Program, Rubric, Template, Vars};
use crate::digest::{Digest, Hasher};
use crate::grade::{self, Asked, Grade, Status};
use crate::provider::{Finish, Message, Prompt, Purpose, Reply, Role};

/// An item, and what its templates see.
#[derive(Clone)]
pub struct Subject {
    pub item: Item,
    pub vars: Vars,
    /// What they saw before embeddings chose its passages.
    pub stand_in: Option<Vars>,
}

impl Subject {
    /// Builds a step under the key that it had before any embedding was bought, which plans and amendments know.
    pub fn script(&self, build: impl Fn(&Self) -> Result<Script, Fault>) -> Script {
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
    Ended(Ending),
    Answering { model: ModelName, prompt: Prompt },
    Looping { model: ModelName, agent: Box<AgentLoop> },
    Judging { judging: Judging, prompts: Vec<Prompt> },
    Running { job: Job, grading: Option<(Box<Rubric>, Arc<str>)> },
    AwaitingPerson,
}

pub enum Next<'a> {
    Ask { model: &'a ModelName, prompt: Cow<'a, Prompt>, purpose: Purpose },
    Run(&'a Job),
    Person,
    End,
}

/// One run of a user's program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Job {
    pub program: Program,
    pub stdin: Vec<u8>,
    /// The command arm whose calls it may make through the meter.
    pub arm: Option<ArmName>,
}

/// The last word on a call, after its retries.
pub enum Heard {
    Reply(Reply),
    Failed(String),
    Mismatched(String),
}

/// How one reply read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Read {
    pub status: Status,
    pub cause: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    pub end: StepEnd,
    /// An answer, or a JSON object with what else a grader said.
    pub text: String,
}

impl Read {
    pub const OK: Self = Self { status: Status::Ok, cause: None };

    pub(super) fn bad(status: Status, cause: impl Display) -> Self {
        Self { status, cause: Some(cause.to_string()) }
    }

    pub(super) fn truncated() -> Self {
        Self::bad(Status::Truncated, "max_tokens was reached with nothing usable")
    }
}

impl Heard {
    /// The reply, if it has text to read.
    pub fn usable(&self) -> Result<&Reply, Read> {
        match self {
            Self::Failed(cause) => Err(Read::bad(Status::Failed, cause)),
            Self::Mismatched(served) => {
                Err(Read::bad(Status::Mismatched, format_args!("the reply came from {served}")))
            }
            Self::Reply(reply) => match (reply.finish, reply.text.trim().is_empty()) {
                (Finish::Refused, _) => Err(Read::bad(Status::Refused, "the model or a filter declined")),
                (Finish::Length, true) => Err(Read::truncated()),
                (_, true) => Err(Read::bad(Status::Empty, "the reply has no text")),
                (_, false) => Ok(reply),
            },
        }
    }
}

impl Ending {
    fn lacking(read: Read) -> Self {
        Self { end: StepEnd { status: read.status, cause: read.cause, ..StepEnd::default() }, text: String::new() }
    }

    fn answer(text: Option<String>) -> Self {
        match text.filter(|text| !text.trim().is_empty()) {
            Some(text) => Self { end: StepEnd { status: Status::Ok, ..StepEnd::default() }, text },
            None => Self::lacking(Read::bad(Status::Empty, "there is no answer")),
        }
    }

    fn graded(grade: Result<Option<Grade>, impl Display>) -> Self {
        match grade {
            Ok(None) => Self::lacking(Read::bad(Status::Empty, "there is no verdict")),
            Ok(grade) => Self { end: StepEnd { status: Status::Ok, grade, ..StepEnd::default() }, text: String::new() },
            Err(malformed) => Self::lacking(Read::bad(Status::Malformed, malformed)),
        }
    }

    fn by(mut self, model: &ModelName, heard: &Heard) -> Self {
        self.end.model = Some(model.clone());
        self.end.cut =
            self.end.status == Status::Ok && heard.usable().is_ok_and(|reply| reply.finish == Finish::Length);
        self
    }

    fn read(&self) -> Read {
        Read { status: self.end.status, cause: self.end.cause.clone() }
    }
}

impl Recipes {
    pub(super) fn opening(&self, name: &ArmName, arm: &ModelArm, subject: &Subject) -> Result<Prompt, String> {
        let recipe = &self.arms[name];
        let render = |role, template: &Template| {
            template.render(&subject.vars).map(|content| Message { role, content }).map_err(|error| error.to_string())
        };
        let mut messages = Vec::new();
        messages.extend(recipe.system.as_ref().map(|system| render(Role::System, system)).transpose()?);
        if let Some(column) = &arm.messages {
            messages.extend(subject.item.messages(column)?);
        }
        messages.extend(recipe.prompt.as_ref().map(|prompt| render(Role::User, prompt)).transpose()?);
        Ok(Prompt { messages, ..Prompt::default() })
    }

    /// `earlier` is the answer from an earlier run, for an arm that takes one.
    pub(super) fn answer(&self, name: &ArmName, subject: &Subject, earlier: Option<String>) -> Result<Script, Fault> {
        let fault = |cause| Fault::new("arms", name, cause);
        let mut key = Hasher::default();
        key.field(self.arms[name].shape.0);
        let state = match &self.spec.arms[name] {
            Arm::Model(arm) => {
                let prompt = self.opening(name, arm, subject).map_err(fault)?;
                hash_prompt(&mut key, &prompt);
                key.field(
                    arm.agent
                        .as_ref()
                        .and_then(|agent| subject.item.text(&agent.corpus))
                        .unwrap_or_default()
                        .as_bytes(),
                );
                State::asking(arm, &self.arms[name], prompt, &subject.item).map_err(fault)?
            }
            Arm::Command(arm) => {
                let stdin = json!(subject.item.json()).to_string().into_bytes();
                key.field(&stdin);
                State::Running {
                    job: Job { program: arm.program.clone(), stdin, arm: Some(name.clone()) },
                    grading: None,
                }
            }
            Arm::Column(column) => State::known(&mut key, subject.item.text(column).map(Cow::into_owned)),
            Arm::Run { .. } => State::known(&mut key, earlier),
        };
        Ok(Script { key: key.finish(), state })
    }

    /// `answers` are the unit's own and, for a pairwise judge, the one that it is compared with.
    pub fn grade(&self, name: &GraderName, subject: &Subject, answers: &[Arc<str>]) -> Result<Script, Fault> {
        let fault = |cause| Fault::new("graders", name, cause);
        let (recipe, answer) = (&self.graders[name], &answers[0]);
        let mut key = Hasher::default();
        key.field(recipe.shape.0);
        let state = match (&recipe.compiled, &self.spec.graders[name], self.spec.rubric_of(name)) {
            (Compiled::Judge(judge), ..) => {
                let judging = Judging::new(judge, answers);
                let prompts = judging.prompts(&subject.vars).map_err(fault)?;
                prompts.iter().for_each(|prompt| hash_prompt(&mut key, prompt));
                State::Judging { judging, prompts }
            }
            (Compiled::Check(checker, values), ..) => {
                let given = |value: &Template| value.evaluate(&subject.vars).map_err(|error| error.to_string());
                let values: Result<Vec<_>, _> = values.iter().map(|value| checker.references(given(value)?)).collect();
                let values = values.map_err(fault)?;
                values.iter().flatten().fold(key.field(&**answer), |key, value| key.field(value));
                State::Ended(Ending::graded(Ok::<_, String>(Some(checker.grade(answer, &values).map_err(fault)?))))
            }
            (_, Grader::Column { column, .. }, Some(rubric)) => {
                let cell = subject.item.text(column).unwrap_or_default();
                key.field(&*cell);
                State::Ended(Ending::graded(grade::read_cell(&cell, rubric)))
            }
            (_, Grader::Command { program, .. }, Some(rubric)) => {
                let shown = judging::shown(answer, rubric);
                let stdin = json!({"item": subject.item.json(), "answer": shown}).to_string().into_bytes();
                key.field(&stdin);
                let job = Job { program: program.clone(), stdin, arm: None };
                State::Running { job, grading: Some((Box::new(rubric.clone()), answer.clone())) }
            }
            (_, Grader::Human { .. }, Some(rubric)) => {
                return Ok(Script { key: person_key(rubric), state: State::AwaitingPerson });
            }
            _ => return Err(fault("it has no step of its own".to_owned())),
        };
        Ok(Script { key: key.finish(), state })
    }

    /// How a step ends on these replies, without rendering its requests. `None` where the journal alone cannot
    /// tell: a program's or a person's word, an earlier run's answer, or a check whose value reads a context.
    pub fn reread(
        &self,
        (arm, grader): (&ArmName, Option<&GraderName>),
        item: &Item,
        answers: &[Arc<str>],
        heard: &[Heard],
    ) -> Option<Ending> {
        let subject = Subject { item: item.clone(), vars: Vars::new(item), stand_in: None };
        let state = match (grader, self.spec.arms.get(arm)?) {
            (None, Arm::Model(asked)) => State::asking(asked, &self.arms[arm], Prompt::default(), item).ok()?,
            (None, Arm::Column(_)) => self.answer(arm, &subject, None).ok()?.state,
            (None, _) => return None,
            (Some(grader), _) => match &self.graders.get(grader).filter(|_| !answers.is_empty())?.compiled {
                Compiled::Judge(judge) => State::Judging { judging: Judging::new(judge, answers), prompts: Vec::new() },
                _ => self.grade(grader, &subject, answers).ok()?.state,
            },
        };
        let mut script = Script { key: Digest::default(), state };
        heard.iter().for_each(|heard| drop(script.hear(heard)));
        match script.state {
            State::Ended(ending) => Some(ending),
            State::Running { .. } | State::AwaitingPerson => None,
            _ => Some(Ending::default()),
        }
    }
}

impl State {
    fn asking(arm: &ModelArm, recipe: &ArmRecipe, prompt: Prompt, item: &Item) -> Result<Self, String> {
        let model = arm.model.clone();
        Ok(match &recipe.agent {
            Some(agent) => Self::Looping { model, agent: Box::new(AgentLoop::new(agent, prompt, item)?) },
            None => Self::Answering { model, prompt },
        })
    }

    fn known(key: &mut Hasher, answer: Option<String>) -> Self {
        key.field(answer.as_deref().unwrap_or_default());
        Self::Ended(Ending::answer(answer))
    }
}

impl Script {
    /// A step that cannot be built from what it was given.
    pub fn failed(fault: Fault) -> Self {
        Self { key: Digest::default(), state: State::Ended(Ending::lacking(Read::bad(Status::Failed, fault.cause))) }
    }

    pub fn next(&self) -> Next<'_> {
        match &self.state {
            State::Ended(_) => Next::End,
            State::Answering { model, prompt } => {
                Next::Ask { model, prompt: Cow::Borrowed(prompt), purpose: Purpose::Answer }
            }
            State::Looping { model, agent } => {
                Next::Ask { model, prompt: Cow::Owned(agent.prompt()), purpose: Purpose::Answer }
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
    pub fn hear(&mut self, heard: &Heard) -> Read {
        let ending = match (&mut self.state, heard.usable()) {
            (State::Judging { judging, .. }, _) => {
                let (read, ending) = judging.hear(heard);
                if let Some(ending) = ending {
                    self.state = State::Ended(ending);
                }
                return read;
            }
            (State::Answering { model, .. } | State::Looping { model, .. }, Err(read)) => {
                Ending::lacking(read).by(model, heard)
            }
            (State::Answering { model, .. }, Ok(reply)) => Ending::answer(Some(reply.text.clone())).by(model, heard),
            (State::Looping { model, agent }, Ok(reply)) => match agent.hear(&reply.text) {
                Ok(None) => return Read::OK,
                Ok(Some(last)) => {
                    let mut ending = Ending::answer(Some(last.answer)).by(model, heard);
                    ending.end.out_of_steps = last.ending == AgentEnding::OutOfSteps;
                    ending
                }
                Err(cause) => Ending::lacking(Read::bad(Status::Failed, cause)).by(model, heard),
            },
            // A command arm reads its replies itself, and a tool call or an embedding has no text.
            (_, Err(read)) if read.status != Status::Empty => return read,
            _ => return Read::OK,
        };
        let read = ending.read();
        self.state = State::Ended(ending);
        read
    }

    /// Takes what its program printed, or why it failed.
    pub fn ran(&mut self, output: Result<String, ProgramFailure>) {
        let State::Running { grading, .. } = &self.state else { return };
        self.state = State::Ended(match (output, grading) {
            (Err(failure), _) => Ending::lacking(Read::bad(failure.status(), failure)),
            (Ok(output), None) => Ending::answer(Some(output)),
            (Ok(output), Some((rubric, answer))) => {
                let shown = judging::shown(answer, rubric);
                let mut said = serde_json::Map::new();
                let reading = grade::read_reply(&output, &[shown], rubric, Asked::All);
                let mut ending = Ending::graded(reading.map(|reading| {
                    said = reading.extra;
                    Some(Grade::of(reading.marks))
                }));
                (ending.text, ending.end.cut) = (judging::remarks(said), shown.len() < answer.len());
                ending
            }
        });
    }

    /// `None` until [`Script::next`] says `End`.
    pub fn end(&self) -> Option<&StepEnd> {
        if let State::Ended(ending) = &self.state { Some(&ending.end) } else { None }
    }

    /// As [`Script::end`], with its text.
    pub fn into_ending(self) -> Option<Ending> {
        if let State::Ended(ending) = self.state { Some(ending) } else { None }
    }

    /// The calls that remain if all goes well.
    pub fn calls_ahead(&self) -> Ahead<'_> {
        match &self.state {
            State::Answering { model, prompt } => Ahead::Prompts(model, std::slice::from_ref(prompt)),
            State::Judging { judging, prompts } => Ahead::Prompts(judging.model(), &prompts[judging.part()..]),
            State::Looping { model, agent } => Ahead::Turns(model, agent),
            State::Running { job: Job { arm: Some(arm), .. }, .. } => Ahead::Unknown(arm),
            State::Running { .. } | State::Ended(_) | State::AwaitingPerson => Ahead::Nothing,
        }
    }
}

pub enum Ahead<'a> {
    Nothing,
    Prompts(&'a ModelName, &'a [Prompt]),
    Turns(&'a ModelName, &'a AgentLoop),
    /// A command arm decides for itself.
    Unknown(&'a ArmName),
}
