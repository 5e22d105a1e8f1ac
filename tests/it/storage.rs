//! The journal and the exports grow in line with the text, and give back the bytes that were sent.

use std::fs;
use std::path::Path;

use holdpoint::digest::Digest;
use serde_json::{Value, json};

use crate::rig::*;

const RUN: &str = "runs/study";

/// Lines of words that do not repeat.
fn words(seed: usize, count: usize) -> String {
    (0..count).map(|word| Digest::of(format!("{seed} {word}")).short(9) + [" ", "\n"][word % 9 / 8]).collect()
}

/// A finished and exported run of an agent that searches until its last turn.
fn conversation(turns: usize) -> Study {
    let study = Study::answering(move |asked| {
        let turn = asked.body["messages"].as_array().unwrap().len() / 2;
        let search = format!("{}\nRETRIEVE: common", words(turn, 100));
        Some(Answer::text(&if turn >= turns { format!("FINISH: {}", words(0, 600)) } else { search }))
    });
    let mut campaign = study.campaign(1);
    study.write_lines("items.jsonl", &[json!({"id": "q0", "question": "Größe?", "docs": ["common größe"]})]);
    campaign["arms"]["A"]["agent"] = json!({"corpus": "docs", "steps": turns + 1});
    campaign["phases"][0]["graders"] = json!([]);
    study.save(&campaign);
    study.run(&[], DONE);
    study.holdpoint(&["export", RUN], DONE);
    study
}

fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| size(&entry.unwrap().path())).sum(),
        Err(_) => path.metadata().unwrap().len(),
    }
}

fn sent(study: &Study) -> Vec<Value> {
    study.provider.asked_of("writer").into_iter().map(|asked| asked.body).collect()
}

/// Runs a block of Python from the manual, and then `more`, in a folder of the study. Gives the lines that it printed.
fn python_of_the_manual(study: &Study, page: &str, folder: &str, more: &str) -> Vec<String> {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page)).unwrap();
    let code = page.split("```python").nth(1).unwrap().split("```").next().unwrap();
    let mut python = study.command("python3", &["-c", &format!("{code}\n{more}")]);
    let output = python.current_dir(study.folder.join(folder)).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(str::to_owned).collect()
}

fn exported_head(study: &Study, run: &str) -> String {
    let receipt: Value = study.read(format!("{run}/exports/receipt.json")).parse().unwrap();
    receipt["head"]["hash"].as_str().unwrap().to_owned()
}

#[test]
fn a_long_conversation_takes_space_in_line_with_its_text() {
    let (short, long) = (conversation(15), conversation(120));
    assert_eq!(long.provider.requests(), 120);
    for name in ["journal.sqlite", "exports/calls.jsonl", "exports/prompts"] {
        let [short, long] = [&short, &long].map(|study| size(&study.folder.join(RUN).join(name)));
        assert!(long < 8 * short, "{name} has {short} bytes for 15 turns, and {long} for 120");
    }
    let prompts = long.export("prompts/items/A/answers.md");
    assert!((1..118).all(|turn| prompts.contains(words(turn, 8).trim())));
    long.holdpoint(&["verify", RUN], DONE);
}

#[test]
fn the_manuals_python_checks_the_chain_and_rebuilds_each_request() {
    let study = conversation(100);
    let print = "for _, event, payload in events():\n    if event.startswith(b'{\"held\"'): print(payload.decode())";
    let printed = python_of_the_manual(&study, "run-folder.md", RUN, print);
    assert_eq!(printed[0], exported_head(&study, RUN));
    assert!(printed[1..].iter().map(|request| request.parse::<Value>().unwrap()).eq(sent(&study)));

    let print = "print(*requests.values(), sep='\\n')";
    assert!(python_of_the_manual(&study, "exports.md", &format!("{RUN}/exports"), print) == printed[1..]);
}

