//! Reads a Responses reply. A stream's deltas serve only those who watch it, since its items come again whole.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::request::{PATH, function_call};
use crate::chat::{FinishReason, ToolCall};
use crate::provider::wire::format::ReplyReader;
use crate::provider::wire::json::{Json, raw};
use crate::provider::wire::parsed_body::{
    Lenient, ParsedBody, TokenCounts, parse, reported_cost, string, text_or_json,
};
use crate::stored::Model;

/// A whole response, or any event of a stream.
#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<'a>,
    #[serde(borrow)]
    model: Lenient<'a>,
    #[serde(borrow)]
    status: Lenient<'a>,
    #[serde(borrow)]
    incomplete_details: Lenient<'a>,
    #[serde(borrow)]
    output: Lenient<'a>,
    #[serde(borrow)]
    usage: Lenient<'a>,
    #[serde(borrow)]
    service_tier: Lenient<'a>,
    #[serde(borrow)]
    error: Lenient<'a>,
    #[serde(borrow)]
    response: Lenient<'a>,
    #[serde(borrow)]
    item: Lenient<'a>,
    #[serde(borrow)]
    delta: Lenient<'a>,
    #[serde(borrow)]
    logprobs: Lenient<'a>,
}

#[derive(Deserialize)]
struct Incomplete<'a> {
    #[serde(borrow)]
    reason: Lenient<'a>,
}

#[derive(Deserialize)]
struct Item<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<'a>,
    #[serde(borrow)]
    id: Lenient<'a>,
    #[serde(borrow)]
    phase: Lenient<'a>,
    #[serde(borrow)]
    content: Lenient<'a>,
    #[serde(borrow)]
    summary: Lenient<'a>,
    #[serde(borrow)]
    encrypted_content: Lenient<'a>,
    #[serde(borrow)]
    call_id: Lenient<'a>,
    #[serde(borrow)]
    name: Lenient<'a>,
    #[serde(borrow)]
    arguments: Lenient<'a>,
}

#[derive(Deserialize)]
struct ItemPart<'a> {
    #[serde(borrow)]
    text: Lenient<'a>,
    #[serde(borrow)]
    refusal: Lenient<'a>,
    #[serde(borrow)]
    logprobs: Lenient<'a>,
}

#[derive(Deserialize)]
struct ReportedUsage {
    input_tokens: Option<f64>,
    output_tokens: Option<f64>,
    total_tokens: Option<f64>,
    input_tokens_details: Option<Details>,
    output_tokens_details: Option<Details>,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<f64>,
    cache_write_tokens: Option<f64>,
    reasoning_tokens: Option<f64>,
}

#[derive(Default)]
pub struct Reader {
    items: Vec<Box<RawValue>>,
}

