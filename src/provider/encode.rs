//! A prompt into the bytes of a request.

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::call::EncodedRequest;
use super::cost::{bound, prompt_bytes};
use crate::campaign::preset::voids_hold;
use crate::chat::{ChatRequest, Message, ReplyFormat, Role};
use crate::money::{Tokens, Usd};
use crate::stored::{Api, Model};

/// A JSON object that is written as it is built, so that a prompt is copied once. The first value for a name stands.
struct Body<'a> {
    bytes: Vec<u8>,
    names: Vec<&'a str>,
}

impl<'a> Body<'a> {
    fn new(model: &Model, text_bytes: u64) -> Self {
        let room = usize::try_from(text_bytes + text_bytes / 16).unwrap_or_default() + 256;
        let mut body = Self { bytes: Vec::with_capacity(room), names: Vec::with_capacity(8) };
        body.set("model", &model.id);
        body
    }

    fn set(&mut self, name: &'a str, value: &(impl Serialize + ?Sized)) {
        if self.names.contains(&name) {
            return;
        }
        self.bytes.push(if self.names.is_empty() { b'{' } else { b',' });
        self.names.push(name);
        self.write(name);
        self.bytes.push(b':');
        self.write(value);
    }

    fn write(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.bytes, value).expect("text and JSON values serialise into memory");
    }

    fn limit_and_stream(&mut self, model: &'a Model) {
        self.set(&model.terms().limit_field, &model.max_tokens);
        if model.stream {
            self.set("stream", &true);
            if Api::of(model) == Api::Chat && !model.terms().refuses_stream_options {
                self.set("stream_options", &json!({"include_usage": true}));
            }
        }
    }

    /// The campaign's parameters, and the preset's guards on the price.
    fn params(&mut self, model: &'a Model) {
        let terms = model.terms();
        if terms.routes_by_price {
            let mut routing = object_param(model, "provider");
            let (input, output) = (model.price.rates.input, model.price.rates.output);
            let mut max_price = json!({"prompt": number(input), "completion": number(output)});
            if terms.routes_by_fee {
                max_price["request"] = number(model.price.request.unwrap_or_default());
            }
            routing.insert("max_price".into(), max_price);
            routing.entry("require_parameters").or_insert(true.into());
            self.set("provider", &routing);
        }
        for (name, value) in model.params.iter().chain(&terms.body) {
            self.set(name, value);
        }
    }

    fn finish(mut self, api: Api, bound: Tokens) -> EncodedRequest {
        self.bytes.push(b'}');
        EncodedRequest { api, body: self.bytes.into(), bound }
    }
}

fn object_param(model: &Model, name: &str) -> Map<String, Value> {
    model.params.get(name).and_then(Value::as_object).cloned().unwrap_or_default()
}

fn number(amount: Usd) -> Value {
    amount.to_exact().to_json()
}

pub fn encode(model: &Model, prompt: &ChatRequest) -> EncodedRequest {
    let (api, text_bytes) = (Api::of(model), prompt_bytes(prompt));
    let mut body = Body::new(model, text_bytes);
    if api == Api::Messages {
        write_messages(&mut body, model, prompt);
    } else {
        write_chat(&mut body, prompt);
    }
    body.limit_and_stream(model);
    body.params(model);
    body.finish(api, bound(model, text_bytes, prompt.messages.len()))
}

fn write_chat(body: &mut Body, prompt: &ChatRequest) {
    body.set("messages", &prompt.messages);
    match &prompt.format {
        ReplyFormat::Text => {}
        ReplyFormat::JsonObject => body.set("response_format", &json!({"type": "json_object"})),
        ReplyFormat::JsonSchema(schema) => {
            // Strict mode refuses a schema that allows other keys.
            let strict = schema.get("additionalProperties") == Some(&Value::Bool(false));
            let named = json!({"name": "reply", "strict": strict, "schema": schema});
            body.set("response_format", &json!({"type": "json_schema", "json_schema": named}));
        }
    }
}

/// This format has no mode for JSON without a schema, so `JsonObject` rests on the prompt's wording.
fn write_messages(body: &mut Body, model: &Model, prompt: &ChatRequest) {
    let (system, turns): (Vec<&Message>, Vec<&Message>) =
        prompt.messages.iter().partition(|message| message.role == Role::System);
    if !system.is_empty() {
        body.set("system", &system.iter().map(|message| message.text()).collect::<Vec<_>>().join("\n\n"));
    }
    body.set("messages", &turns);
    if let ReplyFormat::JsonSchema(schema) = &prompt.format {
        let mut config = object_param(model, "output_config");
        config.insert("format".into(), json!({"type": "json_schema", "schema": schema}));
        body.set("output_config", &config);
    }
}

/// A request that another program wrote in the model's own wire format. The campaign's model, limit and parameters
/// replace its own, and fields that would void the hold are dropped. The caller bounds its text.
pub fn encode_fields(model: &Model, fields: &Map<String, Value>, bound: Tokens) -> EncodedRequest {
    let mut body = Body::new(model, 0);
    body.limit_and_stream(model);
    body.params(model);
    for (name, value) in fields {
        if matches!(name.as_str(), "messages" | "system") || voids_hold(model.provider, name, value).is_none() {
            body.set(name, value);
        }
    }
    body.finish(Api::of(model), bound)
}

pub fn encode_embeddings(model: &Model, texts: &[&str]) -> EncodedRequest {
    let text_bytes = texts.iter().map(|text| text.len() as u64).sum();
    let mut body = Body::new(model, text_bytes);
    body.set("input", texts);
    for (name, value) in &model.params {
        body.set(name, value);
    }
    body.finish(Api::Embeddings, Tokens { output: 0, ..bound(model, text_bytes, texts.len()) })
}
