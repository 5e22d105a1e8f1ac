//! `HOLDPOINT_LOG`.

use crate::rig::*;

#[test]
fn the_log_follows_each_call_and_holds_no_key_prompt_or_reply() {
    let mut study = Study::new();
    study.save(&study.campaign(3));
    study.env.insert("HOLDPOINT_LOG".to_owned(), "trace".to_owned());
    let ran = study.run(&[], DONE);
    let log = ran.said.strip_prefix(&ran.stdout).unwrap();
    assert_eq!(["sending a call", "call settled"].map(|line| log.matches(line).count()), [6, 6], "{log}");
    assert!(log.lines().all(|line| line.contains(" holdpoint::")), "{log}");
    assert!([KEY, "[q1]", "correct", "127.0.0.1"].iter().all(|private| !log.contains(private)), "{log}");
}

#[test]
fn without_the_variable_nothing_is_logged_and_an_unknown_level_is_refused() {
    let mut study = Study::new();
    study.save(&study.campaign(1));
    assert!(!study.run(&[], DONE).said.contains("holdpoint::"));
    study.env.insert("HOLDPOINT_LOG".to_owned(), "loud".to_owned());
    assert!(study.holdpoint(&["status", "study.yaml"], BAD_INPUT).said.contains("HOLDPOINT_LOG must be"));
}
