//! Holding, settling and releasing.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::money::Tokens;
use crate::stored::{Api, PriceStep, ResponseEnd, ResponseMeta};

const UNCERTAIN: Bill = Bill::Unknown { at_least: Usd::ZERO };

fn tiered() -> Model {
    let mut model = model(Provider::Openai);
    model.price.rates = Rates { cached_input: usd("0.3"), cache_write: usd("3.75"), ..model.price.rates };
    model.price.long_context = vec![PriceStep { above_tokens: 1000, rates: rates("6", "22.5") }];
    model
}

fn cost(model: &Model, usage: Value) -> Usd {
    match decode(model, Api::Chat, &exchange(200, &[], completion("Yes", usage))).bill {
        Bill::Known { cost, .. } => cost,
        other => panic!("{other:?}"),
    }
}

#[test]
fn usage_is_settled_at_the_price_that_applies() {
    let cases = [
        (json!({"prompt_tokens": 100, "completion_tokens": 50, "total_tokens": 350}), "0.00405"),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 200}}),
            "0.00405",
        ),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 250, "completion_tokens_details": {"reasoning_tokens": 200}}),
            "0.00405",
        ),
        (json!({"prompt_tokens": 100.0, "completion_tokens": 10, "prompt_tokens_details": null}), "0.00045"),
        (json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_cache_hit_tokens": 100}), "0.00018"),
        (
            json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 40}}),
            "0.000345",
        ),
        (json!({"prompt_tokens": 1000, "completion_tokens": 10}), "0.00315"),
        (json!({"prompt_tokens": 1001, "completion_tokens": 10}), "0.006231"),
        (json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.003}), "0.003"),
        (json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.0001}), "0.00045"),
        (json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": -1}), "0.00045"),
        (
            json!({"prompt_tokens": 1, "completion_tokens": 1, "cost": 0.001, "is_byok": true, "cost_details": {"upstream_inference_cost": 0.02}}),
            "0.021",
        ),
    ];
    for (usage, expected) in cases {
        assert_eq!(cost(&tiered(), usage.clone()), usd(expected), "{usage}");
    }
}

#[test]
fn senseless_usage_keeps_the_reply_and_the_hold() {
    let cases = [
        json!(null),
        json!({}),
        json!("many"),
        json!({"prompt_tokens": 0, "completion_tokens": 0}),
        json!({"prompt_tokens": 9, "completion_tokens": 0}),
        json!({"prompt_tokens": 9, "completion_tokens": null}),
        json!({"prompt_tokens": -9, "completion_tokens": 5}),
        json!({"prompt_tokens": "9", "completion_tokens": 5}),
        json!({"prompt_tokens": 9, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 10}}),
    ];
    for usage in cases {
        let DecodedResponse { result, bill } = chat(&exchange(200, &[], completion("Yes", usage.clone())));
        assert_eq!((&*result.unwrap().text(), bill), ("Yes", UNCERTAIN), "{usage}");
    }
    let only_cost = chat(&exchange(200, &[], completion("Yes", json!({"cost": 2}))));
    assert_eq!(only_cost.bill, Bill::Unknown { at_least: usd("2") });
}

#[test]
fn a_hold_is_released_only_when_the_provider_cannot_have_billed() {
    let bill = |provider, status| decode(&model(provider), Api::Chat, &exchange(status, &[], "")).bill;
    for status in [400, 401, 402, 404, 429, 500, 503, 529] {
        assert_eq!(bill(Provider::Openai, status), Bill::Released, "{status}");
    }
    for status in [200, 302, 408, 502, 504, 524] {
        assert_eq!(bill(Provider::Openai, status), UNCERTAIN, "{status}");
    }
    assert_eq!((bill(Provider::Azure, 400), bill(Provider::Azure, 429)), (UNCERTAIN, Bill::Released));
    let ended = |ending| {
        chat(&Exchange { wire: ResponseMeta { ending, ..ResponseMeta::default() }, ..Exchange::default() }).bill
    };
    assert_eq!([ResponseEnd::NotConnected, ResponseEnd::Unsent].map(ended), [Bill::Released; 2]);
    assert_eq!(
        [ResponseEnd::Cut, ResponseEnd::TimedOut, ResponseEnd::TooLarge, ResponseEnd::Abandoned].map(ended),
        [UNCERTAIN; 4]
    );
    assert_eq!(
        chat(&exchange(500, &[("x-litellm-response-cost", "0.5")], "")).bill,
        Bill::Unknown { at_least: usd("0.5") }
    );
}

#[test]
fn a_gateway_that_retried_anyway_leaves_the_bill_uncertain() {
    let body = completion("Yes", json!({"prompt_tokens": 100, "completion_tokens": 10}));
    let outcome = chat(&exchange(200, &[("x-litellm-attempted-retries", "2")], body));
    assert_eq!(outcome.bill, Bill::Unknown { at_least: usd("0.00045") });
}

#[test]
fn a_hold_takes_the_dearest_price_within_reach() {
    let held = |input| hold(&tiered(), Tokens { input, output: 100 });
    assert_eq!((held(1000), held(1001)), (usd("0.00525"), usd("0.008256")));
    assert_eq!(encode(&tiered(), &asking("漢字")).bound, Tokens { input: 6 + 64 + 8, output: 256 });
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_usage_within_the_bound_costs_more_than_the_hold(
        fresh in 1..800u64, cached in 0..800u64, written in 0..800u64, output in 1..256u64, spare in 0..500u64,
    ) {
        let input = fresh + cached + written;
        let details = json!({"cached_tokens": cached, "cache_write_tokens": written});
        let usage = json!({"prompt_tokens": input, "completion_tokens": output, "prompt_tokens_details": details});
        let held = hold(&tiered(), Tokens { input: input + spare, output: 256 });
        prop_assert!(cost(&tiered(), usage) <= held);
    }
}
