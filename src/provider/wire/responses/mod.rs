//! OpenAI's Responses format. Nothing is stored at the provider, so each request holds the whole conversation.

mod reply;
mod request;
mod server;

use std::borrow::Cow;

use serde_json::{Map, Value};

use self::reply::Reader;
use super::batch::OpenAiBatches;
use super::body::RequestBody;
use super::format::{FormatFacts, ReplyReader, UnreadableRequest, WireFormat};
use crate::chat::{ChatRequest, MediaKind, Reply};
use crate::stored::{Api, Model, Usage};

pub struct Responses;

static FACTS: FormatFacts = FormatFacts {
    api: Api::Responses,
    name: "OpenAI's Responses format",
    path: request::PATH,
    headers: &[],
    media: &[MediaKind::Image, MediaKind::Pdf],
    batch: &OpenAiBatches,
    sibling_apis: &[Api::Chat, Api::Embeddings],
    asks_for_stream_usage: false,
    turns_field: "input",
    system_field: "instructions",
    metered_fields: &["text", "include", "truncation", "max_tool_calls"],
};

impl WireFormat for Responses {
    fn facts(&self) -> &'static FormatFacts {
        &FACTS
    }

    fn limit_field<'a>(&self, _: &'a Model) -> &'a str {
        "max_output_tokens"
    }

    fn params<'a>(&self, model: &'a Model) -> Cow<'a, Map<String, Value>> {
        Cow::Owned(request::params(model))
    }

    fn write_request(&self, body: &mut RequestBody, model: &Model, request: &ChatRequest) {
        request::write(body, model, request);
    }

    fn read_request(&self, fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest> {
        request::read(fields)
    }

    fn reply_reader(&self) -> Box<dyn ReplyReader> {
        Box::new(Reader::default())
    }

    fn write_reply(&self, reply: &Reply, usage: Usage) -> Value {
        server::reply(reply, usage)
    }

    fn write_stream(&self, reply: &Reply, usage: Usage) -> Vec<String> {
        server::stream(reply, usage)
    }
}
