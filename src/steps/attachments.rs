//! Reads the attachments of a step while it is built, so that only steps under way hold their bytes.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::error::StepFault;
use super::inputs::{Rendering, StepInputs};
use crate::campaign::{Attachment, AttachmentError, Template, read_attachment};
use crate::chat::{Media, Message, Part, Role};
use crate::digest::Digest;
use crate::provider;
use crate::stored::{Arm, Grader, ModelName, Pin, Spec};

#[derive(Default)]
pub struct Attachments {
    folder: PathBuf,
    pins: HashMap<String, Digest>,
    /// The templates, keyed by their sources.
    templates: HashMap<Vec<String>, Vec<Template>>,
}

impl Attachments {
    pub fn new(spec: &Spec, folder: &Path, pins: &[Pin]) -> Self {
        let arms = spec.arms.keys().map(|arm| spec.attached_by(arm, None));
        let sources = arms.chain(spec.rubrics.values().map(|rubric| &rubric.attach[..]));
        let compiled = sources.filter(|sources| !sources.is_empty()).filter_map(|sources| {
            let templates: Result<_, _> = sources.iter().map(|source| Template::compile(source)).collect();
            Some((sources.to_vec(), templates.ok()?))
        });
        let templates: HashMap<_, _> = compiled.collect();
        let pins = pins.iter().filter(|_| !templates.is_empty()).map(|pin| (pin.path.clone(), pin.sha256)).collect();
        Self { folder: folder.to_owned(), pins, templates }
    }

    /// What the step's arm or rubric attaches, if every model that may be sent it can take it.
    pub fn of_step(&self, spec: &Spec, inputs: &StepInputs) -> Result<Vec<Media>, StepFault> {
        let name = &inputs.name;
        let sources = spec.attached_by(&name.arm, name.grader.as_ref());
        if sources.is_empty() || inputs.rendering == Rendering::Skip {
            return Ok(Vec::new());
        }
        let models: Vec<&ModelName> = match (&name.grader, spec.arms.get(&name.arm)) {
            (Some(grader), _) => spec.graders.get(grader).into_iter().flat_map(Grader::models).collect(),
            (None, Some(Arm::Model(arm))) => vec![&arm.model],
            (None, _) => Vec::new(),
        };
        let mut attached = Vec::new();
        for attachment in Attachment::list(self.templates.get(sources).ok_or(StepFault::NoStep)?, &inputs.item.vars)? {
            attached.push(self.read(attachment)?);
            // Checked as they come, so that too many are never in memory together.
            for &model in &models {
                let checked = provider::check_attachments(&spec.models[model], &attached);
                checked.map_err(|why| StepFault::UnfitAttachment(model.clone(), why))?;
            }
        }
        Ok(attached)
    }

    fn read(&self, attachment: Attachment) -> Result<Media, AttachmentError> {
        match attachment {
            Attachment::Inline(media) => Ok(media),
            Attachment::File(path) => {
                let media = read_attachment(&self.folder, &path)?;
                if self.pins.get(&path) == Some(&media.sha256) {
                    Ok(media)
                } else {
                    Err(AttachmentError::Changed(path))
                }
            }
        }
    }
}

/// Puts them before the text of the last user message, where providers advise to have them.
pub fn attach(messages: &mut Vec<Message>, attached: &[Media]) {
    let parts = attached.iter().cloned().map(Part::Media);
    match messages.iter_mut().rfind(|message| message.role == Role::User) {
        Some(message) => drop(message.parts.splice(..0, parts)),
        None if attached.is_empty() => {}
        None => messages.push(Message::of(Role::User, parts.collect())),
    }
}
