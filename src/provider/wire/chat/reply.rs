//! Reads a Chat reply. A plain reply and a streamed chunk have nearly one shape.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::request::{PATH, tool_call};
use crate::chat::{FinishReason, ToolCall};
use crate::provider::wire::format::ReplyReader;
use crate::provider::wire::json::{Json, object};
use crate::provider::wire::parsed_body::{
    ContentBlock, Lenient, ParsedBody, TokenCounts, open_part, parse, reported_cost, string, text_or_json,
};
use crate::stored::Model;

#[derive(Deserialize)]
struct Completion<'a> {
    #[serde(borrow)]
    model: Lenient<'a>,
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
    /// MiniMax's errors.
    #[serde(borrow)]
    base_resp: Lenient<'a>,
    #[serde(borrow)]
    service_tier: Lenient<'a>,
    /// Groq's streams have their usage and errors in it.
    #[serde(borrow)]
    x_groq: Lenient<'a>,
}

#[derive(Default, Deserialize)]
struct Groq<'a> {
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow)]
    message: Option<Delta<'a>>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
    #[serde(borrow)]
    finish_reason: Lenient<'a>,
    /// OpenRouter's copy of the upstream's reason.
    #[serde(borrow)]
    native_finish_reason: Lenient<'a>,
    #[serde(borrow)]
    logprobs: Lenient<'a>,
    /// Moonshot's streams.
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
}

/// A whole message, or what a chunk adds to it.
#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow)]
    content: Lenient<'a>,
    #[serde(borrow)]
    reasoning: Lenient<'a>,
    #[serde(borrow)]
    reasoning_content: Lenient<'a>,
    #[serde(borrow)]
    reasoning_details: Lenient<'a>,
    /// Anthropic's signed thinking, as LiteLLM passes it on.
    #[serde(borrow)]
    thinking_blocks: Lenient<'a>,
    #[serde(borrow)]
    refusal: Lenient<'a>,
    #[serde(borrow)]
    tool_calls: Lenient<'a>,
    /// Gemini's signature.
    #[serde(borrow)]
    extra_content: Lenient<'a>,
}

#[derive(Deserialize)]
struct CallFragment<'a> {
    #[serde(borrow)]
    index: Lenient<'a>,
    #[serde(borrow)]
    id: Lenient<'a>,
    #[serde(borrow)]
    function: Option<Function<'a>>,
    #[serde(borrow)]
    extra_content: Lenient<'a>,
}

#[derive(Default, Deserialize)]
struct Function<'a> {
    #[serde(borrow)]
    name: Lenient<'a>,
    #[serde(borrow)]
    arguments: Lenient<'a>,
}

#[derive(Deserialize)]
struct Logprobs<'a> {
    #[serde(borrow)]
    content: Lenient<'a>,
}

#[derive(Deserialize)]
struct ReportedUsage {
    prompt_tokens: Option<f64>,
    completion_tokens: Option<f64>,
    total_tokens: Option<f64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    prompt_cache_hit_tokens: Option<f64>,
    cached_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
    audio_tokens: Option<Value>,
}

#[derive(Deserialize)]
struct BaseResponse {
    status_code: i64,
}

#[derive(Default)]
pub struct Reader {
    calls: Vec<OpenCall>,
    /// The field that reasoning came in, which is the one that it goes back in.
    reasoning_field: Option<&'static str>,
    reasoning_details: Vec<Map<String, Value>>,
    thinking_blocks: Vec<Map<String, Value>>,
    extra_content: Option<Box<RawValue>>,
}

#[derive(Default)]
struct OpenCall {
    index: Option<u64>,
    call: ToolCall,
    extra_content: Option<Box<RawValue>>,
}

