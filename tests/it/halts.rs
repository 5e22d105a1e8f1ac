//! Monitors, backups and retries: what stops a run, and what clearing it does.

#[cfg(unix)]
mod phrases;
mod recovery;

use serde_json::{Value, json};

use crate::rig::*;

fn one_at_a_time(study: &Study, items: usize, monitors: Value) -> Value {
    let mut campaign = study.campaign(items);
    campaign["phases"][0]["concurrency"] = json!(1);
    campaign["monitors"] = monitors;
    campaign
}

fn unsure(asked: &Asked, when: bool) -> Option<Answer> {
    (asked.model == "judge" && when).then(|| Answer::text("Hard to say."))
}

#[test]
fn a_halt_is_latched_and_clearing_restarts_its_count() {
    let study = Study::answering(|asked| unsure(asked, [2, 4].contains(&asked.nth)));
    let mut campaign = one_at_a_time(&study, 14, json!({"parse_rate": {"halt": "< 90%", "after": 6}}));
    campaign["phases"][0]["max_missing"] = json!("20%");
    study.save(&campaign);
    assert!(study.halts_with("parse_rate").starts_with("parse rate of judge is 66.7% over 6 calls (halt < 90%)"));
    study.run(&[], HALTED);
    assert_eq!(study.provider.requests(), 12);

    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.provider.requests(), 30);
    assert!(study.read("runs/study/run.log").contains("ratified by operator"));
}

#[test]
fn rejecting_a_halt_ends_the_run() {
    let study = Study::answering(|_| Some(Answer::finished("", "length")));
    study.save(&one_at_a_time(&study, 9, json!({})));
    assert!(study.halts_with("empty_streak").contains("models.writer.max_tokens"));
    assert_eq!(study.ratify(&["--reject", "--reason", "the model is unfit"]), NOT_PASSED);
    study.run(&[], NOT_PASSED);
    assert_eq!((study.provider.requests(), &study.status()["state"]), (5, &json!("rejected")));
}

#[test]
fn a_streak_given_only_a_warning_keeps_its_halt_unless_the_warning_comes_no_sooner() {
    for (warn, code, requests) in [(">= 2", HALTED, 5), ("> 3", HALTED, 5), ("> 4", NOT_PASSED, 9)] {
        let study = Study::answering(|_| Some(Answer::finished("", "length")));
        study.save(&one_at_a_time(&study, 9, json!({"empty_streak": {"warn": warn}})));
        study.run(&[], code);
        assert_eq!(study.provider.requests(), requests, "{warn}");
    }
}

#[test]
fn each_monitor_halts_on_its_own_measure() {
    let cases = [
        ("error_rate", json!({"halt": "> 5%", "after": 2}), Answer::error(400, "no"), 2),
        ("refusals", json!({"halt": ">= 1"}), Answer::finished("", "content_filter"), 1),
        ("latency_p95", json!({"halt": "> 10ms", "after": 1}), Answer::usual().after_ms(20), 1),
        ("answer_call_usd", json!({"halt": "> 0.0005"}), Answer::usual(), 1),
        ("judge_call_usd", json!({"halt": "> 0.0005"}), Answer::usual(), 2),
        ("unit_usd", json!({"halt": "> 0.001"}), Answer::usual(), 2),
        ("unit_time", json!({"halt": "> 100ms"}), Answer::usual().after_ms(900), 1),
        ("phase_time", json!({"halt": "> 200ms"}), Answer::usual().after_ms(900), 1),
    ];
    for (monitor, limits, answer, requests) in cases {
        let study = Study::answering(move |_| Some(answer.clone()));
        study.save(&one_at_a_time(&study, 9, json!({monitor: limits})));
        assert!(study.halts_with(monitor).contains(&format!("monitors.{monitor}")));
        assert!(study.provider.requests() <= requests, "{monitor}");
    }
}

#[test]
fn a_panel_that_disagrees_is_halted_on_kappa() {
    let study = Study::answering(|asked| {
        let says_yes = asked.nth % 2 == usize::from(asked.model == "judge");
        asked.model.starts_with("judge").then(|| verdict(if says_yes { "correct" } else { "incorrect" }))
    });
    let mut campaign = one_at_a_time(&study, 30, json!({"kappa": {"halt": "< 0.4", "after": 6}}));
    campaign["models"]["judge-b"] = study.model("judge-b");
    campaign["graders"]["h"] = json!({"judge": "judge-b", "rubric": "right"});
    campaign["graders"]["both"] = json!({"panel": ["g", "h"]});
    campaign["phases"][0]["graders"] = json!(["both"]);
    study.save(&campaign);
    assert!(study.halts_with("kappa").starts_with("kappa of both is -1.000 over 6 units"));
}

