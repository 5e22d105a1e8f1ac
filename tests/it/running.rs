//! A run from start to end: what is sent, what is kept, and what a gate holds back.

use serde_json::json;

use crate::rig::*;

#[test]
fn the_ledger_equals_the_bill_and_a_finished_run_buys_nothing_more() {
    let study = Study::new();
    study.save(&study.campaign(12));
    study.run(&[], DONE);
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.spent()), (24, study.provider.bill()));
    assert_eq!(study.column("/grades/g/label"), ["correct"; 12]);
}

#[test]
fn each_gate_waits_for_its_phrase_and_a_smoke_counts_toward_the_main_phase() {
    let study = Study::new();
    let mut campaign = study.campaign(6);
    let phase = |id, first| json!({"id": id, "dataset": "items", "first": first, "arms": ["A"], "graders": ["g"]});
    campaign["phases"] = json!([phase("smoke", 2), phase("main", 6)]);
    campaign["phases"][1]["gate"] = json!({"name": "GO", "confirm": ["The prices are today's"]});
    study.save(&campaign);

    study.run(&[], WAITING);
    let phrase = study.status()["gate"]["phrase"].clone();
    study.holdpoint(&["ratify", "study.yaml"], BAD_INPUT);
    let mut terminal = Terminal::open(&study, &["ratify", "study.yaml"], (100, 40));
    terminal.shows("To ratify");
    terminal.send("yes\r");
    assert_eq!(terminal.exit_code(), WAITING);
    study.run(&[], WAITING);
    assert_eq!((study.provider.requests(), &study.status()["gate"]["phrase"]), (0, &phrase));

    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], WAITING);
    assert_eq!((study.provider.requests(), &study.status()["gate"]["name"]), (4, &json!("GO")));
    let mut waiting = study.start(&["--wait"]);
    assert_eq!(study.ratify(&[]), DONE);
    assert_eq!((waiting.exit_code(), study.provider.requests()), (DONE, 12));
}

#[test]
fn a_folder_with_other_files_in_it_is_not_taken_for_a_run() {
    let study = Study::new();
    study.save(&study.campaign(1));
    study.write("mine/inbox/letter.txt", "keep me");
    assert!(study.run(&["--dir", "mine", "--new"], BAD_INPUT).said.contains("holds other files"));
    assert_eq!(study.read("mine/inbox/letter.txt"), "keep me");
}

#[test]
fn a_key_in_what_would_be_sent_is_refused_and_never_stored() {
    let study = Study::new();
    let campaign = study.campaign(2);
    let mut in_prompt = campaign.clone();
    in_prompt["arms"]["A"]["system"] = json!(format!("Use {KEY}"));
    let mut rows = items(2);
    rows[1]["question"] = json!(format!("Why is {KEY} refused?"));
    for (campaign, rows, place) in [(&in_prompt, items(2), "study.yaml"), (&campaign, rows, "items.jsonl:2")] {
        study.save(campaign);
        study.write_lines("items.jsonl", &rows);
        let said = study.run(&[], BAD_INPUT).said;
        assert!(said.contains(place) && said.contains("TEST_KEY") && !said.contains(KEY), "{said}");
    }
    assert_eq!(study.provider.requests(), 0);

    study.write_lines("items.jsonl", &items(2));
    study.run(&[], DONE);
    assert!(!readable(&study.folder.join("runs/study/journal.sqlite")).contains(KEY));
}

#[cfg(unix)]
#[test]
fn a_read_only_run_folder_can_be_read_and_verified() {
    use std::fs;
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    use std::os::unix::process::CommandExt;

    let study = Study::new();
    study.save(&study.campaign(2));
    study.run(&[], DONE);
    let (archive, binary) = (study.folder.join("kept #1? 100%"), study.folder.join("holdpoint"));
    fs::rename(study.folder.join("runs/study"), &archive).unwrap();
    let permit = |path: &std::path::Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    permit(&archive.join("journal.sqlite"), 0o444);
    permit(&archive, 0o555);
    // Root may write anywhere, so it reads as nobody, who may not be let into the build folder.
    fs::hard_link(BINARY, &binary).or_else(|_| fs::copy(BINARY, &binary).map(drop)).unwrap();
    let user = Some(archive.metadata().unwrap().uid()).filter(|owner| *owner != 0).unwrap_or(65534);
    let outputs = ["status", "verify"]
        .map(|verb| study.command(binary.to_str().unwrap(), &[verb, "kept #1? 100%"]).uid(user).output().unwrap());
    permit(&archive, 0o755);
    outputs.iter().for_each(|output| assert!(output.status.success(), "{output:?}"));
}

#[test]
#[cfg(unix)]
fn a_campaign_file_that_is_a_link_reads_its_data_beside_the_link_in_every_phase() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    let mut smoke = campaign["phases"][0].clone();
    (smoke["id"], smoke["first"]) = (json!("smoke"), json!(1));
    campaign["phases"].as_array_mut().unwrap().insert(0, smoke);
    study.write("elsewhere/real.yaml", campaign.to_string());
    std::os::unix::fs::symlink("elsewhere/real.yaml", study.folder.join("study.yaml")).unwrap();
    study.run(&[], DONE);
    campaign["budget"]["cap_usd"] = json!(60);
    study.save(&campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "more room"], WAITING);
}

#[test]
fn no_call_is_lost_or_repeated_when_rendering_is_slow() {
    let study = Study::answering(|_| Some(verdict("correct").after_ms(30)));
    let mut campaign = study.campaign(12);
    let slow = "{% for a in range(250) %}{% for b in range(750) %}{% endfor %}{% endfor %}";
    campaign["rubrics"]["right"]["prompt"] = json!(format!("{slow}{{{{ item.question }}}} {{{{ answer }}}}"));
    study.save(&campaign);
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.spent()), (24, study.provider.bill()));
    assert_eq!(study.column("/grades/g/label"), ["correct"; 12]);
}
