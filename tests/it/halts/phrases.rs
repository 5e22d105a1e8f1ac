//! What a phrase releases, and that nothing else does.

use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::*;

/// Its checklist passes while the file `ready` exists.
fn checked(study: &Study, items: usize) -> Value {
    let mut campaign = study.campaign(items);
    campaign["checks"] = json!([{"name": "ready", "command": ["sh", "-c", "test -e ready"]}]);
    campaign["phases"][0]["concurrency"] = json!(1);
    study.write("ready", "");
    campaign
}

/// Fails the checklist, repairs it and presses `c`, which has to lead to a phrase.
fn check_again(study: &Study) {
    let sent = study.provider.requests();
    std::fs::remove_file(study.folder.join("ready")).unwrap();
    let mut console = Terminal::open(study, &["run", "study.yaml"], (80, 24));
    console.shows("1 check failed");
    study.write("ready", "");
    console.send("1c");
    console.shows("r ratify");
    console.send("q");
    assert_eq!(console.exit_code(), WAITING);
    study.run(&[], WAITING);
    assert_eq!(study.provider.requests(), sent);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_failed_checklist_voids_the_phrase_before_it() {
    let study = Study::new();
    let mut campaign = checked(&study, 2);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.run(&["--trust"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    check_again(&study);
}

#[test]
fn checking_again_does_not_resume_a_run_whose_halt_was_cleared() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth <= 5).then(|| Answer::text("Hm")));
    study.save(&checked(&study, 7));
    study.run(&["--trust"], HALTED);
    assert_eq!(study.ratify(&[]), DONE);
    check_again(&study);
}

#[test]
fn the_phrase_that_accepts_does_not_reject() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.run(&[], WAITING);
    let phrase = study.status()["gate"]["phrase"].as_str().unwrap().to_owned();
    let mut terminal = Terminal::open(&study, &["ratify", "study.yaml", "--reject"], (120, 60));
    terminal.shows(&format!("`reject {phrase}`"));
    terminal.send(&format!("{phrase}\r"));
    assert_eq!((terminal.exit_code(), &study.status()["state"]), (WAITING, &json!("waiting")));
}

#[test]
fn a_gate_names_the_phases_that_follow_it_without_one() {
    let study = Study::new();
    let mut campaign = study.campaign(9);
    let phase = |id: &str, first: u32, gate: Value| {
        let mut phase = campaign["phases"][0].clone();
        (phase["id"], phase["first"], phase["gate"]) = (json!(id), json!(first), gate);
        phase["budget"] = json!({"cap_usd": first});
        phase
    };
    let (none, named) = (json!("none"), json!({"name": "LAST"}));
    campaign["phases"] =
        json!([{"id": "sign"}, phase("smoke", 2, none.clone()), phase("main", 5, none), phase("last", 9, named)]);
    study.save(&campaign);
    study.run(&[], WAITING);
    let terminal = Terminal::open(&study, &["ratify", "study.yaml"], (160, 60));
    for words in ["smoke, with no gate of its own: 4 calls", "main, with no gate of its own: 6 calls", "up to $7.00"] {
        terminal.shows(words);
    }
    assert!(!terminal.screen().contains("last, "));
    assert!(study.export("memo.md").contains("also releases smoke and main"));
}

#[test]
fn the_console_waives_a_halt_under_a_signature_for_that_alone() {
    let mut study = Study::answering(|asked| (asked.model == "judge").then(|| Answer::text("Hm")));
    assert!(study.command("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", "key"]).status().unwrap().success());
    let mut campaign = study.campaign(12);
    campaign["ratifiers"] = json!([study.read("key.pub").trim()]);
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    study.halts_with("malformed_streak");
    let gate = study.status()["gate"].take();
    let evidence = gate["evidence_sha256"].as_str().unwrap().parse().unwrap();
    study.write("again.sig", holdpoint::campaign::signature::sign(&study.folder.join("key"), &evidence).unwrap());
    assert_ne!(study.ratify(&["--waive", "--reason", "unfit", "--signature", "again.sig"]), DONE);

    study.env.insert("HOLDPOINT_SSH_KEY".into(), "key".into());
    let mut console = Terminal::open(&study, &["run", "study.yaml"], (80, 24));
    console.shows("ask again or waive");
    console.send("r");
    console.shows("asks again for 5 steps");
    sleep(Duration::from_millis(900));
    console.types(&format!("\t unfit\r{}\r", gate["phrase"].as_str().unwrap()));
    console.shows("COMPLETE");
    console.send("q");
    assert_eq!((console.exit_code(), study.provider.requests()), (NOT_PASSED, 24));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}
