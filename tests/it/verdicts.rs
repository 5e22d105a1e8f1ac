//! Hypotheses from a campaign file to an exit code: published results, missing grades, stopping early and amendments.

use serde_json::{Value, json};

use crate::rig::*;

/// Passes the answer `1`, fails `0`, and cannot be read on any other.
fn echoing_judge() -> Study {
    Study::answering(|asked| {
        Some(match asked.text.split_whitespace().last() {
            Some("1") => verdict("correct"),
            Some("0") => verdict("incorrect"),
            _ => Answer::text("Unsure."),
        })
    })
}

/// Recorded answers of the arms `x` and `y`, a character each, and the hypothesis `H` on their difference.
fn two_arms(study: &Study, counts: &[(&str, usize)], mut hypothesis: Value) -> Value {
    let mut campaign = study.campaign(0);
    let pairs = counts.iter().flat_map(|&(pair, count)| std::iter::repeat_n(pair, count)).enumerate();
    let rows: Vec<_> =
        pairs.map(|(id, pair)| json!({"id": id, "question": id, "x": pair[..1], "y": pair[1..]})).collect();
    study.write_lines("items.jsonl", &rows);
    (hypothesis["delta"], hypothesis["by"]) = (json!(["x", "y"]), json!("g"));
    campaign["arms"] = json!({"x": {"column": "x"}, "y": {"column": "y"}});
    campaign["hypotheses"] = json!({"H": hypothesis});
    campaign["phases"][0]["arms"] = json!(["x", "y"]);
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    campaign
}

fn hypothesis(study: &Study) -> Value {
    study.status()["phases"][0]["hypotheses"]["H"].clone()
}

/// Retrieval against no context by substring match, in the waggle-os benchmark results.
const BY_SUBSTRING: [(&str, usize); 4] = [("10", 79), ("01", 2), ("11", 10), ("00", 309)];

#[test]
fn a_published_lift_is_planned_and_reproduced() {
    let study = Study::new();
    let mut campaign = two_arms(&study, &BY_SUBSTRING, json!({"pass": ">= 0.05", "test": "fisher", "alpha": 0.1}));
    campaign["graders"]["g"] = json!({"check": "equals", "value": "1"});
    study.save(&campaign);
    let plan = study.holdpoint(&["plan", "study.yaml"], DONE).stdout;
    assert!(plan.contains("400 items can detect a difference of about 0.0751"), "{plan}");
    study.run(&[], DONE);
    let result = hypothesis(&study);
    assert_eq!(
        (&result["value"], format!("{:.6e}", result["p"].as_f64().unwrap())),
        (&json!(0.1925), "8.071419e-18".into())
    );
}

#[test]
fn a_lift_that_rests_on_unreadable_grades_is_inconclusive() {
    let study = echoing_judge();
    study.save(&two_arms(&study, &[("11", 17), ("?1", 1), ("10", 2)], json!({"pass": ">= 0.1"})));
    study.run(&[], NOT_PASSED);
    let result = hypothesis(&study);
    assert_eq!((&result["verdict"], &result["n"]), (&json!("INCONCLUSIVE"), &json!(19)));
    assert!(study.export("report.md").contains("missing grades could change the verdict"));
}

#[test]
fn a_sequential_test_stops_early_at_the_same_item_whatever_the_concurrency() {
    let outcomes = [1, 8].map(|concurrency| {
        let study = echoing_judge();
        let mut campaign = two_arms(&study, &BY_SUBSTRING, json!({"pass": ">= 0.05", "sequential": true}));
        campaign["models"]["judge"]["concurrency"] = json!(concurrency);
        study.save(&campaign);
        study.run(&[], DONE);
        let bought = study.provider.requests();
        study.run(&[], DONE);
        let unneeded = study.column("/grades/g/status").iter().filter(|status| *status == "unneeded").count();
        assert!(bought < 400 && study.provider.requests() == bought, "{bought}");
        assert_eq!(unneeded, 800 - bought);
        study.holdpoint(&["verify", "study.yaml"], DONE);
        hypothesis(&study)
    });
    assert_eq!(outcomes[0], outcomes[1]);
    assert!(outcomes[0]["interval"][0].as_f64().unwrap() > 0.05);
}

#[test]
fn a_pilot_that_can_no_longer_pass_leaves_its_last_item() {
    let study = echoing_judge();
    let mut campaign = two_arms(&study, &[("00", 3)], json!({"pass": "> 0", "on_items": 2}));
    campaign["phases"][0]["stop_when_decided"] = json!(true);
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    assert_eq!((study.provider.requests(), &hypothesis(&study)["verdict"]), (4, &json!("FAIL")));
}

