//! Changing a campaign once it has a run.

use serde_json::{Value, json};

use crate::rig::*;

/// Proposes the campaign and ratifies it, and gives what `amend` showed.
fn amend(study: &Study, campaign: &Value) -> String {
    study.save(campaign);
    let shown = study.holdpoint(&["amend", "study.yaml", "--reason", "a test"], WAITING).said;
    assert_eq!(study.ratify(&[]), DONE);
    shown
}

#[test]
fn edited_data_is_refused_until_amended_and_then_only_its_item_is_redone() {
    let study = Study::new();
    let campaign = study.campaign(4);
    study.save(&campaign);
    study.run(&[], DONE);
    assert!(study.holdpoint(&["amend", "study.yaml", "--reason", "nothing"], BAD_INPUT).said.contains("edit it first"));

    let mut rows = items(5);
    rows[1]["question"] = json!("What is thrice 1?");
    rows.swap(0, 3);
    study.write_lines("items.jsonl", &rows);
    assert!(study.run(&[], CHECK_FAILED).said.contains("items.jsonl"));
    let shown = amend(&study, &campaign);
    assert!(shown.contains("2 steps") && shown.contains("4 calls"), "{shown}");
    study.run(&[], DONE);
    assert_eq!(study.column("/grades/g/status"), ["ok"; 5]);
    assert_eq!((study.provider.requests(), study.spent()), (12, study.provider.bill()));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn going_back_to_an_earlier_campaign_buys_nothing_again() {
    let study = Study::new();
    let first = study.campaign(3);
    study.save(&first);
    study.run(&[], DONE);

    let mut second = first.clone();
    second["models"]["judge"]["params"] = json!({"temperature": 0});
    amend(&study, &second);
    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 9);

    assert!(amend(&study, &first).contains("0 calls"));
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.column("/grades/g/status")), (9, vec![json!("ok"); 3]));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_lowered_bar_is_post_hoc_and_the_exit_code_follows_the_registered_one() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth == 1).then(|| verdict("incorrect")));
    let mut campaign = study.campaign(4);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);

    campaign["hypotheses"]["H"]["pass"] = json!(">= 0.5");
    assert!(amend(&study, &campaign).contains("Post hoc"));
    study.run(&[], NOT_PASSED);
    let phase = &study.status()["phases"][0];
    assert_eq!([&phase["verdict"], &phase["registered_verdict"]], ["PASS", "FAIL"]);

    campaign["phases"][0]["id"] = json!("fresh");
    study.save(&campaign);
    assert!(study.holdpoint(&["amend", "study.yaml", "--reason", "hide it"], BAD_INPUT).said.contains("has started"));
}

#[test]
fn a_phase_did_not_pass_as_registered_if_one_of_its_hypotheses_was_never_decided() {
    let study = Study::answering(|asked| {
        (asked.model == "judge" && (2..7).contains(&asked.nth)).then(|| Answer::text("Hard to say."))
    });
    let mut campaign = study.campaign(8);
    campaign["graders"]["any"] = json!({"check": "regex", "value": "."});
    campaign["hypotheses"] = json!({
        "judged": {"mean": "A", "by": "g", "pass": ">= 0.5"},
        "answered": {"mean": "A", "by": "any", "pass": ">= 0.5"},
    });
    let phase = &mut campaign["phases"][0];
    (phase["graders"], phase["hypotheses"]) = (json!(["g", "any"]), json!(["judged", "answered"]));
    phase["concurrency"] = json!(1);
    study.save(&campaign);
    study.halts_with("malformed_streak");

    campaign["models"]["judge"]["max_tokens"] = json!(200);
    amend(&study, &campaign);
    let said = study.run(&[], DONE).said;
    assert!(said.contains("main: no verdict as registered, PASS post hoc"), "{said}");
    assert!(study.export("memo.md").starts_with("# study: no verdict as registered, PASS post hoc"));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_waiting_process_takes_an_amendment_and_a_rejected_one_changes_nothing() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    let mut run = study.start(&["--wait"]);
    until("the gate", || study.status()["gate"]["name"] == "GO");
    let phrase = study.status()["gate"]["phrase"].clone();

    campaign["phases"][0]["first"] = json!(2);
    study.save(&campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "fewer"], WAITING);
    assert_eq!(study.ratify(&["--reject"]), DONE);
    assert_eq!(study.status()["gate"]["phrase"], phrase);

    amend(&study, &campaign);
    until("the gate to open anew", || study.status()["gate"]["name"] == "GO");
    assert_ne!(study.status()["gate"]["phrase"], phrase);
    assert_eq!(study.ratify(&[]), DONE);
    assert_eq!((run.exit_code(), study.provider.requests()), (DONE, 4));
}

#[test]
fn a_campaign_that_never_passed_its_checklist_can_simply_be_corrected() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    campaign["models"]["writer"]["id"] = json!("writr");
    study.save(&campaign);
    study.run(&[], CHECK_FAILED);
    study.save(&study.campaign(2));
    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 4);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

/// Six items, of which the judge passes only `q0`, and a hypothesis `H` that no phase names yet and that they fail.
fn failing() -> (Study, Value) {
    let study = Study::answering(|asked| {
        let is_harsh = asked.model == "judge" && !asked.text.contains("[q0]") && !asked.text.contains("Be kind");
        is_harsh.then(|| verdict("incorrect"))
    });
    let mut campaign = study.campaign(6);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
    (study, campaign)
}

