//! `holdpoint try`.

use std::collections::HashSet;
use std::fs;

use serde_json::{Value, json};

use crate::rig::*;

const WIDE: (u16, u16) = (120, 60);

/// The writer says yes, except to `Please [q3]`.
fn study() -> Study {
    Study::answering(|asked| {
        let word = if asked.text.contains("Please [q3]") { "no" } else { "yes" };
        (asked.model == "writer").then(|| Answer::text(&format!("I would say {word} to that")))
    })
}

fn draft(study: &Study, items: usize) -> Value {
    let mut campaign = study.campaign(items);
    campaign["budget"]["try_usd"] = json!(5);
    campaign["graders"]["g"] = json!({"check": "contains", "value": "yes"});
    campaign
}

#[track_caller]
fn tried(study: &Study, campaign: &Value, flags: &[&str], expected: i32) -> Value {
    study.save(campaign);
    let ran = study.holdpoint(&[&["try", "study.yaml", "--json"], flags].concat(), expected);
    serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.said))
}

fn ask(campaign: &mut Value, opening: &str) {
    campaign["arms"]["A"]["prompt"] = json!(format!("{opening} {{{{ item.question }}}}"));
}

#[test]
fn an_edit_shows_what_flipped_and_undoing_it_is_free() {
    let study = study();
    let mut campaign = draft(&study, 50);
    ask(&mut campaign, "Now");
    assert_eq!(tried(&study, &campaign, &[], DONE)["calls"], 20);
    ask(&mut campaign, "Please");
    study.save(&campaign);
    let shown = study.holdpoint(&["try", "study.yaml"], DONE).stdout;
    for part in ["0.950", "-0.050", "arms.A.prompt: [-Now-] {+Please+}", "q3  A  g 1 → 0", "say [-yes-] {+no+} to"] {
        assert!(shown.contains(part), "{part} is not in\n{shown}");
    }
    ask(&mut campaign, "Now");
    let undone = tried(&study, &campaign, &[], DONE);
    assert_eq!(undone["changed"], json!([{"item": "q3", "arm": "A", "grader": "g", "before": 0, "after": 1}]));
    assert_eq!((&undone["calls"], &undone["usd"], study.provider.requests()), (&json!(0), &json!("0"), 40));
    assert_ne!(undone["arms"]["A"]["usd"], "0");
    assert_eq!(usd(undone["left_usd"].as_str().unwrap()), usd("5") - study.provider.bill());
}

#[test]
fn replies_follow_their_requests_and_repeats_stay_distinct() {
    let mut count = 0;
    let study = Study::answering(move |asked| {
        count += 1;
        (asked.model == "writer").then(|| Answer::text(&format!("sample {count}")))
    });
    let mut campaign = study.campaign(4);
    campaign["budget"]["try_usd"] = json!(5);
    campaign["phases"][0]["repeats"] = json!(2);
    assert_eq!(tried(&study, &campaign, &[], DONE)["calls"], 16);

    // The first arm stays in the campaign, but the phase, the dataset and the model have new names.
    campaign["models"]["author"] = study.model("writer");
    campaign["arms"]["B"] = json!({"model": "author", "prompt": "{{ item.question }}"});
    campaign["datasets"] = json!({"rows": {"file": "items.jsonl"}});
    campaign["phases"] = json!([{"id": "other", "dataset": "rows", "arms": ["B"], "graders": ["g"], "repeats": 2}]);
    assert_eq!(tried(&study, &campaign, &["--first", "2"], DONE)["calls"], 0);
    campaign["phases"][0]["arms"] = json!(["A"]);
    campaign["phases"][0]["repeats"] = json!(3);
    assert_eq!(tried(&study, &campaign, &[], DONE)["calls"], 8);

    study.holdpoint(&["export", "runs/study.try"], DONE);
    let results = study.read("runs/study.try/exports/results.jsonl");
    let answers: HashSet<_> = results.lines().map(|line| line.parse::<Value>().unwrap()["answer"].clone()).collect();
    assert_eq!(answers.len(), 12);
    assert!(study.read("runs/study.try/exports/memo.md").lines().next().unwrap().contains("EXPLORATORY"));
    assert!(study.holdpoint(&["verify", "runs/study.try"], DONE).stdout.contains("EXPLORATORY"));
    study.run(&["--dir", "runs/study.try"], BAD_INPUT);
    Terminal::open(&study, &["watch", "runs/study.try"], WIDE).shows("EXPLORATORY");
}

