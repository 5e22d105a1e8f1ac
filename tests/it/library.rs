//! The library of public benchmarks, and `init --model`. No test downloads anything.

use std::fs;

use holdpoint::campaign::Campaign;
use holdpoint::digest::Digest;
use serde_json::{Value, json};

use crate::models::serving;
use crate::rig::*;

/// Made-up files in the shape of each benchmark's own, by a part of their address.
fn stand_in(address: &str) -> String {
    let lines = |row: &dyn Fn(usize) -> Value| (0..5).map(|n| format!("{}\n", row(n))).collect::<String>();
    let many = |row: &dyn Fn(usize) -> Value| (0..1000).map(row).collect::<Vec<_>>();
    match address {
        _ if address.contains("grade-school") => lines(&|n| json!({"question": n, "answer": "So\n#### 1,200"})),
        _ if address.contains("prm800k") => {
            lines(&|n| json!({"unique_id": n, "subject": "Algebra", "problem": n, "answer": "\\frac12"}))
        }
        _ if address.contains("CMMLU") => format!(",Question,A,B,C,D,Answer\n0,{address},w,x,y,z,B\n"),
        _ if address.contains("human-eval") => {
            lines(&|n| json!({"task_id": n, "prompt": "def f():\n", "entry_point": "f", "test": "check = print"}))
        }
        _ if address.contains("mt_bench") => {
            lines(&|n| json!({"question_id": n, "category": "c", "turns": ["a", "b"]}))
        }
        _ if address.contains("possible_answer") => lines(&|n| json!({"id": n, "ground_truth": [{"m.f": {"x": [1]}}]})),
        _ if address.contains("BFCL") => {
            let function =
                json!({"name": "m.f", "parameters": {"type": "dict", "properties": {"x": {"type": "float"}}}});
            lines(&|n| json!({"id": n, "question": [[{"role": "user", "content": "Call."}]], "function": [function]}))
        }
        _ if address.contains("SQuAD") => {
            let qas = many(&|n| json!({"id": n, "question": n, "answers": [{"text": "here"}]}));
            json!({"data": [{"title": "T", "paragraphs": [{"context": "Here.", "qas": qas}]}]}).to_string()
        }
        _ => {
            let qa = many(&|n| json!({"question": n, "answer": 2020, "category": 1}));
            let conversation = json!({"session_1_date_time": "May", "session_1": [{"speaker": "A", "text": "Hi"}]});
            json!([{"sample_id": "s", "qa": qa, "conversation": conversation}]).to_string()
        }
    }
}

#[test]
fn every_benchmark_is_listed_is_pinned_and_plans_on_data_of_its_shape() {
    let study = Study::new();
    let listing = study.holdpoint(&["init", "starter"], DONE).stdout;
    for folder in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/library")).unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        assert!(listing.contains(&format!("\n  {name} ")), "{listing}");
        study.holdpoint(&["init", "--from", &name], DONE);
        let path = format!("{name}/campaign.yaml");
        let source = study.read(&path);
        assert_eq!(source.matches("\n  candidate: {").count(), 1, "{name}");

        let (mut local, mut lines) = (String::new(), source.lines().enumerate());
        while let Some((number, line)) = lines.next() {
            let Some(address) = line.strip_prefix("    file: ") else {
                local += &format!("{line}\n");
                continue;
            };
            assert!(address.split('/').any(|part| part.len() == 40), "{address} names no commit");
            let hash = lines.next().unwrap().1.strip_prefix("    sha256: ").unwrap();
            assert!(hash.trim_matches('"').parse::<Digest>().is_ok(), "{hash}");
            let file = format!("{number}.{}", address.trim_end_matches(".gz").rsplit('.').next().unwrap());
            study.write(&format!("{name}/{file}"), stand_in(address));
            local += &format!("    file: {file}\n");
        }
        study.write(&path, local);
        study.holdpoint(&["plan", &path], DONE);
    }
}

#[test]
fn a_model_gets_its_catalogs_price_or_none() {
    let pricing = json!({"prompt": "0.0000003", "completion": "0.0000012"});
    let url = serving(json!({"data": [{"id": "maker/priced", "pricing": pricing}, {"id": "maker/unpriced"}]}));
    let study = Study::new();
    let init = |folder: &str, more: &[&str], code| {
        let model = format!("openrouter/maker/{folder}");
        let args = ["init", folder, "--model", &model, "--base-url", &url, "--key-env", "TEST_KEY"];
        study.holdpoint(&[&args[..], more].concat(), code).said
    };
    init("priced", &[], DONE);
    let written = study.read("priced/campaign.yaml");
    assert!(written.contains("id: maker/priced") && written.contains("price: {input: 0.3, output: 1.2,"), "{written}");
    study.holdpoint(&["plan", "priced/campaign.yaml"], DONE);
    for folder in ["unpriced", "unlisted"] {
        assert!(init(folder, &["--from", "gsm8k"], DONE).contains("No price was found"));
        assert!(study.holdpoint(&["plan", &format!("{folder}/campaign.yaml")], BAD_INPUT).said.contains("price"));
    }
    assert!(init("study", &["--from", "demo"], BAD_INPUT).contains("models of its own"));
    assert!(study.holdpoint(&["init", "--model", "llama3.2"], BAD_INPUT).said.contains("ollama/llama3.2"));
}

#[test]
fn a_join_matches_by_id_and_refuses_gaps_and_clashes() {
    let study = Study::new();
    let load = |key: Value| {
        let mut campaign = study.campaign(0);
        let items = json!([{"id": "a", "q": "one"}, {"id": "b", "q": "two"}]);
        campaign["datasets"] = json!({"items": {"items": items, "join": "key"}, "key": key});
        campaign["arms"]["A"]["prompt"] = "{{ item.gold }}".into();
        campaign["phases"][0]["graders"] = json!([]);
        study.save(&campaign);
        Campaign::load(&study.folder.join("study.yaml")).map_err(|problems| problems.to_string())
    };
    let key = |gold: u32| json!({"items": [{"id": "c", "gold": 3}, {"id": "b", "gold": 2}, {"id": "a", "gold": gold}]});
    let [first, edited] = [1, 9].map(|gold| load(key(gold)).unwrap());
    assert_eq!(json!(first.datasets[0].item(0).unwrap().json()), json!({"id": "a", "q": "one", "gold": 1}));
    assert_ne!(first.datasets[0].selection().content_sha256, edited.datasets[0].selection().content_sha256);

    let refusal = |key| load(key).err().unwrap();
    assert!(refusal(json!({"items": [{"id": "a", "gold": 1}]})).contains("no row with the id `b`"));
    assert!(refusal(json!({"items": [{"id": "a", "q": "other", "gold": 1}]})).contains("another `q`"));
    assert!(refusal(json!({"items": [{"id": "a", "gold": 1}], "join": "key"})).contains("a `join` itself"));
}
