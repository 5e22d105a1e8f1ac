//! `holdpoint models`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::rig::*;

/// The base URL of a server that gives this answer to everything.
pub fn serving(catalog: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            BufReader::new(&socket).lines().map_while(Result::ok).find(String::is_empty);
            write!(socket, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{catalog}").unwrap();
        }
    });
    url
}

fn campaign_with(study: &Study, entries: &str, model: &str) {
    study.write_lines("items.jsonl", &items(1));
    let rest = "datasets: {items: {file: items.jsonl}}\nphases: [{id: main, dataset: items, arms: [A], graders: []}]";
    let arms = format!("arms: {{A: {{model: {model}, prompt: Hi}}}}");
    study.write("study.yaml", format!("holdpoint: 1\nid: study\nbudget: {{cap_usd: 1}}\n{entries}{arms}\n{rest}\n"));
}

#[test]
fn entries_with_published_prices_paste_into_a_campaign_whatever_their_ids() {
    let long = json!([{"min_prompt_tokens": 200_000, "prompt": "0.0000006", "completion": "0.0000024"}]);
    let pricing =
        json!({"prompt": "0.0000003", "completion": "0.0000012", "input_cache_read": "0.00000003", "overrides": long});
    let ids = ["maker/Small-2.7", "other/small-2.7", "7b: x}, #\n\u{1b}[2J", "true"];
    let url = serving(json!({"data": ids.map(|id| json!({"id": id, "pricing": pricing, "context_length": 4000}))}));
    let study = Study::new();
    let command = ["models", "openrouter", "--base-url", &url, "--key-env", "TEST_KEY"];

    let listed = study.holdpoint(&command, DONE).stdout;
    assert!(
        listed.contains("price: {input: 0.3, output: 1.2, cached_input: 0.03, long_context: [{above_tokens: 200000")
    );
    assert!(!listed.contains('\u{1b}'));
    campaign_with(&study, &listed, "small-2.7-2");
    study.holdpoint(&["plan", "study.yaml"], DONE);

    let filtered = study.holdpoint(&[&command[..], &["MAKER", "--json"]].concat(), DONE).stdout;
    let filtered: Value = serde_json::from_str(&filtered).unwrap();
    assert_eq!((filtered.as_object().unwrap().len(), &filtered["small-2.7"]["max_tokens"]), (1, &json!(1000)));
}

#[test]
fn no_price_is_made_up() {
    let url = serving(json!({"data": [{"id": "own:latest"}, {"id": "far:cloud"}]}));
    let study = Study::new();
    let listed = |filter| study.holdpoint(&["models", "ollama", filter, "--base-url", &url], DONE).stdout;
    campaign_with(&study, &listed("own"), "own");
    study.holdpoint(&["plan", "study.yaml"], DONE);
    campaign_with(&study, &listed("far"), "far-cloud");
    assert!(study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said.contains("price"));
}

#[test]
fn a_missing_address_or_catalog_is_explained() {
    let study = Study::new();
    assert!(study.holdpoint(&["models", "compatible"], BAD_INPUT).said.contains("--base-url"));
    let url = serving(json!({"hello": "there"}));
    let said = study.holdpoint(&["models", "litellm", "--base-url", &url], CHECK_FAILED).said;
    assert!(said.contains("not a list of models") && said.contains("set LITELLM_API_KEY"), "{said}");
}

#[test]
fn a_catalogs_peak_rates_steps_and_fees_are_listed_and_checked() {
    let priced = |id: &str, mut more: Value| {
        more["prompt"] = json!("0.000003");
        more["completion"] = json!("0.000015");
        json!({"id": id, "pricing": more})
    };
    let url = serving(json!({"data": [
        priced("step", json!({"overrides": [{"min_prompt_tokens": 10, "prompt": "0.000004"}]})),
        priced("far-step", json!({"overrides": [{"min_prompt_tokens": 200_000, "prompt": "0.000004"}]})),
        priced("peak", json!({"overrides": [{"utc_start": 100, "utc_end": 1000, "completion": "0.00002"}]})),
        priced("fee", json!({"request": "0.005"})),
        {"id": "ending", "shutdown_date": "2020-01-01"},
    ]}));
    let study = Study::new();
    let listed =
        study.holdpoint(&["models", "openrouter", "--base-url", &url, "--key-env", "TEST_KEY", "--json"], DONE);
    let listed: Value = serde_json::from_str(&listed.stdout).unwrap();
    assert_eq!(listed["step"]["price"]["long_context"], json!([{"above_tokens": 10, "input": 4, "output": 15}]));
    assert_eq!((&listed["peak"]["price"]["output"], &listed["fee"]["price"]["request"]), (&json!(20), &json!(0.005)));

    for (id, item, words) in [
        ("step", "warn price writer", "above 10 tokens"),
        ("far-step", "ok price writer", "$3 in"),
        ("peak", "warn price writer", "$20 out"),
        ("fee", "warn price writer", "$0.005 a call"),
        ("ending", "warn catalog writer", "2020-01-01"),
    ] {
        let mut campaign = study.campaign(1);
        campaign["phases"][0]["graders"] = json!([]);
        campaign["models"]["writer"] = study.model(id);
        campaign["models"]["writer"]["base_url"] = json!(url);
        study.save(&campaign);
        study.check(&[], DONE).has(item, words);
    }
}

#[test]
fn togethers_catalog_is_a_bare_list_priced_by_the_million() {
    let url = serving(json!([{"id": "maker/small", "pricing": {"input": 0.3, "output": 1.2, "hourly": 0}}]));
    let listed =
        Study::new().holdpoint(&["models", "together", "--base-url", &url, "--key-env", "TEST_KEY"], DONE).stdout;
    assert!(listed.contains("price: {input: 0.3, output: 1.2, "), "{listed}");
}
