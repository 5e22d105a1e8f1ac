//! Writes a Messages reply as a server would.

use serde_json::{Value, json};

use super::request::tool_use;
use crate::chat::{FinishReason, Part, Reply};
use crate::provider::wire::blocks::{named_events, pieces};
use crate::stored::Usage;

const SIGNATURE: &str = "simulated";

pub fn reply(reply: &Reply, usage: Usage) -> Value {
    let blocks = reply.message.parts.iter().filter_map(|part| match part {
        Part::Text(text) => Some(json!({"type": "text", "text": text})),
        Part::Reasoning(text) => Some(json!({"type": "thinking", "thinking": text, "signature": SIGNATURE})),
        Part::ToolCall(call) => Some(json!(tool_use(call))),
        Part::ToolResult(_) | Part::Media(_) => None,
    });
    message(reply, blocks.collect(), Some(stop_reason(reply)), counts(usage))
}

pub fn stream(reply: &Reply, usage: Usage) -> Vec<String> {
    let opening = message(reply, json!([]), None, json!({"input_tokens": usage.input, "output_tokens": 1}));
    let mut events = vec![json!({"type": "message_start", "message": opening})];
    for (index, (block, deltas)) in reply.message.parts.iter().filter_map(streamed_block).enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": stop_reason(reply)}, "usage": counts(usage)}));
    events.push(json!({"type": "message_stop"}));
    named_events(events)
}

/// A block as it opens, and its deltas.
fn streamed_block(part: &Part) -> Option<(Value, Vec<Value>)> {
    let deltas = |kind: &str, field: &str, text: &str| -> Vec<_> {
        pieces(text).into_iter().map(|piece| json!({"type": kind, field: piece})).collect()
    };
    match part {
        Part::Text(text) => Some((json!({"type": "text", "text": ""}), deltas("text_delta", "text", text))),
        Part::Reasoning(text) => Some((
            json!({"type": "thinking", "thinking": "", "signature": ""}),
            [deltas("thinking_delta", "thinking", text), deltas("signature_delta", "signature", SIGNATURE)].concat(),
        )),
        Part::ToolCall(call) => Some((
            json!({"type": "tool_use", "id": call.id, "name": call.name, "input": {}}),
            deltas("input_json_delta", "partial_json", &call.arguments),
        )),
        Part::ToolResult(_) | Part::Media(_) => None,
    }
}

fn stop_reason(reply: &Reply) -> &'static str {
    match reply.finish {
        FinishReason::Stop => "end_turn",
        FinishReason::Length => "max_tokens",
        FinishReason::Refused => "refusal",
        FinishReason::ToolCall => "tool_use",
    }
}

fn message(reply: &Reply, content: Value, stop_reason: Option<&str>, usage: Value) -> Value {
    json!({"id": "msg_simulated", "type": "message", "role": "assistant", "model": reply.served,
           "content": content, "stop_reason": stop_reason, "usage": usage})
}

fn counts(Usage { input, output, reasoning, .. }: Usage) -> Value {
    json!({"input_tokens": input, "output_tokens": output, "output_tokens_details": {"thinking_tokens": reasoning}})
}
