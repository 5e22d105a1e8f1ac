//! What a model is asked.

use std::sync::Arc;

use super::message::{Message, Part, Role};
use super::tool::ToolDeclaration;
use crate::digest::{Digest, Hasher};

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ReplyFormat {
    #[default]
    Text,
    JsonObject,
    JsonSchema(Arc<serde_json::Value>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ChatRequest {
    pub messages: Vec<Message>,
    pub tools: Arc<[ToolDeclaration]>,
    pub format: ReplyFormat,
    /// Whether a later call is likely to begin with these messages, so that caching them may pay. It is in no key.
    pub continues: bool,
    /// Whether it begins with the messages of an earlier call that `continues`. It is in no key either.
    pub extends: bool,
}

impl ChatRequest {
    pub fn new(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }

    /// Adds what shapes the reply to a step's or a call's key. Recorded keys rest on every byte of this.
    pub fn hash_into(&self, hasher: &mut Hasher) {
        for message in &self.messages {
            let role: u8 = match message.role {
                Role::System => 0,
                Role::User => 1,
                Role::Assistant => 2,
                Role::Tool => 3,
            };
            // A part other than text has a tag of two bytes, which cannot be taken for a role.
            for part in &message.parts {
                match part {
                    Part::Text(text) => hasher.field([role]).field(text),
                    Part::Reasoning(text) => hasher.field([role, b'r']).field(text),
                    Part::ToolCall(call) => {
                        hasher.field([role, b'c']).field(&call.id).field(&call.name).field(&call.arguments)
                    }
                    Part::ToolResult(result) => {
                        let tag = if result.is_error { b'e' } else { b't' };
                        hasher.field([role, tag]).field(&result.call_id).field(&result.content)
                    }
                    Part::Media(media) => hasher.field([role, b'm']).field(media.sha256.0),
                };
            }
        }
        match &self.format {
            ReplyFormat::Text => hasher.field("text"),
            ReplyFormat::JsonObject => hasher.field("object"),
            ReplyFormat::JsonSchema(schema) => hasher.field(schema.to_string()),
        };
        if !self.tools.is_empty() {
            hasher.field(Digest::of_json(&self.tools).0);
        }
    }
}
