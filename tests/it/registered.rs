//! Once grades bear on a hypothesis, no later change takes its registered verdict away.

use serde_json::{Value, json};

use crate::rig::*;

type Edit = fn(&mut Value);

fn amend(study: &Study, campaign: &mut Value, edit: Edit) {
    edit(campaign);
    study.save(campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "a test"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
}

/// Forty items, of which the odd ones are right, and a hypothesis `H` that they fail.
fn half_right(study: &Study) -> Value {
    let mut campaign = study.campaign(0);
    let row = |n: usize| json!({"id": format!("q{n}"), "said": if n % 2 == 1 { "yes" } else { "no" }, "best": "yes"});
    study.write_lines("items.jsonl", &(0..40).map(row).collect::<Vec<_>>());
    campaign["arms"] = json!({"A": {"column": "said"}});
    campaign["graders"] = json!({"g": {"check": "equals", "value": "yes"}});
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.7"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    campaign
}

/// Runs a pilot on the first items, and stops at the gate of the phase that decides `H`.
fn after_pilot(items: usize, prepare: Edit) -> (Study, Value) {
    let study = Study::new();
    let mut campaign = half_right(&study);
    let pilot =
        json!({"id": "pilot", "gate": "none", "dataset": "items", "first": items, "arms": ["A"], "graders": ["g"]});
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    campaign["phases"].as_array_mut().unwrap().insert(0, pilot);
    prepare(&mut campaign);
    study.save(&campaign);
    study.run(&[], WAITING);
    (study, campaign)
}

fn finish(study: &Study, expected: i32) -> Value {
    study.run(&[], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], expected);
    study.holdpoint(&["verify", "study.yaml"], DONE);
    study.status()["phases"].as_array().unwrap().last().unwrap().clone()
}

const LOWER_BAR: Edit = |campaign| campaign["hypotheses"]["H"]["pass"] = json!(">= 0.4");
const KINDER_GRADER: Edit = |campaign| campaign["graders"]["g"] = json!({"check": "regex", "value": "."});
const BETTER_ARM: Edit = |campaign| campaign["arms"]["A"]["column"] = json!("best");
const ONE_ITEM: Edit = |campaign| campaign["phases"][1]["ids"] = json!(["q1"]);
const ADVISORY: Edit = |campaign| campaign["hypotheses"]["H"]["advisory"] = json!(true);
const REMOVE: Edit = |campaign| (campaign["hypotheses"], campaign["phases"][1]["hypotheses"]) = (json!({}), json!([]));

#[test]
fn a_fail_that_a_pilot_has_shown_outlasts_any_amendments() {
    let sequences: [&[Edit]; 7] = [
        &[LOWER_BAR],
        &[KINDER_GRADER],
        &[ONE_ITEM],
        &[ADVISORY],
        &[REMOVE],
        &[BETTER_ARM, LOWER_BAR],
        &[LOWER_BAR, KINDER_GRADER, REMOVE],
    ];
    for edits in sequences {
        let (study, mut campaign) = after_pilot(39, |_| {});
        edits.iter().for_each(|edit| amend(&study, &mut campaign, *edit));
        assert_eq!(study.status()["phases"][1]["registered_verdict"], "FAIL", "{campaign}");
        let phase = finish(&study, NOT_PASSED);
        assert_eq!((&phase["post_hoc"], &phase["registered_verdict"]), (&json!(true), &json!("FAIL")), "{campaign}");
        assert!(study.export("memo.md").starts_with("# study: FAIL as registered"), "{campaign}");
    }
}

#[test]
fn a_smoke_informs_an_amendment_and_one_more_item_does_not() {
    for (edit, registered) in [(LOWER_BAR, "FAIL"), (KINDER_GRADER, "INCONCLUSIVE")] {
        for (items, exit, registered) in [(10, DONE, Value::Null), (11, NOT_PASSED, json!(registered))] {
            let (study, mut campaign) = after_pilot(items, |_| {});
            amend(&study, &mut campaign, edit);
            let phase = finish(&study, exit);
            assert_eq!((&phase["verdict"], &phase["registered_verdict"]), (&json!("PASS"), &registered));
            assert_eq!(phase["post_hoc"], exit != DONE);
        }
    }
}

#[test]
fn a_smoke_that_has_failed_a_hypothesis_may_fix_its_steps_but_not_its_threshold() {
    for (edit, exit) in [(KINDER_GRADER, DONE), (LOWER_BAR, NOT_PASSED)] {
        let (study, mut campaign) = after_pilot(4, |campaign| campaign["hypotheses"]["H"]["pass"] = json!(">= 1"));
        amend(&study, &mut campaign, edit);
        assert_eq!(finish(&study, exit)["verdict"], "PASS");
    }
}

#[test]
fn a_pilot_under_other_names_counts_even_once_it_is_superseded() {
    let discard: Edit = |campaign| campaign["arms"]["copy"]["column"] = json!("best");
    for (edits, registered) in [(&[LOWER_BAR][..], "FAIL"), (&[discard, LOWER_BAR], "INCONCLUSIVE")] {
        let (study, mut campaign) = after_pilot(39, |campaign| {
            for (section, name) in [("datasets", "items"), ("arms", "A"), ("graders", "g")] {
                campaign[section]["copy"] = campaign[section][name].clone();
            }
            let pilot = &mut campaign["phases"][0];
            (pilot["dataset"], pilot["arms"], pilot["graders"]) = (json!("copy"), json!(["copy"]), json!(["copy"]));
        });
        edits.iter().for_each(|edit| amend(&study, &mut campaign, *edit));
        assert_eq!(finish(&study, NOT_PASSED)["registered_verdict"], registered);
    }
}

