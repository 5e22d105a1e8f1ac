//! OpenAI's Chat Completions format, which most providers and servers also take.

mod reply;
mod request;
mod server;

use serde_json::{Map, Value};

pub use self::reply::Reader;
use super::batch::OpenAiBatches;
use super::body::RequestBody;
use super::format::{FormatFacts, ReplyReader, UnreadableRequest, WireFormat};
use crate::chat::{ChatRequest, MediaKind, Reply};
use crate::stored::{Api, Model, Usage};

pub struct Chat;

static FACTS: FormatFacts = FormatFacts {
    api: Api::Chat,
    name: "OpenAI's Chat format",
    path: request::PATH,
    headers: &[],
    media: &[MediaKind::Image, MediaKind::Pdf, MediaKind::Audio],
    batch: &OpenAiBatches,
    sibling_apis: &[Api::Responses, Api::Embeddings],
    asks_for_stream_usage: true,
    turns_field: "messages",
    system_field: "system",
    metered_fields: &[],
};

impl WireFormat for Chat {
    fn facts(&self) -> &'static FormatFacts {
        &FACTS
    }

    fn limit_field<'a>(&self, model: &'a Model) -> &'a str {
        &model.terms().limit_field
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
