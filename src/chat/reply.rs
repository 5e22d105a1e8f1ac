//! What a model said in one call.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::message::Message;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reply {
    /// The assistant's turn. Append it to the conversation as it is.
    pub message: Message,
    pub finish: FinishReason,
    /// The model's name as the reply gives it.
    pub served: Option<String>,
    /// Empty unless the model's `params` ask for them.
    pub logprobs: Vec<TokenLogprob>,
}

impl Reply {
    /// Without reasoning or `<think>` blocks.
    pub fn text(&self) -> Cow<'_, str> {
        self.message.text()
    }
}

/// Some servers say `Stop` although the reply calls tools, so look at the message for those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FinishReason {
    #[default]
    Stop,
    /// The output limit was reached.
    Length,
    /// The model or a filter declined, under whatever HTTP status.
    Refused,
    ToolCall,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TokenLogprob {
    pub token: String,
    pub logprob: f64,
    /// The likeliest tokens at this position.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub top_logprobs: Vec<TokenLogprob>,
}
