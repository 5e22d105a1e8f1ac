//! Bills that are more than tokens at the list price: tiers, regions, cache lifetimes, fees and reasoning.

use serde_json::{Value, json};

use crate::rig::*;

/// One arm and no grader, with these keys laid over the model's.
fn save(study: &Study, items: usize, keys: &Value) -> Value {
    let mut campaign = study.campaign(items);
    campaign["phases"][0]["graders"] = json!([]);
    campaign["models"]["writer"].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    study.save(&campaign);
    campaign
}

fn planned(study: &Study, figure: &str) -> holdpoint::money::Usd {
    let plan: Value = serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    usd(plan[figure].as_str().unwrap())
}

fn chat(details: Value) -> Answer {
    Answer::usual()
        .with("usage", json!({"prompt_tokens": 50, "completion_tokens": 10, "prompt_tokens_details": details}))
}

fn message(mut usage: Value) -> Answer {
    usage["output_tokens"] = json!(10);
    let content = json!([{"type": "text", "text": "Yes"}]);
    Answer::usual().with("content", content).with("stop_reason", json!("end_turn")).with("usage", usage)
}

#[test]
fn the_ledger_has_every_surcharge_that_a_request_or_its_reply_shows() {
    // At the list price each reply costs $0.0003: half for its 50 tokens in, and half for its 10 out.
    let tier = |name: &str| chat(json!({})).with("service_tier", json!(name));
    let written = || chat(json!({"cache_write_tokens": 50}));
    let lifetime = |ttl: &str| json!({"prompt_cache_options": {"ttl": ttl}});
    let for_an_hour = json!({"input_tokens": 0, "cache_creation_input_tokens": 50, "cache_creation": {"ephemeral_1h_input_tokens": 10}});
    let in_ticks = json!({"prompt_tokens": 50, "completion_tokens": 10, "cost_in_usd_ticks": 7_000_000});
    let cases = [
        (json!({"provider": "openai"}), tier("default"), "0.0003"),
        (json!({"provider": "groq"}), tier("on_demand"), "0.0003"),
        (json!({}), tier("priority"), "0.0006"),
        (json!({"provider": "azure"}), tier("priority"), "0.00075"),
        (json!({"provider": "openai", "max_tokens": 200}), tier("never_seen_before"), "0.0018"),
        (json!({"provider": "anthropic"}), message(json!({"input_tokens": 50, "inference_geo": "global"})), "0.0003"),
        (json!({"provider": "anthropic"}), message(json!({"input_tokens": 50, "inference_geo": "us"})), "0.00033"),
        (
            json!({"provider": "anthropic", "params": {"inference_geo": "us"}}),
            message(json!({"input_tokens": 50})),
            "0.00033",
        ),
        (json!({"provider": "anthropic"}), message(json!({"input_tokens": 50, "speed": "fast"})), "0.0006"),
        (json!({"provider": "anthropic"}), message(for_an_hour), "0.00036"),
        (json!({"provider": "azure"}), written(), "0.0003375"),
        (json!({"provider": "moonshot"}), written(), "0.0003"),
        (json!({"provider": "moonshot", "params": lifetime("1h")}), written(), "0.00045"),
        (json!({"provider": "openai", "params": lifetime("12h")}), written(), "0.000525"),
        (json!({"price": {"input": 3, "output": 15, "request": 0.01}}), chat(json!({})), "0.0103"),
        (json!({"provider": "xai", "reasoning_tokens": 0}), Answer::usual().with("usage", in_ticks), "0.0007"),
    ];
    for (keys, answer, bill) in cases {
        let study = Study::answering(move |_| Some(answer.clone()));
        save(&study, 1, &keys);
        study.run(&[], DONE);
        assert_eq!(study.spent(), usd(bill), "{keys}");
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn a_hold_has_the_surcharges_that_are_known_beforehand() {
    let study = Study::new();
    let held = |keys: Value| {
        save(&study, 1, &keys);
        planned(&study, "worst_case_usd")
    };
    let claude = |params: Value| held(json!({"provider": "anthropic", "id": "claude-sonnet-5-5", "params": params}));
    let global = claude(json!({"inference_geo": "global"}));
    assert_eq!([claude(json!({})), claude(json!({"inference_geo": "us"}))], [global.scaled(11, 10); 2]);
    assert_eq!(held(json!({"provider": "openai", "base_url": "https://eu.api.openai.com/v1"})), global.scaled(11, 10));
    let input = global - usd("0.0015");
    assert_eq!(claude(json!({"inference_geo": "global", "cache_control": {"ttl": "1h"}})), global + input);
    assert_eq!(held(json!({"provider": "azure"})), global + input.scaled(1, 4));
    assert_eq!(held(json!({"provider": "dashscope", "params": {"thinking_budget": 90}})), global + usd("0.0015"));
}

#[test]
fn a_model_that_no_hold_could_bound_is_refused_until_its_entry_bounds_it() {
    let study = Study::new();
    study.write("gateway.yaml", "model_list: [{model_name: writer, litellm_params: {model: xai/next}}]");
    for (keys, wanted) in [
        (json!({"provider": "xai"}), "reasoning_tokens"),
        (json!({"provider": "openrouter", "id": "x-ai/Grok-4.7"}), "reasoning_tokens"),
        (json!({"provider": "azure", "serves": "grok-4*"}), "reasoning_tokens"),
        (json!({"provider": "litellm", "gateway": "gateway.yaml"}), "reasoning_tokens"),
        (json!({"provider": "dashscope", "id": "qwq-plus"}), "reasoning_tokens"),
        (json!({"provider": "openai", "id": "gpt-5-search-api"}), "`request`"),
        (json!({"provider": "openrouter", "id": "maker/small:online"}), "`request`"),
    ] {
        let mut campaign = save(&study, 1, &keys);
        let said = study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said;
        assert!(said.contains(wanted), "{keys}: {said}");
        campaign["models"]["writer"]["reasoning_tokens"] = json!(1000);
        campaign["models"]["writer"]["price"]["request"] = json!(0.01);
        study.save(&campaign);
        assert!(planned(&study, "estimate_usd") > usd("0.0265"));
    }
    save(&study, 1, &json!({"provider": "xai", "id": "grok-4-fast-non-reasoning"}));
    study.holdpoint(&["plan", "study.yaml"], DONE);
}

#[test]
fn reasoning_outside_the_output_limit_stays_under_the_cap() {
    let usage = json!({"prompt_tokens": 20, "completion_tokens": 50, "total_tokens": 2070});
    let study = Study::answering(move |_| Some(Answer::usual().with("usage", usage.clone()).after_ms(20)));
    let mut campaign = save(&study, 20, &json!({"provider": "xai", "reasoning_tokens": 2000}));
    campaign["budget"]["cap_usd"] = json!(0.2);
    study.save(&campaign);
    study.halts_with("budget_cap");
    assert_eq!((study.provider.requests(), study.spent()), (6, usd("0.18486")));
    assert_eq!(study.provider.asked_of("writer")[0].body["max_completion_tokens"], 100);
}

#[test]
fn a_tier_that_no_request_asked_for_is_held_once_a_reply_has_named_it() {
    // The first reply is short enough to fit a hold at the list price. The others are not.
    let study = Study::answering(|asked| {
        let usage = json!({"prompt_tokens": 20, "completion_tokens": if asked.nth == 1 { 1 } else { 1000 }});
        Some(Answer::usual().with("usage", usage).with("service_tier", json!("priority")).after_ms(50))
    });
    let mut campaign = save(&study, 20, &json!({"max_tokens": 1000, "concurrency": 8}));
    campaign["budget"]["cap_usd"] = json!(0.13);
    study.save(&campaign);
    study.halts_with("budget_cap");
    assert_eq!((study.provider.requests(), study.spent()), (5, usd("0.12063")));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn an_alias_that_turns_out_to_need_a_bound_costs_one_call() {
    let study = Study::answering(|_| Some(Answer::usual().with("model", json!("grok-4.7"))));
    save(&study, 20, &json!({}));
    assert!(study.halts_with("overrun").contains("models.writer.reasoning_tokens"));
    assert_eq!(study.provider.requests(), 1);
}

#[test]
fn the_worst_case_covers_a_judge_that_is_billed_a_token_for_each_byte_of_an_answer() {
    // No reply has usage, so every hold is spent in full.
    let study = Study::answering(|asked| {
        let answer = if asked.model == "writer" { Answer::text(&"lengthy ".repeat(100)) } else { verdict("correct") };
        Some(answer.with("usage", Value::Null))
    });
    study.save(&study.campaign(2));
    let worst_case = planned(&study, "worst_case_usd");
    study.run(&[], DONE);
    assert!(study.spent() <= worst_case && worst_case < study.spent().scaled(102, 100));
}

#[test]
fn a_model_that_an_earlier_release_registered_without_a_bound_loads_but_is_not_called() {
    let study = Study::new();
    study.write("items.jsonl", "{\"id\": \"q0\", \"q\": \"Why?\"}\n");
    study.write("study.lock.json", include_str!("../fixtures/formats/2-unbounded/study.lock.json"));
    let campaign = include_str!("../fixtures/formats/2-unbounded/study.yaml");
    study.write("study.yaml", campaign);
    study.run(&["--simulate"], DONE);

    study.write("study.yaml", campaign.replace("http://127.0.0.1:1/v1", study.provider.url()));
    study.check(&["--trust"], CHECK_FAILED).has("fail price writer", "no hold can bound");
}

#[test]
fn a_lock_keeps_the_terms_of_its_models() {
    let study = Study::new();
    save(&study, 1, &json!({"provider": "azure"}));
    study.holdpoint(&["freeze", "study.yaml"], DONE);
    let lock: Value = serde_json::from_str(&study.read("study.lock.json")).unwrap();
    let terms = &lock["registration"]["spec"]["models"]["writer"]["terms"];
    assert_eq!(
        (&terms["limit_field"], &terms["surcharges"]["cache_write"]),
        (&json!("max_completion_tokens"), &json!(25))
    );
    study.run(&[], DONE);
    assert_eq!(study.provider.asked_of("writer")[0].body["service_tier"], "default");
}

/// Gives the arm a tool whose result is a template.
fn offer_a_tool(campaign: &mut Value) {
    campaign["tools"] = json!({"look": {"description": "Looks.", "parameters": {"type": "object"}, "result": "41"}});
    campaign["arms"]["A"]["tools"] = json!(["look"]);
}

#[test]
fn a_conversation_marks_the_cache_if_that_pays_and_is_charged_the_write() {
    let written = message(json!({"input_tokens": 10, "cache_creation_input_tokens": 40}));
    for (cached_input, has_tool, is_marked) in [(0.3, true, true), (0.3, false, false), (2.5, true, false)] {
        let written = written.clone();
        let study = Study::answering(move |_| Some(written.clone()));
        let price = json!({"input": 3, "output": 15, "cached_input": cached_input});
        let mut campaign = save(&study, 1, &json!({"provider": "anthropic", "price": price}));
        if has_tool {
            offer_a_tool(&mut campaign);
        }
        study.save(&campaign);
        study.run(&[], DONE);
        assert_eq!(study.provider.asked_of("writer")[0].body.to_string().contains("cache_control"), is_marked);
        assert_eq!(study.spent(), usd("0.00033"));
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn tools_move_a_current_openai_model_to_responses_unless_it_is_registered() {
    for is_registered in [false, true] {
        let study = Study::new();
        let mut campaign = save(&study, 1, &json!({"provider": "openai", "id": "gpt-6.1-sol"}));
        if is_registered {
            study.holdpoint(&["freeze", "study.yaml"], DONE);
        }
        offer_a_tool(&mut campaign);
        study.save(&campaign);
        let loaded = holdpoint::campaign::Campaign::load(&study.folder.join("study.yaml")).unwrap();
        let api = loaded.spec.models["writer"].terms().api.to_string();
        assert_eq!(api, if is_registered { "chat" } else { "responses" });
    }
}
