//! Chooses the kind of step for an arm or a grader, and builds it. Each kind adds what shapes it to the step's key.

use super::attachments::attach;
use super::output::StepOutput;
use std::sync::Arc;

use super::compile::{CompiledCampaign, GraderKind};
use super::error::StepFault;
use super::inputs::{Rendering, StepInputs};
use super::keys::person_key;
use super::kinds::{conversation, judge, precomputed, program, retrieval_loop, review, service, single_call};
use super::step::Stage;
use crate::chat::{Answer, ChatRequest, Message, Role};
use crate::digest::{Digest, Hasher};
use crate::stored::{Arm, Grader, GraderName};

/// A step at its start, and its key.
pub fn build(campaign: &CompiledCampaign, inputs: &StepInputs) -> Result<(Digest, Stage), StepFault> {
    match &inputs.name.grader {
        None => answer(campaign, inputs),
        Some(grader) => grade(campaign, grader, inputs),
    }
}

fn answer(campaign: &CompiledCampaign, inputs: &StepInputs) -> Result<(Digest, Stage), StepFault> {
    let (name, item) = (&inputs.name.arm, &inputs.item.item);
    let (arm, compiled) = campaign.spec.arms.get(name).zip(campaign.arms.get(name)).ok_or(StepFault::NoStep)?;
    let mut key = Hasher::default();
    key.field(compiled.shape.0);
    let stage = match arm {
        Arm::Model(arm) => {
            let mut prompt = match inputs.rendering {
                Rendering::ToSend | Rendering::ToPlan => compiled.opening.render(&inputs.item)?,
                Rendering::Skip if arm.is_conversation() => compiled.opening.outline(&inputs.item)?,
                Rendering::Skip => ChatRequest::default(),
            };
            let mut attached = campaign.attachments.of_step(&campaign.spec, inputs)?;
            // A conversation that opens without a user message attaches them to its first.
            if !arm.is_conversation() || conversation::awaits_reply(&prompt) {
                attach(&mut prompt.messages, &std::mem::take(&mut attached));
            }
            prompt.hash_into(&mut key);
            key.field(&*arm.agent.as_ref().and_then(|agent| item.text(&agent.corpus)).unwrap_or_default());
            match (&compiled.retrieval_loop, &compiled.conversation) {
                (_, Some(compiled)) => conversation::start(compiled, prompt, attached, inputs, &mut key)?,
                (Some(compiled), _) => retrieval_loop::start(compiled, &campaign.spec, &arm.model, prompt, item)?,
                (None, None) => match &campaign.spec.models[&arm.model].service {
                    Some(own) => service::start(&arm.model, own, prompt),
                    None => single_call::start(&arm.model, prompt),
                },
            }
        }
        Arm::Command(arm) => program::start_arm(name, arm, item, &mut key),
        Arm::Column(column) => precomputed::answer(item.text(column).as_deref(), &mut key),
        Arm::Run { .. } => precomputed::earlier_answer(inputs.earlier.as_ref(), &mut key),
    };
    Ok((key.finish(), stage))
}

fn grade(campaign: &CompiledCampaign, name: &GraderName, inputs: &StepInputs) -> Result<(Digest, Stage), StepFault> {
    let (grader, rubric) = (campaign.spec.graders.get(name), campaign.spec.rubric_of(name));
    if let Some(condition) = campaign.conditions.get(name)
        && !condition.applies_to(&inputs.item.item)?
    {
        return Ok((Digest::of("not applicable"), Stage::Done(StepOutput::not_applicable())));
    }
    // A reviewer's grader is not declared in the campaign.
    if let (None | Some(Grader::Human { .. }), Some(rubric)) = (grader, rubric) {
        return Ok((person_key(rubric), review::start()));
    }
    let with_transcripts;
    let inputs = if campaign.reads_transcript(name) && inputs.rendering != Rendering::Skip {
        with_transcripts = add_transcripts(campaign, name, inputs)?;
        &with_transcripts
    } else {
        inputs
    };
    let (compiled, answer) = campaign.graders.get(name).zip(inputs.answers.first()).ok_or(StepFault::NoStep)?;
    let mut key = Hasher::default();
    key.field(compiled.shape.0);
    let stage = match (&compiled.kind, grader, rubric) {
        (GraderKind::Judge(compiled), ..) => {
            judge::start(compiled, inputs, &campaign.attachments.of_step(&campaign.spec, inputs)?, &mut key)?
        }
        // No placeholder can stand for a service's reply, and a check costs nothing.
        (GraderKind::Check(check), ..) if check.reads_output && inputs.rendering == Rendering::ToPlan => {
            Stage::Done(StepOutput::ok(String::new()))
        }
        (GraderKind::Check(check), ..) => {
            if check.reads_tools
                && matches!(campaign.spec.arms.get(&inputs.name.arm), Some(Arm::Command(_) | Arm::Column(_)))
            {
                return Err(StepFault::NoToolCalls(inputs.name.arm.to_string()));
            }
            let conversation = campaign.arms.get(&inputs.name.arm).and_then(|arm| arm.conversation.as_ref());
            let called = conversation.filter(|_| check.reads_tools);
            let tools = called.map(|conversation| conversation.declarations(&inputs.item.item)).transpose()?;
            check.grade(answer, tools.as_deref().unwrap_or_default(), &inputs.item.vars, &mut key)?
        }
        (GraderKind::Tests(tests), ..) => tests.start(answer, inputs, &mut key)?,
        (_, Some(Grader::Column { column, .. }), Some(rubric)) => {
            precomputed::grade(&inputs.item.item.text(column).unwrap_or_default(), rubric, &mut key)
        }
        (_, Some(Grader::Command { program, models, .. }), Some(rubric)) => {
            program::start_grader(program, models, rubric, &inputs.item.item, answer, &mut key)
        }
        _ => return Err(StepFault::NoStep),
    };
    Ok((key.finish(), stage))
}

/// An answer that was no conversation has no transcript on record, since its arm's opening and its text are all of it.
fn add_transcripts(
    campaign: &CompiledCampaign,
    grader: &GraderName,
    inputs: &StepInputs,
) -> Result<StepInputs, StepFault> {
    let mut inputs = inputs.clone();
    let arms = std::iter::once(&inputs.name.arm).chain(campaign.spec.versus(grader));
    for (arm, answer) in arms.zip(&mut inputs.answers).filter(|(_, answer)| answer.transcript.is_empty()) {
        let mut transcript = campaign.arms.get(arm).ok_or(StepFault::NoStep)?.opening.render(&inputs.item)?.messages;
        let opening = transcript.len();
        transcript.push(Message::new(Role::Assistant, &*answer.text));
        *answer = Arc::new(Answer { transcript, opening, ..Answer::clone(answer) });
    }
    Ok(inputs)
}
