//! `verify` on a moved run folder, against each kind of tampering.

use std::fs;

use holdpoint::digest::{Digest, Hasher};
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use ssh_key::PrivateKey;
use ssh_key::private::Ed25519Keypair;

use crate::rig::*;

fn approver(seed: u8) -> PrivateKey {
    Ed25519Keypair::from_seed(&[seed; 32]).into()
}

/// A finished run with a signed gate and a FAIL, in `moved/`, with its campaign and data gone.
fn moved_run() -> Study {
    let study = Study::answering(|asked| (asked.model == "judge" && asked.nth == 2).then(|| verdict("incorrect")));
    let mut campaign = study.campaign(3);
    approver(1).write_openssh_file(study.folder.join("key"), Default::default()).unwrap();
    campaign["ratifiers"] = json!([approver(1).public_key().to_openssh().unwrap()]);
    campaign["graders"]["match"] = json!({"check": "contains", "value": "{{ item.reference }}"});
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
    campaign["phases"] =
        json!([{"id": "main", "dataset": "items", "arms": ["A"], "graders": ["g", "match"], "hypotheses": ["H"]}]);
    study.save(&campaign);
    study.run(&[], WAITING);
    assert_eq!(study.ratify(&["--key", "key"]), DONE);
    study.run(&[], NOT_PASSED);
    fs::rename(study.folder.join("runs/study"), study.folder.join("moved")).unwrap();
    ["study.yaml", "items.jsonl"].iter().for_each(|name| fs::remove_file(study.folder.join(name)).unwrap());
    study
}

fn published_head(study: &Study) -> String {
    study.read("moved/exports/memo.md").trim_end().rsplit('`').nth(1).unwrap().to_owned()
}

/// A copy of the moved run's journal in `forged/`, without exports and with nothing to stop an edit.
fn forgeable(study: &Study) -> Connection {
    let _ = fs::remove_dir_all(study.folder.join("forged"));
    study.write("forged/journal.sqlite", fs::read(study.folder.join("moved/journal.sqlite")).unwrap());
    let journal = Connection::open(study.folder.join("forged/journal.sqlite")).unwrap();
    journal
        .execute_batch("PRAGMA synchronous = OFF; DROP TRIGGER blocks_no_update; DROP TRIGGER blocks_no_delete")
        .unwrap();
    journal
}

/// Edits the rows and gives them a sound chain, by the rule in the manual. They go in the table that has a row for each.
fn forge(study: &Study, edit: impl FnOnce(&mut Vec<JournalRow>)) {
    let journal = forgeable(study);
    let mut rows = journal_rows(&study.folder.join("moved"));
    edit(&mut rows);
    journal.execute("DELETE FROM blocks", []).unwrap();
    let mut head = Digest::default();
    for (JournalRow { at_ms, event, payload }, seq) in rows.iter().zip(1i64..) {
        let mut hasher = Hasher::default();
        head = hasher
            .field(head.0)
            .field(seq.to_be_bytes())
            .field(at_ms.to_be_bytes())
            .field(event)
            .field(payload)
            .finish();
        journal
            .execute("INSERT INTO events VALUES (?, ?, ?, ?, ?)", params![seq, at_ms, event, head.0, payload])
            .unwrap();
    }
}

fn is_kind(row: &JournalRow, kind: &str) -> bool {
    row.event.starts_with(&format!("{{\"{kind}\""))
}

/// In the first event of that kind that has it, in its JSON or else in its payload.
fn replace(rows: &mut [JournalRow], kind: &str, from: &str, to: &str) {
    let text = |row: &JournalRow| String::from_utf8(row.payload.clone()).unwrap();
    let row = rows.iter_mut().find(|row| is_kind(row, kind) && (row.event.contains(from) || text(row).contains(from)));
    match row.unwrap_or_else(|| panic!("no {kind} holds {from}")) {
        row if row.event.contains(from) => row.event = row.event.replace(from, to),
        row => row.payload = text(row).replace(from, to).into_bytes(),
    }
}