#[test]
fn an_edited_item_alone_is_bought_and_graded_again() {
    let study = study();
    let mut campaign = draft(&study, 6);
    campaign["graders"]["g"]["value"] = json!("{{ item.wanted }}");
    let mut rows = items(6);
    rows.iter_mut().for_each(|row| row["wanted"] = json!("yes"));
    study.write_lines("items.jsonl", &rows);
    tried(&study, &campaign, &[], DONE);
    (rows[1]["question"], rows[2]["wanted"]) = (json!("Another"), json!("perhaps"));
    study.write_lines("items.jsonl", &rows);
    let second = tried(&study, &campaign, &[], DONE);
    assert_eq!(second["calls"], 1);
    assert_eq!(second["changed"], json!([{"item": "q2", "arm": "A", "grader": "g", "before": 1, "after": 0}]));
    study.holdpoint(&["verify", "runs/study.try"], DONE);
}

#[test]
fn the_cap_covers_every_try_even_after_their_folder_is_deleted() {
    let study = study();
    let mut campaign = draft(&study, 20);
    tried(&study, &campaign, &[], DONE);
    let cap = study.provider.bill().scaled(3, 2) + usd("0.002");
    campaign["budget"]["try_usd"] = json!(cap.decimal());
    fs::remove_dir_all(study.folder.join("runs")).unwrap();
    for edit in 0..6 {
        ask(&mut campaign, &edit.to_string());
        study.save(&campaign);
        study.attempt(&["try", "study.yaml"]);
    }
    assert_eq!(tried(&study, &campaign, &[], HALTED)["halt"]["reason"], "budget_cap");
    assert!(study.provider.bill() <= cap);
    campaign["budget"]["try_usd"] = json!(5);
    assert_eq!(tried(&study, &campaign, &[], DONE)["arms"]["A"]["graders"]["g"]["n"], 20);
}

#[test]
fn tries_count_in_a_pool() {
    let study = study();
    let mut campaign = draft(&study, 5);
    campaign["budget"]["pool"] = json!({"name": "team", "cap_usd": 1, "per": "ever"});
    tried(&study, &campaign, &[], DONE);
    let spend: Value = study.holdpoint(&["spend", "--json"], DONE).stdout.parse().unwrap();
    assert_eq!(usd(spend["pools"]["team"]["usd"].as_str().unwrap()), study.provider.bill());
    campaign["budget"]["pool"]["cap_usd"] = json!(study.provider.bill().decimal());
    ask(&mut campaign, "Now");
    assert_eq!(tried(&study, &campaign, &[], HALTED)["calls"], 0);
}

#[test]
fn the_next_try_asks_again_for_what_failed() {
    let mut is_down = true;
    let study = Study::answering(move |asked| {
        (asked.text.contains("[q1]") && std::mem::take(&mut is_down)).then(|| Answer::error(400, "not now"))
    });
    let campaign = draft(&study, 3);
    study.save(&campaign);
    let shown = study.holdpoint(&["try", "study.yaml"], DONE).stdout;
    assert!(shown.contains("A: 1 answer failed") && shown.contains("not now"), "{shown}");
    let second = tried(&study, &campaign, &[], DONE);
    assert_eq!((&second["calls"], &second["arms"]["A"]["graders"]["g"]["n"]), (&json!(1), &json!(3)));
}

