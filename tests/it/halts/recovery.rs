//! Getting past a halt: asking again, waiving, `max_missing`, and counts that outlive a process.

use serde_json::{Value, json};

use crate::rig::*;

fn one_at_a_time(study: &Study, items: usize) -> Value {
    let mut campaign = study.campaign(items);
    campaign["phases"][0]["concurrency"] = json!(1);
    campaign
}

/// The number of the item that a request is about.
fn item(asked: &Asked) -> usize {
    asked.text.split_once("[q").unwrap().1.split_once(']').unwrap().0.parse().unwrap()
}

fn count(study: &Study, pointer: &str, status: &str) -> usize {
    study.column(pointer).iter().filter(|found| *found == status).count()
}

fn waive(study: &Study) {
    assert_eq!(study.ratify(&["--waive", "--reason", "these items are unfit"]), DONE);
}

fn decisions(study: &Study) -> Value {
    serde_json::from_str::<Value>(&study.export("summary.json")).unwrap()["decisions"].take()
}

#[test]
fn clearing_asks_again_for_the_causes_whatever_their_status() {
    let cases = [
        ("malformed_streak", "judge", Answer::text("Hm"), json!({})),
        ("empty_streak", "writer", Answer::finished("", "length"), json!({})),
        ("empty_streak", "judge", Answer::text(""), json!({})),
        ("refusals", "writer", Answer::finished("", "content_filter"), json!({"refusals": {"halt": ">= 5"}})),
        ("parse_rate", "judge", Answer::text("Hm"), json!({"parse_rate": {"halt": "< 90%", "after": 5}})),
    ];
    for (monitor, model, bad, monitors) in cases {
        let study = Study::answering(move |asked| (asked.model == model && asked.nth <= 5).then(|| bad.clone()));
        let mut campaign = one_at_a_time(&study, 8);
        campaign["monitors"] = monitors;
        campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
        campaign["phases"][0]["hypotheses"] = json!(["H"]);
        study.save(&campaign);
        study.halts_with(monitor);
        assert_eq!(study.ratify(&[]), DONE);
        study.run(&[], DONE);
        assert_eq!((count(&study, "/grades/g/status", "ok"), study.provider.requests()), (8, 21), "{monitor}");
        assert_eq!(study.status()["phases"][0]["post_hoc"], false);
        assert_eq!(decisions(&study)[0]["asked_again"], 5);
        assert!(study.export("memo.md").contains("5 steps asked for again"));
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn a_streak_takes_in_no_earlier_gap_but_a_late_fix_reaches_all_of_its_own() {
    let study = Study::answering(|asked| {
        (asked.model == "judge" && (asked.nth == 1 || (3..=17).contains(&asked.nth))).then(|| Answer::text("Hm"))
    });
    study.save(&one_at_a_time(&study, 20));
    for judged in [7, 17] {
        study.halts_with("malformed_streak");
        assert_eq!(study.provider.asked_of("judge").len(), judged);
        assert_eq!(study.ratify(&[]), DONE);
    }
    study.run(&[], DONE);
    assert_eq!(study.column("/grades/g/status"), [vec!["malformed"], vec!["ok"; 19]].concat());
}

#[test]
fn items_that_always_fail_do_not_halt_the_run_on_being_asked_for_again() {
    let study = Study::answering(|asked| (item(asked) % 3 == 1).then(|| Answer::error(400, "too long")));
    let mut campaign = one_at_a_time(&study, 40);
    campaign["budget"]["halt_usd"] = json!(0.02);
    campaign["monitors"] = json!({"error_rate": {"halt": "> 45%", "after": 10}});
    study.save(&campaign);
    study.halts_with("budget_halt");
    assert!(count(&study, "/status", "failed") >= 5);
    assert_eq!(study.ratify(&["--waive", "--reason", "no monitor halted"]), BAD_INPUT);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], NOT_PASSED);
    assert_eq!(count(&study, "/status", "ok"), 27);
}

