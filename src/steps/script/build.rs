//! Making the script of an answer or a grade from its recipe and its item.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::json;

use super::{CallResult, ItemContext, ProgramJob, Script, State, StepOutput};
use crate::campaign::{Item, Template, Vars};
use crate::chat::{ChatRequest, Message, Role};
use crate::digest::{Digest, Hasher};
use crate::grade;
use crate::steps::compile::{CompiledArm, GraderKind};
use crate::steps::judging::{self, JudgeState, Rendering};
use crate::steps::{CompiledCampaign, LoopState, StepError, person_key};
use crate::stored::{Arm, ArmName, Grader, GraderName, ModelArm};

impl CompiledCampaign {
    fn opening(&self, name: &ArmName, arm: &ModelArm, subject: &ItemContext) -> Result<ChatRequest, String> {
        let recipe = &self.arms[name];
        let render = |role, template: &Template| {
            template.render(&subject.vars).map(|content| Message::new(role, content)).map_err(|error| error.to_string())
        };
        let mut messages = Vec::new();
        messages.extend(recipe.system.as_ref().map(|system| render(Role::System, system)).transpose()?);
        if let Some(column) = &arm.messages {
            messages.extend(subject.item.messages(column)?);
        }
        messages.extend(recipe.prompt.as_ref().map(|prompt| render(Role::User, prompt)).transpose()?);
        Ok(ChatRequest::new(messages))
    }

    /// `earlier` is the answer from an earlier run, for an arm that takes one.
    pub fn answer(&self, name: &ArmName, subject: &ItemContext, earlier: Option<String>) -> Result<Script, StepError> {
        let fault = |cause| StepError::new("arms", name, cause);
        let mut key = Hasher::default();
        key.field(self.arms[name].shape.0);
        let state = match &self.spec.arms[name] {
            Arm::Model(arm) => {
                let prompt = self.opening(name, arm, subject).map_err(fault)?;
                prompt.hash_into(&mut key);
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
                    job: ProgramJob { program: arm.program.clone(), stdin, arm: Some(name.clone()) },
                    grading: None,
                }
            }
            Arm::Column(column) => State::known(&mut key, subject.item.text(column).map(Cow::into_owned)),
            Arm::Run { .. } => State::known(&mut key, earlier),
        };
        Ok(Script { key: key.finish(), state })
    }

    /// `answers` are the unit's own and, for a pairwise judge, the one that it is compared with. Only one that
    /// was declined is empty.
    pub fn grade(&self, name: &GraderName, subject: &ItemContext, answers: &[Arc<str>]) -> Result<Script, StepError> {
        self.grade_for(Rendering::ToSend, name, subject, answers)
    }

    /// As [`CompiledCampaign::grade`], to estimate its calls. Its answers may be placeholders, and it is not to be run.
    pub fn planned_grade(
        &self,
        name: &GraderName,
        subject: &ItemContext,
        answers: &[Arc<str>],
    ) -> Result<Script, StepError> {
        self.grade_for(Rendering::ToPlan, name, subject, answers)
    }

    fn grade_for(
        &self,
        rendering: Rendering,
        name: &GraderName,
        subject: &ItemContext,
        answers: &[Arc<str>],
    ) -> Result<Script, StepError> {
        let fault = |cause| StepError::new("graders", name, cause);
        let (recipe, answer) = (&self.graders[name], &answers[0]);
        let mut key = Hasher::default();
        key.field(recipe.shape.0);
        let state = match (&recipe.compiled, &self.spec.graders[name], self.spec.rubric_of(name)) {
            (GraderKind::Judge(judge), ..) => {
                let judging = JudgeState::new(judge, answers);
                let prompts = judging.prompts(&subject.vars, rendering).map_err(fault)?;
                prompts.iter().for_each(|prompt| prompt.hash_into(&mut key));
                State::Judging { judging, prompts }
            }
            (GraderKind::Check(checker, _), grader, _) if grader.takes_refusals() && answer.is_empty() => {
                State::Ended(StepOutput::checked(checker.grade_refusal()))
            }
            (GraderKind::Check(checker, values), ..) => {
                let given = |value: &Template| value.evaluate(&subject.vars).map_err(|error| error.to_string());
                let values: Result<Vec<_>, _> = values.iter().map(|value| checker.references(given(value)?)).collect();
                let values = values.map_err(fault)?;
                values.iter().flatten().fold(key.field(&**answer), |key, value| key.field(value));
                State::Ended(StepOutput::checked(checker.grade(answer, &values).map_err(fault)?))
            }
            (_, Grader::Column { column, .. }, Some(rubric)) => {
                let cell = subject.item.text(column).unwrap_or_default();
                key.field(&*cell);
                State::Ended(StepOutput::graded(grade::read_cell(&cell, rubric)))
            }
            (_, Grader::Command { program, .. }, Some(rubric)) => {
                let shown = judging::shown(answer, rubric);
                let stdin = json!({"item": subject.item.json(), "answer": shown}).to_string().into_bytes();
                key.field(&stdin);
                let job = ProgramJob { program: program.clone(), stdin, arm: None };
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
        heard: &[CallResult],
    ) -> Option<StepOutput> {
        let subject = ItemContext { item: item.clone(), vars: Vars::new(item), stand_in: None };
        let state = match (grader, self.spec.arms.get(arm)?) {
            (None, Arm::Model(asked)) => State::asking(asked, &self.arms[arm], ChatRequest::default(), item).ok()?,
            (None, Arm::Column(_)) => self.answer(arm, &subject, None).ok()?.state,
            (None, _) => return None,
            (Some(grader), _) => match &self.graders.get(grader).filter(|_| !answers.is_empty())?.compiled {
                GraderKind::Judge(judge) => {
                    State::Judging { judging: JudgeState::new(judge, answers), prompts: Vec::new() }
                }
                _ => self.grade(grader, &subject, answers).ok()?.state,
            },
        };
        let mut script = Script { key: Digest::default(), state };
        heard.iter().for_each(|heard| drop(script.on_result(heard)));
        match script.state {
            State::Ended(ending) => Some(ending),
            State::Running { .. } | State::AwaitingPerson => None,
            _ => Some(StepOutput::default()),
        }
    }
}

impl State {
    fn asking(arm: &ModelArm, recipe: &CompiledArm, prompt: ChatRequest, item: &Item) -> Result<Self, String> {
        let model = arm.model.clone();
        Ok(match &recipe.agent {
            Some(agent) => Self::Looping { model, agent: Box::new(LoopState::new(agent, prompt, item)?) },
            None => Self::Answering { model, prompt },
        })
    }

    fn known(key: &mut Hasher, answer: Option<String>) -> Self {
        key.field(answer.as_deref().unwrap_or_default());
        Self::Ended(StepOutput::written(answer.as_deref()))
    }
}
