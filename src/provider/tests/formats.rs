//! Tools, attachments and reasoning in each wire format.

use proptest::prelude::*;
use serde_json::json;
use strum::VariantArray;

use super::captures::capture;
use super::*;
use crate::campaign::preset::{self, ModelUse};
use crate::chat::{Media, TokenLogprob, ToolCall, ToolDeclaration};
use crate::provider::wire::quirks;
use crate::stored::{ChatApi, LeastInput, Usage};

fn model_in(api: ChatApi) -> Model {
    used(Model { api: Some(api), ..model(Provider::Compatible) }, ModelUse::default())
}

fn used(model: Model, usage: ModelUse) -> Model {
    Model { terms: Some(preset::terms(&model, usage).into()), ..model }
}

fn sent(model: &Model, request: &ChatRequest) -> Value {
    serde_json::from_slice(&encode(model, request).body).unwrap()
}

fn reply_to(model: &Model, body: impl ToString) -> Reply {
    decode(model, Api::of(model), &exchange(200, &[], body)).result.unwrap()
}

fn with_weather_tool(messages: Vec<Message>) -> ChatRequest {
    let parameters = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let (name, description) = ("get_weather".into(), "Get the current weather in a city".into());
    ChatRequest { tools: [ToolDeclaration { name, description, parameters }].into(), ..ChatRequest::new(messages) }
}

/// The request that follows a reply once its tools have run.
fn after(reply: Reply) -> ChatRequest {
    let results: Vec<_> = reply.message.tool_calls().map(|call| Message::tool_result(call, "Sunny", false)).collect();
    with_weather_tool([vec![Message::new(Role::User, "Weather?"), reply.message], results].concat())
}

fn png(width: u32, height: u32) -> Media {
    let size = [width.to_be_bytes(), height.to_be_bytes()].concat();
    Media::read([&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &size, b"\x08\0\0\0\0 IDAT IEND"].concat().into()).unwrap()
}

#[test]
fn real_servers_tool_calls_are_read_in_every_format() {
    let formats = [(ChatApi::Chat, ""), (ChatApi::Responses, "responses_"), (ChatApi::Messages, "messages_")];
    for ((api, prefix), server) in formats.into_iter().flat_map(|format| [(format, "ollama"), (format, "llama-server")])
    {
        for name in ["tools", "tools_stream"].map(|name| format!("{server}/{prefix}{name}")) {
            let model = model_in(api);
            let DecodedResponse { result, bill } = decode(&model, Api::of(&model), &capture(&name));
            let message = result.unwrap().message;
            let calls: Vec<_> =
                message.tool_calls().map(|call| (&*call.name, call.parsed_arguments().unwrap().into())).collect();
            assert_eq!(calls, [("get_weather", json!({"city": "Paris"}))], "{name}");
            assert!(matches!(bill, Bill::Known { usage, .. } if usage.input > 250), "{name}");
        }
    }
    assert_eq!(
        chat(&capture("llama-server/tools_parallel_1.7b_stream")).result.unwrap().message.tool_calls().count(),
        2
    );
}

#[test]
fn real_servers_limits_and_log_probabilities_are_read() {
    for server in ["ollama", "llama-server"] {
        let finish = |name: &str, max_tokens| {
            let model = Model { max_tokens, ..model_in(ChatApi::Responses) };
            decode(&model, Api::Responses, &capture(&format!("{server}/{name}"))).result.unwrap().finish
        };
        assert_eq!(finish("responses_max_tokens", 5), FinishReason::Length);
        assert_eq!(finish("responses_stream", 256), FinishReason::Stop);
        for name in ["logprobs", "logprobs_stream"] {
            let reply = chat(&capture(&format!("{server}/{name}"))).result.unwrap();
            assert_eq!(reply.logprobs.iter().map(|each| &*each.token).collect::<String>(), reply.text());
            assert!(reply.logprobs[0].logprob < 0.0 && !reply.logprobs[0].top_logprobs.is_empty());
        }
    }
}

