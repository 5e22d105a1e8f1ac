//! Anthropic's Messages format.

mod reply;
mod request;
mod server;

use serde_json::{Map, Value};

use self::reply::Reader;
use super::batch::AnthropicBatches;
use super::body::RequestBody;
use super::format::{FormatFacts, ReplyReader, UnreadableRequest, WireFormat};
use crate::chat::{ChatRequest, MediaKind, Reply};
use crate::stored::{Api, Model, Usage};

pub struct Messages;

static FACTS: FormatFacts = FormatFacts {
    api: Api::Messages,
    name: "Anthropic's Messages format",
    path: request::PATH,
    headers: &[("anthropic-version", "2023-06-01")],
    media: &[MediaKind::Image, MediaKind::Pdf],
    batch: &AnthropicBatches,
    sibling_apis: &[],
    asks_for_stream_usage: false,
    turns_field: "messages",
    system_field: "system",
    metered_fields: &[],
};

impl WireFormat for Messages {
    fn facts(&self) -> &'static FormatFacts {
        &FACTS
    }

    fn limit_field<'a>(&self, _: &'a Model) -> &'a str {
        "max_tokens"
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
