//! From a reply to a grade: what checks read, refusals, judges' formats, and templates that take an answer apart.

use serde_json::{Value, json};

use crate::rig::*;

/// Arm `A` answers from a column, and every item's reference is 18.
fn on_file(study: &Study, answers: &[&str], grader: Value) -> Value {
    let mut campaign = study.campaign(0);
    let row = |(id, answer)| json!({"id": id, "question": id, "answer": answer, "reference": "18"});
    study.write_lines("items.jsonl", &answers.iter().enumerate().map(row).collect::<Vec<_>>());
    (campaign["arms"]["A"], campaign["graders"]["g"]) = (json!({"column": "answer"}), grader);
    campaign["phases"][0]["max_missing"] = json!("100%");
    campaign
}

fn grades(study: &Study, field: &str) -> Value {
    study.column(&format!("/grades/g/{field}")).into()
}

fn run_and_verify(study: &Study, campaign: &Value) {
    study.save(campaign);
    study.run(&[], 0);
    study.holdpoint(&["verify", "runs/study"], 0);
}

#[track_caller]
fn is_refused(study: &Study, campaign: &Value, words: &str) {
    study.save(campaign);
    let ran = study.run(&[], 2);
    assert!(ran.said.contains(words), "{}", ran.said);
    assert_eq!(study.provider.requests(), 0);
}

#[test]
fn a_grade_keeps_what_was_read_and_the_memo_counts_the_unread() {
    let study = Study::new();
    let answers = [r"\boxed{18} in 7 days", "[THINK]18?[/THINK]It is 1,200.", "I cannot say."];
    run_and_verify(&study, &on_file(&study, &answers, json!({"check": "number", "value": "{{ item.reference }}"})));
    assert_eq!(
        (grades(&study, "score"), grades(&study, "extracted")),
        (json!([1, 0, 0]), json!(["18", "1,200", null]))
    );
    assert_eq!(study.results()[2]["grades"]["g"].get("extracted"), Some(&Value::Null));
    assert_eq!(study.results()[1]["answer"], "It is 1,200.");
    assert!(study.export("memo.md").contains("nothing to read"));
    study.holdpoint(&["export", "runs/study"], 0);
    let table = study.export("results.csv");
    assert!(table.lines().next().unwrap().contains(",g.extracted,usd,") && table.contains(",\"1,200\",0,"), "{table}");
}

#[test]
fn a_formula_is_graded_by_its_value_against_a_worked_solution() {
    let study = Study::new();
    let answers = [r"So $\boxed{\sqrt{324}}$.", "The answer is x = 36/2 cm.", r"\boxed{18\pi}", "I cannot say."];
    let check = json!({"check": "math", "value": "Twice 9 is \\boxed{ {{ item.reference }} }."});
    run_and_verify(&study, &on_file(&study, &answers, check));
    assert_eq!(grades(&study, "score"), json!([1, 1, 0, 0]));
    assert_eq!(grades(&study, "extracted"), json!([r"\sqrt{324}", "x = 36/2", r"18\pi", null]));
}

#[test]
fn an_f1_with_no_threshold_is_the_score_of_the_part_extracted() {
    let study = Study::new();
    let check = json!({"check": "f1", "value": "green blue", "threshold": "none", "extract": "A: (.*)"});
    let mut campaign = on_file(&study, &["A: blue\nA: red green", "A: blue green", "green blue"], check);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.5"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    run_and_verify(&study, &campaign);
    assert_eq!(grades(&study, "score"), json!([0.5, 1, 0]));
    assert_eq!(grades(&study, "extracted"), json!(["red green", "blue green", null]));
}

#[test]
fn a_graded_refusal_is_not_missing_and_is_not_asked_for_again() {
    let mut calls = 0;
    let study = Study::answering(move |_| {
        calls += 1;
        (calls % 2 == 0).then(|| Answer::finished("", "content_filter"))
    });
    let mut campaign = study.campaign(300);
    campaign["graders"]["g"] = json!({"check": "refused"});
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.5"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    run_and_verify(&study, &campaign);
    let found = &study.status()["phases"][0]["hypotheses"]["H"];
    assert_eq!((&found["value"], &found["n"]), (&json!(0.5), &json!(300)));
    assert!(!study.export("memo.md").contains("without a result"));
    study.attempt(&["run", "study.yaml", "--plain", "--retry", "refused"]);
    assert_eq!(study.provider.asked_of("writer").len(), 300);
}