#[test]
fn dropped_tools_and_images_are_failures_that_say_so() {
    let model = model_in(ChatApi::Chat);
    let outcome = |name: &str, least_input| {
        let mut exchange = capture(name);
        exchange.wire.least_input = Some(least_input);
        decode(&model, Api::Chat, &exchange).result.map_err(|failure| failure.message)
    };
    let request = with_weather_tool(asking("What is the weather in Paris?").messages);
    let tools = LeastInput { with_tools: encode(&model, &request).least_with_tools, with_images: None };
    assert!(outcome("llama-server/tools_stock_template", tools).unwrap_err().contains("dropped the tools"));
    assert!(outcome("llama-server/tools", tools).is_ok());

    let question = vec![Part::Media(png(64, 64)), Part::Text("What color is this? One word.".into())];
    let with_images = quirks::least_with_images(&ChatRequest::new(vec![Message::of(Role::User, question)]));
    let images = LeastInput { with_tools: None, with_images };
    assert!(outcome("ollama/image_text_model", images).unwrap_err().contains("dropped the image"));
    assert!(outcome("ollama/image_red_64", images).is_ok());
}

#[test]
fn arguments_that_the_limit_cut_do_not_go_back() {
    let reply = chat(&capture("llama-server/tools_truncated")).result.unwrap();
    assert!(reply.message.tool_calls().next().unwrap().parsed_arguments().is_err());
    let request = sent(&model_in(ChatApi::Chat), &after(reply));
    assert_eq!(request["messages"][1]["tool_calls"][0]["function"]["arguments"], "{}");
}

#[test]
fn a_chat_turn_goes_back_with_each_providers_reasoning() {
    let model = model_in(ChatApi::Chat);
    let signature = json!({"google": {"thought_signature": "c2ln"}});
    let call = |id: &str| json!({"id": id, "type": "function", "function": {"name": "get_weather", "arguments": "{}"}});
    let mut signed = call("a");
    signed["extra_content"] = signature;
    let details = json!([{"type": "reasoning.text", "text": "Let me see", "signature": "s", "index": 0},
                         {"type": "reasoning.encrypted", "data": "x", "index": 1}]);
    let turn = json!({"role": "assistant", "content": "<think>hm</think>Looking.", "reasoning_content": "Let me see",
                      "reasoning_details": details, "tool_calls": [signed, call("b")]});
    let plain = json!({"choices": [{"message": turn, "finish_reason": "stop"}]});
    // Gemini gives its calls no index.
    let deltas = [
        json!({"reasoning_content": "Let me", "reasoning_details": [{"type": "reasoning.text", "text": "Let me", "index": 0}]}),
        json!({"reasoning_content": " see", "reasoning_details": [{"type": "reasoning.text", "text": " see", "signature": "s", "index": 0}]}),
        json!({"content": turn["content"], "reasoning_details": [details[1]]}),
        json!({"tool_calls": [signed]}),
        json!({"tool_calls": [call("b")]}),
    ];
    let chunks = deltas.map(|delta| json!({"choices": [{"delta": delta}]}));
    let streamed = events(&chunks) + &events(&[json!({"choices": [{"finish_reason": "stop"}]})]);
    for body in [plain.to_string(), streamed] {
        let reply = reply_to(&model, body);
        assert_eq!(reply.text(), "Looking.");
        assert_eq!(sent(&model, &after(reply))["messages"][1], turn);
    }
}

#[test]
fn calls_without_ids_get_their_own() {
    let call = json!({"id": "", "function": {"name": "f", "arguments": {"a": 1}}});
    let model = model_in(ChatApi::Chat);
    let reply =
        reply_to(&model, json!({"choices": [{"message": {"tool_calls": [call, call]}, "finish_reason": "stop"}]}));
    let messages = sent(&model, &after(reply))["messages"].take();
    let ids = [0, 1].map(|index| &messages[1]["tool_calls"][index]["id"]);
    assert!(ids[0] != ids[1] && ids == [2, 3].map(|index| &messages[index]["tool_call_id"]));
}

#[test]
fn a_messages_turn_goes_back_block_for_block_and_its_results_together() {
    let model = model_in(ChatApi::Messages);
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "get_weather", "input": {"city": "Paris"}});
    let blocks = json!([{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "text", "text": "Looking."}, call("a"),
                        {"type": "redacted_thinking", "data": "x"}, call("b")]);
    let reply = reply_to(&model, json!({"content": blocks, "stop_reason": "tool_use"}));
    let messages = sent(&model, &after(reply))["messages"].take();
    assert_eq!(messages[1]["content"], blocks);
    let result = |id: &str| json!({"type": "tool_result", "tool_use_id": id, "content": "Sunny"});
    assert_eq!(messages[2], json!({"role": "user", "content": [result("a"), result("b")]}));
}

