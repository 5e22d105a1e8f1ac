//! The messages with which an arm opens its conversation about an item.

use super::error::StepFault;
use super::inputs::ItemContext;
use super::json_template::JsonTemplate;
use crate::campaign::{Template, TemplateError};
use crate::chat::{ChatRequest, Message, Role};
use crate::stored::{LastTurn, ModelArm};

#[derive(Default)]
pub struct Opening {
    system: Option<Template>,
    /// The column that holds earlier messages.
    messages: Option<String>,
    last_turn: LastTurn,
    prompt: Option<Template>,
    /// A service's request, which is carried as one user message.
    body: Option<JsonTemplate>,
}

pub fn compile_optional(source: Option<&String>) -> Result<Option<Template>, TemplateError> {
    source.map(|source| Template::compile(source)).transpose()
}

impl Opening {
    pub fn new(arm: &ModelArm) -> Result<Self, TemplateError> {
        Ok(Self {
            system: compile_optional(arm.system.as_ref())?,
            messages: arm.messages.clone(),
            last_turn: arm.last_turn,
            prompt: compile_optional(arm.prompt.as_ref())?,
            body: arm.body.as_ref().map(JsonTemplate::compile).transpose()?,
        })
    }

    /// For a step that only reads recorded replies: enough to tell whose turn it is, with no template rendered.
    pub fn outline(&self, item: &ItemContext) -> Result<ChatRequest, StepFault> {
        match self.prompt {
            Some(_) => Ok(ChatRequest::new(vec![Message::new(Role::User, "")])),
            None => Self { messages: self.messages.clone(), last_turn: self.last_turn, ..Self::default() }.render(item),
        }
    }

    pub fn render(&self, item: &ItemContext) -> Result<ChatRequest, StepFault> {
        let render = |role, template: &Template| template.render(&item.vars).map(|content| Message::new(role, content));
        let mut messages = Vec::new();
        messages.extend(self.system.as_ref().map(|system| render(Role::System, system)).transpose()?);
        if let Some(column) = &self.messages {
            messages.extend(item.item.messages(column).map_err(StepFault::Column)?);
            if self.last_turn == LastTurn::Reference {
                messages.pop_if(|last| last.role == Role::Assistant);
            }
        }
        messages.extend(self.prompt.as_ref().map(|prompt| render(Role::User, prompt)).transpose()?);
        if let Some(body) = &self.body {
            messages.push(Message::new(Role::User, body.render(&item.vars)?.to_string()));
        }
        Ok(ChatRequest::new(messages))
    }
}
