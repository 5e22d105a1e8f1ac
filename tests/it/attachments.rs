//! Images, PDFs and audio in prompts.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::rig::*;

const PDF: &[u8] = b"%PDF-1.4\n1 0 obj <<>> endobj\n%%EOF\n";
const WAV: &[u8] = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\0\0\0\0";

/// It has a header and an end, which is all that is read of it.
fn png(side: u32) -> Vec<u8> {
    [&b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"[..], &side.to_be_bytes(), &side.to_be_bytes(), b"\x08\0\0\0\0 IDAT IEND"]
        .concat()
}

/// An item for each cell, which the arm attaches. These keys are laid over the model's.
fn attaching(study: &Study, cells: &[Value], keys: &Value) -> Value {
    let mut campaign = study.campaign(0);
    let row = |(n, cell)| json!({"id": format!("q{n}"), "question": format!("What is in number {n}?"), "file": cell});
    study.write_lines("items.jsonl", &cells.iter().enumerate().map(row).collect::<Vec<_>>());
    campaign["arms"]["A"]["attach"] = json!("{{ item.file }}");
    campaign["models"]["writer"].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    study.save(&campaign);
    campaign
}

fn content(study: &Study, model: &str, question: usize) -> Value {
    let mut asked =
        study.provider.asked_of(model).into_iter().map(|asked| asked.body["messages"][0]["content"].clone());
    asked.find(|content| content.to_string().contains(&format!("number {question}?"))).unwrap()
}

#[test]
fn a_path_a_data_url_and_bytes_are_sent_alike_to_arms_and_judges() {
    let study = Study::new();
    let (image, url) = (STANDARD.encode(png(8)), format!("data:image/png;base64,{}", STANDARD.encode(png(8))));
    [("a.png", &png(8)[..]), ("a.pdf", PDF), ("a.wav", WAV)].iter().for_each(|(name, bytes)| study.write(name, bytes));
    let alike = [
        json!("a.png"),
        json!(url),
        json!(image),
        json!({"bytes": image, "path": "gone.png"}),
        json!(r#"["./a.png"]"#),
    ];
    let cells = [&alike[..], &[json!(["a.pdf", null, "a.wav"]), Value::Null]].concat();
    let keys = json!({"attachment_tokens": 900, "price": {"input": 3, "output": 15, "audio_input": 3}});
    let mut campaign = attaching(&study, &cells, &keys);
    campaign["models"]["judge"] = campaign["models"]["writer"].clone();
    campaign["models"]["judge"]["id"] = json!("judge");
    campaign["rubrics"]["right"]["attach"] = json!(["{{ item.file }}"]);
    study.save(&campaign);
    study.run(&[], DONE);
    for model in ["writer", "judge"] {
        for question in 0..alike.len() {
            assert_eq!(content(&study, model, question)[0], json!({"type": "image_url", "image_url": {"url": url}}));
        }
        let others = content(&study, model, 5);
        assert_eq!(others[0]["file"]["file_data"], format!("data:application/pdf;base64,{}", STANDARD.encode(PDF)));
        assert_eq!(others[1]["input_audio"], json!({"data": STANDARD.encode(WAV), "format": "wav"}));
        assert!(content(&study, model, 6).is_string());
    }
    assert_eq!(study.spent(), study.provider.bill());
    assert!(study.export("report.html").contains(&url));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn what_cannot_be_sent_or_bounded_is_refused_before_any_call() {
    let bounded = json!({"attachment_tokens": 900});
    for (cell, keys, said) in [
        (json!("missing.png"), &bounded, ["items.jsonl:2", "no such file"]),
        (json!("cut.png"), &bounded, ["items.jsonl:2", "cut short"]),
        (json!("study.yaml"), &bounded, ["items.jsonl:2", "is not a PNG"]),
        (json!("https://example.com/a.png"), &bounded, ["items.jsonl:2", "download"]),
        (json!("data:image/png;base64,@@"), &bounded, ["items.jsonl:2", "base64"]),
        (json!("a.png"), &json!({}), ["`q1`", "attachment_tokens"]),
        (json!("a.wav"), &bounded, ["`q1`", "price.audio_input"]),
        (json!("a.wav"), &json!({"context": 9000, "api": "messages"}), ["`q1`", "api: chat"]),
    ] {
        let study = Study::new();
        [("a.png", &png(8)[..]), ("cut.png", &png(8)[..30]), ("a.wav", WAV)]
            .iter()
            .for_each(|(name, bytes)| study.write(name, bytes));
        attaching(&study, &[Value::Null, cell], keys);
        let ran = study.run(&[], BAD_INPUT);
        assert!(said.iter().all(|words| ran.said.contains(words)), "{}", ran.said);
        assert_eq!(study.provider.requests(), 0);
    }
}

#[test]
fn the_plan_and_the_cap_count_an_attachment_at_its_bound() {
    let usage = json!({"prompt_tokens": 10_000, "completion_tokens": 1});
    let study = Study::answering(move |_| Some(Answer::usual().with("usage", usage.clone())));
    study.write("a.png", png(8));
    let mut campaign = attaching(&study, &vec![json!("a.png"); 20], &json!({"attachment_tokens": 10_000}));
    campaign["phases"][0]["graders"] = json!([]);
    campaign["budget"]["cap_usd"] = json!(0.5);
    study.save(&campaign);
    let plan: Value = serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    assert!(usd(plan["worst_case_usd"].as_str().unwrap()) > usd("0.6"));
    study.halts_with("budget_cap");
    assert!(usd("0.45") < study.provider.bill() && study.provider.bill() <= usd("0.5"));
}

#[test]
fn a_changed_file_is_drift_and_one_outside_the_folder_needs_trust() {
    let study = Study::new();
    study.write("../outside.png", png(8));
    attaching(&study, &[json!("../outside.png")], &json!({"attachment_tokens": 900}));
    let refused = study.attempt(&["run", "study.yaml", "--plain"]);
    assert!(refused.code != DONE && refused.said.contains("outside.png") && refused.said.contains("--trust"));
    study.holdpoint(&["freeze", "study.yaml"], DONE);
    study.write("../outside.png", png(9));
    assert!(study.run(&["--trust"], 3).said.contains("outside.png"));
    assert_eq!(study.provider.requests(), 0);
    study.write("../outside.png", png(8));
    study.run(&["--trust"], DONE);
}

#[test]
fn every_format_is_rehearsed_with_attachments_plain_streamed_and_in_batches() {
    for (provider, api) in [("openai", "chat"), ("openai", "responses"), ("anthropic", "messages")] {
        for (stream, batch) in [(false, false), (true, false), (false, true)] {
            let study = Study::new();
            [("a.png", &png(8)[..]), ("a.pdf", PDF)].iter().for_each(|(name, bytes)| study.write(name, bytes));
            let keys = json!({"provider": provider, "api": api, "stream": stream, "batch": batch, "context": 9000,
                              "simulate": {"latency": "1ms", "faults": 0}});
            attaching(&study, &[json!(["a.png", "a.pdf"]), json!("a.png")], &keys);
            study.run(&["--simulate"], DONE);
            study.holdpoint(&["export", "study.yaml", "--simulate"], DONE);
            study.holdpoint(&["verify", "study.yaml", "--simulate"], DONE);
            let calls = study.read("runs/study.simulated/exports/calls.jsonl");
            assert!(calls.contains(&format!(r#""api":"{api}""#)) || api == "chat", "{calls}");
            assert_eq!(
                study.read("runs/study.simulated/exports/results.jsonl").matches("(Simulated answer.)").count(),
                2
            );
        }
    }
}
