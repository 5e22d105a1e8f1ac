//! The only code that knows a wire format. Each format is a folder that implements [`WireFormat`].

pub mod batch;
mod blocks;
pub(super) mod body;
mod chat;
pub(super) mod embeddings;
pub(super) mod format;
mod json;
mod messages;
pub(super) mod parsed_body;
pub(super) mod quirks;
mod repair;
mod responses;
pub(super) mod sse;
pub(super) mod survey;

use serde_json::{Map, Value};

use self::format::{ReplyReader, UnreadableRequest, WireFormat};
use crate::chat::ChatRequest;
use crate::stored::{Api, ChatApi, Model};

impl ChatApi {
    pub fn format(self) -> &'static dyn WireFormat {
        match self {
            Self::Chat => &chat::Chat,
            Self::Responses => &responses::Responses,
            Self::Messages => &messages::Messages,
        }
    }
}

impl Model {
    /// The format in which its conversations are sent.
    pub fn format(&self) -> &'static dyn WireFormat {
        self.terms().api.format()
    }
}

impl Api {
    /// The endpoint at which a model holds a conversation.
    pub fn of(model: &Model) -> Self {
        model.format().facts().api
    }

    /// `None` for embeddings, which are no conversation.
    pub fn format(self) -> Option<&'static dyn WireFormat> {
        match self {
            Self::Chat => Some(ChatApi::Chat.format()),
            Self::Responses => Some(ChatApi::Responses.format()),
            Self::Messages => Some(ChatApi::Messages.format()),
            Self::Embeddings => None,
        }
    }

    /// Its path under a base URL.
    pub fn path(self) -> &'static str {
        self.format().map_or(embeddings::PATH, |format| format.facts().path)
    }

    pub(super) fn reply_reader(self) -> Box<dyn ReplyReader> {
        match self.format() {
            Some(format) => format.reply_reader(),
            None => Box::new(embeddings::Reader::default()),
        }
    }
}

/// A request's body, read back.
pub struct ParsedRequest {
    pub chat: ChatRequest,
    /// All its fields, as they were written.
    pub fields: Map<String, Value>,
}

pub fn parse_request(api: Api, body: &[u8]) -> Result<ParsedRequest, UnreadableRequest> {
    let fields = serde_json::from_slice(body)?;
    let chat = match api.format() {
        Some(format) => format.read_request(&fields)?,
        None => embeddings::read_request(&fields)?,
    };
    Ok(ParsedRequest { chat, fields })
}

/// The messages and tools of a request that was sent to `api`. Each text of an embeddings request is a user message.
pub fn read_request(api: Api, body: &[u8]) -> Result<ChatRequest, UnreadableRequest> {
    parse_request(api, body).map(|parsed| parsed.chat)
}
