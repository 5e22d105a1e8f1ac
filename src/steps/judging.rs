//! A judge's step: one call for each dimension or order, re-asks, and the backup.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::compile::compile;
use super::{CallResult, ReplyStatus, StepOutput};
use crate::campaign::{Template, Vars};
use crate::chat::{ChatRequest, FinishReason, Message, ReplyFormat, Role};
use crate::grade::{self, AskedMarks, JudgeReply};
use crate::stored::{CallPurpose, Grade, GraderName, JsonMode, Judge, ModelName, Protocol, Rubric, Status, StepEnd};

pub(super) struct CompiledJudge {
    name: GraderName,
    judge: Judge,
    rubric: Rubric,
    system: Option<Template>,
    prompt: Option<Template>,
    parts: Vec<Part>,
    /// A template does more than print an answer, so it can fail on one and work on another.
    takes_answers_apart: bool,
}

/// One of the calls that a grade takes.
struct Part {
    asked: AskedMarks,
    /// The key under which its rationale is kept.
    name: String,
    dimension: minijinja::Value,
    wording: minijinja::Value,
    format: ReplyFormat,
}

/// What a judge's prompts are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rendering {
    ToSend,
    /// To tell their size. A template that fails on this answer is then no fault in the campaign.
    ToPlan,
}

pub(super) struct JudgeState {
    recipe: Arc<CompiledJudge>,
    /// The unit's own answer, then the one that it is compared with.
    answers: Vec<Arc<str>>,
    by_backup: bool,
    reasked: u32,
    readings: Vec<JudgeReply>,
}

impl CompiledJudge {
    pub fn new(name: &GraderName, judge: &Judge, rubric: &Rubric) -> Result<Self, String> {
        let names: Vec<_> = rubric.dimensions.iter().map(|dimension| dimension.name.as_str()).collect();
        let all = names.join(", ");
        let parts: Vec<_> = match (&judge.versus, rubric.protocol) {
            (Some(_), _) => {
                vec![(AskedMarks::Pairwise, "shown first", &*all), (AskedMarks::Pairwise, "shown second", &*all)]
            }
            (None, Protocol::Holistic) => vec![(AskedMarks::All, "", &*all)],
            (None, Protocol::PerDimension) => {
                (0..).zip(names).map(|(at, name)| (AskedMarks::Dimension(at), name, name)).collect()
            }
        };
        let parts = parts.into_iter().map(|(asked, name, dimension)| Part {
            asked,
            name: name.to_owned(),
            dimension: dimension.into(),
            wording: grade::reply_format(rubric, asked).into(),
            format: match judge.json {
                None => ReplyFormat::Text,
                Some(JsonMode::Object) => ReplyFormat::JsonObject,
                Some(JsonMode::Schema) => ReplyFormat::JsonSchema(Arc::new(grade::reply_schema(rubric, asked))),
            },
        });
        let (system, prompt) = (compile(rubric.system.as_ref())?, compile(rubric.prompt.as_ref())?);
        let takes_apart = |template: &Template| template.takes_apart(&["answer", "first", "second"]);
        Ok(Self {
            takes_answers_apart: system.iter().chain(&prompt).any(takes_apart),
            name: name.clone(),
            judge: judge.clone(),
            rubric: rubric.clone(),
            system,
            prompt,
            parts: parts.collect(),
        })
    }
}

/// As much of an answer as a rubric lets its graders see.
pub(super) fn shown<'a>(answer: &'a str, rubric: &Rubric) -> &'a str {
    &answer[..answer.floor_char_boundary(rubric.answer_bytes.unwrap_or(usize::MAX))]
}

impl JudgeState {
    pub fn new(recipe: &Arc<CompiledJudge>, answers: &[Arc<str>]) -> Self {
        Self { recipe: recipe.clone(), answers: answers.to_vec(), by_backup: false, reasked: 0, readings: Vec::new() }
    }

    fn shown(&self) -> Vec<&str> {
        self.answers.iter().map(|answer| shown(answer, &self.recipe.rubric)).collect()
    }