impl ReplyReader for Reader {
    fn read(&mut self, json: &str, parsed: &mut ParsedBody) -> serde_json::Result<()> {
        let completion: Completion = serde_json::from_str(json)?;
        let groq: Groq = parse(completion.x_groq).unwrap_or_default();
        let mut usage = completion.usage;
        parsed.note_service(completion.service_tier, None);
        parsed.note_error(groq.error);
        parsed.note_model(completion.model);
        parsed.note_error(completion.error);
        if parse::<BaseResponse>(completion.base_resp).is_some_and(|base| base.status_code != 0) {
            parsed.error = Some(json.to_owned());
        }
        if let Some(choice) = completion.choices.iter().flatten().next() {
            parsed.begun = true;
            usage = usage.or(choice.usage);
            parsed.note_error(choice.error);
            parsed.note_finish(choice.finish_reason);
            parsed.note_native_finish(choice.native_finish_reason);
            parsed.add_logprobs(parse::<Logprobs>(choice.logprobs).and_then(|logprobs| logprobs.content));
            // Some servers send both: an empty delta in a plain reply, and the whole message so far in a stream.
            let (delta, message) = (choice.delta.as_ref(), choice.message.as_ref());
            if let Some(delta) = if parsed.streamed { delta.or(message) } else { message.or(delta) } {
                self.add(delta, parsed);
            }
        }
        // In a plain reply, Groq's own `usage` has only cache details.
        usage = usage.or(groq.usage);
        if usage.is_some() {
            parsed.counts = parse(usage).map(counts).unwrap_or_default();
            parsed.counts_are_final = parsed.finish.is_some();
            parsed.cost = reported_cost(usage).or(parsed.cost);
        }
        Ok(())
    }

    fn finish(&mut self, _: &Model, parsed: &mut ParsedBody) {
        if parsed.finish.is_none() {
            parsed.counts_are_final |= parsed.closed;
            // When Ollama's runner dies, it answers with the text so far, no finish reason and counts of zero.
            parsed.begun &= parsed.counts.input != Some(0.0);
        }
        for open in &mut self.calls {
            parsed.add_call(std::mem::take(&mut open.call));
        }
        let is_signed = self.extra_content.is_some() || self.reasoning_details.len() + self.thinking_blocks.len() > 0;
        if is_signed || !parsed.tool_calls.is_empty() || !parsed.reasoning.is_empty() {
            parsed.native = Some((PATH, vec![self.turn(parsed).to_raw()]));
        }
    }
}

impl Reader {
    fn add(&mut self, delta: &Delta, parsed: &mut ParsedBody) {
        match string(delta.content) {
            Some(text) => parsed.text.push_str(&text),
            None => parse::<Vec<ContentBlock>>(delta.content).iter().flatten().for_each(|each| parsed.add_block(each)),
        }
        let fields = [("reasoning_content", delta.reasoning_content), ("reasoning", delta.reasoning)];
        if let Some((field, reasoning)) = fields.into_iter().find_map(|(field, text)| Some((field, string(text)?))) {
            self.reasoning_field = Some(field);
            parsed.reasoning.push_str(&reasoning);
        }
        join_blocks(&mut self.reasoning_details, delta.reasoning_details, parsed.streamed);
        join_blocks(&mut self.thinking_blocks, delta.thinking_blocks, parsed.streamed);
        if let Some(extra) = delta.extra_content {
            self.extra_content = Some(extra.to_owned());
        }
        if let Some(refusal) = string(delta.refusal).filter(|words| !words.is_empty()) {
            parsed.text.push_str(&refusal);
            parsed.finish = Some(FinishReason::Refused);
        }
        for fragment in parse::<Vec<CallFragment>>(delta.tool_calls).unwrap_or_default() {
            self.add_call(fragment, parsed.streamed);
        }
    }

