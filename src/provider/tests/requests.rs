//! What is sent.

use serde_json::json;

use super::*;
use crate::provider::encode::encode_fields;
use crate::stored::Api;

fn with(provider: Provider, params: Value) -> Model {
    Model { params: params.as_object().unwrap().clone(), ..model(provider) }
}

fn sent(model: &Model, prompt: &ChatRequest) -> Value {
    serde_json::from_slice(&encode(model, prompt).body).unwrap()
}

#[test]
fn only_the_prompt_the_limit_and_the_params_are_sent() {
    let messages = json!([{"role": "user", "content": "Hi \"you\"\n"}]);
    assert_eq!(
        sent(&with(Provider::Compatible, json!({"temperature": 0.3})), &asking("Hi \"you\"\n")),
        json!({"model": "candidate", "messages": messages, "max_tokens": 256, "temperature": 0.3})
    );
}

#[test]
fn presets_guard_the_price() {
    let body = |provider, params| sent(&with(provider, params), &asking("Hi"));
    let openai = body(Provider::Openai, json!({}));
    assert_eq!((&openai["service_tier"], &openai["max_completion_tokens"]), (&json!("default"), &json!(256)));
    assert!(openai.get("max_tokens").is_none());
    assert_eq!(body(Provider::Openai, json!({"service_tier": "flex"}))["service_tier"], "flex");
    assert_eq!(body(Provider::Litellm, json!({}))["disable_fallbacks"], true);
    assert_eq!(
        body(Provider::Openrouter, json!({"provider": {"order": ["a"]}}))["provider"],
        json!({"order": ["a"], "max_price": {"prompt": 3, "completion": 15}, "require_parameters": true})
    );
}

#[test]
fn the_messages_format_lifts_the_system_text_and_holds_for_its_schema() {
    let model = Model { stream: true, ..with(Provider::Anthropic, json!({"output_config": {"effort": "low"}})) };
    let mut prompt = asking("Hi");
    prompt.messages.insert(0, Message::new(Role::System, "Be brief."));
    let plain = encode(&model, &prompt).bound.input;
    prompt.format = ReplyFormat::JsonSchema(json!({"type": "object"}).into());
    let config = json!({"effort": "low", "format": {"type": "json_schema", "schema": {"type": "object"}}});
    assert_eq!(
        sent(&model, &prompt),
        json!({"model": "candidate", "system": "Be brief.", "messages": [{"role": "user", "content": "Hi"}],
               "output_config": config, "max_tokens": 256, "stream": true})
    );
    assert!(encode(&model, &prompt).bound.input > plain + 500);
}

#[test]
fn another_programs_request_cannot_change_the_model_limit_or_params() {
    let model = with(Provider::Compatible, json!({"temperature": 0}));
    let fields =
        json!({"model": "dear", "messages": [], "n": 9, "max_completion_tokens": 9999, "temperature": 1, "stop": "."});
    let request = encode_fields(model.format(), &model, fields.as_object().unwrap(), bound(&model, 0, 0));
    assert_eq!(
        serde_json::from_slice::<Value>(&request.body).unwrap(),
        json!({"model": "candidate", "max_tokens": 256, "temperature": 0, "messages": [], "stop": "."})
    );
}

#[test]
fn stored_terms_outrank_the_preset() {
    let stored =
        json!({"limit_field": "most", "allowance": 1000, "billed_statuses": [429], "surcharges": {"region": 100}});
    let plain = model(Provider::Openai);
    let pinned = Model { terms: serde_json::from_value(stored).unwrap(), ..plain.clone() };
    let messages = json!([{"role": "user", "content": "Hi"}]);
    assert_eq!(sent(&pinned, &asking("Hi")), json!({"model": "candidate", "messages": messages, "most": 256}));
    let bound = encode(&pinned, &asking("Hi")).bound;
    assert_eq!((bound.input, hold(&pinned, bound)), (1010, hold(&plain, bound).scaled(2, 1)));
    let is_released = |model| decode(model, Api::Chat, &exchange(429, &[], "")).bill == Bill::Released;
    assert!(is_released(&plain) && !is_released(&pinned));
}

#[test]
fn mistral_is_not_asked_for_a_streams_usage() {
    let body = sent(&Model { stream: true, ..model(Provider::Mistral) }, &asking("Hi"));
    assert_eq!((&body["stream"], body.get("stream_options")), (&json!(true), None));
}
