//! A reply that an amendment leaves without a step is used by any step that makes the same request.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::rig::*;

/// Every answer differs, so that a shared sample would show.
fn sampling() -> Study {
    let mut count = 0;
    Study::answering(move |asked| {
        count += 1;
        (asked.model == "writer").then(|| Answer::text(&format!("sample {count} for {}", asked.text)))
    })
}

/// Rows without ids, which are then numbered.
fn write_rows(study: &Study, questions: &[&str]) {
    study.write_lines("items.jsonl", &questions.iter().map(|text| json!({"question": text})).collect::<Vec<_>>());
}

fn begin(study: &Study, questions: &[&str], edit: impl FnOnce(&mut Value)) -> Value {
    let mut campaign = study.campaign(0);
    edit(&mut campaign);
    write_rows(study, questions);
    study.save(&campaign);
    study.run(&["--trust"], DONE);
    campaign
}

/// Amends, runs and verifies, and gives how many requests that took.
#[track_caller]
fn bought_after(study: &Study, campaign: &Value) -> usize {
    let before = study.provider.requests();
    study.save(campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "a test", "--trust"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    study.holdpoint(&["verify", "study.yaml"], DONE);
    let answers = study.column("/answer");
    assert_eq!(answers.iter().collect::<HashSet<_>>().len(), answers.len(), "a sample is shared: {answers:?}");
    assert_eq!(study.spent(), study.provider.bill());
    study.provider.requests() - before
}

fn rename_arm(campaign: &mut Value, names: &[&str]) {
    let arm = campaign["arms"].as_object().unwrap().values().next().unwrap().clone();
    campaign["arms"] = names.iter().map(|name| (*name, arm.clone())).collect();
    campaign["phases"][0]["arms"] = json!(names);
}

#[test]
fn rows_that_move_keep_their_replies_in_every_repeat() {
    let study = sampling();
    let campaign = begin(&study, &["a", "b", "c", "d"], |campaign| campaign["phases"][0]["repeats"] = json!(2));
    let first = study.column("/answer");

    write_rows(&study, &["b", "c", "d"]);
    let plan: Value = serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    assert_eq!(plan["calls"], 0, "{plan}");
    assert_eq!((bought_after(&study, &campaign), &study.column("/answer")[..]), (0, &first[2..]));

    write_rows(&study, &["new", "a", "b", "c", "d"]);
    assert_eq!((bought_after(&study, &campaign), &study.column("/answer")[2..]), (4, &first[..]));
}

#[test]
fn a_duplicate_row_or_another_repeat_is_a_new_sample() {
    let study = sampling();
    let mut campaign = begin(&study, &["a", "b", "b"], |_| ());
    write_rows(&study, &["b", "b", "b"]);
    assert_eq!(bought_after(&study, &campaign), 2);
    campaign["phases"][0]["repeats"] = json!(2);
    assert_eq!(bought_after(&study, &campaign), 6);
}

#[test]
fn a_renamed_arm_buys_nothing_and_its_old_name_cannot_share_its_samples() {
    let study = sampling();
    let mut campaign = begin(&study, &["a", "b"], |_| ());
    let first = study.column("/answer");
    for name in ["B", "A", "B"] {
        rename_arm(&mut campaign, &[name]);
        assert_eq!((bought_after(&study, &campaign), &study.column("/answer")), (0, &first));
    }
    rename_arm(&mut campaign, &["A", "B"]);
    // B still makes its first request, so A buys that one again and takes back only the second.
    campaign["arms"]["B"]["prompt"] = json!("{{ item.question | replace('b', 'c') }}");
    assert_eq!(bought_after(&study, &campaign), 4);
}

#[test]
fn an_unreadable_reply_moves_with_its_row_until_it_is_asked_for_again() {
    let mut is_first = true;
    let study = Study::answering(move |asked| match &*asked.model {
        "writer" => Some(Answer::text(&asked.text)),
        _ => (asked.text.starts_with("odd") && std::mem::take(&mut is_first)).then(|| Answer::text("Hmm.")),
    });
    let campaign = begin(&study, &["a", "odd", "c"], |campaign| {
        campaign["graders"]["g"]["reasks"] = json!(0);
        campaign["phases"][0]["max_missing"] = json!("100%");
    });
    write_rows(&study, &["odd", "c"]);
    assert_eq!(
        (bought_after(&study, &campaign), study.column("/grades/g/status")),
        (0, vec![json!("malformed"), json!("ok")])
    );
    study.run(&["--retry", "malformed"], DONE);
    assert_eq!((study.provider.requests(), study.column("/grades/g/status")), (7, vec![json!("ok"); 2]));
    write_rows(&study, &["c", "odd"]);
    assert_eq!((bought_after(&study, &campaign), study.column("/grades/g/status")), (0, vec![json!("ok"); 2]));
}

#[cfg(unix)]
#[test]
fn a_program_is_served_the_replies_of_its_former_name() {
    let study = sampling();
    let agent = r#"
import json, os, sys, urllib.request
body = json.dumps({"model": "writer", "messages": [{"role": "user", "content": json.load(sys.stdin)["question"]}]}).encode()
headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
print([json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"] for _ in range(2)])"#;
    study.write("agent.py", agent);
    let mut campaign = begin(&study, &["a", "b"], |campaign| {
        campaign["arms"]["A"] = json!({"command": ["python3", "agent.py"], "models": ["writer"]});
    });
    let first = study.column("/answer");
    rename_arm(&mut campaign, &["B"]);
    assert_eq!((bought_after(&study, &campaign), study.column("/answer")), (0, first));
}