#[test]
fn no_amendment_turns_a_fail_into_a_clean_pass() {
    let amendments: [fn(&mut Value); 4] = [
        |campaign| campaign["hypotheses"]["H"]["pass"] = json!(">= 0.1"),
        |campaign| campaign["hypotheses"]["H"]["advisory"] = json!(true),
        |campaign| campaign["phases"][0]["hypotheses"] = json!([]),
        |campaign| campaign["phases"][0]["first"] = json!(2),
    ];
    for amend in amendments {
        let study = echoing_judge();
        let mut campaign = two_arms(&study, &[("10", 2), ("00", 2)], json!({"pass": ">= 0.9"}));
        study.save(&campaign);
        study.run(&[], NOT_PASSED);
        amend(&mut campaign);
        study.save(&campaign);
        study.holdpoint(&["amend", "study.yaml", "--reason", "second thoughts"], WAITING);
        assert_eq!(study.ratify(&[]), DONE);
        study.run(&[], NOT_PASSED);
        let phase = &study.status()["phases"][0];
        assert_eq!((&phase["post_hoc"], &phase["registered_verdict"]), (&json!(true), &json!("FAIL")), "{campaign}");
        assert_ne!(phase["verdict"], "FAIL");
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn the_kappa_monitor_halts_a_careless_judge_and_spares_a_good_one() {
    let campaign = |study: &Study| {
        let mut campaign =
            two_arms(study, &[("10", 1), ("01", 1)].repeat(60), json!({"pass": ">= 0", "bound": "value"}));
        campaign["graders"]["match"] = json!({"check": "equals", "value": "1", "rubric": "right"});
        campaign["graders"]["both"] = json!({"panel": ["g", "match"]});
        campaign["phases"][0]["graders"] = json!(["both"]);
        campaign["monitors"] = json!({"kappa": {"halt": "< 0.6"}});
        campaign
    };
    let (careless, good) = (Study::answering(|_| Some(verdict("correct"))), echoing_judge());
    careless.save(&campaign(&careless));
    careless.halts_with("kappa");
    assert!(careless.provider.requests() < 200);
    good.save(&campaign(&good));
    good.run(&[], DONE);
}

#[test]
fn a_sample_that_does_not_vary_clears_no_margin_and_the_memo_owns_up_to_tied_votes() {
    let study = Study::new();
    let rule = json!({"pass": ">= -0.03", "bound": "lower", "missing": "exclude"});
    let mut campaign = two_arms(&study, &[("11", 3), ("?1", 1)], rule);
    campaign["graders"] = json!({
        "strict": {"check": "equals", "value": "1"},
        "lax": {"check": "equals", "value": "0", "negate": true},
        "g": {"panel": ["strict", "lax"]},
    });
    campaign["phases"][0]["max_missing"] = json!("50%");
    study.save(&campaign);
    let said = study.run(&[], NOT_PASSED).said;
    assert!(said.contains("H cannot be decided with 4 items"), "{said}");
    assert!(hypothesis(&study)["interval"][0].as_f64().unwrap() < -0.5);
    let memo = study.export("memo.md");
    assert!(memo.contains("1 panel vote ended in a tie"), "{memo}");
}

#[test]
fn every_export_gives_the_interval_and_several_tests_get_holms_p() {
    let study = Study::new();
    let mut campaign = two_arms(&study, &[("10", 30), ("11", 370)], json!({"pass": ">= 0.05", "test": "mcnemar"}));
    campaign["graders"]["g"] = json!({"check": "equals", "value": "1"});
    campaign["hypotheses"]["F"] =
        json!({"delta": ["y", "x"], "by": "g", "pass": "> 0", "test": "fisher", "advisory": true});
    campaign["phases"][0]["hypotheses"] = json!(["H", "F"]);
    study.save(&campaign);
    study.run(&[], DONE);
    study.holdpoint(&["export", "study.yaml", "--junit"], DONE);
    assert!(study.holdpoint(&["status", "study.yaml"], DONE).stdout.contains("+0.0750 [+0.0515, +0.1060]"));
    for file in ["memo.md", "report.md", "junit.xml", "ping.txt"] {
        assert!(study.export(file).contains("+0.0515 to +0.1060"), "{file}");
    }
    let summary: Value = serde_json::from_str(&study.export("summary.json")).unwrap();
    let [p, adjusted] = ["p", "holm_p"].map(|key| summary["phases"][0]["hypotheses"]["H"][key].as_f64().unwrap());
    assert!((adjusted / p - 2.0).abs() < 1e-9 && study.export("report.md").contains("Holm"), "{p} and {adjusted}");
}

#[test]
fn the_memo_does_not_pass_other_shares_off_as_more_missing_steps() {
    let study = Study::answering(|_| Some(Answer::finished("", "length")));
    let mut campaign = study.campaign(2);
    campaign["graders"]["any"] = json!({"check": "regex", "value": "."});
    campaign["phases"][0]["graders"] = json!(["g", "any"]);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    let memo = study.export("memo.md");
    assert!(memo.contains("allows. The report names 1 other share over that limit."), "{memo}");
}

#[test]
fn status_never_rounds_a_figure_across_its_threshold() {
    let study = Study::new();
    study.write("items.csv", "answer,score\nyes,0.69996\n");
    study.save(&json!({
        "holdpoint": 1, "id": "study", "budget": {"cap_usd": 1}, "datasets": {"items": {"file": "items.csv"}},
        "arms": {"A": {"column": "answer"}}, "rubrics": {"share": {"scale": [0, 1]}},
        "graders": {"g": {"column": "score", "rubric": "share"}},
        "hypotheses": {"H": {"mean": "A", "by": "g", "pass": ">= 0.70"}},
        "phases": [{"id": "main", "gate": "none", "dataset": "items", "arms": ["A"], "graders": ["g"], "hypotheses": ["H"]}],
    }));
    assert!(study.run(&[], NOT_PASSED).said.contains("H FAIL 0.69996"));
}

#[test]
fn two_judges_who_disagree_now_and_then_still_get_a_verdict_on_their_kappa() {
    let study = Study::new();
    let rows = [("a,a\n", 9), ("b,b\n", 9), ("a,b\n", 1), ("b,a\n", 1)].map(|(row, count)| row.repeat(count));
    study.write("items.csv", format!("one,two\n{}", rows.concat()));
    let mut campaign = json!({
        "holdpoint": 1, "id": "study", "budget": {"cap_usd": 1}, "datasets": {"items": {"file": "items.csv"}},
        "arms": {"A": {"column": "one"}}, "rubrics": {"r": {"labels": {"a": 1, "b": 0}}},
        "graders": {"one": {"column": "one", "rubric": "r"}, "two": {"column": "two", "rubric": "r"}, "both": {"panel": ["one", "two"]}},
        "hypotheses": {"H": {"kappa": "both", "pass": ">= 0.8"}},
        "phases": [{"id": "main", "gate": "none", "dataset": "items", "arms": ["A"], "graders": ["both"], "hypotheses": ["H"]}],
    });
    study.save(&campaign);
    assert!(study.run(&[], DONE).said.contains("main: PASS; H PASS 0.8000"));

    // Where the panel's own grades decide, its ties are missing grades.
    campaign["hypotheses"]["M"] = json!({"mean": "A", "by": "both", "pass": ">= 0", "missing": "exclude"});
    campaign["phases"][0]["hypotheses"] = json!(["H", "M"]);
    study.save(&campaign);
    assert!(study.run(&["--new"], NOT_PASSED).said.contains("main: INCONCLUSIVE"));
}

#[test]
fn a_memo_tells_of_the_verdicts_of_earlier_runs() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth == 1).then(|| verdict("incorrect")));
    let mut campaign = study.campaign(2);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    assert!(!study.export("memo.md").contains("earlier run"));
    study.run(&["--new"], DONE);
    assert!(study.export("memo.md").contains("It is not this campaign's first run: 1 earlier run came to FAIL."));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn looking_for_an_early_verdict_on_scores_of_any_value_loses_no_call() {
    let study = Study::answering(|asked| {
        let item: u64 = asked.text[2..].split(']').next()?.parse().ok()?;
        let score = json!({"score": (item * 7919 % 1000) as f64 / 1000.0});
        (asked.model == "judge").then(|| Answer::text(&score.to_string()))
    });
    let mut campaign = study.campaign(150);
    campaign["rubrics"]["right"] = json!({"prompt": "{{ item.question }} {{ answer }}", "scale": [0, 1]});
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.05", "bound": "lower"}});
    (campaign["phases"][0]["hypotheses"], campaign["phases"][0]["stop_when_decided"]) = (json!(["H"]), json!(true));
    study.save(&campaign);
    assert!(study.run(&[], DONE).said.contains("ended early: PASS"));
    assert_eq!(study.spent(), study.provider.bill());
    study.holdpoint(&["verify", "study.yaml"], DONE);
}
