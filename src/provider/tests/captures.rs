//! Replies that real servers gave.

use super::*;
use crate::provider::catalog::Catalog;
use crate::stored::{Api, ContextWindow, FailureKind, ResponseEnd, ResponseMeta};

pub fn capture(name: &str) -> Exchange {
    let path = format!("{}/tests/fixtures/wire/{name}.txt", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(path).unwrap();
    let (head, body) = text.split_once("\r\n\r\n").unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    let headers: Vec<_> = head.lines().filter_map(|line| line.split_once(": ")).filter(|(_, v)| *v != "0").collect();
    exchange(status, &headers, body)
}

fn outcome(name: &str, exchange: &Exchange) -> DecodedResponse {
    let mut model = model(Provider::Compatible);
    model.price = Price::default();
    decode(&model, if name.contains("/messages") { Api::Messages } else { Api::Chat }, exchange)
}

const WHOLE_REPLIES: [(&str, u64, u64, FinishReason); 18] = [
    ("llama-server/chat", 31, 10, FinishReason::Stop),
    ("llama-server/stream_usage", 31, 10, FinishReason::Stop),
    ("llama-server/max_tokens", 38, 5, FinishReason::Length),
    ("llama-server/messages", 31, 10, FinishReason::Stop),
    ("llama-server/messages_stream", 31, 10, FinishReason::Stop),
    ("litellm/chat", 31, 10, FinishReason::Stop),
    ("litellm/stream_usage", 31, 10, FinishReason::Stop),
    ("litellm/max_tokens", 38, 5, FinishReason::Length),
    ("litellm/messages", 31, 10, FinishReason::Stop),
    ("litellm/messages_vllm-style", 31, 5, FinishReason::Length),
    ("litellm/messages_stream", 31, 10, FinishReason::Stop),
    ("litellm/messages_stream_vllm-style", 31, 5, FinishReason::Length),
    ("litellm/messages_stream_claude-style", 31, 5, FinishReason::Length),
    ("ollama/chat", 10, 30, FinishReason::Length),
    ("ollama/stream_usage", 10, 30, FinishReason::Length),
    ("ollama/max_tokens", 17, 5, FinishReason::Length),
    ("ollama/messages", 10, 30, FinishReason::Length),
    ("ollama/messages_stream", 10, 30, FinishReason::Length),
];

#[test]
fn every_format_gives_the_servers_own_counts() {
    for (name, input, output, finish) in WHOLE_REPLIES {
        let DecodedResponse { result, bill } = outcome(name, &capture(name));
        let Bill::Known { usage, .. } = bill else { panic!("{name}: {bill:?}") };
        let reply = result.unwrap();
        assert_eq!((usage.input, usage.output, reply.finish), (input, output, finish), "{name}");
        assert!(reply.served.is_some() && !reply.text().is_empty(), "{name}");
        if output == 10 {
            assert_eq!(reply.text(), "Hello! How can I help you today?", "{name}");
        }
    }
}

#[test]
fn a_reply_cut_anywhere_is_never_a_shorter_answer_or_a_smaller_bill() {
    for (name, ..) in WHOLE_REPLIES {
        let whole = capture(name);
        let expected = outcome(name, &whole);
        for length in (0..whole.body.len()).step_by(37) {
            let wire = ResponseMeta { ending: ResponseEnd::Cut, ..whole.wire.clone() };
            let cut = outcome(name, &Exchange { wire, body: whole.body.slice(..length) });
            assert!(cut.result.is_err() || cut.result == expected.result, "{name} at {length}");
            assert!(matches!(cut.bill, Bill::Unknown { .. }) || cut.bill == expected.bill, "{name} at {length}");
        }
    }
}

#[test]
fn a_stream_without_usage_is_an_answer_with_an_uncertain_bill() {
    for name in ["ollama/stream", "llama-server/stream", "litellm/stream"] {
        let DecodedResponse { result, bill } = outcome(name, &capture(name));
        assert_eq!((result.is_ok(), bill), (true, Bill::Unknown { at_least: Usd::ZERO }), "{name}");
    }
}

#[test]
fn a_gateways_cost_is_read_without_its_float_noise() {
    let cases = [("cost_headers", "0.000041"), ("messages_vllm-style", "0.000041"), ("stream_usage", "0.000051")];
    for (name, expected) in cases {
        let name = format!("litellm/{name}");
        assert!(matches!(outcome(&name, &capture(&name)).bill, Bill::Known { cost, .. } if cost == usd(expected)));
    }
}

#[test]
fn errors_are_classified_and_released() {
    use crate::stored::FailureKind::*;
    let cases = [
        ("llama-server/wrong_key", Blocked, None),
        ("llama-server/messages_wrong_key", Blocked, None),
        ("llama-server/context_overflow", Rejected, None),
        ("llama-server/messages_context_overflow", Rejected, None),
        ("llama-server/malformed_json", Transient, None),
        ("litellm/wrong_key", Blocked, None),
        ("litellm/upstream_bad_key", Blocked, None),
        ("litellm/no_key", Transient, None),
        ("litellm/unknown_model", Rejected, None),
        ("litellm/context_overflow", Rejected, None),
        ("litellm/messages_context_overflow", Rejected, None),
        ("litellm/rpm_4", RateLimited, Some(60)),
        ("litellm/upstream_429", RateLimited, Some(1)),
        ("litellm/upstream_down", Transient, None),
        ("ollama/unknown_model", Rejected, None),
        ("ollama/reasoning_effort", Rejected, None),
    ];
    for (name, kind, wait) in cases {
        let DecodedResponse { result, bill } = outcome(name, &capture(name));
        let failure = result.unwrap_err();
        assert_eq!((failure.kind, failure.wait, bill), (kind, wait.map(Duration::from_secs), Bill::Released), "{name}");
    }
}

#[test]
fn an_upstream_that_dies_mid_stream_is_retried_and_not_refunded() {
    let DecodedResponse { result, bill } = chat(&capture("litellm/upstream_dies_mid_stream"));
    let failure = result.unwrap_err();
    assert_eq!((failure.kind, bill), (FailureKind::Transient, Bill::Unknown { at_least: Usd::ZERO }));
    assert!(failure.message.contains("Connection error"));
}

#[test]
fn a_prompt_that_ollama_cut_is_a_failure() {
    for name in ["ollama/context_overflow", "ollama/messages_context_overflow"] {
        let cases =
            [(Some(2048), 9_000, true), (None, 9_000, true), (Some(4096), 9_000, false), (Some(4096), 25_000, true)];
        for (context, conversation_bytes, was_cut) in cases {
            let mut exchange = capture(name);
            exchange.wire.window = Some(ContextWindow { context, conversation_bytes });
            let DecodedResponse { result, bill } = outcome(name, &exchange);
            assert_eq!(result.is_err_and(|failure| failure.message.contains("cut the prompt to 2,048")), was_cut);
            assert!(matches!(bill, Bill::Known { .. }));
        }
    }
}

#[test]
fn catalogs_are_read() {
    let listed = |name, provider: Provider, id| {
        let mut catalog = Catalog::new(provider.preset());
        catalog.add_page(&serde_json::from_slice(&capture(name).body).unwrap()).unwrap();
        catalog.find(id).map(|listed| (listed.id.clone(), listed.context))
    };
    assert_eq!(listed("ollama/models", Provider::Ollama, "smol"), Some(("smol:latest".into(), None)));
    assert_eq!(listed("ollama/models", Provider::Ollama, "smo"), None);
    assert_eq!(listed("llama-server/models", Provider::Compatible, "smol"), Some(("smol".into(), Some(2048))));
    assert_eq!(listed("litellm/models", Provider::Litellm, "limited"), Some(("limited".into(), None)));
}