impl ReplyReader for Reader {
    fn read(&mut self, json: &str, parsed: &mut ParsedBody) -> serde_json::Result<()> {
        let event: Event = serde_json::from_str(json)?;
        let delta = || string(event.delta).unwrap_or_default();
        match string(event.kind).as_deref() {
            Some("response.output_text.delta" | "response.refusal.delta") => {
                parsed.text.push_str(&delta());
                parsed.add_logprobs(event.logprobs);
            }
            Some("response.reasoning_text.delta" | "response.reasoning_summary_text.delta") => {
                parsed.reasoning.push_str(&delta());
            }
            Some("response.output_item.done") => self.items.extend(event.item.map(RawValue::to_owned)),
            Some("response.completed" | "response.incomplete" | "response.failed" | "response.done") => {
                parsed.closed = true;
                parse(event.response).iter().for_each(|response| self.add_response(response, parsed));
            }
            Some("error") if event.error.is_none() => parsed.error = Some(format!(r#"{{"error":{json}}}"#)),
            Some(_) => parsed.note_error(event.error),
            None if parsed.streamed => parsed.note_error(event.error),
            None => self.add_response(&event, parsed),
        }
        Ok(())
    }

    fn finish(&mut self, model: &Model, parsed: &mut ParsedBody) {
        // llama.cpp and Ollama call a reply that the limit cut `completed`.
        let is_at_limit = parsed.counts.output == Some(model.max_tokens as f64);
        if is_at_limit && parsed.finish == Some(FinishReason::Stop) {
            parsed.finish = Some(FinishReason::Length);
        }
        let items: Vec<_> = self.items.iter().filter_map(|json| Some((&**json, parse::<Item>(Some(json))?))).collect();
        if items.is_empty() {
            return;
        }
        let streamed_logprobs = std::mem::take(&mut parsed.logprobs);
        (parsed.text, parsed.reasoning) = Default::default();
        items.iter().for_each(|(_, item)| add_item(item, parsed));
        if parsed.logprobs.is_empty() {
            parsed.logprobs = streamed_logprobs;
        }
        if !parsed.tool_calls.is_empty() && parsed.finish == Some(FinishReason::Stop) {
            parsed.finish = Some(FinishReason::ToolCall);
        }
        if items.iter().any(|(_, item)| !item.is("message") || item.phase.is_some()) {
            parsed.native = Some((PATH, items_to_send(&items, &parsed.tool_calls)));
        }
    }
}

impl Reader {
    fn add_response(&mut self, response: &Event, parsed: &mut ParsedBody) {
        parsed.note_error(response.error);
        parsed.note_model(response.model);
        parsed.note_service(response.service_tier, None);
        if let Some(output) = parse::<Vec<Box<RawValue>>>(response.output).filter(|output| !output.is_empty()) {
            self.items = output;
        }
        let reason = parse::<Incomplete>(response.incomplete_details).and_then(|details| details.reason);
        match string(response.status).as_deref() {
            Some("queued" | "in_progress") => return,
            Some("failed" | "cancelled") => {
                parsed.error.get_or_insert_with(|| r#"{"error":"the response failed or was cancelled"}"#.to_owned());
            }
            _ => parsed.note_finish(reason.or(response.status)),
        }
        parsed.begun = response.output.is_some();
        parsed.counts = parse(response.usage).map(counts).unwrap_or_default();
        parsed.counts_are_final = true;
        parsed.cost = reported_cost(response.usage);
    }
}

impl Item<'_> {
    fn is(&self, kind: &str) -> bool {
        string(self.kind).as_deref() == Some(kind)
    }

    /// Reasoning that only an id stands for. It cannot be looked up again, because nothing was stored.
    fn is_lost_reasoning(&self) -> bool {
        let is_empty = |field: Lenient| field.is_none_or(|field| matches!(field.get(), "\"\"" | "[]"));
        self.is("reasoning") && is_empty(self.encrypted_content) && is_empty(self.content)
    }
}

fn add_item(item: &Item, parsed: &mut ParsedBody) {
    let parts = |field| parse::<Vec<ItemPart>>(field).unwrap_or_default();
    let owned = |field: Lenient| string(field).unwrap_or_default().into_owned();
    if item.is("function_call") {
        let arguments = text_or_json(item.arguments).into_owned();
        parsed.add_call(ToolCall { id: owned(item.call_id), name: owned(item.name), arguments });
    } else if item.is("reasoning") || string(item.phase).as_deref() == Some("commentary") {
        for text in parts(item.summary).iter().chain(&parts(item.content)).filter_map(|part| string(part.text)) {
            parsed.reasoning.extend([if parsed.reasoning.is_empty() { "" } else { "\n\n" }, &text]);
        }
    } else if item.is("message") {
        parsed.text.push_str(&string(item.content).unwrap_or_default());
        for part in parts(item.content) {
            parsed.text.push_str(&string(part.text.or(part.refusal)).unwrap_or_default());
            parsed.add_logprobs(part.logprobs);
            if part.text.is_none() && part.refusal.is_some() {
                parsed.finish = Some(FinishReason::Refused);
            }
        }
    }
}

/// OpenAI refuses an item's id without the reasoning that came before it, so where that is lost the ids go too.
fn items_to_send(items: &[(&RawValue, Item)], calls: &[ToolCall]) -> Vec<Box<RawValue>> {
    let keeps_ids = !items.iter().any(|(_, item)| item.is_lost_reasoning());
    let mut calls = calls.iter();
    let sent = items.iter().filter(|(_, item)| !item.is_lost_reasoning()).filter_map(|&(json, ref item)| {
        if item.is("function_call") {
            let id = item.id.filter(|_| keeps_ids).map(Json::Raw);
            return calls.next().map(|call| function_call(call).with("id", id).to_raw());
        }
        match parse::<Map<String, Value>>(Some(json).filter(|_| !keeps_ids)) {
            Some(mut fields) => {
                fields.shift_remove("id");
                Some(raw(&fields))
            }
            None => Some(json.to_owned()),
        }
    });
    sent.collect()
}

fn counts(usage: ReportedUsage) -> TokenCounts {
    let input = usage.input_tokens_details.unwrap_or_default();
    TokenCounts {
        input: usage.input_tokens,
        output: usage.output_tokens,
        total: usage.total_tokens,
        cached: input.cached_tokens,
        cache_write: input.cache_write_tokens,
        reasoning: usage.output_tokens_details.and_then(|details| details.reasoning_tokens),
        audio: Some(0),
        cache_is_apart: false,
    }
}
