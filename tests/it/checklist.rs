//! What the checklist fails on and what it warns of.

use serde_json::{Value, json};

use crate::rig::*;
use holdpoint::stored::{CheckItemKind, CheckStatus};

#[test]
fn a_sound_campaign_passes_without_a_paid_call_or_a_run_folder() {
    let study = Study::new();
    study.save(&study.campaign(3));
    let checked = study.check(&[], DONE);
    checked.has("warn lock", "never frozen").has("ok catalog judge", "listed").has("ok budget campaign", "6 calls");
    checked.has("ok key TEST_KEY to http://127.0.0.1", "from the environment is accepted");
    assert_eq!(checked.0.iter().filter(|item| item.kind == CheckItemKind::Key).count(), 1);
    assert!(study.holdpoint(&["check", "study.yaml"], DONE).stdout.ends_with("main passes, with 1 warning.\n"));
    assert_eq!((study.provider.requests(), study.folder.join("runs").exists()), (0, false));
}

#[test]
fn a_bad_key_keeps_the_gate_shut_and_is_never_shown() {
    let mut study = Study::new();
    study.save(&study.campaign(3));
    study.env.insert("TEST_KEY".into(), "sk-wrong-0b1c2d3e4f".into());
    study.check(&[], CHECK_FAILED).has("fail key TEST_KEY", "refused");
    assert!(!study.holdpoint(&["check", "study.yaml"], CHECK_FAILED).said.contains("sk-wrong"));
    study.env.remove("TEST_KEY");
    study.check(&[], CHECK_FAILED).has("fail key TEST_KEY", "not set");
    study.check(&["--simulate"], DONE).has("ok key TEST_KEY", "rehearsal");
    study.run(&[], CHECK_FAILED);
    assert_eq!(study.provider.requests(), 0);
    study.write(".env", format!("TEST_KEY={KEY}\n"));
    study.check(&[], DONE).has("ok key", "from .env");
}

#[test]
fn a_backup_must_be_listed_when_its_phase_comes_and_only_warns_before() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    campaign["models"]["spare"] = study.model("judge-bakcup");
    campaign["graders"]["g"]["backup"] = json!("spare");
    let answers = json!({"id": "answers", "gate": "none", "dataset": "items", "arms": ["A"]});
    campaign["phases"].as_array_mut().unwrap().insert(0, answers);
    study.save(&campaign);
    study.check(&[], DONE).has("warn catalog spare", "for a later phase");
    study.run(&[], CHECK_FAILED);
    study.check(&[], CHECK_FAILED).has("fail catalog spare", "did you mean judge-backup?");
    assert_eq!(study.provider.requests(), 2);
}