fn set(rows: &mut [JournalRow], kind: &str, pointer: &str, value: impl FnOnce(&Value) -> Value) {
    let row = rows.iter_mut().find(|row| is_kind(row, kind)).unwrap();
    let mut event: Value = serde_json::from_str(&row.event).unwrap();
    let changed = value(&event[kind]);
    *event[kind].pointer_mut(pointer).unwrap() = changed;
    row.event = event.to_string();
}

#[track_caller]
fn finds(study: &Study, folder: &str, fault: &str) {
    let said = study.holdpoint(&["verify", folder], CHECK_FAILED).said;
    assert!(said.contains(fault), "`{fault}` is not in\n{said}");
}

#[test]
fn an_honest_run_verifies_from_its_folder_alone() {
    let study = moved_run();
    let said = study.holdpoint(&["verify", "moved", "--head", &published_head(&study)[..16].to_uppercase()], DONE).said;
    for part in ["6 checked", "9 recomputed", "1 ratified, 1 with a signature", "8 files", "nothing up to that head"] {
        assert!(said.contains(part), "`{part}` is not in\n{said}");
    }
    assert_eq!(study.provider.requests(), 6);
    study.holdpoint(&["verify", "moved", "--head", "abc"], BAD_INPUT);
    study.holdpoint(&["verify", "."], BAD_INPUT);
}

#[test]
fn an_edit_to_any_export_is_named() {
    let study = moved_run();
    study.holdpoint(&["export", "moved", "--junit"], DONE);
    let names = "memo.md memo-main.md ping.txt report.md report.html summary.json results.jsonl receipt.json results.csv \
                 calls.jsonl junit.xml prompts/items/A/answers.md inputs/registered/files/study.yaml";
    let paths: Vec<_> = names.split(' ').map(|name| format!("moved/exports/{name}")).collect();
    paths.iter().for_each(|path| study.write(path, study.read(path) + " "));
    let said = study.holdpoint(&["verify", "moved"], CHECK_FAILED).said;
    assert!(names.split(' ').all(|name| said.contains(&format!("exports/{name} is not"))), "{said}");

    study.holdpoint(&["export", "moved"], DONE);
    fs::remove_file(study.folder.join("moved/exports/calls.jsonl")).unwrap();
    study.write("moved/exports/memo-extra.md", "PASS");
    assert!(study.holdpoint(&["verify", "moved"], DONE).said.contains("not checked: memo-extra.md"));
    for name in ["results.jsonl", "receipt.json"] {
        fs::remove_file(study.folder.join("moved/exports").join(name)).unwrap();
        finds(&study, "moved", name);
    }
}

#[test]
fn a_killed_export_that_cannot_be_finished_is_checked_where_it_waits() {
    let study = moved_run();
    study.holdpoint(&["export", "moved"], DONE);
    for name in ["memo.md", "calls.jsonl", "receipt.json"] {
        study.write(&format!("moved/exports/.complete/{name}"), study.read(format!("moved/exports/{name}")));
        study.write(&format!("moved/exports/{name}"), "of an earlier export");
    }
    // As in a read-only folder, the lock cannot be opened.
    fs::remove_file(study.folder.join("moved/export.lock")).unwrap();
    fs::create_dir(study.folder.join("moved/export.lock")).unwrap();
    assert!(study.holdpoint(&["verify", "moved"], DONE).said.contains("An export was cut off"));
    study.write("moved/exports/.complete/memo.md", "PASS");
    finds(&study, "moved", "memo.md");
}

