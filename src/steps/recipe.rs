//! Arms and graders compiled once: their templates, and the hash of what shapes their steps.

use std::collections::HashMap;
use std::sync::Arc;

use super::agent::AgentRecipe;
use super::judging::JudgeRecipe;
use crate::campaign::{Arm, ArmName, Grader, GraderName, Model, ModelName, Pin, Program, Rubric, Spec, Template};
use crate::digest::{Digest, Hasher};
use crate::grade::Checker;
use crate::provider::{Prompt, ReplyFormat, Role};

/// A fault in the campaign, with the keys that lead to it.
#[derive(Debug)]
pub struct Fault {
    pub keys: Vec<String>,
    pub cause: String,
}

impl Fault {
    pub fn new(section: &str, name: &str, cause: impl ToString) -> Self {
        Self { keys: vec![section.to_owned(), name.to_owned()], cause: cause.to_string() }
    }
}

pub struct Recipes {
    pub(super) spec: Arc<Spec>,
    models: HashMap<ModelName, Digest>,
    pub(super) arms: HashMap<ArmName, ArmRecipe>,
    pub(super) graders: HashMap<GraderName, GraderRecipe>,
}

pub(super) struct ArmRecipe {
    pub shape: Digest,
    pub system: Option<Template>,
    pub prompt: Option<Template>,
    pub agent: Option<Arc<AgentRecipe>>,
}

pub(super) struct GraderRecipe {
    pub shape: Digest,
    pub compiled: Compiled,
}

pub(super) enum Compiled {
    Judge(Arc<JudgeRecipe>),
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

impl Recipes {
    pub fn new(spec: &Arc<Spec>, pins: &[Pin]) -> Result<Self, Fault> {
        let models = spec.models.iter().map(|(name, model)| (name.clone(), model_shape(model))).collect();
        let mut recipes = Self { spec: spec.clone(), models, arms: HashMap::new(), graders: HashMap::new() };
        for (name, arm) in &spec.arms {
            let recipe = recipes.arm(arm, pins).map_err(|cause| Fault::new("arms", name, cause))?;
            recipes.arms.insert(name.clone(), recipe);
        }
        for (name, grader) in &spec.graders {
            let recipe = recipes.grader(name, grader, pins).map_err(|cause| Fault::new("graders", name, cause))?;
            recipes.graders.insert(name.clone(), recipe);
        }
        Ok(recipes)
    }

    fn arm(&self, arm: &Arm, pins: &[Pin]) -> Result<ArmRecipe, String> {
        let models: Vec<_> = arm.models().iter().map(|model| self.models[model]).collect();
        let plain = |shape| ArmRecipe { shape, system: None, prompt: None, agent: None };
        Ok(match arm {
            Arm::Model(arm) => ArmRecipe {
                shape: Digest::of_json(&(models, &arm.agent)),
                system: compile(arm.system.as_ref())?,
                prompt: compile(arm.prompt.as_ref())?,
                agent: arm.agent.as_ref().map(AgentRecipe::new).transpose()?.map(Arc::new),
            },
            Arm::Command(arm) => plain(Digest::of_json(&(models, &arm.models, program_shape(&arm.program, pins)))),
            Arm::Column(_) | Arm::Run { .. } => plain(Digest::default()),
        })
    }

    fn grader(&self, name: &GraderName, grader: &Grader, pins: &[Pin]) -> Result<GraderRecipe, String> {
        let rubric = self.spec.rubric_of(name);
        let (shape, compiled) = match (grader, rubric) {
            (Grader::Judge(judge), Some(rubric)) => {
                let models: Vec<_> = grader.models().map(|model| self.models[model]).collect();
                let recipe = JudgeRecipe::new(name, judge, rubric)?;
                (Digest::of_json(&(models, judge.reasks, &judge.versus)), Compiled::Judge(Arc::new(recipe)))
            }
            (Grader::Check { check, .. }, _) => {
                let values: Result<Vec<_>, _> = check.values.iter().map(|value| Template::compile(value)).collect();
                let values = values.map_err(|error| error.to_string())?;
                (Digest::of_json(check), Compiled::Check(Box::new(Checker::new(check, rubric)?), values))
            }
            (Grader::Command { program, .. }, _) => (program_shape(program, pins), Compiled::Nothing),
            _ => (Digest::default(), Compiled::Nothing),
        };
        Ok(GraderRecipe { shape: Digest::of_json(&(shape, rubric)), compiled })
    }

    /// Tells one of a step's calls from the others, so that its recorded reply can be served again.
    pub fn call_key(&self, model: &ModelName, prompt: &Prompt) -> Digest {
        let mut hasher = Hasher::default();
        hash_prompt(hasher.field(self.models[model].0), prompt);
        hasher.finish()
    }

    /// As [`Recipes::call_key`], for a request that a command arm made.
    pub fn metered_key(&self, model: &ModelName, body: &[u8]) -> Digest {
        Hasher::default().field(self.models[model].0).field(body).finish()
    }
}

pub(super) fn hash_prompt(hasher: &mut Hasher, prompt: &Prompt) {
    for message in &prompt.messages {
        // These numbers are part of every recorded key.
        let role: u8 = match message.role {
            Role::System => 0,
            Role::User => 1,
            Role::Assistant => 2,
        };
        hasher.field([role]).field(&message.content);
    }
    match &prompt.format {
        ReplyFormat::Text => hasher.field("text"),
        ReplyFormat::JsonObject => hasher.field("object"),
        ReplyFormat::JsonSchema(schema) => hasher.field(schema.to_string()),
    };
}
