//! A lock and a run folder of each released format must open, whole, in every later version.

use std::fs;
use std::path::{Path, PathBuf};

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
    for format in 1..=2 {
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
