//! Writes a Responses reply as a server would.

use serde_json::{Value, json};

use crate::chat::{FinishReason, Part, Reply};
use crate::provider::wire::blocks::{items, logprobs_json, named_events, pieces, text_of};
use crate::stored::Usage;

pub fn reply(reply: &Reply, Usage { input, output, reasoning, .. }: Usage) -> Value {
    let output_items = reply.message.parts.iter().enumerate().filter_map(|(index, part)| match part {
        Part::Text(text) => Some(json!({
            "type": "message", "id": format!("msg_{index}"), "role": "assistant", "status": "completed",
            "content": [{"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs_json(&reply.logprobs)}],
        })),
        Part::Reasoning(text) => Some(json!({
            "type": "reasoning", "id": format!("rs_{index}"), "encrypted_content": "simulated",
            "summary": [{"type": "summary_text", "text": text}],
        })),
        Part::ToolCall(call) => Some(json!({
            "type": "function_call", "id": format!("fc_{index}"), "status": "completed", "call_id": call.id,
            "name": call.name, "arguments": call.arguments,
        })),
        Part::ToolResult(_) | Part::Media(_) => None,
    });
    let (status, details) = match reply.finish {
        FinishReason::Stop | FinishReason::ToolCall => ("completed", Value::Null),
        FinishReason::Length => ("incomplete", json!({"reason": "max_output_tokens"})),
        FinishReason::Refused => ("incomplete", json!({"reason": "content_filter"})),
    };
    json!({
        "id": "resp_simulated", "object": "response", "created_at": 0, "model": reply.served, "status": status,
        "incomplete_details": details, "error": null, "output": output_items.collect::<Value>(),
        "usage": {"input_tokens": input, "output_tokens": output, "total_tokens": input + output,
                  "input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": reasoning}},
    })
}

pub fn stream(said: &Reply, usage: Usage) -> Vec<String> {
    let response = reply(said, usage);
    let mut opening = response.clone();
    (opening["status"], opening["output"], opening["usage"]) = (json!("in_progress"), json!([]), Value::Null);
    let mut events = vec![json!({"type": "response.created", "response": opening})];
    for (index, item) in items(&response["output"]).iter().enumerate() {
        let mut blank = item.clone();
        let parts = blank.get_mut("content").map(|content| std::mem::replace(content, json!([])));
        events.push(json!({"type": "response.output_item.added", "output_index": index, "item": blank}));
        if let Some(parts) = parts {
            let event = |kind: &str, field: &str, value: Value| json!({"type": kind, "item_id": item["id"], "output_index": index, "content_index": 0, "logprobs": [], field: value});
            let part = json!({"type": "output_text", "text": "", "annotations": []});
            events.push(event("response.content_part.added", "part", part));
            let deltas = pieces(&text_of(&parts[0]["text"])).into_iter();
            events.extend(deltas.map(|piece| event("response.output_text.delta", "delta", piece.into())));
        }
        events.push(json!({"type": "response.output_item.done", "output_index": index, "item": item}));
    }
    events.push(json!({"type": format!("response.{}", text_of(&response["status"])), "response": response}));
    events.iter_mut().enumerate().for_each(|(number, event)| event["sequence_number"] = number.into());
    named_events(events)
}