#[test]
fn an_edit_to_the_journal_breaks_its_chain() {
    let study = moved_run();
    let edits = [
        (
            "UPDATE blocks SET hash = zeroblob(32) WHERE last = (SELECT max(last) FROM blocks)",
            "does not match its hash",
        ),
        ("UPDATE blocks SET payloads = x'00'", "cannot be read"),
        ("DELETE FROM blocks WHERE last = (SELECT min(last) FROM blocks)", "event 1 is missing"),
        ("UPDATE summary SET json = replace(json, 'FAIL', 'PASS')", "stored summary"),
        ("DROP TABLE blocks", "cannot be read"),
    ];
    for (sql, fault) in edits {
        forgeable(&study).execute_batch(sql).unwrap();
        finds(&study, "forged", fault);
    }
    let edits_of_rows = [
        ("UPDATE events SET event = replace(event, 'FAIL', 'PASS')", "does not match its hash"),
        ("UPDATE events SET payload = x'00' WHERE seq = 12", "event 12 does not match its hash"),
        ("UPDATE events SET at_ms = at_ms - 1 WHERE seq = 3", "event 3 does not match its hash"),
        ("DELETE FROM events WHERE seq = 9", "event 9 is missing"),
    ];
    for (sql, fault) in edits_of_rows {
        forge(&study, |_| {});
        let journal = Connection::open(study.folder.join("forged/journal.sqlite")).unwrap();
        journal.execute_batch(&format!("DROP TRIGGER no_update; DROP TRIGGER no_delete; {sql}")).unwrap();
        finds(&study, "forged", fault);
    }
    study.write("forged/journal.sqlite", "not a database, but long enough to be taken for one");
    finds(&study, "forged", "in the journal");
}

