use std::time::Duration;

use serde_json::json;

use super::*;
use crate::campaign::Campaign;
use crate::stored::{ItemFilter, Marks, Missing, PhaseWork, Provider, Spec};

fn complete() -> Campaign {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/campaigns/complete/complete.yaml");
    Campaign::load(&path).unwrap_or_else(|problems| panic!("{problems}"))
}

#[test]
fn values_keep_their_spelling() {
    let spec = complete().spec;
    let small = &spec.models["small"];
    assert_eq!((small.price.rates.output.nanos(), spec.budget.output_tokens), (300_000_010, Some(1_000_000)));
    assert_eq!(json!(small.params), json!({"temperature": 0.3, "stop": ["no", "7", "007"]}));
    assert_eq!((&*small.base_url, small.timeout), ("http://127.0.0.1:1/v1", Duration::from_secs(90)));
    assert_eq!(spec.git[0].head.as_deref(), Some("0051900"));
    assert_eq!(spec.phases[0].work.as_ref().unwrap().narrow, ItemFilter::Ids(vec!["007".into()]));
    assert_eq!(spec.canonical()["rubrics"]["right"]["labels"], json!({"yes": "1", "no": "0"}));
}

#[test]
fn defaults_are_filled_in() {
    let spec = complete().spec;
    let (bulk, twin) = (&spec.models["bulk"], &spec.models["twin"]);
    assert_eq!((bulk.key_env.as_deref(), bulk.concurrency, bulk.retries), (Some("OPENAI_API_KEY"), 8, 3));
    assert_eq!((bulk.price.rates.cached_input, &twin.key_env, twin.rpm), (bulk.price.rates.input, &None, Some(60)));
    assert_eq!(
        (&spec.rubrics["better"].marks, &*spec.rubrics["right"].dimensions[0].name),
        (&Marks::pairwise(), "verdict")
    );
    assert_eq!(
        (spec.hypotheses["agree"].missing, spec.hypotheses["lift"].missing),
        (Missing::Exclude, Missing::Strict)
    );
    assert_eq!(spec.hypotheses["polite"].dimension.as_deref(), Some("tone"));
    assert_eq!((&spec.phases[0].gate, &*spec.phases[3].gate.as_ref().unwrap().name), (&None, "decide"));
}

#[test]
fn a_phase_takes_its_panels_members_and_replaces_monitors() {
    let spec = complete().spec;
    let [smoke, main] = [0, 1].map(|index| spec.phases[index].work.as_ref().unwrap());
    assert_eq!(json!(main.graders), json!(["judge", "earlier", "match", "trio", "scorer", "duel"]));
    let halts = |work: &PhaseWork| {
        work.monitors.iter().map(|(kind, monitor)| (kind.to_string(), json!(monitor.halt))).collect()
    };
    let halts: [serde_json::Value; 2] = [halts(smoke), halts(main)];
    assert_eq!(halts[0], json!({"parse_rate": "< 90%", "failure_streak": ">= 5", "malformed_streak": ">= 5"}));
    assert_eq!(
        halts[1],
        json!({"parse_rate": "< 50%", "failure_streak": ">= 2", "malformed_streak": ">= 5", "kappa": null})
    );
}

#[test]
fn an_alias_takes_its_routes_and_dearest_price_from_the_gateway() {
    let spec = complete().spec;
    let routed = &spec.models["routed"];
    assert_eq!((routed.provider, &*routed.id), (Provider::Litellm, "routed"));
    assert_eq!(routed.gateway.as_ref().unwrap().upstream, ["openai/large", "azure/large"]);
    assert_eq!([routed.price.rates.input, routed.price.rates.output].map(|rate| rate.decimal()), ["0.4", "1.2"]);
}

#[test]
fn each_file_is_pinned_once_under_its_strictest_role() {
    let campaign = complete();
    let pins: Vec<_> = campaign.pins.iter().map(|pin| format!("{} {}", pin.path, pin.role)).collect();
    let expected = [
        "complete.yaml campaign",
        "docs/rivers.md program",
        "prompts/informed.md program",
        "tool.py frozen",
        "gateway.yaml gateway",
        "questions.csv data",
        "chats.jsonl data",
    ];
    assert_eq!(pins, expected);
    assert!(campaign.pins.iter().all(|pin| pin.digest_on_disk(&campaign.folder).unwrap() == pin.sha256));
    assert_eq!(campaign.spec.canonical()["arms"]["mine"]["files"], json!(["tool.py", "prompts/informed.md"]));
}

#[test]
fn a_spec_survives_json() {
    let spec = complete().spec;
    assert_eq!(serde_json::from_str::<Spec>(&serde_json::to_string(&spec).unwrap()).unwrap(), *spec);
}
