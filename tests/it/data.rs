//! Data files, from the disk to what a model is sent.

use serde_json::{Value, json};

use crate::rig::*;

fn with_dataset(study: &Study, dataset: Value, prompt: &str) {
    let mut campaign = study.campaign(0);
    campaign["datasets"]["items"] = dataset;
    campaign["arms"]["A"]["prompt"] = json!(prompt);
    campaign["rubrics"]["right"]["prompt"] = json!("{{ answer }}");
    study.save(&campaign);
}

fn sent(study: &Study) -> Vec<String> {
    let mut texts: Vec<_> = study.provider.asked_of("writer").into_iter().map(|asked| asked.text).collect();
    texts.sort();
    texts
}

#[test]
fn a_spreadsheet_export_reaches_the_model_exactly() {
    let study = Study::new();
    study.write("q.csv", b"March;;\r\n;;\r\nID; Full Question ;Topic\r\n007;\"O\xf9;\r\n{{ 1 + 1 }}\";a\r\n");
    with_dataset(
        &study,
        json!({"file": "q.csv", "encoding": "windows-1252"}),
        "{{ item['full question'] }} {{ item.topic }}\n",
    );
    study.run(&[], DONE);
    assert_eq!((sent(&study), study.column("/item")), (vec!["Où;\n{{ 1 + 1 }} a\n".into()], vec![json!("007")]));
}

#[test]
fn a_workbook_is_read_as_it_looks() {
    let study = Study::new();
    study.write("q.xlsx", include_bytes!("../fixtures/items.xlsx"));
    with_dataset(&study, json!({"file": "q.xlsx", "group": "topic"}), "{{ item.id }} {{ item.reference }}");
    study.run(&[], DONE);
    assert_eq!(sent(&study), ["007 0.3", "008 7%", "009 2024-02-29", "010 TRUE"]);
}

#[test]
fn notes_after_the_marker_reach_no_model_and_a_missing_marker_stops_everything() {
    let study = Study::new();
    study.write("tasks/one.md", "First.\r\n## End\r\nThe answer.");
    study.write("tasks/.one.md", "An editor's copy.");
    study.write("tasks/two.md", "Second.\n## end\nThe answer.");
    with_dataset(&study, json!({"file": "tasks/*.md", "cut_at": "## End"}), "{{ item.id }}: {{ item.text }}");
    assert!(study.run(&[], BAD_INPUT).said.contains("tasks/two.md: the `cut_at` marker"));
    study.write("tasks/two.md", "Second.\n## End\nThe answer.");
    study.run(&[], DONE);
    assert_eq!(sent(&study), ["one: First.\n", "two: Second.\n"]);
}

#[test]
fn a_selection_is_the_one_that_its_definition_gives() {
    let study = Study::new();
    with_dataset(&study, json!({"file": "items.jsonl", "select": {"n": 3, "seed": 42}}), "{{ item.id }}");
    study.write_lines("items.jsonl", &items(20));
    // Worked out apart from this program, from the definition in docs/data.md.
    let plan: Value = serde_json::from_str(&study.holdpoint(&["plan", "study.yaml", "--json"], DONE).stdout).unwrap();
    assert_eq!(
        plan["datasets"]["items"]["selection_sha256"],
        "bb3d4a72526cbe51e5ef7258ba0894fee22e0359376f9a1d19b946c15802cedb"
    );
    study.run(&[], DONE);
    assert_eq!(study.column("/item"), ["q6", "q1", "q5"]);
}

#[test]
fn a_fault_in_the_last_row_is_refused_before_anything_is_sent_or_written() {
    let study = Study::new();
    let (huge, wide) = ("x".repeat(17 << 20), format!("{{\"id\":2,\"q\":[{}0]}}", "0,".repeat(1_000_000)));
    for (file, first, last, said) in [
        ("q.csv", "id,q\n1,a", "2,hello, world", "q.csv:3: the row has 3 cells"),
        ("q.csv", "id,q\n1,a", &",".repeat(20_000), "q.csv:3: there are more than 16384 columns"),
        ("q.jsonl", r#"{"id":1,"q":"a"}"#, r#"{"id":2}"#, "(q.jsonl:2), `item.q` has no value"),
        ("q.jsonl", r#"{"id":1,"q":"a"}"#, &huge, "q.jsonl:2: a row is larger than 16 MB"),
        ("q.jsonl", r#"{"id":1,"q":"a"}"#, &wide, "q.jsonl:2: a row has more than 1,000,000"),
    ] {
        study.write(file, format!("{first}\n{last}\n"));
        with_dataset(&study, json!({"file": file}), "{{ item.q }}");
        let ran = study.run(&[], BAD_INPUT);
        assert!(ran.said.contains(said), "{}", ran.said);
    }
    assert_eq!((study.provider.requests(), study.folder.join("runs").exists()), (0, false));
}

#[test]
fn printing_an_endless_list_counts_as_work() {
    let study = Study::new();
    study.write("q.csv", "q\na\n");
    with_dataset(&study, json!({"file": "q.csv"}), "{{ [1] * 99999999 }}");
    assert!(study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said.contains("2,000,000 steps"));
}

#[test]
fn a_column_of_several_references_matches_any_and_an_object_is_refused() {
    let study = Study::new();
    let row = |said: &str, known: Value| json!({"said": said, "known": known});
    let cities = json!(["Paris", "City of Paris"]);
    let rows = [row("City of Paris", cities.clone()), row("Lyon", cities), row("[\"a\"]", json!("[\"a\"]"))];
    study.write_lines("items.jsonl", &rows);
    let kinds = ["equals", "contains", "f1"];
    let graders = Value::from_iter(kinds.map(|kind| (kind, json!({"check": kind, "value": "{{ item.known }}"}))));
    study.save(&json!({
        "holdpoint": 1, "id": "study", "budget": {"cap_usd": 1}, "datasets": {"items": {"file": "items.jsonl"}},
        "arms": {"A": {"column": "said"}}, "graders": graders,
        "phases": [{"id": "main", "gate": "none", "dataset": "items", "arms": ["A"], "graders": kinds}],
    }));
    study.run(&[], DONE);
    assert_eq!(study.column("/grades/f1/label")[..2], ["pass", "fail"]);
    for kind in ["equals", "contains"] {
        assert_eq!(study.column(&format!("/grades/{kind}/label")), ["pass", "fail", "pass"], "{kind}");
    }
    for (known, cause) in [(json!({"text": ["Paris"]}), "name the part that is meant"), (json!([]), "is empty")] {
        study.write_lines("items.jsonl", &[row("Paris", known)]);
        assert!(study.run(&["--new"], BAD_INPUT).said.contains(cause));
    }
}