#[test]
fn a_try_gives_no_verdict_and_the_registered_run_counts_it() {
    let study = study();
    let mut campaign = draft(&study, 30);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": "< 0.5"}});
    campaign["phases"][0]["hypotheses"] = json!(["H"]);
    tried(&study, &campaign, &["--first", "5"], DONE);
    tried(&study, &campaign, &["--first", "3"], DONE);
    assert!(!study.run(&[], NOT_PASSED).stdout.contains("Nothing was left to do"));
    assert_eq!(study.provider.requests(), 35);
    let memo = study.export("memo.md");
    assert!(memo.contains("2 tries came first, and saw 5 of this run's 30 items"), "{memo}");
    assert!(!memo.contains("Earlier runs"), "{memo}");
    study.holdpoint(&["verify", "study.yaml"], DONE);
    assert!(study.run(&[], NOT_PASSED).stdout.contains("Nothing was left to do"));
}

#[test]
fn what_cannot_be_tried_is_named_and_nothing_is_sent() {
    let study = study();
    study.save(&study.campaign(3));
    assert!(study.holdpoint(&["try", "study.yaml"], BAD_INPUT).said.contains("try_usd"));
    study.save(&draft(&study, 3));
    for (flag, remedy) in [("--phase", "one of main"), ("--arm", "one of A"), ("--first", "--first")] {
        assert!(study.holdpoint(&["try", "study.yaml", flag, "0"], BAD_INPUT).said.contains(remedy));
    }
    assert_eq!(study.provider.requests(), 0);
}

#[test]
fn watching_outlives_a_bad_edit_and_asks_before_a_costly_try() {
    let study = study();
    let mut campaign = draft(&study, 5);
    study.save(&campaign);
    let mut terminal = Terminal::open(&study, &["try", "study.yaml", "--watch"], WIDE);
    terminal.shows("try 1:");
    terminal.shows("Watching");

    campaign["arms"]["A"]["prompt"] = json!({"file": "prompt.md"});
    study.save(&campaign);
    terminal.shows("error: ");
    study.write("prompt.md", "Please {{ item.question }}");
    terminal.shows("{+no+}");

    campaign["budget"]["try_usd"] = json!(0.05);
    ask(&mut campaign, "Kindly");
    study.save(&campaign);
    terminal.shows("Press Enter to go ahead");
    assert_eq!(study.provider.requests(), 10);
    terminal.send("\r");
    terminal.shows("try 3:");
    assert_eq!(study.provider.requests(), 15);
    terminal.send("\x03");
    assert_eq!(terminal.exit_code(), 130);
}

#[test]
fn many_tries_agree_with_their_journal_whatever_becomes_of_the_cache() {
    let study = study();
    let mut campaign = draft(&study, 4);
    let cache = study.folder.join("runs/study.try/tries.cache");
    for number in 0..24 {
        ask(&mut campaign, ["Now", "Please", "Kindly"][number % 3]);
        campaign["models"]["writer"]["max_tokens"] = json!(100 + number / 6 % 2);
        if number == 20 {
            let bytes = fs::read(&cache).unwrap();
            fs::write(&cache, &bytes[..bytes.len() / 2]).unwrap();
        }
        let found = tried(&study, &campaign, &[], DONE);
        assert_eq!(
            (&found["try"], &found["calls"]),
            (&json!(number + 1), &json!(4 * usize::from(number < 9 && number % 6 < 3)))
        );
        assert_eq!(found["changed"].as_array().unwrap().len(), usize::from(number % 3 > 0));
        assert_eq!(usd(found["left_usd"].as_str().unwrap()), usd("5") - study.provider.bill());
        if number == 19 {
            study.holdpoint(&["verify", "runs/study.try"], DONE);
        }
    }
}

#[test]
fn junit_has_a_case_for_each_item_on_request() {
    let study = study();
    let mut campaign = draft(&study, 5);
    ask(&mut campaign, "Please");
    study.save(&campaign);
    study.run(&[], DONE);
    study.holdpoint(&["export", "study.yaml", "--junit-items"], DONE);
    let xml = study.export("junit-items.xml");
    assert!(xml.contains(r#"name="study.main.A" tests="5" failures="1" errors="0""#), "{xml}");
    assert!(xml.contains(r#"name="q3"><failure message="g: fail">I would say no to that</failure>"#), "{xml}");
    study.holdpoint(&["verify", "study.yaml"], DONE);
}
