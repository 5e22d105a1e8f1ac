//! Caps, holds and settlements, against the provider's own bill.

use serde_json::json;

use crate::rig::*;

#[test]
fn the_cap_holds_at_high_concurrency_and_unsent_work_stays_pending() {
    let study = Study::answering(|_| Some(Answer::usual().after_ms(20)));
    let mut campaign = study.campaign(300);
    campaign["budget"]["cap_usd"] = json!(0.1);
    ["writer", "judge"].into_iter().for_each(|model| campaign["models"][model]["concurrency"] = json!(64));
    study.save(&campaign);

    assert!(study.halts_with("budget_cap").contains("holdpoint amend"));
    assert_eq!(study.spent(), study.provider.bill());
    assert!((usd("0.097")..=usd("0.1")).contains(&study.spent()), "{}", study.spent());
    assert!(study.column("/status").iter().all(|status| status == "ok" || status == "pending"));

    let sent = study.provider.requests();
    assert_eq!(study.ratify(&[]), DONE);
    study.halts_with("budget_cap");
    assert_eq!(study.provider.requests(), sent, "clearing never lifts a cap");
}

#[test]
fn raising_a_cap_takes_an_edit_one_command_and_one_phrase() {
    let study = Study::new();
    let mut campaign = study.campaign(10);
    campaign["phases"][0]["budget"] = json!({"attempts": 7});
    study.save(&campaign);
    assert!(study.halts_with("budget_cap").contains("attempts in the budget of phase main"));
    assert_eq!(study.provider.requests(), 7);

    campaign["phases"][0]["budget"] = json!({"attempts": 20});
    study.save(&campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "finish it"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 20);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_token_cap_counts_holds_and_settles_to_usage() {
    let study = Study::new();
    let mut campaign = study.campaign(10);
    campaign["budget"]["output_tokens"] = json!(300);
    study.save(&campaign);
    study.halts_with("budget_cap");
    // Each call holds 100 tokens and uses 40, so the sixth is the last that fits.
    assert_eq!((study.provider.requests(), &study.status()["spend"]["output_tokens"]), (6, &json!(240)));
}

#[test]
fn the_halt_line_finishes_started_units_and_clearing_waives_it() {
    let study = Study::new();
    let mut campaign = study.campaign(30);
    campaign["budget"]["halt_usd"] = json!(0.01);
    study.save(&campaign);
    study.halts_with("budget_halt");
    assert_eq!(study.provider.asked_of("writer").len(), study.provider.asked_of("judge").len());
    assert!(study.provider.requests() < 30);

    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!((study.provider.requests(), study.spent()), (60, study.provider.bill()));
}

#[test]
fn an_ignored_output_limit_is_charged_in_full_and_halts() {
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 26_000});
    let study = Study::answering(move |_| Some(Answer::usual().with("usage", usage.clone())));
    study.save(&study.campaign(10));
    study.halts_with("overrun");
    assert_eq!((study.provider.requests(), study.spent()), (1, usd("0.39003")));
    assert_eq!(study.results()[0]["status"], "ok", "the paid reply is kept");
}

#[test]
fn a_timeout_keeps_its_hold_and_a_503_does_not() {
    let study = Study::answering(|asked| match asked.nth {
        1 => Some(Answer::error(503, "busy")),
        2 => Some(Answer::usual().after_ms(60_000)),
        _ => None,
    });
    let mut campaign = study.campaign(1);
    campaign["models"]["writer"]["timeout"] = json!("2s");
    campaign["phases"][0]["graders"] = json!([]);
    study.save(&campaign);
    let plan: serde_json::Value =
        serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    study.run(&[], DONE);
    let spend = &study.status()["spend"];
    assert_eq!((&spend["attempts"], &spend["uncertain_usd"]), (&json!(3), &plan["worst_case_usd"]));
}

#[test]
fn an_empty_account_costs_one_request_and_its_echoed_key_is_kept_nowhere() {
    let study = Study::answering(|asked| {
        (asked.nth == 1 && asked.model == "writer").then(|| Answer::error(402, &format!("{KEY} has no credit")))
    });
    study.save(&study.campaign(10));
    assert!(!study.run(&[], HALTED).said.contains(KEY));
    assert_eq!(
        (study.provider.requests(), study.spent(), &study.status()["halt"]["reason"]),
        (1, usd("0"), &json!("blocked"))
    );
    for file in glob::glob(&format!("{}/runs/**/*.*", study.folder.display())).unwrap() {
        assert!(!readable(&file.unwrap()).contains(KEY));
    }
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.column("/status"), ["ok"; 10]);
}

#[test]
fn a_daily_quota_is_planned_and_then_halts_without_a_wasted_call() {
    let study = Study::new();
    let mut campaign = study.campaign(10);
    campaign["models"]["writer"]["rpd"] = json!(4);
    study.save(&campaign);
    assert!(study.holdpoint(&["plan", "study.yaml"], DONE).said.contains("writer needs 3 days"));
    assert!(study.halts_with("blocked").contains("models.writer.rpd"));
    assert_eq!(study.ratify(&[]), DONE);
    study.halts_with("blocked");
    assert_eq!(study.provider.requests(), 8);
}

#[test]
fn a_new_run_keeps_the_old_one_and_its_gate_shows_what_that_spent() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    study.save(&campaign);
    study.run(&[], DONE);
    let (spent, results) = (study.spent(), study.export("results.jsonl"));

    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.run(&["--new"], WAITING);
    assert_eq!(study.read("runs/study.1/exports/results.jsonl"), results);
    assert!(
        study.holdpoint(&["ratify", "study.yaml"], BAD_INPUT).said.contains(&format!("earlier runs spent {spent}"))
    );
}

#[test]
fn a_rehearsal_needs_no_key_and_reaches_no_provider() {
    let mut study = Study::new();
    study.save(&study.campaign(5));
    study.env.remove("TEST_KEY");
    assert!(study.run(&["--simulate"], DONE).said.contains("SIMULATED"));
    assert_eq!((study.provider.requests(), study.status()), (0, json!(null)));
    assert!(study.read("runs/study.simulated/exports/memo.md").contains("SIMULATED"));
    assert!(study.run(&["--dir", "runs/study.simulated"], BAD_INPUT).said.contains("rehearsal"));
}
