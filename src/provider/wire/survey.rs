//! A walk over another program's conversation, which admits only content that costs no more than its bytes.

use serde_json::{Map, Value};

use super::format::{FormatFacts, UnreadableRequest};
use crate::text;

/// Why the meter turns a request down.
#[derive(Debug, thiserror::Error)]
pub enum RelayError {
    #[error(transparent)]
    Unreadable(#[from] UnreadableRequest),
    #[error("each message must be an object")]
    NotAMessage,
    #[error("`input` must be text")]
    InputNotText,
    #[error("this model takes {name}; call it at /v1{path}")]
    OtherFormat { name: &'static str, path: &'static str },
    #[error("`{field}` is refused: {why}")]
    VoidsHold { field: String, why: String },
    #[error("the cost of `{}` cannot be bounded; leave it out, or set it in the model's `params`", text::one_line(.0, 40))]
    UnknownField(String),
    #[error("the cost of a message's `{0}` cannot be bounded")]
    UnboundedMessage(&'static str),
    #[error("the cost of content of type `{}` cannot be bounded", text::one_line(.0, 40))]
    UnboundedContent(String),
    #[error("reasoning that only an id refers to cannot be bounded; send its `encrypted_content`, or leave it out")]
    StoredReasoning,
    #[error("an image's cost cannot be bounded; declare `image_tokens` on the arm")]
    UnboundedImage,
}

#[derive(Default)]
pub struct Survey {
    cache_is_priced: bool,
    pub messages: usize,
    pub images: u64,
    /// The part of the request that images take up.
    pub image_bytes: u64,
}

pub fn json_bytes(value: &Value) -> u64 {
    value.to_string().len() as u64
}

impl Survey {
    /// Also takes out the cache marks that the model's price does not cover.
    pub fn of(facts: &FormatFacts, fields: &mut Map<String, Value>, cache_is_priced: bool) -> Result<Self, RelayError> {
        let mut survey = Self { cache_is_priced, ..Self::default() };
        survey.cache_mark(fields);
        let tools = fields.get_mut("tools").and_then(Value::as_array_mut);
        tools.into_iter().flatten().filter_map(Value::as_object_mut).for_each(|tool| survey.cache_mark(tool));
        survey.field(fields, facts.system_field)?;
        survey.messages = match fields.get_mut(facts.turns_field) {
            Some(Value::String(_)) => 1,
            Some(Value::Array(messages)) => {
                messages.iter_mut().try_for_each(|message| survey.message(message))?;
                messages.len()
            }
            _ => return Err(UnreadableRequest::NotAList(facts.turns_field).into()),
        };
        Ok(survey)
    }

    fn message(&mut self, message: &mut Value) -> Result<(), RelayError> {
        let message = message.as_object_mut().ok_or(RelayError::NotAMessage)?;
        // In the Responses format, calls, results and reasoning stand beside the messages.
        if !message.contains_key("role") || message.get("type").is_some_and(|kind| is_filled(kind) && kind != "message")
        {
            return self.block(message);
        }
        if let Some(media) = ["audio", "images"].into_iter().find(|media| message.get(*media).is_some_and(is_filled)) {
            return Err(RelayError::UnboundedMessage(media));
        }
        self.cache_mark(message);
        self.field(message, "content")
    }

    fn field(&mut self, holder: &mut Map<String, Value>, name: &str) -> Result<(), RelayError> {
        holder.get_mut(name).map_or(Ok(()), |content| self.content(content))
    }

    fn content(&mut self, content: &mut Value) -> Result<(), RelayError> {
        match content {
            Value::Array(blocks) => blocks.iter_mut().try_for_each(|block| self.content(block)),
            Value::Object(block) => self.block(block),
            _ => Ok(()),
        }
    }

    fn block(&mut self, block: &mut Map<String, Value>) -> Result<(), RelayError> {
        self.cache_mark(block);
        let has = |name: &str| block.get(name).is_some_and(is_filled);
        match block.get("type").and_then(Value::as_str).unwrap_or_default() {
            "text" | "input_text" | "output_text" | "refusal" | "thinking" | "redacted_thinking" => Ok(()),
            "tool_use" | "function_call" | "custom_tool_call" => Ok(()),
            "document" if block.get("source").is_some_and(|source| source["type"] == "text") => Ok(()),
            "reasoning" if has("encrypted_content") || has("content") => Ok(()),
            "reasoning" => Err(RelayError::StoredReasoning),
            "tool_result" => self.field(block, "content"),
            "function_call_output" | "custom_tool_call_output" => self.field(block, "output"),
            "image" | "image_url" | "input_image" => {
                self.images += 1;
                self.image_bytes += block.get("source").or(block.get("image_url")).map_or(0, json_bytes);
                Ok(())
            }
            other => Err(RelayError::UnboundedContent(other.to_owned())),
        }
    }

    /// Writing the prompt cache costs more than input, and more again for a longer life. It changes no reply.
    fn cache_mark(&self, holder: &mut Map<String, Value>) {
        for name in ["cache_control", "prompt_cache_breakpoint"] {
            if !self.cache_is_priced {
                holder.shift_remove(name);
            } else if let Some(Value::Object(mark)) = holder.get_mut(name) {
                mark.shift_remove("ttl");
            }
        }
    }
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
}