#[test]
fn a_waiver_keeps_its_steps_through_later_halts_and_lasts_for_the_phase() {
    let fails = |item| item < 5 || (20..26).contains(&item) || item >= 30;
    let study = Study::answering(move |asked| fails(item(asked)).then(|| Answer::error(400, "too long")));
    let mut campaign = one_at_a_time(&study, 40);
    campaign["budget"]["halt_usd"] = json!(0.001);
    let mut smoke = campaign["phases"][0].clone();
    (smoke["id"], smoke["first"], smoke["max_missing"]) = (json!("smoke"), json!(30), json!("50%"));
    campaign["phases"].as_array_mut().unwrap().insert(0, smoke);
    study.save(&campaign);
    study.halts_with("failure_streak");
    assert_eq!(study.ratify(&["--waive"]), WAITING, "without a reason");
    waive(&study);
    study.halts_with("budget_halt");
    assert_eq!(study.ratify(&[]), DONE);

    study.halts_with("failure_streak");
    assert_eq!(study.provider.asked_of("writer").iter().map(item).collect::<Vec<_>>(), Vec::from_iter(0..35));
    assert!(study.read("runs/study/run.log").contains("monitor warn: failure streak of writer is 5"));
    assert!(study.export("memo.md").contains("waived by operator: these items are unfit"));
    assert!(study.export("report.html").contains("waived by operator"));
    assert_eq!(decisions(&study)[0]["waived"], json!(["failure_streak"]));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn too_many_gaps_halt_until_they_are_filled_or_waived() {
    for (bad_until, waived) in [(15, false), (usize::MAX, true)] {
        let study = Study::answering(move |asked| {
            let is_bad = asked.model == "judge" && item(asked).is_multiple_of(3) && asked.nth <= bad_until;
            is_bad.then(|| Answer::text("Hm"))
        });
        study.save(&one_at_a_time(&study, 80));
        let message = study.halts_with("max_missing");
        assert!(message.starts_with("5 of the 13 grades by g so far in arm A are missing, and max_missing allows 4"));
        assert!(message.contains("134 calls"), "{message}");
        assert_eq!(study.ratify(&[]), DONE);
        if waived {
            study.halts_with("max_missing");
            assert_eq!(study.provider.requests(), 31);
            waive(&study);
        }
        study.run(&[], if waived { NOT_PASSED } else { DONE });
        assert_eq!(study.provider.requests(), 165);
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn a_phase_with_few_calls_to_go_runs_to_its_end() {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth % 3 == 0).then(|| Answer::text("Hm")));
    study.save(&one_at_a_time(&study, 55));
    study.run(&[], NOT_PASSED);
}

#[test]
fn unreadable_verdicts_and_errors_before_retries_warn_unless_turned_off() {
    for monitors in [json!({}), json!({"parse_rate": "off", "attempt_error_rate": "off"})] {
        let study = Study::answering(|asked| match &*asked.model {
            "judge" => (asked.nth % 3 == 0).then(|| Answer::text("Hm")),
            _ => (asked.nth % 4 == 0).then(|| Answer::error(503, "busy")),
        });
        let mut campaign = study.campaign(12);
        campaign["monitors"] = monitors.clone();
        study.save(&campaign);
        let said = study.run(&[], NOT_PASSED).said;
        for warning in ["warn: parse rate of judge", "warn: attempt error rate of writer"] {
            assert_eq!(said.contains(warning), monitors == json!({}), "{said}");
        }
    }
}

#[test]
fn retries_that_one_process_used_are_gone_for_the_next() {
    let study = Study::answering(|_| {
        Some(Answer { headers: vec![("retry-after", "600".to_owned())], ..Answer::error(503, "busy") })
    });
    let mut campaign = study.campaign(1);
    campaign["models"]["writer"]["retries"] = json!(2);
    study.save(&campaign);
    for attempts in [1, 2] {
        let _killed = study.start(&[]);
        until("the failure to be recorded", || {
            let spend = &study.status()["spend"];
            spend["attempts"] == attempts && spend["held_usd"].as_str().is_some_and(|held| usd(held) == usd("0"))
        });
    }
    study.run(&[], NOT_PASSED);
    assert_eq!((study.provider.requests(), study.column("/status")), (3, vec![json!("failed")]));
}

#[cfg(unix)]
#[test]
fn a_programs_streak_outlives_its_process_and_its_steps_are_asked_for_again() {
    let study = Study::new();
    let mut campaign = one_at_a_time(&study, 9);
    let script = "cat > /dev/null; echo >> ran; test -e fixed && echo four; test $(wc -l < ran) = 4 && sleep 5; true";
    campaign["arms"]["A"] = json!({"command": ["sh", "-c", script]});
    study.save(&campaign);
    let runs = || std::fs::read(study.folder.join("ran")).map_or(0, |lines| lines.len());
    let killed = study.start(&["--trust"]);
    until("the fourth item", || runs() == 4);
    drop(killed);
    study.halts_with("empty_streak");
    assert_eq!(runs(), 6);

    study.write("fixed", "");
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(count(&study, "/status", "ok"), 9);
}