    pub fn prompts(&self, vars: &Vars, rendering: Rendering) -> Result<Vec<ChatRequest>, String> {
        let (recipe, shown) = (&self.recipe, self.shown());
        let render = |(order, part): (usize, &Part)| {
            let vars =
                vars.clone().with("dimension", part.dimension.clone()).with("reply_format", part.wording.clone());
            let vars = match shown[..] {
                [_, _] => vars.with("first", shown[order]).with("second", shown[1 - order]),
                _ => vars.with("answer", shown[0]),
            };
            let mut messages = Vec::with_capacity(2);
            for (role, template) in [(Role::System, &recipe.system), (Role::User, &recipe.prompt)] {
                if let Some(template) = template {
                    let content = template.render(&vars).or_else(|error| {
                        let is_the_answers = recipe.takes_answers_apart && error.could_be_the_answers;
                        if is_the_answers && rendering == Rendering::ToPlan {
                            Ok(template.sketch(&vars))
                        } else {
                            Err(error.to_string())
                        }
                    })?;
                    messages.push(Message::new(role, content));
                }
            }
            Ok(ChatRequest { messages, format: part.format.clone(), ..ChatRequest::default() })
        };
        recipe.parts.iter().enumerate().map(render).collect()
    }

    pub fn model(&self) -> &ModelName {
        let judge = &self.recipe.judge;
        judge.backup.as_ref().filter(|_| self.by_backup).unwrap_or(&judge.model)
    }

    /// The index of the prompt to send next.
    pub fn part(&self) -> usize {
        self.readings.len()
    }

    pub fn purpose(&self) -> CallPurpose {
        let dimension = match self.recipe.parts[self.part()].asked {
            AskedMarks::Dimension(index) => Some(index),
            AskedMarks::All | AskedMarks::Pairwise => None,
        };
        CallPurpose::Grade { grader: self.recipe.name.clone(), dimension }
    }

    fn read(&self, heard: &CallResult) -> Result<JudgeReply, ReplyStatus> {
        let reply = heard.usable()?;
        let asked = self.recipe.parts[self.part()].asked;
        let (shown, rubric) = (self.shown(), &self.recipe.rubric);
        match reply.finish {
            FinishReason::Length => {
                grade::read_cut_reply(&reply.text(), &shown, rubric, asked).map_err(|_| ReplyStatus::truncated())
            }
            _ => grade::read_reply(&reply.text(), &shown, rubric, asked)
                .map_err(|malformed| ReplyStatus::bad(Status::Malformed, malformed)),
        }
    }

    pub fn on_result(&mut self, heard: &CallResult) -> (ReplyStatus, Option<StepOutput>) {
        let read = match self.read(heard) {
            Ok(reading) => {
                self.readings.push(reading);
                self.reasked = 0;
                let ending = (self.part() == self.recipe.parts.len()).then(|| self.graded());
                return (ReplyStatus::OK, ending);
            }
            Err(read) => read,
        };
        let judge = &self.recipe.judge;
        if matches!(read.status, Status::Malformed | Status::Empty) && self.reasked < judge.reasks {
            self.reasked += 1;
            return (read, None);
        }
        if read.status != Status::Mismatched && judge.backup.is_some() && !self.by_backup {
            // The backup takes the whole step, so that no grade mixes two judges.
            (self.by_backup, self.reasked) = (true, 0);
            self.readings.clear();
            return (read, None);
        }
        let end = StepEnd { status: read.status, cause: read.cause.clone(), ..self.end() };
        (read, Some(StepOutput { end, text: String::new() }))
    }

    fn end(&self) -> StepEnd {
        let cut = self.answers.iter().zip(self.shown()).any(|(answer, shown)| shown.len() < answer.len());
        StepEnd { model: Some(self.model().clone()), by_backup: self.by_backup, cut, ..StepEnd::default() }
    }

    fn graded(&mut self) -> StepOutput {
        let (mut marks, mut said) = (Vec::new(), Map::new());
        for (reading, part) in self.readings.drain(..).zip(&self.recipe.parts) {
            marks.extend(reading.marks);
            match part.asked {
                AskedMarks::All => said = reading.extra,
                _ if reading.extra.is_empty() => {}
                _ => drop(said.insert(part.name.clone(), reading.extra.into())),
            }
        }
        let grade = match (&self.recipe.judge.versus, &marks[..]) {
            (Some(_), [own_first, own_second]) => grade::pairwise(own_first, own_second),
            _ => Grade::of(marks),
        };
        StepOutput { end: StepEnd { status: Status::Ok, grade: Some(grade), ..self.end() }, text: remarks(said) }
    }
}

/// What else a grader said, as it is kept.
pub(super) fn remarks(said: Map<String, Value>) -> String {
    if said.is_empty() { String::new() } else { Value::Object(said).to_string() }
}
