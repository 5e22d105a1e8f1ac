//! Arms and graders compiled once for all items: their templates, and the hash of what shapes their steps.

use std::sync::Arc;

use foldhash::HashMap;

use super::attachments::Attachments;
use super::error::{StepError, StepFault};
use super::keys::{model_shape, program_shape};
use super::kinds::check::CompiledCheck;
use super::kinds::conversation::CompiledConversation;
use super::kinds::judge::CompiledJudge;
use super::kinds::retrieval_loop::CompiledLoop;
use super::kinds::sandboxed::CompiledTests;
use super::opening::Opening;
use crate::campaign::RowFilter;
use crate::chat::ChatRequest;
use crate::digest::{Digest, Hasher};
use crate::stored::{Arm, ArmName, Grader, GraderName, ModelName, Pin, Spec};

pub struct CompiledCampaign {
    pub(super) spec: Arc<Spec>,
    models: HashMap<ModelName, Digest>,
    pub(super) arms: HashMap<ArmName, CompiledArm>,
    pub(super) graders: HashMap<GraderName, CompiledGrader>,
    pub(super) conditions: HashMap<GraderName, RowFilter>,
    /// Empty until the campaign is prepared, since only steps that are to be sent read files.
    pub(super) attachments: Attachments,
}

#[derive(Default)]
pub(super) struct CompiledArm {
    pub shape: Digest,
    pub opening: Opening,
    pub retrieval_loop: Option<Arc<CompiledLoop>>,
    pub conversation: Option<Arc<CompiledConversation>>,
}

pub(super) struct CompiledGrader {
    pub shape: Digest,
    pub kind: GraderKind,
}

pub(super) enum GraderKind {
    Judge(Arc<CompiledJudge>),
    Check(Box<CompiledCheck>),
    Tests(Box<CompiledTests>),
    /// It has no templates.
    Other,
}

impl CompiledCampaign {
    pub fn new(spec: &Arc<Spec>, pins: &[Pin]) -> Result<Self, StepError> {
        let models = spec.models.iter().map(|(name, model)| (name.clone(), model_shape(model))).collect();
        let mut compiled = Self {
            spec: spec.clone(),
            models,
            arms: HashMap::default(),
            graders: HashMap::default(),
            conditions: HashMap::default(),
            attachments: Attachments::default(),
        };
        for (name, expression) in &spec.conditions {
            let condition =
                RowFilter::new(expression).map_err(|error| StepError::new("graders", name, StepFault::from(error)))?;
            compiled.conditions.insert(name.clone(), condition);
        }
        for (name, arm) in &spec.arms {
            let arm = compiled.arm(arm, pins).map_err(|fault| StepError::new("arms", name, fault))?;
            compiled.arms.insert(name.clone(), arm);
        }
        for (name, grader) in &spec.graders {
            let grader = compiled.grader(name, grader, pins).map_err(|fault| StepError::new("graders", name, fault))?;
            compiled.graders.insert(name.clone(), grader);
        }
        Ok(compiled)
    }

    fn arm(&self, arm: &Arm, pins: &[Pin]) -> Result<CompiledArm, StepFault> {
        let models: Vec<_> = arm.models().iter().map(|model| self.models[model]).collect();
        Ok(match arm {
            Arm::Model(arm) => CompiledArm {
                shape: match &self.spec.models[&arm.model].service {
                    Some(service) => Digest::of_json(&(models, service)),
                    None => Digest::of_json(&(models, &arm.agent)),
                },
                conversation: (arm.is_conversation().then(|| CompiledConversation::new(arm, &self.spec, pins)))
                    .transpose()?
                    .map(Arc::new),
                opening: Opening::new(arm)?,
                retrieval_loop: arm.agent.as_ref().map(CompiledLoop::new).transpose()?.map(Arc::new),
            },
            Arm::Command(arm) => CompiledArm {
                shape: Digest::of_json(&(models, &arm.models, program_shape(&arm.program, pins))),
                ..CompiledArm::default()
            },
            Arm::Column(_) | Arm::Run { .. } => CompiledArm::default(),
        })
    }

    fn grader(&self, name: &GraderName, grader: &Grader, pins: &[Pin]) -> Result<CompiledGrader, StepFault> {
        let rubric = self.spec.rubric_of(name);
        let (shape, kind) = match (grader, rubric) {
            (Grader::Judge(judge), Some(rubric)) => {
                let models: Vec<_> = grader.models().map(|model| self.models[model]).collect();
                let compiled = CompiledJudge::new(name, judge, rubric)?;
                (Digest::of_json(&(models, judge.reasks, &judge.versus)), GraderKind::Judge(Arc::new(compiled)))
            }
            (Grader::Check { check, .. }, _) => {
                (Digest::of_json(check), GraderKind::Check(Box::new(CompiledCheck::new(check, rubric)?)))
            }
            (Grader::Tests { tests, .. }, _) => {
                let sandbox = &self.spec.sandboxes[&tests.sandbox];
                let shape = Digest::of_json(&(sandbox, &tests.command, tests.negate));
                (shape, GraderKind::Tests(Box::new(CompiledTests::new(tests, &self.spec, rubric)?)))
            }
            (Grader::Command { program, models, .. }, _) if !models.is_empty() => {
                let shapes: Vec<_> = models.iter().map(|model| self.models[model]).collect();
                (Digest::of_json(&(shapes, models, program_shape(program, pins))), GraderKind::Other)
            }
            (Grader::Command { program, .. }, _) => (program_shape(program, pins), GraderKind::Other),
            _ => (Digest::default(), GraderKind::Other),
        };
        Ok(CompiledGrader { shape: Digest::of_json(&(shape, rubric)), kind })
    }

    /// Whether a grader is shown more of a conversation than its last reply.
    pub fn reads_transcript(&self, grader: &GraderName) -> bool {
        match self.graders.get(grader).map(|grader| &grader.kind) {
            Some(GraderKind::Judge(judge)) => judge.reads_transcript,
            _ => matches!(self.spec.graders.get(grader), Some(Grader::Command { .. })),
        }
    }

    /// The key under which a call's reply is recorded, so that it can be served again.
    pub fn call_key(&self, model: &ModelName, prompt: &ChatRequest) -> Digest {
        let mut hasher = Hasher::default();
        prompt.hash_into(hasher.field(self.models[model].0));
        hasher.finish()
    }

    /// As [`CompiledCampaign::call_key`], for a request that a program made through the meter.
    pub fn metered_key(&self, model: &ModelName, body: &[u8]) -> Digest {
        Hasher::default().field(self.models[model].0).field(body).finish()
    }
}