#[test]
fn a_responses_turn_keeps_its_reasoning_and_phases_and_is_held_for_them() {
    let params = json!({"reasoning_effort": "low", "logprobs": true, "store": true}).as_object().unwrap().clone();
    let model = Model { params, ..model_in(ChatApi::Responses) };
    let message = |phase: &str, text: &str| json!({"type": "message", "role": "assistant", "phase": phase, "content": [{"type": "output_text", "text": text}]});
    let output = json!([{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"},
                        message("commentary", "Thinking aloud."), message("final_answer", "Sunny.")]);
    let usage = json!({"input_tokens": 10, "output_tokens": 9000});
    let reply = reply_to(&model, json!({"status": "completed", "error": null, "output": output, "usage": usage}));
    assert_eq!(reply.text(), "Sunny.");
    let request = after(reply);
    assert!(encode(&model, &request).bound.input > 9000 + 1024);
    let body = sent(&model, &request);
    assert_eq!(body["input"].as_array().unwrap()[1..], output.as_array().unwrap()[..]);
    assert_eq!(
        ["store", "reasoning", "include", "max_output_tokens"].map(|name| &body[name]),
        [&json!(false), &json!({"effort": "low"}), &json!(["message.output_text.logprobs"]), &json!(256)]
    );
}

#[test]
fn a_response_that_failed_or_was_cut_off_is_no_reply() {
    let model = model_in(ChatApi::Responses);
    let delta = json!({"type": "response.output_text.delta", "delta": "Sun"});
    let failed = json!({"status": "failed", "output": [], "error": {"code": "server_error", "message": "Oops"}});
    for body in [
        failed.to_string(),
        json!({"status": "in_progress", "output": []}).to_string(),
        events(std::slice::from_ref(&delta)),
        events(&[delta.clone(), json!({"type": "response.failed", "response": failed})]),
        events(&[delta, json!({"type": "error", "code": "server_error", "message": "Oops"})]),
    ] {
        let DecodedResponse { result, bill } = decode(&model, Api::Responses, &exchange(200, &[], &body));
        assert!(result.is_err() && matches!(bill, Bill::Unknown { .. }), "{body}");
    }
}

#[test]
fn the_preset_chooses_responses_only_where_it_is_needed() {
    let api = |id: &str, api, has_tools| {
        let model = Model { id: id.into(), api, ..model(Provider::Openai) };
        preset::terms(&model, ModelUse { has_tools, converses: has_tools }).api
    };
    assert_eq!([api("gpt-6.1-sol", None, true), api("gpt-5.5-pro", None, false)], [ChatApi::Responses; 2]);
    let chat = [api("gpt-6.1-sol", None, false), api("gpt-4.1", None, true), api("gpt-5.6", Some(ChatApi::Chat), true)];
    assert_eq!(chat, [ChatApi::Chat; 3]);
}

#[test]
fn the_cache_is_marked_only_in_a_conversation_whose_price_makes_it_pay() {
    let conversing = ModelUse { has_tools: true, converses: true };
    let turns = [(Role::System, "Rules."), (Role::User, "One."), (Role::Assistant, "Yes."), (Role::User, "Two.")];
    let request = ChatRequest::new(turns.map(|(role, text)| Message::new(role, text)).into());
    for (provider, id, mark) in [
        (Provider::Anthropic, "claude-opus-5", "cache_control"),
        (Provider::Openai, "gpt-6", "prompt_cache_breakpoint"),
    ] {
        let unpriced = Model { id: id.into(), ..model(provider) };
        let mut priced = unpriced.clone();
        priced.price.rates.cached_input = usd("0.3");
        let marks = |model: &Model, usage, continues, extends| {
            let request = ChatRequest { continues, extends, ..request.clone() };
            sent(&used(model.clone(), usage), &request).to_string().matches(mark).count()
        };
        assert_eq!(
            [(true, true), (false, true), (false, false)].map(|(a, b)| marks(&priced, conversing, a, b)),
            [3, 2, 0]
        );
        assert_eq!([marks(&unpriced, conversing, true, true), marks(&priced, ModelUse::default(), true, true)], [0, 0]);
        let million = crate::money::Tokens { input: 1_000_000, output: 0 };
        assert!(hold(&used(priced, conversing), million) >= usd("3.75"));
    }
}

#[test]
fn an_image_is_bounded_by_its_pixels_then_by_what_the_campaign_states() {
    let tokens = |id: &str, attachment_tokens, context, (width, height)| {
        let model = Model { id: id.into(), attachment_tokens, context, ..model(Provider::Openrouter) };
        let request = ChatRequest::new(vec![Message::of(Role::User, vec![Part::Media(png(width, height)); 2])]);
        super::attachment_tokens(&used(model, ModelUse::default()), &request)
    };
    assert_eq!(tokens("anthropic/claude-opus-5", Some(1), None, (280, 281)), 2 * 125);
    assert_eq!(tokens("anthropic/claude-opus-5", None, None, (8000, 8000)), 2 * 5266);
    assert_eq!(tokens("openai/gpt-6", None, None, (8000, 8000)), 2 * 3300);
    assert_eq!(tokens("openai/gpt-4o-mini", None, None, (100, 100)), 2 * 9350);
    assert_eq!(tokens("qwen/qwen-vl", Some(900), Some(32_000), (100, 100)), 1800);
    assert_eq!(tokens("qwen/qwen-vl", None, Some(32_000), (100, 100)), 32_000);
}

#[test]
fn audio_is_held_and_charged_at_its_own_price() {
    let mut model = model(Provider::Openai);
    model.price.audio_input = Some(usd("30"));
    assert_eq!(hold(&model, crate::money::Tokens { input: 1000, output: 0 }), usd("0.03"));
    for (details, cost) in [(json!({"audio_tokens": 100}), "0.005715"), (json!({}), "0.030015")] {
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 1, "prompt_tokens_details": details});
        let bill = decode(&model, Api::Chat, &exchange(200, &[], completion("Yes", usage))).bill;
        assert_eq!(bill.charge(Usd::ZERO).1, usd(cost));
    }
}