#[test]
fn a_phase_that_owes_a_verdict_can_be_moved_but_not_removed() {
    let (study, mut campaign) = after_pilot(20, |_| {});
    amend(&study, &mut campaign, REMOVE);
    let mut without = campaign.clone();
    without["phases"].as_array_mut().unwrap().pop();
    study.save(&without);
    let refusal = study.holdpoint(&["amend", "study.yaml", "--reason", "a test"], BAD_INPUT).said;
    assert!(refusal.contains("must give its verdict"), "{refusal}");

    amend(&study, &mut campaign, |campaign| {
        let more = json!({"id": "more", "gate": "none", "dataset": "items", "arms": ["A"]});
        campaign["phases"].as_array_mut().unwrap().insert(1, more);
    });
    assert_eq!(finish(&study, NOT_PASSED)["registered_verdict"], "FAIL");
}

#[test]
fn a_reopened_phase_shows_its_fail_until_it_ends_again() {
    let study = Study::new();
    let mut campaign = half_right(&study);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    amend(&study, &mut campaign, KINDER_GRADER);
    study.holdpoint(&["export", "study.yaml", "--junit"], DONE);
    for name in ["memo.md", "ping.txt", "report.md", "report.html", "junit.xml"] {
        assert!(study.export(name).contains("FAIL as registered"), "{name}");
    }
    for name in ["summary.json", "receipt.json"] {
        let exported: Value = serde_json::from_str(&study.export(name)).unwrap();
        assert_eq!(exported["phases"][0]["registered_verdict"], "FAIL", "{name}");
    }
    assert!(study.attempt(&["status", "study.yaml"]).said.contains("FAIL as registered"));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_judge_changed_half_way_leaves_the_registered_study_inconclusive() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth <= 4).then(|| verdict("incorrect")));
    let mut campaign = study.campaign(8);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.5"}});
    (campaign["phases"][0]["concurrency"], campaign["budget"]["attempts"]) = (json!(1), json!(8));
    study.save(&campaign);
    study.halts_with("budget_cap");
    amend(&study, &mut campaign, |campaign| {
        (campaign["budget"]["attempts"], campaign["models"]["judge"]["max_tokens"]) = (json!(100), json!(200));
    });
    assert!(study.run(&[], NOT_PASSED).said.contains("INCONCLUSIVE as registered, PASS post hoc"));
}

#[test]
fn a_retry_before_a_phase_ends_is_post_hoc_if_it_changes_the_verdict() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth <= 2).then(|| Answer::text("Unsure.")));
    let mut campaign = study.campaign(8);
    campaign["graders"]["g"]["reasks"] = json!(0);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9", "missing": "lowest"}});
    (campaign["phases"][0]["concurrency"], campaign["phases"][0]["max_missing"]) = (json!(1), json!("100%"));
    campaign["budget"]["attempts"] = json!(8);
    study.save(&campaign);
    study.halts_with("budget_cap");
    amend(&study, &mut campaign, |campaign| campaign["budget"]["attempts"] = json!(100));
    assert!(study.run(&["--retry", "malformed"], NOT_PASSED).said.contains("FAIL as registered, PASS post hoc"));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_verdict_that_a_panels_absent_member_could_not_change_stands() {
    for (last, missing, exit) in
        [(json!(4), "strict", DONE), (json!(4), "exclude", NOT_PASSED), (Value::Null, "strict", NOT_PASSED)]
    {
        let study = Study::new();
        let mut campaign = half_right(&study);
        let full = json!({"said": "yes", "a": 4, "b": 4, "c": 4});
        study.write_lines("items.jsonl", &[full.clone(), full, json!({"said": "yes", "a": 4, "b": last, "c": null})]);
        campaign["rubrics"] = json!({"r": {"scale": [1, 5]}});
        campaign["graders"] = json!({"g": {"panel": ["a", "b", "c"]}});
        for member in ["a", "b", "c"] {
            campaign["graders"][member] = json!({"column": member, "rubric": "r"});
        }
        campaign["hypotheses"]["H"] = json!({"mean": "A", "by": "g", "pass": ">= 3", "missing": missing});
        study.save(&campaign);
        study.run(&[], exit);
    }
}

#[test]
fn a_hypothesis_that_no_phase_lists_is_tested_or_refused() {
    let study = Study::new();
    let mut campaign = half_right(&study);
    campaign["phases"][0].as_object_mut().unwrap().remove("hypotheses");
    let mut ungraded = campaign.clone();
    ungraded["phases"][0]["graders"] = json!([]);
    study.save(&ungraded);
    assert!(study.run(&[], BAD_INPUT).said.contains("hypotheses.H: no phase tests it"));

    study.save(&campaign);
    study.holdpoint(&["freeze", "study.yaml"], DONE);
    study.run(&[], NOT_PASSED);
    assert_eq!(study.status()["phases"][0]["hypotheses"]["H"]["verdict"], "FAIL");
}

#[test]
fn an_earlier_answer_is_taken_only_for_the_item_that_it_was_given_to() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    campaign["phases"][0]["graders"] = json!([]);
    study.save(&campaign);
    study.run(&[], DONE);
    std::fs::rename(study.folder.join("runs/study"), study.folder.join("earlier")).unwrap();

    let mut rows = items(3);
    (rows[0]["question"], rows[1]["note"]) = (json!("Another question?"), json!("never shown to the arm"));
    study.write_lines("items.jsonl", &rows);
    (campaign["id"], campaign["arms"]) = (json!("later"), json!({"A": {"run": "earlier", "arm": "A"}}));
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    let results = study.read("runs/later/exports/results.jsonl");
    let is_ok = |line| serde_json::from_str::<Value>(line).unwrap()["status"] == "ok";
    assert_eq!(results.lines().map(is_ok).collect::<Vec<_>>(), [false, true, true]);
}
