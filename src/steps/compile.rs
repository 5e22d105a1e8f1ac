//! Arms and graders compiled once: their templates, and the hash of what shapes their steps.

use std::collections::HashMap;
use std::sync::Arc;

use super::agent::CompiledLoop;
use super::judging::CompiledJudge;
use crate::campaign::Template;
use crate::chat::ChatRequest;
use crate::digest::{Digest, Hasher};
use crate::grade::Checker;
use crate::stored::{Arm, ArmName, Grader, GraderName, Model, ModelName, Pin, Program, Rubric, Spec};

/// A fault in the campaign, with the keys that lead to it.
#[derive(Debug)]
pub struct StepError {
    pub keys: Vec<String>,
    pub cause: String,
}

impl StepError {
    pub fn new(section: &str, name: &str, cause: impl ToString) -> Self {
        Self { keys: vec![section.to_owned(), name.to_owned()], cause: cause.to_string() }
    }
}

pub struct CompiledCampaign {
    pub(super) spec: Arc<Spec>,
    models: HashMap<ModelName, Digest>,
    pub(super) arms: HashMap<ArmName, CompiledArm>,
    pub(super) graders: HashMap<GraderName, CompiledGrader>,
}

pub(super) struct CompiledArm {
    pub shape: Digest,
    pub system: Option<Template>,
    pub prompt: Option<Template>,
    pub agent: Option<Arc<CompiledLoop>>,
}

pub(super) struct CompiledGrader {
    pub shape: Digest,
    pub compiled: GraderKind,
}

pub(super) enum GraderKind {
    Judge(Arc<CompiledJudge>),
    Check(Box<Checker>, Vec<Template>),
    Nothing,
}

/// What decides a model's replies. Prices, limits, keys and streaming do not.
pub(super) fn model_shape(model: &Model) -> Digest {
    let mut params = model.params.clone();
    params.sort_keys();
    let shape = Digest::of_json(&(model.provider, &model.base_url, &model.id, model.max_tokens, params));
    // A header can choose a gateway's upstream or a beta feature.
    let texts = model.headers.iter().filter(|(_, header)| header.variable().is_none());
    let texts: std::collections::BTreeMap<_, _> = texts.collect();
    if texts.is_empty() { shape } else { Digest::of_json(&(shape, texts)) }
}

fn program_shape(program: &Program, pins: &[Pin]) -> Digest {
    let files: Vec<_> = pins.iter().filter(|pin| program.files.contains(&pin.path)).map(|pin| pin.sha256).collect();
    Digest::of_json(&(&program.command, files))
}

/// The key of a grade that a person gives.
pub fn person_key(rubric: &Rubric) -> Digest {
    Digest::of_json(&(&rubric.marks, &rubric.dimensions))
}

pub(super) fn compile(source: Option<&String>) -> Result<Option<Template>, String> {
    source.map(|source| Template::compile(source).map_err(|error| error.to_string())).transpose()
}

impl CompiledCampaign {
    pub fn new(spec: &Arc<Spec>, pins: &[Pin]) -> Result<Self, StepError> {
        let models = spec.models.iter().map(|(name, model)| (name.clone(), model_shape(model))).collect();
        let mut compiled = Self { spec: spec.clone(), models, arms: HashMap::new(), graders: HashMap::new() };
        for (name, arm) in &spec.arms {
            let recipe = compiled.arm(arm, pins).map_err(|cause| StepError::new("arms", name, cause))?;
            compiled.arms.insert(name.clone(), recipe);
        }
        for (name, grader) in &spec.graders {
            let recipe = compiled.grader(name, grader, pins).map_err(|cause| StepError::new("graders", name, cause))?;
            compiled.graders.insert(name.clone(), recipe);
        }
        Ok(compiled)
    }

    fn arm(&self, arm: &Arm, pins: &[Pin]) -> Result<CompiledArm, String> {
        let models: Vec<_> = arm.models().iter().map(|model| self.models[model]).collect();
        let plain = |shape| CompiledArm { shape, system: None, prompt: None, agent: None };
        Ok(match arm {
            Arm::Model(arm) => CompiledArm {
                shape: Digest::of_json(&(models, &arm.agent)),
                system: compile(arm.system.as_ref())?,
                prompt: compile(arm.prompt.as_ref())?,
                agent: arm.agent.as_ref().map(CompiledLoop::new).transpose()?.map(Arc::new),
            },
            Arm::Command(arm) => plain(Digest::of_json(&(models, &arm.models, program_shape(&arm.program, pins)))),
            Arm::Column(_) | Arm::Run { .. } => plain(Digest::default()),
        })
    }

    fn grader(&self, name: &GraderName, grader: &Grader, pins: &[Pin]) -> Result<CompiledGrader, String> {
        let rubric = self.spec.rubric_of(name);
        let (shape, compiled) = match (grader, rubric) {
            (Grader::Judge(judge), Some(rubric)) => {
                let models: Vec<_> = grader.models().map(|model| self.models[model]).collect();
                let recipe = CompiledJudge::new(name, judge, rubric)?;
                (Digest::of_json(&(models, judge.reasks, &judge.versus)), GraderKind::Judge(Arc::new(recipe)))
            }
            (Grader::Check { check, .. }, _) => {
                let values: Result<Vec<_>, _> = check.values.iter().map(|value| Template::compile(value)).collect();
                let values = values.map_err(|error| error.to_string())?;
                (Digest::of_json(check), GraderKind::Check(Box::new(Checker::new(check, rubric)?), values))
            }
            (Grader::Command { program, .. }, _) => (program_shape(program, pins), GraderKind::Nothing),
            _ => (Digest::default(), GraderKind::Nothing),
        };
        Ok(CompiledGrader { shape: Digest::of_json(&(shape, rubric)), compiled })
    }

    /// Tells one of a step's calls from the others, so that its recorded reply can be served again.
    pub fn call_key(&self, model: &ModelName, prompt: &ChatRequest) -> Digest {
        let mut hasher = Hasher::default();
        prompt.hash_into(hasher.field(self.models[model].0));
        hasher.finish()
    }

    /// As [`CompiledCampaign::call_key`], for a request that a command arm made.
    pub fn metered_key(&self, model: &ModelName, body: &[u8]) -> Digest {
        Hasher::default().field(self.models[model].0).field(body).finish()
    }
}
