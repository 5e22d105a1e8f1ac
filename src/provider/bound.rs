//! The most tokens that a request can be billed for.

use std::io;

use serde_json::Value;

use crate::chat::{ChatRequest, Media, MediaKind, Message, Part, ReplyFormat};
use crate::money::Tokens;
use crate::stored::{ImageTokens, Model};

/// Only estimates use this. Holds count a token for each byte.
pub const BYTES_PER_TOKEN: u64 = 3;
/// The role and the delimiters that a chat template puts around each message.
const TOKENS_PER_MESSAGE: u64 = 8;
/// What a chat template puts around a tool's declaration, a call or a result.
pub const TOKENS_PER_TOOL_BLOCK: u64 = 48;
/// The instructions that a provider adds, unseen, to explain a schema.
pub(super) const HIDDEN_INSTRUCTIONS: u64 = 768;
/// The same for tools. Anthropic's longest is 804 tokens.
pub(super) const HIDDEN_TOOL_INSTRUCTIONS: u64 = 1024;
/// Parameters whose content is shown to the model, and so billed as input.
pub(super) const PROMPTING_PARAMS: [&str; 7] =
    ["tools", "functions", "response_format", "output_config", "text", "documents", "chat_template"];
/// Anthropic takes 32 MB in a request, and base64 adds a third.
const MOST_ATTACHED_BYTES: u64 = 23 << 20;

/// Why a model cannot be sent a request's attachments.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnfitAttachment {
    #[error("{format} takes no {kind}")]
    NotInFormat { format: &'static str, kind: MediaKind },
    #[error("nothing bounds the tokens that it bills for this {0}")]
    Unbounded(MediaKind),
    #[error("audio has a price of its own, which is not stated")]
    UnpricedAudio,
    #[error("the attachments of one request pass the limit of {} MiB", MOST_ATTACHED_BYTES >> 20)]
    TooLarge,
}

impl UnfitAttachment {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::NotInFormat { .. } => "use a model that takes audio, with `api: chat`",
            Self::Unbounded(_) => {
                "state the most for one attachment in `attachment_tokens`, or state the model's `context`"
            }
            Self::UnpricedAudio => "state it in `price.audio_input`",
            Self::TooLarge => "attach fewer or smaller files",
        }
    }
}

/// The bytes of a request that are billed as input, with what providers add unseen. No token is shorter than a byte.
pub fn prompt_bytes(request: &ChatRequest) -> u64 {
    let mut bytes = request.messages.iter().map(message_bytes).sum();
    if let ReplyFormat::JsonSchema(schema) = &request.format {
        bytes += json_bytes(schema) + HIDDEN_INSTRUCTIONS;
    }
    if !request.tools.is_empty() {
        bytes +=
            declared_bytes(request) + TOKENS_PER_TOOL_BLOCK * request.tools.len() as u64 + HIDDEN_TOOL_INSTRUCTIONS;
    }
    bytes
}

/// The bytes that a request's messages and tools show, whoever wrote it. No hold can be smaller.
pub(super) fn visible_bytes(request: &ChatRequest) -> u64 {
    request.messages.iter().flat_map(|message| &message.parts).map(part_bytes).sum::<u64>() + declared_bytes(request)
}

fn declared_bytes(request: &ChatRequest) -> u64 {
    request
        .tools
        .iter()
        .map(|tool| (tool.name.len() + tool.description.len()) as u64 + json_bytes(&tool.parameters))
        .sum()
}

fn message_bytes(message: &Message) -> u64 {
    let wrapped = |part: &Part| match part {
        Part::ToolCall(call) => part_bytes(part) + call.id.len() as u64 + TOKENS_PER_TOOL_BLOCK,
        Part::ToolResult(result) => {
            part_bytes(part) + (result.call_id.len() + result.name.len()) as u64 + TOKENS_PER_TOOL_BLOCK
        }
        Part::Text(_) | Part::Reasoning(_) | Part::Media(_) => part_bytes(part),
    };
    let bytes: u64 = message.parts.iter().map(wrapped).sum();
    // Encrypted reasoning may be shorter than the tokens that it stands for.
    message.native.as_ref().map_or(bytes, |native| native.bytes().max(bytes + native.output_tokens))
}

