//! Reads a Messages reply.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::request::{PATH, tool_use};
use crate::chat::ToolCall;
use crate::provider::wire::format::ReplyReader;
use crate::provider::wire::json::{Json, object, raw};
use crate::provider::wire::parsed_body::{
    ContentBlock, Lenient, ParsedBody, TokenCounts, open_part, parse, reported_cost, string, text_or_json,
};
use crate::stored::Model;

/// A whole message, or any event of a stream.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<'a>,
    #[serde(borrow)]
    model: Lenient<'a>,
    #[serde(borrow)]
    content: Lenient<'a>,
    #[serde(borrow)]
    stop_reason: Lenient<'a>,
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
    #[serde(borrow)]
    message: Lenient<'a>,
    #[serde(borrow)]
    index: Lenient<'a>,
    #[serde(borrow)]
    content_block: Lenient<'a>,
    #[serde(borrow)]
    delta: Lenient<'a>,
}

#[derive(Deserialize)]
struct ReportedUsage<'a> {
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    cache_read_input_tokens: Option<f64>,
    cache_creation_input_tokens: Option<f64>,
    output_tokens_details: Option<Details>,
    #[serde(borrow)]
    cache_creation: Lenient<'a>,
    #[serde(borrow)]
    speed: Lenient<'a>,
    #[serde(borrow)]
    inference_geo: Lenient<'a>,
}

#[derive(Deserialize)]
struct CacheWrites {
    ephemeral_1h_input_tokens: u64,
}

#[derive(Deserialize)]
struct Details {
    thinking_tokens: Option<f64>,
}

/// A content block, or a delta of one.
#[derive(Deserialize)]
struct BlockFields<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<'a>,
    #[serde(borrow)]
    text: Lenient<'a>,
    #[serde(borrow)]
    thinking: Lenient<'a>,
    #[serde(borrow)]
    signature: Lenient<'a>,
    #[serde(borrow)]
    id: Lenient<'a>,
    #[serde(borrow)]
    name: Lenient<'a>,
    #[serde(borrow)]
    input: Lenient<'a>,
    #[serde(borrow)]
    partial_json: Lenient<'a>,
}

#[derive(Default)]
pub struct Reader {
    /// In order, each with its index in a stream.
    blocks: Vec<(Option<u64>, Block)>,
}

enum Block {
    /// Where it lies in the reply's text.
    Text(std::ops::Range<usize>),
    /// With any field that is not known, since the block must go back unchanged.
    Thinking {
        fields: Map<String, Value>,
        thinking: String,
        signature: String,
    },
    /// `opening_input` counts only if no delta brings the arguments.
    ToolUse {
        call: ToolCall,
        opening_input: String,
    },
    Other(Box<RawValue>),
}

impl ReplyReader for Reader {
    fn read(&mut self, json: &str, parsed: &mut ParsedBody) -> serde_json::Result<()> {
        let event: Event = serde_json::from_str(json)?;
        parsed.note_error(event.error);
        match string(event.kind).as_deref() {
            Some("message_start") => parse(event.message).iter().for_each(|opening| self.add_message(opening, parsed)),
            Some("content_block_start") => self.start_block(parse(event.index), event.content_block, parsed),
            Some("content_block_delta") => self.add_delta(parse(event.index), event.delta, parsed),
            Some("message_delta") => {
                parsed.note_finish(parse::<Event>(event.delta).and_then(|delta| delta.stop_reason));
                add_usage(event.usage, parsed);
            }
            Some("message_stop") => parsed.closed = true,
            Some("message") | None => self.add_message(&event, parsed),
            Some(_) => {}
        }
        Ok(())
    }

    fn finish(&mut self, _: &Model, parsed: &mut ParsedBody) {
        if self.blocks.iter().all(|(_, block)| matches!(block, Block::Text(_))) {
            return;
        }
        let blocks = self.blocks.drain(..).filter_map(|(_, block)| match block {
            Block::Text(range) => {
                let text = parsed.text.get(range).filter(|text| !text.trim().is_empty())?;
                Some(object! {"type": "text", "text": text}.to_raw())
            }
            Block::Thinking { mut fields, thinking, signature } => {
                let own = [("type", "thinking".to_owned()), ("thinking", thinking), ("signature", signature)];
                fields.extend(own.map(|(name, text)| (name.to_owned(), text.into())));
                Some(raw(&fields))
            }
            Block::ToolUse { mut call, opening_input } => {
                if call.arguments.is_empty() {
                    call.arguments = opening_input;
                }
                Some(tool_use(parsed.add_call(call)).to_raw())
            }
            Block::Other(block) => Some(block),
        });
        let blocks = blocks.collect();
        parsed.native = Some((PATH, blocks));
    }
}

