//! Reading what a model said.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::stored::{Api, FailureKind, Usage};

fn said(content: &str) -> (String, String) {
    let reply = chat(&exchange(200, &[], completion(content, Value::Null))).result.unwrap();
    (reply.text().into(), reply.message.reasoning().into())
}

#[test]
fn reasoning_is_kept_apart_from_the_answer() {
    let cases = [
        ("<think>\nhm\n</think>\n\nYes", "Yes", "hm"),
        ("<think>correct, I think", "", "correct, I think"),
        ("hm\n</think>\nYes", "Yes", "hm"),
        ("<thought>hm</thought>Yes", "Yes", "hm"),
        (" Write <think>this</think> first.\n", " Write <think>this</think> first.\n", ""),
        ("It ends with </think>.", "It ends with </think>.", ""),
    ];
    for (content, text, reasoning) in cases {
        assert_eq!(said(content), (text.into(), reasoning.into()));
    }
}

#[test]
fn odd_text_does_not_lose_a_paid_reply() {
    let with = |content: &[u8]| {
        let body =
            [br#"{"error":null,"choices":[{"finish_reason":"stop","message":{"content":"#, content, b"}}]}"].concat();
        chat(&Exchange { body: body.into(), ..exchange(200, &[], "") }).result.unwrap().text().into_owned()
    };
    assert!(with(br#""cut \ud83d""#).starts_with("cut \u{fffd}"));
    assert_eq!(with(br#""Yes"},"delta":{"content":"""#), "Yes");
    assert_eq!(with(b"\"a\xffb\""), "a\u{fffd}b");
    assert_eq!(with(br#"[{"type":"thinking","thinking":"hm"},{"type":"text","text":"Yes"}]"#), "Yes");
}

#[test]
fn a_stream_may_have_keep_alives_crlf_and_usage_on_every_chunk() {
    let chunk = |text: &str, finish: Value, output: u64| {
        let usage = json!({"prompt_tokens": 5, "completion_tokens": output});
        json!({"choices": [{"delta": {"content": text}, "finish_reason": finish, "usage": usage}]})
    };
    let chunks = [chunk("a", Value::Null, 1), chunk("b", "stop".into(), 2)];
    let body = format!("\n\n: waiting\n\n{}data: [DONE]\n\n", events(&chunks)).replace('\n', "\r\n");
    let DecodedResponse { result, bill } = chat(&exchange(200, &[], body));
    assert_eq!(result.unwrap().text().into_owned(), "ab");
    assert!(matches!(bill, Bill::Known { usage: Usage { input: 5, output: 2, .. }, .. }));
    let stopped_early = chat(&exchange(200, &[], events(&chunks[..1])));
    assert!(stopped_early.result.is_err() && matches!(stopped_early.bill, Bill::Unknown { .. }));
    let garbled = format!("data: {{\"choices\": [\n\n{}", events(&chunks));
    assert!(chat(&exchange(200, &[], garbled)).result.is_err());
}

#[test]
fn a_messages_stream_adds_cache_tokens_and_may_fail_midway() {
    let usage =
        json!({"input_tokens": 4, "cache_read_input_tokens": 30, "cache_creation_input_tokens": 6, "output_tokens": 1});
    let opening = events(&[
        json!({"type": "message_start", "message": {"model": "m", "content": [], "usage": usage}}),
        json!({"type": "ping"}),
        json!({"type": "content_block_delta", "delta": {"type": "thinking_delta", "thinking": "hm"}}),
        json!({"type": "content_block_delta", "delta": {"type": "text_delta", "text": "Yes"}}),
    ]);
    let closed_by = |event| {
        decode(&model(Provider::Anthropic), Api::Messages, &exchange(200, &[], opening.clone() + &events(&[event])))
    };
    let whole = closed_by(
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 9}}),
    );
    assert_eq!(
        whole.result,
        Ok(Reply {
            message: Message::of(Role::Assistant, vec![Part::Reasoning("hm".into()), Part::Text("Yes".into())]),
            served: Some("m".into()),
            ..Reply::default()
        })
    );
    let usage = Usage { input: 40, output: 9, cached: 30, cache_write: 6, ..Usage::default() };
    assert_eq!(whole.bill, Bill::Known { usage, cost: usd("0.000255") });
    let overloaded =
        closed_by(json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}));
    assert_eq!(overloaded.result.unwrap_err().kind, FailureKind::Transient);
    assert!(matches!(overloaded.bill, Bill::Unknown { .. }));
}

#[test]
fn embeddings_come_back_in_order_and_cost_only_input() {
    let data = json!([{"index": 1, "embedding": [0, 1]}, {"index": 0, "embedding": [1, 0]}]);
    let reply = exchange(200, &[], json!({"data": data, "usage": {"prompt_tokens": 10, "total_tokens": 10}}));
    assert_eq!(read_embeddings(&reply.body).unwrap(), [[1.0, 0.0], [0.0, 1.0]]);
    let outcome = |reply| decode(&model(Provider::Openai), Api::Embeddings, reply);
    assert!(
        matches!(outcome(&reply), DecodedResponse { result: Ok(_), bill: Bill::Known { cost, .. } } if cost == usd("0.00003"))
    );
    assert!(outcome(&exchange(200, &[], json!({"data": []}))).result.is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_survives_plain_and_streamed(pieces in prop::collection::vec("[^<]{0,12}", 1..6)) {
        prop_assert_eq!(said(&pieces.concat()).0, pieces.concat());
        let mut chunks: Vec<_> = pieces.iter().map(|piece| json!({"choices": [{"delta": {"content": piece}}]})).collect();
        chunks.push(json!({"choices": [{"finish_reason": "stop"}]}));
        prop_assert_eq!(chat(&exchange(200, &[], events(&chunks))).result.unwrap().text().into_owned(), pieces.concat());
    }

    #[test]
    fn noise_is_never_an_answer(body in r#"(data:|\n|[{}\[\]":,]|error|usage|null|1e999|\PC){0,30}"#, status in 200..600u16) {
        for api in [Api::Chat, Api::Responses, Api::Messages, Api::Embeddings] {
            prop_assert!(decode(&model(Provider::Openai), api, &exchange(status, &[], &body)).result.is_err());
        }
    }
}

#[test]
fn groqs_usage_and_mistrals_reasoning_are_found() {
    let content =
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}, {"type": "text", "text": "Yes"}]);
    let usage = json!({"prompt_tokens": 5, "completion_tokens": 2});
    let chunk =
        json!({"choices": [{"delta": {"content": content}, "finish_reason": "stop"}], "x_groq": {"usage": usage}});
    let DecodedResponse { result, bill } = chat(&exchange(200, &[], events(&[chunk])));
    assert!(result.is_ok_and(|reply| reply.text() == "Yes" && reply.message.reasoning() == "hm"));
    assert!(matches!(bill, Bill::Known { usage: Usage { input: 5, output: 2, .. }, .. }));
}