#[test]
fn a_429_slows_the_route_and_loses_no_step() {
    let study = Study::answering(|asked| {
        let headers = vec![("retry-after-ms", "30".to_owned())];
        (asked.model == "writer" && (2..8).contains(&asked.nth))
            .then(|| Answer { headers, ..Answer::error(429, "slow down") })
    });
    study.save(&study.campaign(12));
    assert!(study.run(&[], DONE).said.contains("writer is rate-limited"));
    assert_eq!((study.column("/status"), study.spent()), (vec![json!("ok"); 12], study.provider.bill()));
}

#[test]
fn a_judge_is_asked_again_then_backed_up_and_retried_only_on_request() {
    let study = Study::answering(|asked| {
        let backup_fails = asked.model == "judge-backup" && asked.text.contains("[q2]") && asked.nth <= 3;
        unsure(asked, asked.nth == 1 || !asked.text.contains("[q0]")).or(backup_fails.then(|| Answer::text("Pass.")))
    });
    let mut campaign = one_at_a_time(&study, 3, json!({"malformed_streak": "off"}));
    campaign["models"]["spare"] = study.model("judge-backup");
    campaign["graders"]["g"] = json!({"judge": "judge", "rubric": "right", "reasks": 1, "backup": "spare"});
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    assert_eq!(study.column("/grades/g/model"), ["judge", "spare", "spare"]);
    assert_eq!(study.column("/grades/g/status"), ["ok", "ok", "malformed"]);

    let sent = study.provider.requests();
    study.run(&[], NOT_PASSED);
    study.run(&["--retry", "ok"], BAD_INPUT);
    study.run(&["--retry", "malformed"], NOT_PASSED);
    assert_eq!((study.column("/grades/g/status"), study.provider.requests()), (vec![json!("ok"); 3], sent + 3));
    assert_eq!(study.status()["phases"][0]["post_hoc"], true);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_reply_from_another_model_is_kept_and_becomes_usable_by_amending_serves() {
    let renamed = |asked: &Asked| asked.model == "writer" && asked.nth > 2;
    let study =
        Study::answering(move |asked| renamed(asked).then(|| Answer::usual().with("model", json!("writer-v2"))));
    let mut campaign = one_at_a_time(&study, 4, json!({}));
    study.save(&campaign);
    assert!(study.halts_with("model_mismatch").contains("`writer-v2`, not `writer`"));
    assert_eq!(study.column("/status"), ["ok", "ok", "mismatched", "pending"]);

    campaign["models"]["writer"]["serves"] = json!("writer*");
    study.save(&campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "only the name changed"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!((study.column("/status"), study.provider.requests()), (vec![json!("ok"); 4], 8));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[cfg(unix)]
#[test]
fn notify_hears_of_a_gate_and_of_the_end() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["notify"] = json!({"command": ["sh", "-c", "echo \"$HOLDPOINT_MESSAGE\" >> heard"]});
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.run(&["--trust"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.read("heard"), "study is waiting\nstudy is complete\n");
}

/// A smoke on two items, which may lose one of them, before the main phase.
fn with_smoke(study: &Study, items: usize) -> Value {
    let mut campaign = study.campaign(items);
    campaign["phases"][0]["concurrency"] = json!(1);
    let mut smoke = campaign["phases"][0].clone();
    (smoke["id"], smoke["first"], smoke["max_missing"]) = (json!("smoke"), json!(2), json!("50%"));
    campaign["phases"].as_array_mut().unwrap().insert(0, smoke);
    campaign
}

#[test]
fn a_monitor_stays_armed_when_a_retry_reopens_an_earlier_phase_during_its_halt() {
    let study =
        Study::answering(|asked| (asked.model == "judge" && !asked.text.contains("[q1]")).then(|| Answer::text("Hm")));
    study.save(&with_smoke(&study, 30));
    study.halts_with("malformed_streak");
    study.run(&["--retry", "malformed"], HALTED);
    assert_eq!(study.ratify(&[]), DONE);
    study.halts_with("malformed_streak");
    assert_eq!(study.provider.asked_of("judge").len(), 18);
}

#[test]
fn clearing_a_halt_does_not_reopen_a_phase_that_has_ended() {
    let study = Study::answering(|asked| asked.text.contains("[q0]").then(|| Answer::error(400, "not this one")));
    let mut campaign = with_smoke(&study, 30);
    campaign["phases"][0]["budget"] = json!({"attempts": 3});
    campaign["phases"][1]["budget"] = json!({"halt_usd": 0.0001});
    study.save(&campaign);
    study.halts_with("budget_halt");
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.provider.asked_of("writer").len(), 30);
}

#[test]
fn a_rejected_run_keeps_its_verdict_through_a_retry() {
    let study = Study::answering(|asked| (asked.model == "judge").then(|| Answer::text("Hm")));
    let mut campaign = study.campaign(2);
    campaign["phases"].as_array_mut().unwrap().push(json!({"id": "sign-off", "gate": {"name": "SIGN"}}));
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    assert_eq!(study.ratify(&["--reject"]), NOT_PASSED);
    assert!(study.run(&["--retry", "malformed"], BAD_INPUT).said.contains("was rejected"));
    assert_eq!(study.status()["phases"][0]["verdict"], "INCONCLUSIVE");
}
