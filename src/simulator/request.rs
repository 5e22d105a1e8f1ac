//! A request as the simulator receives it.

use super::answer_text::tokens;
use crate::chat::{ChatRequest, Role};
use crate::provider::{self, UnreadableRequest, WireFormat};
use crate::stored::{Api, Model};

/// About what an attachment of ordinary size is billed for.
const USUAL_ATTACHMENT_TOKENS: u64 = 800;
/// About what a provider adds to explain tools.
const USUAL_TOOL_INSTRUCTIONS: u64 = 250;

pub(super) struct ReceivedRequest {
    pub chat: ChatRequest,
    /// The role and text of each message.
    pub turns: Vec<(Role, String)>,
    pub stream: bool,
}

impl ReceivedRequest {
    pub fn read(format: &dyn WireFormat, body: &[u8]) -> Result<Self, UnreadableRequest> {
        Self::sent_to(format.facts().api, body)
    }

    pub fn sent_to(api: Api, body: &[u8]) -> Result<Self, UnreadableRequest> {
        let parsed = provider::parse_request(api, body)?;
        let turns = parsed.chat.messages.iter().map(|message| (message.role, message.printed().into_owned())).collect();
        Ok(Self { chat: parsed.chat, turns, stream: parsed.fields.get("stream").is_some_and(|stream| stream == true) })
    }

    pub fn texts(&self, role: Role) -> impl DoubleEndedIterator<Item = &str> {
        self.turns.iter().filter(move |(own, _)| *own == role).map(|(_, text)| text.as_str())
    }

    pub fn input_tokens(&self, model: &Model) -> u64 {
        let text: u64 = self.turns.iter().map(|(_, text)| tokens(text) + 4).sum();
        let tools = self.chat.tools.iter().map(|tool| tokens(&tool.description) + tokens(&tool.parameters.to_string()));
        let tools = tools.reduce(|all, each| all + each).map_or(0, |all| all + USUAL_TOOL_INSTRUCTIONS);
        let attached = self.chat.messages.iter().map(|message| message.media().count() as u64).sum::<u64>();
        let attached = (attached * USUAL_ATTACHMENT_TOKENS).min(provider::attachment_tokens(model, &self.chat) / 2);
        text + tools + attached + 3
    }
}
