use serde_json::json;

use super::*;
use crate::provider::relay::ReplyForm;
use crate::stored::Api;

fn relayed(
    model: &Model,
    api: Api,
    fields: Value,
    image_tokens: Option<u64>,
) -> Result<(Value, RelayedRequest), String> {
    let relayed =
        relay(model, api, fields.as_object().unwrap().clone(), image_tokens).map_err(|error| error.to_string())?;
    Ok((serde_json::from_slice(&relayed.request.body).unwrap(), relayed))
}

fn saying(content: Value) -> Value {
    json!({"messages": [{"role": "user", "content": content}]})
}

#[test]
fn the_campaign_settles_model_limit_and_parameters() {
    let mut model = model(Provider::Compatible);
    model.params.insert("temperature".into(), 0.into());
    let asked = json!({
        "model": "alias", "messages": [], "max_completion_tokens": 99_999, "temperature": 2, "service_tier": "priority",
        "seed": 7, "audio": null, "stream": true,
    });
    let (sent, relayed) = relayed(&model, Api::Chat, asked, None).unwrap();
    let expected = json!({
        "model": "candidate", "messages": [], "max_tokens": 256, "temperature": 0, "seed": 7, "stream": true,
        "stream_options": {"include_usage": true},
    });
    assert_eq!((sent, relayed.form), (expected, ReplyForm::StreamWithoutUsage));
}

#[test]
fn what_cannot_be_bounded_is_refused_by_name() {
    let image = json!({"type": "image", "source": {"type": "base64", "data": "AAAA"}});
    for (fields, named) in [
        (json!({"messages": [], "n": 4}), "`n`"),
        (json!({"messages": [], "tools": [{"type": "web_search_20250305"}]}), "`tools`"),
        (json!({"messages": [], "inference_geo": "us"}), "`inference_geo`"),
        (json!({"messages": [{"role": "assistant", "audio": {"id": "a"}}]}), "`audio`"),
        (saying(json!([{"type": "document", "source": {"type": "file", "file_id": "f"}}])), "`document`"),
        (saying(json!([{"type": "tool_result", "content": [image]}])), "`image_tokens`"),
        (json!({}), "`messages`"),
    ] {
        let refusal = relayed(&model(Provider::Anthropic), Api::Messages, fields, None).err().unwrap();
        assert!(refusal.contains(named), "{refusal}");
    }
    let refusal = relayed(&model(Provider::Anthropic), Api::Chat, saying(json!("hi")), None).err().unwrap();
    assert!(refusal.contains("/v1/messages"));
}

#[test]
fn the_bound_counts_text_tools_and_declared_images() {
    let input =
        |fields| relayed(&model(Provider::Openai), Api::Chat, fields, Some(5_000)).unwrap().1.request.bound.input;
    let picture = json!({"type": "image_url", "image_url": {"url": format!("data:,{}", "A".repeat(90_000))}});
    assert!((10_000..10_300).contains(&input(saying(json!([picture, picture])))));
    let tool = json!({"type": "function", "function": {"name": "f", "description": "é".repeat(1_000)}});
    assert!(input(json!({"messages": [], "tools": [tool]})) > 2_000 + 768);
}

#[test]
fn the_cache_is_written_only_at_a_declared_price() {
    let marked = saying(json!([{"type": "text", "text": "hi", "cache_control": {"type": "ephemeral", "ttl": "1h"}}]));
    let mark = |model: &Model| {
        relayed(model, Api::Messages, marked.clone(), None).unwrap().0["messages"][0]["content"][0]["cache_control"]
            .take()
    };
    let mut model = model(Provider::Anthropic);
    assert_eq!(mark(&model), Value::Null);
    model.price.rates.cache_write = usd("3.75");
    assert_eq!(mark(&model), json!({"type": "ephemeral"}));

    model.provider = Provider::Openai;
    let part = json!({"type": "text", "text": "hi", "prompt_cache_breakpoint": {"mode": "explicit", "ttl": "12h"}});
    let (sent, _) = relayed(&model, Api::Chat, saying(json!([part])), None).unwrap();
    assert_eq!(sent["messages"][0]["content"][0]["prompt_cache_breakpoint"], json!({"mode": "explicit"}));
}

#[test]
fn a_reply_takes_the_form_that_was_asked_for() {
    let stream = "data: {\"choices\":[{}],\"usage\":null}\n\ndata: {\"choices\":[],\"usage\":{}}\n\ndata: [DONE]\n\n";
    let (_, shaped) = ReplyForm::StreamWithoutUsage.shape(stream.into());
    assert_eq!(shaped, "data: {\"choices\":[{}],\"usage\":null}\n\n\ndata: [DONE]\n\n");

    let asked = json!({"input": "hi", "encoding_format": "base64", "dimensions": 1});
    let (sent, relayed) = relayed(&model(Provider::Openai), Api::Embeddings, asked, None).unwrap();
    assert_eq!(sent, json!({"model": "candidate", "input": ["hi"], "dimensions": 1}));
    let (_, shaped) = relayed.form.shape(r#"{"data":[{"embedding":[1.0]}]}"#.into());
    assert_eq!(shaped, r#"{"data":[{"embedding":"AACAPw=="}]}"#);
}
