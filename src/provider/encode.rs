//! Turns a request into the bytes that are sent.

use serde_json::{Map, Value, json};

use super::bound::{bound, prompt_bytes, request_bound};
use super::call::EncodedRequest;
use super::wire::body::{RequestBody, object_param};
use super::wire::format::WireFormat;
use super::wire::quirks;
use crate::campaign::preset::voids_hold;
use crate::chat::{ChatRequest, Message};
use crate::money::Tokens;
use crate::stored::{Api, Model};

pub fn encode(model: &Model, request: &ChatRequest) -> EncodedRequest {
    if model.service.is_some() {
        // Its one message is the whole body, and it is priced by the call.
        let body: String = request.messages.iter().map(Message::text).collect();
        return EncodedRequest::new(Api::Service, body.into(), Tokens { input: 0, output: 0 });
    }
    let (format, text_bytes) = (model.format(), prompt_bytes(request));
    let media_bytes: u64 = request.messages.iter().flat_map(Message::media).map(|media| media.bytes).sum();
    let params = format.params(model);
    let mut body = RequestBody::new(model, text_bytes + media_bytes / 3 * 4);
    format.write_request(&mut body, model, request);
    write_settings(&mut body, format, model, &params);
    EncodedRequest {
        least_with_tools: quirks::least_with_tools(model, request),
        ..EncodedRequest::new(format.facts().api, body.finish(), request_bound(model, request, text_bytes))
    }
}

/// The output limit, streaming, the campaign's parameters and the preset's guards on the price.
fn write_settings<'a>(
    body: &mut RequestBody<'a>,
    format: &dyn WireFormat,
    model: &'a Model,
    params: &'a Map<String, Value>,
) {
    let terms = model.terms();
    body.set(format.limit_field(model), &model.max_tokens);
    if model.stream {
        body.set("stream", &true);
        if format.facts().asks_for_stream_usage && !terms.refuses_stream_options {
            body.set("stream_options", &json!({"include_usage": true}));
        }
    }
    if terms.routes_by_price {
        let mut routing = object_param(params, "provider");
        let [input, output, fee] =
            [model.price.rates.input, model.price.rates.output, model.price.request.unwrap_or_default()]
                .map(|amount| amount.to_exact().to_json());
        let mut max_price = json!({"prompt": input, "completion": output});
        if terms.routes_by_fee {
            max_price["request"] = fee;
        }
        routing.insert("max_price".into(), max_price);
        routing.entry("require_parameters").or_insert(true.into());
        body.set("provider", &routing);
    }
    for (name, value) in params.iter().chain(&terms.body) {
        body.set(name, value);
    }
}

/// A request that another program wrote. The campaign's model, limit and parameters replace its own, and fields that
/// would void the hold are dropped. The caller bounds its text.
pub fn encode_fields(
    format: &dyn WireFormat,
    model: &Model,
    fields: &Map<String, Value>,
    bound: Tokens,
) -> EncodedRequest {
    let (facts, params) = (format.facts(), format.params(model));
    let mut body = RequestBody::new(model, 0);
    write_settings(&mut body, format, model, &params);
    for (name, value) in fields {
        let is_conversation = name == facts.turns_field || name == facts.system_field;
        if is_conversation || voids_hold(model.provider, name, value).is_none() {
            body.set(name, value);
        }
    }
    EncodedRequest::new(facts.api, body.finish(), bound)
}

pub fn encode_embeddings(model: &Model, texts: &[&str]) -> EncodedRequest {
    let text_bytes = texts.iter().map(|text| text.len() as u64).sum();
    let mut body = RequestBody::new(model, text_bytes);
    body.set("input", texts);
    for (name, value) in &model.params {
        body.set(name, value);
    }
    EncodedRequest::new(Api::Embeddings, body.finish(), Tokens { output: 0, ..bound(model, text_bytes, texts.len()) })
}
