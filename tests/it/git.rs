//! HEAD, a clean tree, and drift while a phase runs.

use serde_json::{Value, json};

use crate::rig::*;

fn with_git(study: &Study, count: usize, git: Value) -> Value {
    let mut campaign = study.campaign(count);
    campaign["git"] = git;
    study.save(&campaign);
    campaign
}

#[test]
fn a_descendant_may_differ_only_in_the_campaign_and_what_it_allows() {
    let study = Study::new();
    study.write("notes/runner.ts", "one");
    let head = study.commit("..");
    let mut campaign = with_git(&study, 1, json!({"head": head[..7], "clean": true, "allow": ["notes", "../*.md"]}));
    campaign["frozen"] = json!(["notes/runner.ts"]);
    study.save(&campaign);
    study.check(&[], CHECK_FAILED).has("ok git_head", "requires").has("fail git_clean", "study/items.jsonl");
    ["notes/deep/a.txt", "../README.md", "runs/old/exports/memo.md"].iter().for_each(|name| study.write(name, "text"));
    let registered = study.commit("..");
    study.check(&[], DONE).has("ok git_head", "only where it may");

    for name in ["other.ts", "notes/runner.ts", "../docs/guide.md"] {
        study.write(name, "two");
        study.commit("..");
        study.check(&[], CHECK_FAILED).has("fail git_head", name.trim_start_matches("../"));
        study.check(&["--simulate"], DONE).has("warn git_head", "differs");
        study.git(&["reset", "-q", "--hard", &registered]);
    }
    study.git(&["checkout", "-q", "--orphan", "unrelated"]);
    study.commit("..");
    study.check(&[], CHECK_FAILED).has("fail git_head", "does not descend");
}

#[test]
fn runs_and_a_file_of_keys_never_dirty_the_tree() {
    let study = Study::new();
    with_git(&study, 1, json!({"clean": true}));
    study.check(&[], CHECK_FAILED).has("fail git_head", "no git repository");
    study.commit(".");
    study.write(".env", "OTHER=1\n");
    study.run(&["--dir", "elsewhere"], DONE);
    std::fs::remove_file(study.folder.join("elsewhere/.gitignore")).unwrap();
    study.run(&[], DONE);
    study.check(&[], DONE).has("ok git_clean", "clean");
}

#[test]
fn each_repository_is_checked_and_an_unpinned_head_is_still_recorded() {
    let study = Study::new();
    study.write("../agent/main.py", "one");
    let head = study.commit("../agent");
    with_git(&study, 1, json!([{"repo": "../agent", "head": head, "clean": true}]));
    let own = study.commit(".");
    study.check(&[], DONE).has("ok git_head .:", &own[..10]).has("ok git_head ../agent", &head[..10]);
    study.write("../agent/main.py", "two");
    study.check(&[], CHECK_FAILED).has("fail git_clean ../agent", "main.py");
    with_git(&study, 1, json!([{"repo": "../agent", "head": own}]));
    study.check(&[], CHECK_FAILED).has("fail git_head ../agent", "has no commit");
}

#[cfg(unix)]
#[test]
fn no_setting_of_a_repository_or_its_submodule_runs_a_program() {
    let study = Study::new();
    with_git(&study, 1, json!({"clean": true}));
    study.write(".gitmodules", "");
    let marker = study.folder.with_file_name("ran");
    let program = format!("touch '{}'; cat", marker.display());
    for repo in ["inner", "."] {
        study.write(&format!("{repo}/.gitattributes"), "*.txt filter=a=b\n");
        study.write(&format!("{repo}/a.txt"), "one");
        study.commit(repo);
    }
    for repo in ["inner", "."] {
        study.git(&["-C", repo, "config", "filter.a=b.clean", &program]);
        study.git(&["-C", repo, "config", "filter.a=b.required", "true"]);
        study.git(&["-C", repo, "config", "core.fsmonitor", &format!("touch '{}'; false", marker.display())]);
        study.write(&format!("{repo}/a.txt"), "two");
    }
    study.check(&[], CHECK_FAILED).has("fail git_clean", "a.txt, inner/a.txt");
    assert!(!marker.exists());
    study.git(&["status"]);
    assert!(marker.exists(), "plain git does run them");
}

/// Starts a slow run, and gives it once it is under way.
fn under_way(study: &Study, mut campaign: Value) -> Background {
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    let run = study.start(&[]);
    until("the first calls", || study.provider.requests() > 1);
    run
}

fn slow_study() -> Study {
    Study::answering(|_| Some(Answer::usual().after_ms(100)))
}

#[track_caller]
fn halted(study: &Study, mut run: Background, reason: &str, words: &str) {
    assert_eq!(run.exit_code(), HALTED);
    let halt = &study.status()["halt"];
    assert!(halt["reason"] == reason && halt["message"].as_str().unwrap().contains(words), "{halt}");
}

