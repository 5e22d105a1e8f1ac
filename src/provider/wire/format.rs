//! What a wire format must do.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::batch::BatchApi;
use super::body::RequestBody;
use super::parsed_body::ParsedBody;
use crate::chat::{ChatRequest, MediaKind, Reply};
use crate::stored::{Api, Model, Usage};

pub trait WireFormat: Sync {
    fn facts(&self) -> &'static FormatFacts;

    /// The request field that limits a reply's tokens.
    fn limit_field<'a>(&self, model: &'a Model) -> &'a str;

    /// The model's `params` as this format sends them.
    fn params<'a>(&self, model: &'a Model) -> Cow<'a, Map<String, Value>> {
        Cow::Borrowed(&model.params)
    }

    /// Writes the messages, tools and reply format.
    fn write_request(&self, body: &mut RequestBody, model: &Model, request: &ChatRequest);

    /// Reads the messages and tools of any client's request.
    fn read_request(&self, fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest>;

    fn reply_reader(&self) -> Box<dyn ReplyReader>;

    /// A reply as a server would write it, for the simulator.
    fn write_reply(&self, reply: &Reply, usage: Usage) -> Value;

    /// The same as server-sent events.
    fn write_stream(&self, reply: &Reply, usage: Usage) -> Vec<String>;
}

pub struct FormatFacts {
    pub api: Api,
    /// The format's name in messages to users.
    pub name: &'static str,
    /// Its path under a base URL.
    pub path: &'static str,
    /// Sent unless the preset or the model sets them.
    pub headers: &'static [(&'static str, &'static str)],
    pub media: &'static [MediaKind],
    pub batch: &'static dyn BatchApi,
    /// The other endpoints that a server of this format may have, which the meter passes calls on to.
    pub sibling_apis: &'static [Api],
    /// Whether a stream reports usage only if the request asks for it in `stream_options`.
    pub asks_for_stream_usage: bool,
    /// The field that holds the conversation.
    pub turns_field: &'static str,
    /// The field that holds instructions apart from the conversation.
    pub system_field: &'static str,
    /// Fields of this format alone that the meter passes on.
    pub metered_fields: &'static [&'static str],
}

/// Reads one reply, whole or as a stream.
pub trait ReplyReader: Send {
    /// Adds a whole reply, or one event of a stream. After an error nothing has been added.
    fn read(&mut self, json: &str, parsed: &mut ParsedBody) -> serde_json::Result<()>;

    /// Adds what is known only at the end: the tool calls, and the turn as it must go back.
    fn finish(&mut self, model: &Model, parsed: &mut ParsedBody);
}

#[derive(Debug, thiserror::Error)]
pub enum UnreadableRequest {
    #[error("the body is not a JSON object: {0}")]
    NotJson(#[from] serde_json::Error),
    #[error("`{0}` must be a list")]
    NotAList(&'static str),
}
