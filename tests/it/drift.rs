//! Programs whose files change under a run.

use serde_json::{Value, json};

use crate::rig::*;

/// Four items, answered one at a time by `sh arm.sh`.
fn scripted(study: &Study, script: &str) -> Value {
    let mut campaign = study.campaign(4);
    study.write("arm.sh", script);
    campaign["arms"]["A"] = json!({"command": ["sh", "arm.sh"]});
    (campaign["phases"][0]["graders"], campaign["phases"][0]["concurrency"]) = (json!([]), json!(1));
    campaign
}

fn amend(study: &Study) -> String {
    let shown = study.holdpoint(&["amend", "study.yaml", "--reason", "a test", "--trust"], WAITING).said;
    assert_eq!(study.ratify(&["--trust"]), DONE);
    shown
}

/// A line of shell that runs for the third item, the first time only.
fn once(command: &str) -> String {
    format!("if grep -q q2 && mkdir done; then {command}; fi\n")
}

#[test]
fn no_answer_from_a_changed_file_is_kept_after_the_halt_is_cleared() {
    let study = Study::new();
    let mut campaign = scripted(&study, &(once("echo edited > word.txt") + "cat word.txt"));
    study.write("word.txt", "pinned");
    campaign["arms"]["A"]["files"] = json!("word.txt");
    study.save(&campaign);
    study.run(&["--trust"], HALTED);
    assert_eq!(study.status()["halt"]["reason"], "file_drifted");
    study.write("word.txt", "pinned");
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.column("/answer"), ["pinned"; 4]);
}

#[test]
fn a_file_that_is_edited_and_put_back_has_its_step_done_again() {
    let study = Study::new();
    let edit = once("echo edited > word.txt; cat word.txt; sleep 0.1; printf pinned > word.txt; exit");
    let mut campaign = scripted(&study, &(edit + "cat word.txt"));
    study.write("word.txt", "pinned");
    campaign["frozen"] = json!("word.txt");
    study.save(&campaign);
    // The regular look may catch the edit itself.
    if study.attempt(&["run", "study.yaml", "--trust"]).said.contains("file_drifted") {
        assert_eq!(study.ratify(&[]), DONE);
    }
    study.run(&[], DONE);
    assert_eq!(study.column("/answer"), ["pinned"; 4]);
    study.holdpoint(&["verify", "study.yaml"], DONE);

    study.write("word.txt", "amended");
    assert!(amend(&study).contains("4 steps"));
    study.run(&[], DONE);
    assert_eq!(study.column("/answer"), ["amended"; 4]);
}

#[test]
fn a_program_that_always_writes_a_pinned_file_halts() {
    let study = Study::new();
    study.save(&scripted(&study, "sleep 0.02; touch arm.sh; echo yes"));
    assert!(study.run(&["--trust"], HALTED).said.contains("arm.sh keeps being written"));
}

#[test]
fn a_phase_does_not_end_on_a_changed_file() {
    let folder = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
    let study = Study::answering({
        let folder = folder.clone();
        move |_| std::fs::write(folder.get()?.join("runner.ts"), "two").err().map(|error| panic!("{error}"))
    });
    folder.set(study.folder.clone()).unwrap();
    study.write("runner.ts", "one");
    let mut campaign = study.campaign(1);
    campaign["frozen"] = json!("runner.ts");
    study.save(&campaign);
    study.halts_with("file_drifted");
}

#[test]
fn imported_source_is_pinned_and_other_source_is_not() {
    let study = Study::new();
    study.save(&scripted(&study, ". ./parts/first.sh; echo : > scratch.sh"));
    study.write("parts/first.sh", "echo one");
    study.write("plots.sh", "");
    study.run(&["--trust"], DONE);
    study.write("plots.sh", "echo unrelated");
    study.run(&[], DONE);

    study.write("parts/first.sh", ". ./parts/second.sh");
    study.write("parts/second.sh", "echo two");
    std::fs::remove_file(study.folder.join("scratch.sh")).unwrap();
    assert!(study.run(&[], CHECK_FAILED).said.contains("parts/first.sh"));
    amend(&study);
    study.run(&[], DONE);
    assert_eq!(study.column("/answer"), ["two"; 4]);
    study.write("parts/second.sh", "echo three");
    assert!(study.run(&[], CHECK_FAILED).said.contains("parts/second.sh"));
}