fn add_deciding_phase(campaign: &mut Value, gate: Value) {
    let phase =
        json!({"id": "decide", "gate": gate, "dataset": "items", "arms": ["A"], "graders": ["g"], "hypotheses": ["H"]});
    campaign["phases"].as_array_mut().unwrap().push(phase);
}

fn refusal(study: &Study, campaign: &Value) -> String {
    study.save(campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "a test"], BAD_INPUT).said
}

#[test]
fn a_failed_phase_cannot_become_a_sign_off() {
    let (study, mut campaign) = failing();
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    campaign["phases"][0] = json!({"id": "main", "gate": {"name": "DONE"}});
    assert!(refusal(&study, &campaign).contains("sign-off"));
}

#[test]
fn a_phase_whose_grades_are_in_cannot_shed_its_hypothesis_before_its_gate() {
    let (study, mut campaign) = failing();
    let without = campaign.clone();
    add_deciding_phase(&mut campaign, json!({"name": "GO"}));
    study.save(&campaign);
    study.run(&[], WAITING);
    assert!(refusal(&study, &without).contains("must give its verdict"));

    campaign["hypotheses"] = json!({"Easy": {"mean": "A", "by": "g", "pass": ">= 0.1"}});
    campaign["phases"][1]["hypotheses"] = json!(["Easy"]);
    campaign["phases"][1]["gate"] = json!("none");
    amend(&study, &campaign);
    study.run(&[], NOT_PASSED);
    let phase = &study.status()["phases"][1];
    assert_eq!([&phase["verdict"], &phase["registered_verdict"]], ["PASS", "FAIL"]);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_hypothesis_in_a_new_phase_over_known_grades_is_post_hoc() {
    let (study, mut campaign) = failing();
    campaign["hypotheses"]["H"]["advisory"] = json!(true);
    study.save(&campaign);
    study.run(&[], DONE);
    campaign["hypotheses"]["H"]["pass"] = json!(">= 0.1");
    add_deciding_phase(&mut campaign, json!("none"));
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    amend(&study, &campaign);
    study.run(&[], DONE);
    assert_eq!(study.status()["phases"][1]["hypotheses"]["H"]["registered_verdict"], "FAIL");
    assert_eq!(study.status()["phases"][1]["hypotheses"]["H"]["post_hoc"], true);
}

#[test]
fn changing_the_judge_or_the_sample_part_way_does_not_undo_what_was_seen() {
    let kinder = ("/rubrics/right/prompt", json!("Be kind. {{ item.question }} {{ answer }}"));
    let narrower = ("/phases/0/first", json!(1));
    for ((key, value), bar, registered) in [(kinder, ">= 0.9", "FAIL"), (narrower, ">= 0.5", "INCONCLUSIVE")] {
        let (study, mut campaign) = failing();
        campaign["hypotheses"]["H"]["pass"] = json!(bar);
        let phase = &mut campaign["phases"][0];
        (phase["hypotheses"], phase["first"], phase["concurrency"]) = (json!(["H"]), json!(6), json!(1));
        campaign["budget"]["attempts"] = json!(6);
        study.save(&campaign);
        study.halts_with("budget_cap");

        campaign["budget"]["attempts"] = json!(100);
        *campaign.pointer_mut(key).unwrap() = value;
        assert!(amend(&study, &campaign).contains(&format!("stays {registered} as registered")));
        study.run(&[], NOT_PASSED);
        let phase = &study.status()["phases"][0];
        assert_eq!([&phase["verdict"], &phase["registered_verdict"]], ["PASS", registered]);
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn an_amendment_that_leaves_nothing_to_run_reaches_the_exports() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    study.save(&campaign);
    study.run(&[], DONE);
    campaign["notes"] = json!({"Claims": "Directional only."});
    amend(&study, &campaign);
    assert!(study.export("report.md").contains("Directional only."));
}

#[test]
fn a_hypothesis_first_stated_after_its_grades_has_no_registered_pass() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    study.save(&campaign);
    study.run(&[], DONE);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.5"}});
    add_deciding_phase(&mut campaign, json!("none"));
    amend(&study, &campaign);
    study.run(&[], DONE);
    let late = &study.status()["phases"][1]["hypotheses"]["H"];
    assert_eq!(
        [&late["verdict"], &late["post_hoc"], &late["registered_verdict"]],
        [&json!("PASS"), &json!(true), &json!(null)]
    );
}

#[test]
fn replies_that_an_amended_rubric_cannot_read_are_asked_for_again_on_request() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth > 2).then(|| verdict("right")));
    let mut campaign = study.campaign(2);
    study.save(&campaign);
    study.run(&[], DONE);
    campaign["rubrics"]["right"]["labels"] = json!({"right": 1, "wrong": 0});
    amend(&study, &campaign);
    study.run(&[], NOT_PASSED);
    assert_eq!((study.column("/grades/g/status"), study.provider.requests()), (vec![json!("malformed"); 2], 4));
    study.attempt(&["run", "study.yaml", "--retry", "malformed"]);
    assert_eq!((study.column("/grades/g/label"), study.provider.requests()), (vec![json!("right"); 2], 6));
}

#[test]
fn an_amendment_counts_the_failed_steps_that_its_phrase_asks_for_again() {
    let study = Study::answering(|asked| (asked.model == "writer").then(|| Answer::error(400, "no")));
    let mut campaign = study.campaign(6);
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    study.halts_with("failure_streak");
    campaign["budget"]["cap_usd"] = json!(60);
    study.save(&campaign);
    let shown = study.holdpoint(&["amend", "study.yaml", "--reason", "more room"], WAITING).said;
    assert!(shown.contains("12 calls"), "{shown}");
}
