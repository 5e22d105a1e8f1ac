//! `freeze`: the lock, its manifest, and registrations that supersede others.

use holdpoint::digest::Digest;
use serde_json::{Value, json};

use crate::rig::*;

fn freeze(study: &Study, flags: &[&str], expected: i32) -> String {
    study.holdpoint(&[&["freeze", "study.yaml"], flags].concat(), expected).said
}

fn frozen(study: &Study) -> [String; 2] {
    ["study.lock.json", "study.manifest.md"].map(|name| study.read(name))
}

#[test]
fn the_lock_and_the_manifest_name_each_other_and_are_the_same_each_time() {
    let mut study = Study::new();
    study.env.remove("TEST_KEY");
    study.save(&study.campaign(3));
    freeze(&study, &[], DONE);
    let [lock, manifest] = frozen(&study);
    let (body, last_line) = manifest.split_at(manifest.trim_end().rfind('\n').unwrap() + 1);
    assert!(last_line.contains(&Digest::of(&lock).to_string()) && lock.contains(&Digest::of(body).to_string()));
    assert!(lock.contains(&Digest::of(study.read("items.jsonl")).to_string()));

    study.write("study.manifest.md", manifest.replace("$50.00", "$5.00"));
    assert!(freeze(&study, &[], DONE).contains("edited or lost"));
    assert_eq!(study.read("study.manifest.md"), manifest);
    study.commit(".");
    freeze(&study, &["--replace"], DONE);
    assert_eq!((frozen(&study), study.provider.requests()), ([lock, manifest], 0));
}

#[test]
fn a_different_lock_is_replaced_only_on_request() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    study.save(&campaign);
    freeze(&study, &[], DONE);
    let before = frozen(&study);

    campaign["models"]["judge"]["price"]["output"] = json!(16.5);
    campaign["phases"][0]["monitors"] = json!({"empty_streak": "off"});
    study.save(&campaign);
    study.write_lines("items.jsonl", &items(4));
    let said = freeze(&study, &[], CHECK_FAILED);
    for change in [
        "models.judge.price.output: 15 -> 16.5",
        "phases.main.monitors.empty_streak: removed, was {halt: >= 5}",
        "items.jsonl: sha256",
        "datasets.items selection: 3 items",
    ] {
        assert!(said.contains(change), "{said}");
    }
    assert_eq!(frozen(&study), before);

    freeze(&study, &["--replace"], DONE);
    study.run(&[], DONE);
    study.write("study.lock.json", &before[0][..200]);
    assert!(freeze(&study, &[], BAD_INPUT).contains("not a whole lock file"));
}

#[test]
fn the_manifest_reads_without_the_campaign_file() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/campaigns/complete/complete.yaml");
    let campaign = holdpoint::campaign::Campaign::load(path.as_ref()).unwrap();
    let datasets = campaign.datasets.iter().map(|(name, items)| (name.clone(), items.selection())).collect();
    let registration =
        holdpoint::stored::Registration { spec: campaign.spec, files: campaign.pins, datasets, ..Default::default() };
    let lock = holdpoint::stored::Lock::draft(registration, Default::default());
    insta::assert_snapshot!(holdpoint::report::manifest(&lock));
}

#[test]
fn a_successor_records_its_ancestors_their_commits_and_what_changed() {
    let study = Study::new();
    let gateway = |aliases: &[(&str, &str)]| {
        let entries =
            aliases.iter().map(|(name, model)| json!({"model_name": name, "litellm_params": {"model": model}}));
        study.write("gateway.yaml", json!({"model_list": entries.collect::<Vec<_>>()}).to_string());
    };
    let mut campaign = study.campaign(2);
    let register = |campaign: &Value, name: &str| {
        study.write(&format!("{name}.yaml"), campaign.to_string());
        study.holdpoint(&["freeze", &format!("{name}.yaml")], DONE);
        Digest::of(study.read(format!("{name}.lock.json"))).to_string()
    };
    study.write_lines("old/items.jsonl", &items(2));
    let first = register(&campaign, "old/first");
    let first_commit = study.commit(".");

    gateway(&[("judge", "openai/old"), ("retired", "openai/older")]);
    campaign["models"]["judge"]["gateway"] = json!("gateway.yaml");
    campaign["supersedes"] = json!("old/first.lock.json");
    let second = register(&campaign, "second");

    gateway(&[("judge", "openai/new"), ("spare", "moonshot/spare")]);
    campaign["supersedes"] = json!("second.lock.json");
    register(&campaign, "study");
    let lock: Value = serde_json::from_str(&study.read("study.lock.json")).unwrap();
    let chain = json!([
        {"campaign": "study", "lock": "second.lock.json", "sha256": second, "anchor": null},
        {"campaign": "study", "lock": "old/first.lock.json", "sha256": first, "anchor": first_commit},
    ]);
    assert_eq!(lock["supersedes"], chain);
    let aliases = json!([
        {"path": "gateways.gateway.yaml.judge", "before": "[openai/old]", "after": "[openai/new]"},
        {"path": "gateways.gateway.yaml.retired", "before": "[openai/older]", "after": null},
        {"path": "gateways.gateway.yaml.spare", "before": null, "after": "[moonshot/spare]"},
    ]);
    assert_eq!(json!(lock["changes"].as_array().unwrap()[..3]), aliases);
    let manifest = study.read("study.manifest.md");
    assert!([&first_commit, &second, "not committed", "(dropped)"].iter().all(|fact| manifest.contains(fact)));
    assert_eq!(Digest::of(study.read("second.lock.json")).to_string(), second);

    campaign["supersedes"] = json!("./study.lock.json");
    study.save(&campaign);
    assert!(freeze(&study, &["--replace"], BAD_INPUT).contains("own lock"));
}

#[test]
fn a_campaign_frozen_while_its_run_waits_at_the_first_gate_is_anchored() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.run(&[], WAITING);
    freeze(&study, &[], DONE);
    study.run(&[], WAITING);
    let commit = study.commit(".");
    study.run(&[], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    let ([lock, manifest], ping) = (frozen(&study).map(Digest::of), study.export("ping.txt"));
    for line in [format!("lock: {lock}"), format!("manifest: {manifest}"), format!("commit of the lock: {commit}")] {
        assert!(ping.lines().any(|found| found == line), "{line}\n{ping}");
    }
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn an_argument_is_pinned_only_if_it_named_a_file_when_the_campaign_was_frozen() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["checks"] = json!([{"name": "up", "command": ["probe", "probe.cfg", "--log=probe.log"]}]);
    study.save(&campaign);
    study.write("probe.cfg", "one");
    freeze(&study, &[], DONE);
    study.write("probe.log", "written by the program");
    assert!(freeze(&study, &[], DONE).contains("Already frozen"));
    study.write("probe.cfg", "two");
    assert!(freeze(&study, &[], CHECK_FAILED).contains("probe.cfg"));
}

#[test]
fn the_manifest_marks_a_backup_of_the_candidates_family() {
    let study = Study::new();
    let mut campaign = study.campaign(2);
    campaign["models"]["spare"] = study.model("judge-backup");
    ["writer", "spare"].into_iter().for_each(|model| campaign["models"][model]["family"] = json!("one"));
    campaign["graders"]["g"]["backup"] = json!("spare");
    study.save(&campaign);
    freeze(&study, &[], DONE);
    assert!(study.read("study.manifest.md").contains("`spare` (of the same family as the candidate in"));
}
