//! What self-hosted servers leave out of a prompt without an error, and how a reply's usage shows it.

use memchr::memmem;

use super::parsed_body::ParsedBody;
use crate::chat::{ChatRequest, MediaKind, Message, Role};
use crate::stored::{ContextWindow, LeastInput, Model, ResponseMeta};
use crate::text;

/// Fewer tokens than any chat template uses to introduce tools.
const LEAST_FOR_TOOLS: u64 = 24;
/// More than a chat template adds to a message, and less than an image of ordinary size takes.
const LEAST_FOR_AN_IMAGE: u64 = 48;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum DroppedInput {
    #[error("the server cut the prompt to {} tokens; raise its context (`num_ctx` or OLLAMA_CONTEXT_LENGTH)", text::grouped(*.0))]
    Text(u64),
    #[error(
        "the server dropped the tools: it counted {0} input tokens, too few to include them; \
         serve the model with a chat template that supports tools"
    )]
    Tools(u64),
    #[error("the server dropped the image: it counted {0} input tokens; use a model that can see images")]
    Image(u64),
}

/// Ollama signs its Chat replies, so it is known under the `compatible` preset too.
pub fn is_ollama(model: &Model, reply: &[u8]) -> bool {
    let is_signed = || model.provider.preset().base_url.is_none() && memmem::find(reply, b"\"fp_ollama\"").is_some();
    model.terms().cuts_prompts || is_signed()
}

/// The length of the messages, if there are earlier turns among them that the server could drop.
pub fn conversation_bytes(request: &ChatRequest) -> u64 {
    let has_earlier_turns = request.messages.iter().filter(|message| message.role != Role::System).count() > 1;
    if has_earlier_turns { request.messages.iter().map(|message| message.text().len() as u64).sum() } else { 0 }
}

/// No tokenizer in use joins words, so a text has at least a token for each.
fn words(text: &str) -> u64 {
    text.split(|c: char| !c.is_alphanumeric() && c != '\'' && c != '_').filter(|word| !word.is_empty()).count() as u64
}

fn words_in(messages: &[Message]) -> u64 {
    // Templates may leave earlier replies out, or part of them.
    messages.iter().filter(|message| message.role != Role::Assistant).map(|message| words(&message.text())).sum()
}

/// The fewest input tokens that can include the request's tools. A model that has called one has seen them.
pub fn least_with_tools(model: &Model, request: &ChatRequest) -> Option<u64> {
    let has_called = || request.messages.iter().any(|message| message.role == Role::Tool);
    let is_withheld =
        || model.params.get("tool_choice").is_some_and(|choice| choice == "none" || choice["type"] == "none");
    if request.tools.is_empty() || !model.terms().drops_tools || has_called() || is_withheld() {
        return None;
    }
    let tools = request.tools.iter().map(|tool| {
        let arguments = tool.parameters["properties"].as_object().map_or(0, |properties| properties.len() as u64);
        1 + words(&tool.description) + arguments
    });
    Some(words_in(&request.messages) + tools.sum::<u64>() + LEAST_FOR_TOOLS)
}

/// The fewest input tokens that can include the request's images, if it has any.
pub fn least_with_images(request: &ChatRequest) -> Option<u64> {
    let mut media = request.messages.iter().flat_map(Message::media);
    media
        .any(|media| media.media_type.kind() == MediaKind::Image)
        .then(|| words_in(&request.messages) + LEAST_FOR_AN_IMAGE)
}

/// What a reply that counted `input` tokens shows to have been left out.
pub fn dropped_input(model: &Model, meta: &ResponseMeta, parsed: &ParsedBody, input: u64) -> Option<DroppedInput> {
    let LeastInput { with_tools, with_images } = meta.least_input.unwrap_or_default();
    if meta.window.is_some_and(|window| was_cut(model, window, input)) {
        Some(DroppedInput::Text(input))
    } else if with_tools.is_some_and(|least| input < least) && parsed.tool_calls.is_empty() {
        Some(DroppedInput::Tools(input))
    } else {
        with_images.is_some_and(|least| input < least).then_some(DroppedInput::Image(input))
    }
}

/// Ollama cuts one long message to fill the context exactly, and drops the early messages of a long conversation.
fn was_cut(model: &Model, window: ContextWindow, input: u64) -> bool {
    const MORE_BYTES_PER_TOKEN_THAN_TEXT_HAS: u64 = 8;
    let context = window.context.or(model.context);
    let is_filled = context.map_or(input >= 2048 && input.is_power_of_two(), |context| input >= context);
    let could_overflow = window.conversation_bytes > context.unwrap_or(2048);
    is_filled || (could_overflow && window.conversation_bytes / input > MORE_BYTES_PER_TOKEN_THAN_TEXT_HAS)
}
