//! What an arm produced for an item, as graders see it.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::message::{Message, Role};
use super::reply::TokenLogprob;
use super::tool::{ToolCall, ToolResult};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The last reply's text.
    pub text: String,
    /// Empty for an answer that no conversation led to, such as a column's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transcript: Vec<Message>,
    /// How many of the transcript's messages the arm opened with. The model did not write those, whatever their role.
    #[serde(default)]
    pub opening: usize,
    /// Those of the last reply.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logprobs: Vec<TokenLogprob>,
    /// The whole reply of the user's service.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<serde_json::Value>,
    /// The provider marked the last reply as declined.
    #[serde(skip)]
    pub is_refusal: bool,
}

impl Answer {
    pub fn of_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// The last text that the model wrote after each user message. It is empty where the model wrote none.
    pub fn answers(&self) -> Vec<Cow<'_, str>> {
        if self.transcript.is_empty() {
            return vec![self.text.as_str().into()];
        }
        fn last_text(turn: &[Message]) -> Cow<'_, str> {
            let mut texts = turn.iter().rev().filter(|message| message.role == Role::Assistant).map(Message::text);
            texts.find(|text| !text.trim().is_empty()).unwrap_or_default()
        }
        let turns = self.after_opening().split(|message| message.role == Role::User);
        turns.filter(|turn| turn.iter().any(|message| message.role == Role::Assistant)).map(last_text).collect()
    }

    /// Whether it is more than a text.
    pub fn has_details(&self) -> bool {
        !(self.transcript.is_empty() && self.logprobs.is_empty() && self.output.is_none())
    }

    pub fn after_opening(&self) -> &[Message] {
        self.transcript.get(self.opening..).unwrap_or_default()
    }

    /// Every call that the model made, in order, with its result if it was run.
    pub fn tool_calls(&self) -> impl Iterator<Item = (&ToolCall, Option<&ToolResult>)> {
        self.transcript.iter().enumerate().skip(self.opening).flat_map(move |(index, message)| {
            // An id is unique only within its reply, so the search stops at the next reply.
            let results = move || self.transcript[index + 1..].iter().map_while(Message::result);
            message.tool_calls().map(move |call| (call, results().find(|result| result.call_id == call.id)))
        })
    }
}

/// Prints messages for a judge or a person to read. Reasoning and the ids of calls are left out, since they show which
/// model it was. Each line of content is indented, so that a model cannot write a line that passes for another turn.
pub struct Transcript<'a>(pub &'a [Message]);

impl fmt::Display for Transcript<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let indented = |f: &mut fmt::Formatter<'_>, text: &str| {
            text.lines().flat_map(|line| line.split('\r')).try_for_each(|line| write!(f, "\n  {line}"))
        };
        let name = |name: &str| name.escape_debug().to_string();
        for (index, message) in self.0.iter().enumerate() {
            let mut separator = if index == 0 { "" } else { "\n\n" };
            let text = message.text();
            if !text.is_empty() || message.tool_calls().next().is_none() {
                match message.result() {
                    Some(result) if result.is_error => write!(f, "{separator}error from {}:", name(&result.name))?,
                    Some(result) => write!(f, "{separator}result of {}:", name(&result.name))?,
                    None => write!(f, "{separator}{}:", message.role)?,
                }
                message.media().try_for_each(|media| write!(f, "\n  {media}"))?;
                indented(f, &text)?;
                separator = "\n\n";
            }
            for call in message.tool_calls() {
                write!(f, "{separator}{} calls {}:", message.role, name(&call.name))?;
                match call.parsed_arguments() {
                    Ok(arguments) => indented(f, &serde_json::Value::Object(arguments).to_string())?,
                    Err(_) => indented(f, &call.arguments)?,
                }
                separator = "\n\n";
            }
        }
        Ok(())
    }
}