impl Reader {
    fn add_message(&mut self, message: &Event, parsed: &mut ParsedBody) {
        parsed.begun |= message.content.or(message.stop_reason).is_some();
        parsed.note_model(message.model);
        match string(message.content) {
            Some(text) => parsed.text.push_str(&text),
            None => {
                let blocks = parse::<Vec<Lenient>>(message.content).unwrap_or_default();
                blocks.into_iter().for_each(|block| self.start_block(None, block, parsed));
            }
        }
        parsed.note_finish(message.stop_reason);
        add_usage(message.usage, parsed);
    }

    fn start_block(&mut self, index: Option<u64>, json: Lenient, parsed: &mut ParsedBody) {
        let Some((whole, fields)) = json.zip(parse::<BlockFields>(json)) else { return };
        let owned = |field: Lenient| string(field).unwrap_or_default().into_owned();
        let block = match string(fields.kind).as_deref() {
            Some("text") | None => Block::Text(parsed.text.len()..parsed.text.len()),
            Some("thinking") => Block::Thinking {
                fields: parse(json).unwrap_or_default(),
                thinking: String::new(),
                signature: String::new(),
            },
            Some("tool_use") => Block::ToolUse {
                call: ToolCall { id: owned(fields.id), name: owned(fields.name), arguments: String::new() },
                opening_input: text_or_json(fields.input).into_owned(),
            },
            Some(_) => Block::Other(whole.to_owned()),
        };
        self.blocks.push((index, block));
        self.extend(Some(self.blocks.len() - 1), &fields, parsed);
    }

    fn add_delta(&mut self, index: Option<u64>, json: Lenient, parsed: &mut ParsedBody) {
        let Some(fields) = parse::<BlockFields>(json) else { return };
        self.extend(open_part(&self.blocks, |(open, _)| index.is_none() || *open == index), &fields, parsed);
    }

    fn extend(&mut self, at: Option<usize>, fields: &BlockFields, parsed: &mut ParsedBody) {
        parsed.add_block(&ContentBlock { text: fields.text, thinking: fields.thinking });
        let append = |text: &mut String, field: Lenient| text.push_str(&string(field).unwrap_or_default());
        match at.map(|at| &mut self.blocks[at].1) {
            Some(Block::Text(range)) => range.end = parsed.text.len(),
            Some(Block::Thinking { thinking, signature, .. }) => {
                append(thinking, fields.thinking);
                append(signature, fields.signature);
            }
            Some(Block::ToolUse { call, .. }) => append(&mut call.arguments, fields.partial_json),
            Some(Block::Other(_)) | None => {}
        }
    }
}

/// Counts in a stream are cumulative. Some servers open with a guess at the input, and some close without it.
fn add_usage(usage: Lenient, parsed: &mut ParsedBody) {
    let Some(reported) = parse::<ReportedUsage>(usage) else { return };
    // This format's `service_tier` names capacity that was paid for in advance. `speed` is what changes the price.
    parsed.note_service(reported.speed, reported.inference_geo);
    if let Some(writes) = parse::<CacheWrites>(reported.cache_creation) {
        parsed.service.hour_cache_write = parsed.service.hour_cache_write.max(writes.ephemeral_1h_input_tokens);
    }
    let input = [reported.input_tokens, reported.cache_read_input_tokens, reported.cache_creation_input_tokens];
    let [input, cached, cache_write] =
        if input.iter().flatten().any(|count| *count != 0.0) { input } else { [None; 3] };
    let earlier = parsed.counts;
    parsed.counts = TokenCounts {
        input: input.or(earlier.input),
        cached: cached.or(earlier.cached),
        cache_write: cache_write.or(earlier.cache_write),
        output: reported.output_tokens,
        reasoning: reported.output_tokens_details.and_then(|details| details.thinking_tokens),
        total: None,
        audio: None,
        cache_is_apart: true,
    };
    parsed.counts_are_final = parsed.finish.is_some();
    parsed.cost = reported_cost(usage).or(parsed.cost);
}
