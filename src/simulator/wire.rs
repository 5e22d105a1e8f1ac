//! Requests and replies in both wire formats, from the provider's side.

use serde::Deserialize;
use serde_json::{Value, json};

use super::answer_text::keywords;
use super::random::SeededRandom;
use crate::chat::{Message, Part, Role};
use crate::stored::{Api, Usage};

pub(super) const BYTES_PER_TOKEN: usize = 4;
const MOST_EVENTS: usize = 24;
const EMBEDDING_SIZE: usize = 128;

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    system: Value,
    messages: Vec<Turn>,
    #[serde(default)]
    stream: bool,
}

#[derive(Deserialize)]
struct Turn {
    role: String,
    #[serde(default)]
    content: Value,
}

/// A request in either format.
pub(super) struct ReceivedRequest {
    pub turns: Vec<Message>,
    pub stream: bool,
}

impl ReceivedRequest {
    pub fn read(body: &[u8]) -> serde_json::Result<Self> {
        let Fields { system, messages, stream } = serde_json::from_slice(body)?;
        let system = (!system.is_null()).then(|| Turn { role: "system".into(), content: system });
        let turns = system.into_iter().chain(messages).map(|Turn { role, content }| {
            Message::new(
                match role.as_str() {
                    "system" | "developer" => Role::System,
                    "assistant" => Role::Assistant,
                    _ => Role::User,
                },
                match content {
                    Value::String(text) => text,
                    blocks => blocks
                        .as_array()
                        .into_iter()
                        .flatten()
                        .filter_map(|block| block["text"].as_str())
                        .collect::<String>(),
                },
            )
        });
        Ok(Self { turns: turns.collect(), stream })
    }

    pub fn input_tokens(&self) -> u64 {
        self.turns.iter().map(|turn| tokens(&turn.text()) + 4).sum::<u64>() + 3
    }
}

pub(super) fn tokens(text: &str) -> u64 {
    text.len().div_ceil(BYTES_PER_TOKEN) as u64
}

/// A reply in no format yet.
pub(super) struct SimulatedReply {
    pub model: String,
    pub text: String,
    /// Whether the output limit cut it.
    pub cut: bool,
    pub usage: Usage,
}

impl SimulatedReply {
    fn finish(&self, api: Api) -> &'static str {
        match (api, self.cut) {
            (Api::Messages, true) => "max_tokens",
            (Api::Messages, false) => "end_turn",
            (_, true) => "length",
            (_, false) => "stop",
        }
    }

    fn counts(&self, api: Api) -> Value {
        let Usage { input, output, reasoning, .. } = self.usage;
        if api == Api::Messages {
            json!({"input_tokens": input, "output_tokens": output, "output_tokens_details": {"thinking_tokens": reasoning}})
        } else {
            json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output,
                   "completion_tokens_details": {"reasoning_tokens": reasoning}})
        }
    }

    fn message(&self, content: Value, stop_reason: Option<&str>, usage: Value) -> Value {
        json!({"id": "msg_simulated", "type": "message", "role": "assistant", "model": self.model,
               "content": content, "stop_reason": stop_reason, "usage": usage})
    }

    fn completion(&self, object: &str, choices: Value, usage: Value) -> Value {
        json!({"id": "chatcmpl-simulated", "object": object, "created": 0, "model": self.model,
               "choices": choices, "usage": usage})
    }

    pub fn plain(&self, api: Api) -> Value {
        if api == Api::Messages {
            return self.message(
                json!([{"type": "text", "text": self.text}]),
                Some(self.finish(api)),
                self.counts(api),
            );
        }
        let message = json!({"role": "assistant", "content": self.text});
        let choice = json!({"index": 0, "message": message, "finish_reason": self.finish(api)});
        self.completion("chat.completion", json!([choice]), self.counts(api))
    }

    /// Server-sent events, a few words in each.
    pub fn streamed(&self, api: Api) -> Vec<String> {
        let words: Vec<_> = self.text.split_inclusive(' ').collect();
        let pieces = words.chunks(words.len().div_ceil(MOST_EVENTS).max(1)).map(|words| words.concat());
        if api == Api::Messages { self.message_events(pieces) } else { self.chunks(pieces) }
    }

    fn chunks(&self, pieces: impl Iterator<Item = String>) -> Vec<String> {
        let chunk = |choices, usage| format!("data: {}\n\n", self.completion("chat.completion.chunk", choices, usage));
        let choice = |delta, finish| chunk(json!([{"index": 0, "delta": delta, "finish_reason": finish}]), Value::Null);
        let mut events = vec![choice(json!({"role": "assistant"}), None)];
        events.extend(pieces.map(|piece| choice(json!({"content": piece}), None)));
        events.push(choice(json!({}), Some(self.finish(Api::Chat))));
        events.extend([chunk(json!([]), self.counts(Api::Chat)), "data: [DONE]\n\n".into()]);
        events
    }

    fn message_events(&self, pieces: impl Iterator<Item = String>) -> Vec<String> {
        let opening = self.message(json!([]), None, json!({"input_tokens": self.usage.input, "output_tokens": 1}));
        let delta =
            |text| json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}});
        let stop = json!({"stop_reason": self.finish(Api::Messages)});
        let mut events = vec![
            json!({"type": "message_start", "message": opening}),
            json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        ];
        events.extend(pieces.map(delta));
        events.extend([
            json!({"type": "content_block_stop", "index": 0}),
            json!({"type": "message_delta", "delta": stop, "usage": self.counts(Api::Messages)}),
            json!({"type": "message_stop"}),
        ]);
        let written =
            |event: &Value| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap_or_default());
        events.iter().map(written).collect()
    }
}

/// In a shape that clients of either format read.
pub(super) fn error(kind: &str, message: &str) -> Value {
    json!({"type": "error", "error": {"type": kind, "message": message}})
}

/// Bags of words, so that texts with words in common lie close together.
pub(super) fn embeddings(model: &str, body: &[u8]) -> serde_json::Result<Value> {
    #[derive(Deserialize)]
    struct Texts {
        input: Vec<String>,
    }

    let Texts { input } = serde_json::from_slice(body)?;
    let data = input.iter().enumerate().map(|(index, text)| {
        let mut counts = vec![0.01_f64; EMBEDDING_SIZE];
        keywords(text).for_each(|word| counts[SeededRandom::new([word.as_str()]).below(EMBEDDING_SIZE)] += 1.0);
        let length = counts.iter().map(|count| count * count).sum::<f64>().sqrt();
        let embedding: Vec<_> = counts.iter().map(|count| (count / length * 1e4).round() / 1e4).collect();
        json!({"object": "embedding", "index": index, "embedding": embedding})
    });
    let used: u64 = input.iter().map(|text| tokens(text) + 1).sum();
    let usage = json!({"prompt_tokens": used, "total_tokens": used});
    Ok(json!({"object": "list", "model": model, "data": data.collect::<Vec<_>>(), "usage": usage}))
}

pub(super) fn turn_text(turn: &Message) -> &str {
    if let [Part::Text(text)] = &turn.parts[..] { text } else { "" }
}