#[test]
fn a_forgery_with_a_sound_chain_must_still_agree_with_itself() {
    let study = moved_run();
    let swaps = [
        ("phase_ended", "FAIL", "PASS", "that its grades do not give"),
        ("step_ended", r#""score":"0","label":"incorrect""#, r#""score":"1","label":"correct""#, "records as the g of"),
        ("step_ended", r#""score":"0","label":"fail""#, r#""score":"1","label":"pass""#, "records as the match of"),
        ("step_ended", "usual number", "right number", "records as the answer of"),
        ("step_ended", r#""heard":[1]"#, r#""heard":[2]"#, "a call that is not its own"),
        ("settled", "incorrect", "correct", "records as the g of"),
        (
            "settled",
            r#""completion_tokens":40"#,
            r#""completion_tokens":4"#,
            "a charge that its raw reply does not give",
        ),
        ("held", r#""max_tokens":100"#, r#""max_tokens":900"#, "holds fewer tokens"),
        ("held", r#"{"model":"writer""#, r#"{"model":"other""#, "another model"),
        ("archived", ">= 0.9", ">= 0.5", "a copy of study.yaml"),
        ("registered", ">= 0.9", ">= 0.5", "evidence of another campaign"),
        ("registered", r#""graders":["g""#, r#""graders":["h""#, "names what it does not declare"),
        ("registered", r#""hypotheses":["H"]"#, r#""hypotheses":["I"]"#, "names what it does not declare"),
        ("registered", r#""model":"judge""#, r#""model":"nobody""#, "names what it does not declare"),
        ("gate_opened", r#""calls":6"#, r#""calls":5"#, "evidence does not match its hash"),
    ];
    for (kind, from, to, fault) in swaps {
        forge(&study, |rows| replace(rows, kind, from, to));
        finds(&study, "forged", fault);
    }

    approver(2).write_openssh_file(study.folder.join("other-key"), Default::default()).unwrap();
    let signed_by_another = |decision: &Value| {
        let gate = decision["gate"].as_str().unwrap().parse().unwrap();
        holdpoint::campaign::signature::sign(&study.folder.join("other-key"), &gate).unwrap().into()
    };
    type Edit<'a> = &'a dyn Fn(&mut Vec<JournalRow>);
    let edits: [(Edit, _); 7] = [
        (&|rows| set(rows, "held", "/usd", |_| json!("0.000001")), "that the registered price does not give"),
        (&|rows| set(rows, "held", "/usd", |_| json!("51")), "a hold past a cap"),
        (&|rows| set(rows, "ratified", "/signature", |_| Value::Null), "lacks a signature"),
        (&|rows| set(rows, "ratified", "/signature", signed_by_another), "bad signature"),
        (&|rows| rows.retain(|row| !is_kind(row, "ratified")), "gate was not ratified"),
        (&|rows| rows.retain(|row| !is_kind(row, "held")), "no open hold"),
        (
            &|rows| rows.retain(|row| !(is_kind(row, "step_ended") && row.event.contains("incorrect"))),
            "steps left to run",
        ),
    ];
    for (edit, fault) in edits {
        forge(&study, edit);
        finds(&study, "forged", fault);
    }
}

#[test]
fn only_a_published_head_or_the_exports_show_a_journal_that_was_rewritten_whole() {
    let study = moved_run();
    let head = published_head(&study);
    forge(&study, |_| {});
    study.holdpoint(&["verify", "forged", "--head", &head], DONE);

    forge(&study, |rows| rows.iter_mut().for_each(|row| row.at_ms -= 86_400_000));
    study.holdpoint(&["verify", "forged"], DONE);
    assert!(study.holdpoint(&["verify", "forged", "--head", &head], CHECK_FAILED).said.contains("never had the head"));

    forge(&study, |rows| drop(rows.pop()));
    study.write("forged/exports/receipt.json", study.read("moved/exports/receipt.json"));
    finds(&study, "forged", "which this journal does not have");
}

#[test]
fn a_run_verifies_while_it_is_going_and_after_a_crash() {
    let study =
        Study::answering(|asked| (asked.model == "judge" && asked.nth == 1).then(|| Answer::usual().after_ms(60_000)));
    study.save(&study.campaign(1));
    let running = study.start(&[]);
    until("the judge's call", || study.provider.requests() == 2);
    study.holdpoint(&["export", "study.yaml"], DONE);
    let earlier = study.export("memo.md");
    assert!(earlier.contains("no verdict yet") && earlier.contains("Calls in flight hold"), "{earlier}");
    study.holdpoint(&["verify", "study.yaml"], DONE);
    drop(running);

    fs::rename(study.folder.join("runs/study/exports"), study.folder.join("earlier")).unwrap();
    study.run(&[], DONE);
    assert!(study.export("memo.md").contains("may not have been billed"));
    fs::remove_dir_all(study.folder.join("runs/study/exports")).unwrap();
    fs::rename(study.folder.join("earlier"), study.folder.join("runs/study/exports")).unwrap();
    let head = earlier.trim_end().rsplit('`').nth(1).unwrap();
    assert!(study.holdpoint(&["verify", "study.yaml", "--head", head], DONE).said.contains("before the latest"));
}

#[test]
fn an_amendments_record_of_registered_verdicts_is_worked_out_again() {
    let study = Study::answering(|asked| (asked.model == "judge").then(|| verdict("incorrect")));
    let mut campaign = study.campaign(3);
    campaign["hypotheses"] = json!({"H": {"mean": "A", "by": "g", "pass": ">= 0.9"}});
    study.save(&campaign);
    study.run(&[], NOT_PASSED);
    campaign["hypotheses"]["H"]["pass"] = json!(">= 0.5");
    study.save(&campaign);
    study.holdpoint(&["amend", "study.yaml", "--reason", "a test"], WAITING);
    fs::rename(study.folder.join("runs/study"), study.folder.join("moved")).unwrap();
    study.holdpoint(&["verify", "moved"], DONE);

    forge(&study, |rows| {
        let proposal = rows.iter_mut().rfind(|row| row.event.contains("as_registered")).unwrap();
        proposal.event = proposal.event.replace(r#""verdict":"FAIL""#, r#""verdict":"PASS""#);
    });
    let said = study.holdpoint(&["verify", "forged"], CHECK_FAILED).said;
    assert!(said.contains("registered verdicts that its grades do not give"), "{said}");
}