fn part_bytes(part: &Part) -> u64 {
    let bytes = match part {
        Part::Text(text) | Part::Reasoning(text) => text.len(),
        Part::ToolCall(call) => call.name.len() + call.arguments.len(),
        Part::ToolResult(result) => result.content.len(),
        Part::Media(_) => 0,
    };
    bytes as u64
}

fn json_bytes(value: &Value) -> u64 {
    struct Counter(u64);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("counting cannot fail");
    counter.0
}

/// The most tokens that a request of this much text can be billed for.
pub fn bound(model: &Model, text_bytes: u64, messages: usize) -> Tokens {
    let terms = model.terms();
    let prompting = model.params.iter().filter(|(name, _)| PROMPTING_PARAMS.contains(&name.as_str()));
    let params: u64 = prompting.map(|(_, value)| json_bytes(value) + HIDDEN_INSTRUCTIONS).sum();
    Tokens {
        input: text_bytes.saturating_add(terms.allowance + TOKENS_PER_MESSAGE * messages as u64 + params),
        output: model.output_tokens().saturating_add(terms.output_allowance),
    }
}

/// `text_bytes` is the request's [`prompt_bytes`].
pub(super) fn request_bound(model: &Model, request: &ChatRequest, text_bytes: u64) -> Tokens {
    bound(model, text_bytes.saturating_add(attachment_tokens(model, request)), request.messages.len())
}

/// The most tokens for all of a request's attachments. If one has no bound, no cap can hold the result.
pub fn attachment_tokens(model: &Model, request: &ChatRequest) -> u64 {
    const UNBOUNDED: u64 = 1 << 40;
    let media = request.messages.iter().flat_map(Message::media);
    let each = media.map(|media| most_tokens(model, media).unwrap_or(UNBOUNDED));
    each.fold(0, u64::saturating_add).min(model.context.unwrap_or(UNBOUNDED))
}

fn most_tokens(model: &Model, media: &Media) -> Option<u64> {
    let by_formula =
        model.terms().image_tokens.zip(media.pixels).map(|(formula, pixels)| image_tokens(formula, pixels));
    by_formula.or(model.attachment_tokens).or(model.context)
}

/// With a tenth more, since providers call their formulas approximate.
fn image_tokens(formula: ImageTokens, (width, height): (u32, u32)) -> u64 {
    let along = |pixels: u32| u64::from(pixels.div_ceil(formula.patch_pixels.max(1)));
    let patches = (along(width) * along(height)).min(formula.most_patches);
    let tokens = formula.base + (patches * formula.per_hundred_patches).div_ceil(100);
    tokens + tokens.div_ceil(10)
}

/// Whether the model can be sent these attachments in one request, under a hold.
pub fn check_attachments(model: &Model, attachments: &[Media]) -> Result<(), UnfitAttachment> {
    let facts = model.format().facts();
    for media in attachments {
        let kind = media.media_type.kind();
        if !facts.media.contains(&kind) {
            return Err(UnfitAttachment::NotInFormat { format: facts.name, kind });
        } else if most_tokens(model, media).is_none() {
            return Err(UnfitAttachment::Unbounded(kind));
        } else if kind == MediaKind::Audio && model.price.audio_input.is_none() && !model.price.is_free() {
            return Err(UnfitAttachment::UnpricedAudio);
        }
    }
    let bytes: u64 = attachments.iter().map(|media| media.bytes).sum();
    if bytes > MOST_ATTACHED_BYTES { Err(UnfitAttachment::TooLarge) } else { Ok(()) }
}