#[test]
fn a_change_is_named_against_the_lock_and_then_against_the_run() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    study.save(&campaign);
    study.holdpoint(&["freeze", "study.yaml"], DONE);
    let rows = study.read("items.jsonl");
    study.write("items.jsonl", rows.replace('\n', "\r\n"));
    study.check(&[], DONE).has("ok lock", "2 files as in lock");
    study.write("items.jsonl", rows.replace("twice", "half"));
    study.check(&[], CHECK_FAILED).has("fail lock", "differs from its lock: items.jsonl");
    study.check(&["--simulate"], DONE).has("warn lock", "items.jsonl");
    study.write("items.jsonl", rows);
    study.write("study.manifest.md", "Something else was promised.\n");
    study.check(&[], DONE).has("warn lock", "manifest was edited");

    study.run(&[], DONE);
    campaign["budget"]["cap_usd"] = json!(60);
    study.save(&campaign);
    study.check(&[], CHECK_FAILED).has("fail lock", "differs from its run: budget.cap_usd");
    study.holdpoint(&["amend", "study.yaml", "--reason", "more room"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.check(&[], DONE).has("ok lock", "1 amendment");
}

#[test]
fn doubts_warn_and_never_shut_the_gate() {
    let study = Study::new();
    let cases: [(&str, Value, &str, &str); 13] = [
        ("/models/writer", json!({"price": {"input": 0.000003, "output": 0.000015}}), "price writer", "per token"),
        ("/models/writer", json!({"price": {"input": 15, "output": 3}}), "price writer", "swapped"),
        ("/models/writer/price", json!({"checked": "2020-01-01"}), "price writer", "90 days"),
        ("/models/writer", json!({"context": 105}), "window writer", "context of 105"),
        ("/models/writer", json!({"rpd": 4}), "quota writer", "10 calls at 4 a day take 3 days"),
        ("/models/judge", json!({"id": "writer"}), "family g by judge", "in A"),
        ("/rubrics/right", json!({"prompt": "Is Writer's {{ answer }} right?"}), "blind g", "names writer"),
        ("/budget", json!({"cap_usd": 0.001}), "budget campaign", "cannot fit"),
        ("/budget", json!({"halt_usd": 0.01}), "budget campaign", "halt_usd has"),
        ("/budget", json!({"output_tokens": 1999}), "budget campaign", "1,999 left for 2,000"),
        ("/phases/0", json!({"budget": {"attempts": 19}}), "budget phase main", "19 left for 20"),
        ("/phases/0", json!({"monitors": {"phase_time": {"halt": "> 1ms"}}}), "budget time", "phase_time"),
        ("/models/writer", json!({"provider": "openai", "id": "gpt-5", "params": {"stop": "."}}), "params", "`stop`"),
    ];
    for (place, change, item, words) in cases {
        let mut campaign = study.campaign(10);
        campaign.pointer_mut(place).unwrap().as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        study.save(&campaign);
        let checked = study.check(&["--simulate"], DONE);
        checked.has(&format!("warn {item}"), words);
        assert_eq!(checked.0.iter().filter(|item| item.status == CheckStatus::Warn).count(), 2, "{item}");
    }
}

#[test]
fn a_baseline_at_the_ceiling_is_shown_at_the_next_gate() {
    let study = Study::new();
    let mut campaign = study.campaign(4);
    campaign["arms"]["B"] = json!({"model": "writer", "prompt": "Think. {{ item.question }}"});
    campaign["hypotheses"] = json!({"H": {"delta": ["B", "A"], "by": "g", "pass": ">= 0.3"}});
    let lift = json!({"id": "lift", "dataset": "items", "arms": ["A", "B"], "graders": ["g"], "hypotheses": ["H"]});
    campaign["phases"].as_array_mut().unwrap().push(lift);
    study.save(&campaign);
    study.run(&[], WAITING);
    study.check(&[], DONE).has("warn headroom H", "A has scored 1 of 1 (n = 4)");
}

#[test]
fn a_context_part_that_never_fires_fails() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    let rule = |name, pattern| json!({"name": name, "pattern": pattern, "note": "Double it."});
    campaign["contexts"] = json!({"help": {"query": "{{ item.id }}", "rules": [rule("one", "q1"), rule("none", "z")]}});
    campaign["arms"]["A"]["prompt"] = json!("{{ context.help }} {{ item.question }}");
    study.save(&campaign);
    study
        .check(&[], CHECK_FAILED)
        .has("ok context help rule one", "1 of 3")
        .has("fail context help rule none", "0 of 3");
}

#[cfg(unix)]
#[test]
fn a_check_decides_by_its_exit_and_its_output_is_no_part_of_the_phrase() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["checks"] = json!([{"name": "index", "command": ["sh", "-c", "cat ready.txt && echo process $$"]}]);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.check(&["--trust"], CHECK_FAILED).has("fail command index", "ready.txt");
    study.write("ready.txt", "");
    study.check(&[], DONE).has("ok command index", "process");
    let phrases = [(); 2].map(|()| (study.run(&[], WAITING).code, study.status()["gate"]["phrase"].clone()));
    assert!(phrases[0].1.is_string() && phrases[0] == phrases[1]);
}

#[test]
#[cfg(unix)]
fn the_limit_on_open_files_is_raised_or_else_keeps_the_gate_shut() {
    let study = Study::answering(|_| Some(verdict("correct").after_ms(300)));
    let mut campaign = study.campaign(150);
    ["writer", "judge"].into_iter().for_each(|model| campaign["models"][model]["concurrency"] = json!(150));
    study.save(&campaign);
    let run_under = |limit: &str| {
        let script = format!("ulimit {limit} 100 && exec \"$0\" run study.yaml");
        study.command("sh", &["-c", &script, BINARY]).output().unwrap()
    };
    let refused = run_under("-n");
    assert_eq!((refused.status.code(), study.provider.requests()), (Some(CHECK_FAILED), 0));
    assert!(String::from_utf8_lossy(&refused.stdout).contains("364 open files, and the system allows 100"));
    assert_eq!(run_under("-Sn").status.code(), Some(DONE));
    assert_eq!(study.status()["spend"]["attempts"], 300);
}
