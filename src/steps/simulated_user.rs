//! The user's side of a conversation, played by a model.

use super::inputs::{ItemContext, Rendering};
use crate::campaign::{Template, TemplateError};
use crate::chat::{ChatRequest, Message, Role};
use crate::stored::SimulatedUser;

/// What the user is shown for a turn in which the model only called tools.
const NO_TEXT: &str = "(no reply)";

pub struct CompiledUser {
    pub user: SimulatedUser,
    system: Template,
    prompt: Template,
}

impl CompiledUser {
    pub fn new(user: &SimulatedUser) -> Result<Self, TemplateError> {
        Ok(Self {
            user: user.clone(),
            system: Template::compile(&user.system)?,
            prompt: Template::compile(&user.prompt)?,
        })
    }

    /// Its request before anything has been said.
    pub fn opening(&self, item: &ItemContext, rendering: Rendering) -> Result<ChatRequest, TemplateError> {
        if rendering == Rendering::Skip {
            return Ok(ChatRequest::default());
        }
        let vars = item.vars.clone().with("until", self.user.until.as_deref());
        let (system, prompt) = (self.system.render(&vars)?, self.prompt.render(&vars)?);
        Ok(ChatRequest::new(vec![Message::new(Role::System, system), Message::new(Role::User, prompt.trim())]))
    }

    pub fn ends_conversation(&self, message: &str) -> bool {
        self.user.until.as_ref().is_some_and(|until| message.contains(until))
    }
}

/// Adds messages of the conversation to the user's request, as the user sees them: with the roles swapped, and with
/// only the last text of each of the model's turns.
pub fn show(request: &mut ChatRequest, messages: &[Message]) {
    for turn in messages.chunk_by(|a, b| a.role != Role::User && b.role != Role::User) {
        let replies = turn.iter().rev().filter(|message| message.role == Role::Assistant);
        let mut texts = replies.map(Message::text).peekable();
        if turn[0].role == Role::User {
            request.messages.push(Message::new(Role::Assistant, turn[0].text()));
        } else if texts.peek().is_some() {
            let text = texts.find(|text| !text.trim().is_empty()).unwrap_or(NO_TEXT.into());
            request.messages.push(Message::new(Role::User, text));
        }
    }
}