fn calls() -> impl Strategy<Value = Vec<Part>> {
    prop::collection::vec(any::<String>(), 0..3).prop_map(|cities| {
        let call = |(index, city): (usize, String)| {
            let arguments = json!({"city": city}).to_string();
            Part::ToolCall(ToolCall { id: format!("c{index}"), name: "get_weather".into(), arguments })
        };
        cities.into_iter().enumerate().map(call).collect()
    })
}

proptest! {
    #![proptest_config(proptest::test_runner::Config { cases: 32, ..seeded() })]

    #[test]
    fn every_format_reads_what_it_writes(text in r#"a[ "\\\né{}]{0,20}z"#, calls in calls(), is_streamed: bool) {
        for &api in ChatApi::VARIANTS {
            let (model, format) = (Model { attachment_tokens: Some(100), ..model_in(api) }, api.format());
            let finish = if calls.is_empty() { FinishReason::Stop } else { FinishReason::ToolCall };
            let parts = [vec![Part::Reasoning(text.clone()), Part::Text(text.clone())], calls.clone()].concat();
            let logprob = TokenLogprob { token: text.clone(), logprob: -0.5, top_logprobs: Vec::new() };
            let logprobs = Vec::from_iter((api != ChatApi::Messages).then_some(logprob));
            let said = Reply { message: Message::of(Role::Assistant, parts), finish, served: Some("m".into()), logprobs };
            let usage = Usage { input: 9, output: 7, ..Usage::default() };
            let body = if is_streamed { format.write_stream(&said, usage).concat() } else { format.write_reply(&said, usage).to_string() };
            let reply = reply_to(&model, body);
            let message = Message { native: None, ..reply.message.clone() };
            prop_assert_eq!(Reply { message, ..reply.clone() }, said);

            let mut request = after(reply);
            request.messages[0].parts.insert(0, Part::Media(png(3, 2)));
            request.messages.insert(0, Message::new(Role::System, &text));
            let encoded = encode(&model, &request);
            let read = read_request(encoded.api, &encoded.body).unwrap();
            request.messages[2].native = None;
            prop_assert_eq!(&read, &request);
            prop_assert!(encoded.bound.input >= prompt_bytes(&read) + 100);
        }
    }
}