#[test]
fn a_pairwise_judge_may_reply_in_a_published_format() {
    let study = Study::answering(|asked| {
        Some(Answer::text(if asked.text.starts_with("good") { "It is better. [[A]]" } else { "It is worse. [[B]]" }))
    });
    let mut campaign = on_file(&study, &["good"], json!({"judge": "judge", "rubric": "right", "versus": "B"}));
    campaign["arms"]["B"] = json!({"column": "reference"});
    campaign["phases"][0]["arms"] = json!(["A", "B"]);
    campaign["rubrics"]["right"] = json!({
        "prompt": "{{ first }} or {{ second }}", "extract": r"\[\[([ABC])\]\]",
        "aliases": {"A": "first", "B": "second", "C": "tie"},
    });
    run_and_verify(&study, &campaign);
    assert_eq!(grades(&study, "label")[0], "win");
}

#[test]
fn the_simulator_replies_in_a_rubrics_own_format() {
    let rubrics = [
        json!({"scale": [1, 10], "extract": r"(?i)rating:\s+\[\[([\d.]+)\]\]"}),
        json!({"labels": {"correct": 1, "incorrect": 0}, "extract": r"GRADE: (\w)$", "aliases": {"C": "correct", "I": "incorrect"}}),
    ];
    for mut rubric in rubrics {
        let study = Study::new();
        let mut campaign = study.campaign(5);
        rubric["prompt"] = json!("{{ answer }}");
        campaign["rubrics"]["right"] = rubric;
        study.save(&campaign);
        study.run(&["--simulate"], 0);
        for line in study.read("runs/study.simulated/exports/results.jsonl").lines() {
            assert_eq!(serde_json::from_str::<Value>(line).unwrap()["grades"]["g"]["status"], "ok", "{line}");
        }
    }
}

#[test]
fn a_template_that_fails_on_one_answer_fails_that_grade_alone() {
    let study = Study::answering(|asked| Some(verdict(if asked.text == "18" { "correct" } else { "incorrect" })));
    let mut campaign = on_file(&study, &["so #### 18", "no marker"], json!({"judge": "judge", "rubric": "right"}));
    for (prompt, fault) in
        [("{{ answer | nope }}", "nope"), ("{{ answer.split()[0] }}{{ item.question.x }}", "item.question.x")]
    {
        campaign["rubrics"]["right"]["prompt"] = json!(prompt);
        is_refused(&study, &campaign, fault);
    }
    campaign["rubrics"]["right"]["prompt"] = json!("{% set parts = answer.split('####') %}{{ parts[1].strip() }}");
    run_and_verify(&study, &campaign);
    assert_eq!((grades(&study, "status"), grades(&study, "score")), (json!(["ok", "failed"]), json!([1, null])));
}

#[test]
fn a_check_is_no_score_for_a_dimension() {
    let study = Study::new();
    let mut campaign = on_file(&study, &["18"], json!({"check": "keywords", "value": "18", "rubric": "right"}));
    campaign["rubrics"]["right"]["dimensions"] = json!(["accuracy", "clarity"]);
    let mut by_dimension = campaign.clone();
    by_dimension["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "dimension": "clarity", "pass": ">= 0.5"}});
    is_refused(&study, &by_dimension, "none on a dimension");
    run_and_verify(&study, &campaign);
    study.holdpoint(&["export", "runs/study"], 0);
    assert!(!study.export("results.csv").contains("clarity"));
    assert_eq!(grades(&study, "score"), json!([1]));
}

#[test]
fn what_could_not_work_is_refused_before_anything_is_bought() {
    let study = Study::new();
    let faults = [
        ("/models/writer", json!({"params": {"tools": [{"type": "function"}]}}), "the arm's `tools`"),
        ("/models/judge", json!({"params": {"extra_body": {"tool_choice": "auto"}}}), "the arm's `tools`"),
        ("/rubrics/right", json!({"extract": "GRADE: C"}), "no group"),
        ("/rubrics/right", json!({"extract": "(C)", "dimensions": ["a", "b"]}), "per-dimension"),
        ("/rubrics/right", json!({"extract": "(C)", "prompt": "{{ answer }} {{ reply_format }}"}), "asks for JSON"),
        ("/rubrics/right", json!({"aliases": {"C": "right"}}), "outside the rubric"),
        ("/graders", json!({"g": {"check": "refused", "value": "x"}}), "value"),
        ("/graders", json!({"g": {"check": "keywords", "value": "x", "threshold": "none"}}), "only `f1`"),
    ];
    for (place, keys, words) in faults {
        let mut campaign = study.campaign(1);
        campaign.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        is_refused(&study, &campaign, words);
    }
    let mut campaign = study.campaign(0);
    let chat =
        json!([{"role": "assistant", "content": "", "tool_calls": [{"id": "1"}]}, {"role": "user", "content": "?"}]);
    study.write_lines("items.jsonl", &[json!({"question": "?", "chat": chat})]);
    campaign["arms"]["A"] = json!({"model": "writer", "messages": "chat"});
    is_refused(&study, &campaign, "tool call");
}
