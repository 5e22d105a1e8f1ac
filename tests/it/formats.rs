//! A lock and a run folder of each released format must open, whole, in every later version.

use std::fs;
use std::path::{Path, PathBuf};

use holdpoint::digest::Digest;
use holdpoint::journal::FORMAT;
use holdpoint::report::PROGRAM;

use crate::rig::*;

const JOURNAL: &str = "runs/study.simulated/journal.sqlite";

/// The campaign and its lock, and where they came from.
fn copy_of(format: u32) -> (Study, PathBuf) {
    let study = Study::new();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/formats/{format}"));
    for name in ["study.yaml", "items.csv", "study.lock.json", "study.manifest.md"] {
        study.write(name, fs::read(fixture.join(name)).unwrap());
    }
    (study, fixture)
}

#[test]
fn a_run_and_a_lock_of_each_released_format_verify_and_go_on() {
    for format in 1..=FORMAT {
        let (study, fixture) = copy_of(format);
        let lock = study.holdpoint(&["check", "study.yaml", "--simulate"], DONE).said;
        assert!(lock.lines().any(|line| line.contains("lock") && line.contains("ok")), "{lock}");

        study.write(JOURNAL, fs::read(fixture.join("journal.sqlite")).unwrap());
        study.holdpoint(&["export", "runs/study.simulated"], DONE);
        study.holdpoint(&["verify", "runs/study.simulated"], DONE);
        let results = study.read("runs/study.simulated/exports/results.jsonl");
        let recorded = fs::read_to_string(fixture.join("results.jsonl")).unwrap();
        let rows = |text: &str| -> Vec<serde_json::Value> { text.lines().map(|line| line.parse().unwrap()).collect() };
        assert_eq!(rows(&results).len(), rows(&recorded).len());
        for (now, then) in rows(&results).iter().zip(rows(&recorded)) {
            for field in ["/item", "/arm", "/status", "/answer", "/grades/both/label", "/grades/styled/score"] {
                assert_eq!(now.pointer(field), then.pointer(field), "format {format}");
            }
        }

        study.run(&["--simulate"], WAITING);
        assert_eq!(study.ratify(&["--simulate"]), DONE);
        assert!(study.run(&["--simulate"], DONE).said.contains("main: PASS"));
        study.holdpoint(&["verify", "runs/study.simulated"], DONE);
    }
}

#[test]
fn steps_that_an_earlier_version_made_otherwise_are_redone_by_amendment_and_never_mixed_in() {
    let (study, fixture) = copy_of(1);
    study.write(JOURNAL, fs::read(fixture.join("journal.sqlite")).unwrap());
    let rekey = "DROP TRIGGER no_update;
        UPDATE events SET event = json_set(event, '$.step_ended.key', hex(zeroblob(32)))
        WHERE seq = (SELECT max(seq) FROM events WHERE event ->> '$.step_ended.end.status' = 'ok')";
    rusqlite::Connection::open(study.folder.join(JOURNAL)).unwrap().execute_batch(rekey).unwrap();
    assert!(study.run(&["--simulate"], CHECK_FAILED).said.contains("holdpoint 0.1.0 made steps of this run"));

    study.write("study.yaml", study.read("study.yaml").replace("cap_usd: 5,", "cap_usd: 6,"));
    study.holdpoint(&["amend", "study.yaml", "--simulate", "--reason", "a new version"], WAITING);
    assert_eq!(study.ratify(&["--simulate"]), DONE);
    study.run(&["--simulate"], WAITING);
}

#[test]
fn exports_are_not_faulted_merely_for_naming_another_version() {
    let study = Study::new();
    study.save(&study.campaign(2));
    study.run(&[], DONE);
    let page = study.export("report.html");
    let (older, hash) = (page.replacen(PROGRAM, "holdpoint 0.0.1", 1), |text: &str| Digest::of(text).to_string());
    let receipt = study.export("receipt.json").replace(PROGRAM, "holdpoint 0.0.1").replace(&hash(&page), &hash(&older));
    study.write("runs/study/exports/report.html", older);
    study.write("runs/study/exports/receipt.json", receipt);
    assert!(study.holdpoint(&["verify", "study.yaml"], DONE).said.contains("holdpoint 0.0.1 wrote part"));
}
