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
use crate::chat::{ChatRequest, Message, Role};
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
        if model.service.is_some() { Self::Service } else { model.format().facts().api }
    }

    /// `None` for embeddings and services, which hold no conversation.
    pub fn format(self) -> Option<&'static dyn WireFormat> {
        match self {
            Self::Chat => Some(ChatApi::Chat.format()),
            Self::Responses => Some(ChatApi::Responses.format()),
            Self::Messages => Some(ChatApi::Messages.format()),
            Self::Embeddings | Self::Service => None,
        }
    }

    /// Its path under a base URL.
    pub fn path(self) -> &'static str {
        match self.format() {
            Some(format) => format.facts().path,
            None if self == Self::Service => "",
            None => embeddings::PATH,
        }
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
        None if api == Api::Service => ChatRequest::new(vec![Message::new(Role::User, String::from_utf8_lossy(body))]),
        None => embeddings::read_request(&fields)?,
    };
    Ok(ParsedRequest { chat, fields })
}

/// The messages and tools of a request that was sent to `api`. Each text of an embeddings request is a user message,
/// as is the whole of a request to a service.
pub fn read_request(api: Api, body: &[u8]) -> Result<ChatRequest, UnreadableRequest> {
    parse_request(api, body).map(|parsed| parsed.chat)
}
