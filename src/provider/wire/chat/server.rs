//! Writes a Chat reply as a server would.

use serde_json::{Value, json};

use crate::chat::{FinishReason, Reply, ToolCall};
use crate::provider::wire::blocks::{logprobs_json, pieces};
use crate::stored::Usage;

pub fn reply(reply: &Reply, usage: Usage) -> Value {
    let mut message = opening(reply);
    message["content"] = reply.text().into();
    let calls: Vec<_> = reply.message.tool_calls().map(|call| tool_call(call, &call.arguments)).collect();
    if !calls.is_empty() {
        message["tool_calls"] = calls.into();
    }
    let mut choice = closing(reply);
    choice["message"] = message;
    completion(reply, "chat.completion", json!([choice]), counts(usage))
}

pub fn stream(reply: &Reply, usage: Usage) -> Vec<String> {
    let mut deltas = vec![opening(reply)];
    deltas.extend(pieces(&reply.text()).into_iter().map(|piece| json!({"content": piece})));
    for (index, call) in reply.message.tool_calls().enumerate() {
        let mut first = tool_call(call, "");
        first["index"] = index.into();
        let rest = pieces(&call.arguments).into_iter();
        let rest = rest.map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend([first].into_iter().chain(rest).map(|fragment| json!({"tool_calls": [fragment]})));
    }
    let mut last = closing(reply);
    last["delta"] = json!({});
    let chunk = |choices, usage| format!("data: {}\n\n", completion(reply, "chat.completion.chunk", choices, usage));
    let choices = deltas.into_iter().map(|delta| json!({"index": 0, "delta": delta, "finish_reason": null}));
    let chunks = choices.chain([last]).map(|choice| chunk(json!([choice]), Value::Null));
    chunks.chain([chunk(json!([]), counts(usage)), "data: [DONE]\n\n".into()]).collect()
}

fn opening(reply: &Reply) -> Value {
    match reply.message.reasoning() {
        reasoning if reasoning.is_empty() => json!({"role": "assistant"}),
        reasoning => json!({"role": "assistant", "reasoning_content": reasoning}),
    }
}

fn closing(reply: &Reply) -> Value {
    let finish = match reply.finish {
        FinishReason::Stop => "stop",
        FinishReason::Length => "length",
        FinishReason::Refused => "content_filter",
        FinishReason::ToolCall => "tool_calls",
    };
    let mut choice = json!({"index": 0, "finish_reason": finish});
    if !reply.logprobs.is_empty() {
        choice["logprobs"] = json!({"content": logprobs_json(&reply.logprobs)});
    }
    choice
}

fn tool_call(call: &ToolCall, arguments: &str) -> Value {
    json!({"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}})
}

fn completion(reply: &Reply, object: &str, choices: Value, usage: Value) -> Value {
    json!({"id": "chatcmpl-simulated", "object": object, "created": 0, "model": reply.served,
           "choices": choices, "usage": usage})
}

fn counts(Usage { input, output, reasoning, .. }: Usage) -> Value {
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
           "completion_tokens_details": {"reasoning_tokens": reasoning}})
}