    /// Fragments are joined by their index. Some servers give every call one index or none, and then a new id, or a
    /// name after whole arguments, starts a call.
    fn add_call(&mut self, fragment: CallFragment, is_streamed: bool) {
        let (index, function) = (parse::<u64>(fragment.index), fragment.function.unwrap_or_default());
        let [id, name] = [fragment.id, function.name].map(|field| string(field).unwrap_or_default());
        let arguments = text_or_json(function.arguments);
        let starts_another = |ToolCall { id: open_id, arguments: so_far, .. }: &ToolCall| {
            let is_named_again = !name.is_empty() && arguments.starts_with('{') && so_far.ends_with('}');
            (!name.is_empty() && !id.is_empty() && !open_id.is_empty() && *open_id != id)
                || (is_named_again && serde_json::from_str::<&RawValue>(so_far).is_ok())
        };
        let found = open_part(&self.calls, |open| index.is_none() || open.index == index);
        let at = found.filter(|&at| is_streamed && !starts_another(&self.calls[at].call)).unwrap_or_else(|| {
            self.calls.push(OpenCall { index, ..OpenCall::default() });
            self.calls.len() - 1
        });
        let OpenCall { call, extra_content, .. } = &mut self.calls[at];
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                *kept = given.into_owned();
            }
        }
        call.arguments.push_str(&arguments);
        if let Some(extra) = fragment.extra_content {
            *extra_content = Some(extra.to_owned());
        }
    }

    /// The message as it goes back. Its content still has any `<think>` block, which MiniMax wants to see again.
    fn turn<'a>(&'a self, parsed: &'a ParsedBody) -> Json<'a> {
        let calls = parsed.tool_calls.iter().zip(&self.calls);
        let calls: Vec<_> = calls
            .map(|(call, open)| tool_call(call).with("extra_content", open.extra_content.as_deref().map(Json::Raw)))
            .collect();
        let content = if self.reasoning_field.is_none() && !parsed.reasoning.is_empty() {
            // Mistral's reasoning is a block of the content.
            let thinking =
                object! {"type": "thinking", "thinking": json!([{"type": "text", "text": parsed.reasoning}])};
            let text = (!parsed.text.is_empty()).then(|| object! {"type": "text", "text": &parsed.text});
            Json::List([thinking].into_iter().chain(text).collect())
        } else if parsed.text.is_empty() && !calls.is_empty() {
            Value::Null.into()
        } else {
            (&parsed.text).into()
        };
        let listed = |blocks: &[Map<String, Value>]| (!blocks.is_empty()).then(|| json!(blocks));
        object! {"role": "assistant", "content": content}
            .with(self.reasoning_field.unwrap_or_default(), self.reasoning_field.map(|_| &parsed.reasoning))
            .with("reasoning_details", listed(&self.reasoning_details))
            .with("thinking_blocks", listed(&self.thinking_blocks))
            .with("extra_content", self.extra_content.as_deref().map(Json::Raw))
            .with("tool_calls", (!calls.is_empty()).then_some(calls))
    }
}

/// A stream sends a block of reasoning in pieces, with its signature in the last. An encrypted block comes whole.
fn join_blocks(blocks: &mut Vec<Map<String, Value>>, added: Lenient, is_streamed: bool) {
    const TEXTS: [&str; 3] = ["text", "summary", "thinking"];
    for piece in parse::<Vec<Map<String, Value>>>(added).unwrap_or_default() {
        let is_open = |block: &&mut Map<String, Value>| {
            let is_signed = block.get("signature").and_then(Value::as_str).is_some_and(|text| !text.is_empty());
            let is_same = ["type", "index"].iter().all(|name| block.get(*name) == piece.get(*name));
            is_streamed && is_same && !is_signed && !block.contains_key("data")
        };
        let Some(block) = blocks.last_mut().filter(is_open) else {
            blocks.push(piece);
            continue;
        };
        for (name, value) in piece.into_iter().filter(|(_, value)| !value.is_null()) {
            match (block.get_mut(&name), value) {
                (Some(Value::String(text)), Value::String(more)) if TEXTS.contains(&&*name) => text.push_str(&more),
                (_, value) => drop(block.insert(name, value)),
            }
        }
    }
}

fn counts(usage: ReportedUsage) -> TokenCounts {
    let input = usage.prompt_tokens_details.unwrap_or_default();
    TokenCounts {
        input: usage.prompt_tokens,
        output: usage.completion_tokens,
        total: usage.total_tokens,
        cached: input.cached_tokens.or(usage.prompt_cache_hit_tokens).or(usage.cached_tokens),
        cache_write: input.cache_write_tokens.or(usage.cache_creation_input_tokens),
        reasoning: usage.completion_tokens_details.and_then(|details| details.reasoning_tokens),
        audio: input.audio_tokens.as_ref().and_then(Value::as_u64),
        cache_is_apart: false,
    }
}