#[test]
fn a_commit_of_other_files_during_a_phase_halts_it() {
    let study = slow_study();
    let run = under_way(&study, with_git(&study, 200, json!({"head": study.commit(".")})));
    study.write("other.ts", "new");
    study.commit(".");
    halted(&study, run, "head_drifted", "in other.ts;");
}

#[test]
fn without_a_head_any_move_halts() {
    let study = slow_study();
    let before = study.commit(".");
    let run = under_way(&study, with_git(&study, 200, json!({"clean": false})));
    let after = study.commit(".");
    halted(&study, run, "head_drifted", &format!("from {} to {}", &before[..10], &after[..10]));
}

#[test]
fn an_edit_halts_where_other_line_endings_and_an_unbound_head_do_not() {
    let study = slow_study();
    study.write("runner.ts", "one");
    study.commit(".");
    let mut campaign = study.campaign(200);
    campaign["frozen"] = json!(["runner.ts"]);
    let run = under_way(&study, campaign);
    study.commit(".");
    study.write("../rows", study.read("items.jsonl").replace('\n', "\r\n"));
    std::fs::rename(study.folder.join("../rows"), study.folder.join("items.jsonl")).unwrap();
    let seen = study.provider.requests();
    until("several looks for drift", || study.provider.requests() > seen + 30);
    study.write("runner.ts", "two");
    halted(&study, run, "file_drifted", "runner.ts changed");
}

#[test]
fn an_amended_file_may_be_left_uncommitted_or_be_committed() {
    let study = Study::new();
    study.write("runner.ts", "one");
    let mut campaign = with_git(&study, 1, json!({"head": study.commit("."), "clean": true}));
    campaign["frozen"] = json!(["runner.ts"]);
    study.save(&campaign);
    study.commit(".");
    study.run(&[], DONE);

    study.write("runner.ts", "two");
    study.write_lines("items.jsonl", &items(2));
    study.holdpoint(&["amend", "study.yaml", "--reason", "a fix"], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.check(&[], DONE).has("ok git_clean", "items.jsonl, runner.ts, as amended");
    study.write("other.ts", "new");
    study.check(&[], CHECK_FAILED).has("fail git_clean", "not committed: other.ts");
    std::fs::remove_file(study.folder.join("other.ts")).unwrap();
    study.commit(".");
    study.run(&[], DONE);
    assert_eq!(study.results().len(), 2);
}

#[test]
fn a_commit_of_exports_keeps_a_phrase_good_and_any_other_changes_it() {
    let study = Study::new();
    let mut campaign = with_git(&study, 1, json!({"clean": true}));
    campaign["phases"][0]["gate"] = json!({"name": "GO"});
    study.save(&campaign);
    study.commit(".");
    study.git(&["config", "user.name", "test"]);
    study.git(&["config", "user.email", "test@example.org"]);
    let phrase = || {
        study.run(&[], WAITING);
        study.status()["gate"]["phrase"].clone()
    };
    let first = phrase();
    study.holdpoint(&["export", "study.yaml", "--commit"], DONE);
    study.holdpoint(&["export", "study.yaml", "--commit", "--junit", "--to", "out"], DONE);
    assert_eq!(phrase(), first);
    study.write("out/code.ts", "new");
    study.commit(".");
    assert_ne!(phrase(), first);

    assert_eq!(study.ratify(&[]), DONE);
    study.holdpoint(&["export", "study.yaml", "--commit"], DONE);
    study.run(&[], DONE);
}

#[test]
fn the_files_of_superseded_campaigns_do_not_count_against_the_head() {
    let study = Study::new();
    study.write("code.ts", "one");
    let mut campaign = study.campaign(1);
    campaign["git"] = json!({"head": study.commit("."), "clean": true});
    for name in ["first", "second", "study"] {
        study.write(&format!("{name}.md"), "{{ item.question }}");
        (campaign["id"], campaign["arms"]["A"]["prompt"]) = (json!(name), json!({"file": format!("{name}.md")}));
        study.write(&format!("{name}.yaml"), campaign.to_string());
        study.holdpoint(&["freeze", &format!("{name}.yaml")], DONE);
        study.commit(".");
        campaign["supersedes"] = json!(format!("{name}.lock.json"));
    }
    study.check(&[], DONE).has("ok git_head", "only where it may");

    // The commit that `git.head` names lacks the campaign, so checking it out is no remedy.
    study.write("code.ts", "two");
    study.commit(".");
    study.check(&[], CHECK_FAILED).has("fail git_head", "in code.ts").has("fail git_head", "in a new commit");
}