#[test]
fn an_earlier_format_keeps_its_heads_when_it_is_migrated() {
    const REHEARSAL: &str = "runs/study.simulated";
    for fixture in ["1", "2"] {
        let study = Study::new();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/formats").join(fixture);
        for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
            study.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        study.write(&format!("{REHEARSAL}/journal.sqlite"), fs::read(study.folder.join("journal.sqlite")).unwrap());
        let head = python_of_the_manual(&study, "run-folder.md", REHEARSAL, "").remove(0);
        study.run(&["--simulate"], WAITING);
        assert_eq!(study.ratify(&["--simulate"]), DONE);
        study.run(&["--simulate"], DONE);
        study.holdpoint(&["verify", REHEARSAL, "--head", &head], DONE);
        assert_ne!(head, exported_head(&study, REHEARSAL));
        assert_eq!(python_of_the_manual(&study, "run-folder.md", REHEARSAL, ""), [exported_head(&study, REHEARSAL)]);
    }
}

#[test]
fn resuming_a_finished_run_writes_only_exports_that_are_not_current() {
    let study = Study::new();
    study.save(&study.campaign(3));
    study.run(&[], DONE);
    let (head, results) = (exported_head(&study, RUN), study.export("results.jsonl"));
    for _ in 0..2 {
        study.run(&[], DONE);
        assert_eq!(exported_head(&study, RUN), head);
    }
    study.holdpoint(&["verify", RUN], DONE);

    let file = format!("{RUN}/exports/results.jsonl");
    let changes: [&dyn Fn(); 2] =
        [&|| study.write(&file, "edited"), &|| fs::remove_file(study.folder.join(&file)).unwrap()];
    for change in changes {
        study.holdpoint(&["status", RUN], DONE);
        change();
        study.run(&[], DONE);
        assert_eq!(study.export("results.jsonl"), results);
    }

    study.run(&["--dir", "runs/other"], DONE);
    study.run(&[], DONE);
    assert!(study.export("memo.md").contains("Earlier runs"));
    study.holdpoint(&["verify", RUN], DONE);
}

#[test]
fn labels_that_nobody_gave_change_no_agreement() {
    let agreement = |labels: usize| {
        let study = Study::new();
        let mut campaign = study.campaign(1);
        let row = |n: usize| json!({"question": "?", "a": format!("l{}", n % 5), "b": format!("l{}", n % 10 / 2)});
        study.write_lines("items.jsonl", &(0..40).map(row).collect::<Vec<_>>());
        let labels: Value = (0..labels).map(|label| (format!("l{label}"), label % 2)).collect();
        campaign["arms"]["A"] = json!({"column": "question"});
        campaign["rubrics"] = json!({"r": {"labels": labels}});
        campaign["graders"] = json!({"a": {"column": "a", "rubric": "r"}, "b": {"column": "b", "rubric": "r"}});
        campaign["phases"][0]["graders"] = json!(["a", "b"]);
        study.save(&campaign);
        study.run(&[], DONE);
        study.export("summary.json").parse::<Value>().unwrap()["phases"][0]["agreements"][0].take()
    };
    let few = agreement(12);
    assert_eq!(few["overall"]["kappa"].as_f64(), Some(0.0));
    assert_eq!(agreement(6000), few);
}

#[test]
fn a_campaign_of_too_many_units_is_refused() {
    let study = Study::new();
    let mut campaign = study.campaign(10_001);
    campaign["phases"][0]["repeats"] = json!(10_000);
    study.save(&campaign);
    assert!(study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said.contains("100,010,000 units"));
}

#[test]
fn a_run_of_many_phases_stops_at_a_late_gate_and_ends_with_exports_of_them_all() {
    let study = Study::new();
    let mut campaign = study.campaign(40);
    let phase = campaign["phases"][0].take();
    let numbered = |number| {
        let mut phase = phase.clone();
        (phase["id"], phase["first"]) = (json!(format!("p{number}")), json!(number + 1));
        phase
    };
    campaign["phases"] = (0..40).map(numbered).collect();
    campaign["phases"][35]["gate"] = json!({"name": "LATE"});
    study.save(&campaign);
    study.run(&[], WAITING);
    assert_eq!((&study.status()["state"], study.results().len()), (&json!("waiting"), 35));
    study.holdpoint(&["verify", RUN], DONE);

    study.ratify(&[]);
    study.run(&[], DONE);
    assert_eq!(study.provider.asked_of("writer").len(), 40);
    let receipt: Value = study.export("receipt.json").parse().unwrap();
    assert!(receipt["state"] == "complete" && receipt["phases"][39]["ended_at"].is_string());
    study.holdpoint(&["verify", RUN], DONE);
}
