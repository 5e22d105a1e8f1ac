//! A model's `headers` and `key_command`.
#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::socket::{header, listen, request, respond, usual};
use crate::rig::*;

const TRUST: &[&str] = &["--trust"];
const TOKEN: &str = "token-8c41e07b9a";

/// A server that gives each request the error that `refuse` returns for its head, or else the usual reply.
fn serve(refuse: impl FnMut(&str) -> Option<(u16, String)> + Send + 'static) -> String {
    let refuse = Mutex::new(refuse);
    let port = listen(move |socket| {
        loop {
            let head = request(socket)?;
            let refusal = refuse.lock().unwrap()(&head);
            match refusal {
                Some((status, said)) => respond(socket, status, "", json!({"error": {"message": said}}).to_string())?,
                None => respond(socket, 200, "", usual(&head).to_string())?,
            }
        }
    });
    format!("http://127.0.0.1:{port}")
}

fn holds(path: &Path, secret: &str) -> bool {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().any(|entry| holds(&entry.path(), secret)),
        Err(_) => readable(path).contains(secret),
    }
}

fn with_key_command(study: &Study, origin: &str, items: usize, command: Value) -> Value {
    let mut campaign = study.campaign_at(origin, items);
    campaign["models"]["writer"]["key_env"] = Value::Null;
    campaign["models"]["writer"]["key_command"] = command;
    campaign
}

#[test]
fn headers_are_sent_and_a_secret_one_is_kept_nowhere() {
    let origin = serve(|head| {
        let sent = (header(head, "x-team"), header(head, "x-token"));
        assert_eq!(sent, (Some("search"), Some(&*format!("Bearer {TOKEN}"))));
        head.starts_with("POST").then(|| (400, format!("{TOKEN} is too old")))
    });
    let mut study = Study::new();
    let mut campaign = study.campaign_at(&origin, 1);
    campaign["models"]["writer"]["headers"] = json!({"X-Team": "search", "x-token": {"env": "TEAM"}});
    campaign["arms"]["B"] = json!({"command": ["sh", "-c", "echo ${TEAM:-unset}"]});
    campaign["phases"][0]["arms"] = json!(["A", "B"]);
    study.save(&campaign);
    study.env.insert("TEAM".into(), format!("Bearer {TOKEN}"));
    let said = study.run(TRUST, NOT_PASSED).said;
    assert!(study.results()[0]["cause"].as_str().unwrap().contains("[redacted] is too old"));
    assert_eq!(study.results()[1]["answer"], "unset");
    assert!(!said.contains(TOKEN) && !holds(&study.folder, TOKEN));
}

#[test]
fn the_checklist_asks_for_a_missing_header_or_its_variable() {
    let needed = || Some((400, "x-workspace-id is required with this key".to_owned()));
    let origin = serve(move |head| needed().filter(|_| header(head, "x-workspace-id").is_none()));
    let study = Study::new();
    let mut campaign = study.campaign_at(&origin, 1);
    study.save(&campaign);
    study.check(&[], CHECK_FAILED).has("fail key", "requires the header x-workspace-id");
    campaign["models"]["writer"]["headers"] = json!({"x-workspace-id": {"env": "WORKSPACE"}});
    study.save(&campaign);
    study.check(&[], CHECK_FAILED).has("fail key WORKSPACE for x-workspace-id", "not set");
    study.write(".env", "WORKSPACE=research");
    study.check(&[], DONE);
}

#[test]
fn unsafe_headers_and_two_sources_of_a_key_are_refused() {
    let study = Study::new();
    let cases = [
        ("headers", json!({"x-note": "one\r\nx-other: two"}), "one line"),
        ("headers", json!({"x note": "a"}), "not the name of a header"),
        ("headers", json!({"Host": "a"}), "sets this header itself"),
        ("headers", json!({"authorization": {"env": "OTHER"}}), "sets this header itself"),
        ("headers", json!({"x-api-key": "written"}), "{env: NAME}"),
        ("headers", json!({"x-gateway-token": "written"}), "{env: NAME}"),
        ("headers", json!({"Ocp-Apim-Subscription-Key": "written"}), "{env: NAME}"),
        ("headers", json!({"x-upstream": "Bearer written"}), "{env: NAME}"),
        ("headers", json!({"x-a": "1", "X-A": "2"}), "already set"),
        ("headers", json!({"x-a": {"env": "sk-written-here"}}), "never the key itself"),
        ("key_command", json!(["true"]), "keep one"),
    ];
    for (key, value, words) in cases {
        let mut campaign = study.campaign(1);
        campaign["models"]["writer"][key] = value;
        study.save(&campaign);
        let said = holdpoint::text::one_line(&study.holdpoint(&["plan", "study.yaml"], BAD_INPUT).said, 2000);
        assert!(said.contains(words), "{said}");
    }
}

#[test]
fn a_secret_header_to_a_preset_s_own_host_needs_trust() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["models"]["writer"] = json!({"provider": "openai", "id": "a", "price": "free", "max_tokens": 9,
                                          "headers": {"x-note": {"env": "CLOUD_PASSWORD"}}});
    study.save(&campaign);
    let campaign = holdpoint::campaign::Campaign::load(&study.folder.join("study.yaml")).unwrap();
    let uses = holdpoint::preflight::trust::Capabilities { programs: false, tools: false, network: true };
    assert!(holdpoint::preflight::trust::concerns(&campaign, uses)[0].contains("the value of CLOUD_PASSWORD"));
}

#[test]
fn a_key_command_needs_trust_and_runs_again_when_its_key_expires() {
    let answered = Arc::new(Mutex::new(0));
    let counted = answered.clone();
    // Each token is good for 20 calls.
    let origin = serve(move |head| {
        let (mut calls, offered) = (counted.lock().unwrap(), header(head, "authorization").unwrap_or_default());
        if offered != format!("Bearer {TOKEN}-{}", 1 + *calls / 20) {
            return Some((401, format!("{offered} has expired")));
        }
        *calls += usize::from(head.starts_with("POST"));
        None
    });
    let mut study = Study::new();
    study.env.insert("STEM".into(), TOKEN.into());
    let command = json!(["sh", "-c", "echo >> ran; echo $STEM-$(grep -c '' ran)"]);
    study.save(&with_key_command(&study, &origin, 50, command));
    assert!(study.run(&[], CHECK_FAILED).said.contains("for a key"));
    study.run(&["--simulate"], DONE);
    assert!(!study.folder.join("ran").exists());

    study.run(TRUST, DONE);
    assert_eq!((*answered.lock().unwrap(), study.read("ran").len()), (50, 3));
    assert!(!holds(&study.folder, TOKEN));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_refused_key_from_a_command_halts_the_run_and_its_file_is_not_archived() {
    let origin = serve(|head| head.starts_with("POST").then(|| (401, format!("{TOKEN} is revoked"))));
    let study = Study::new();
    study.write("token.txt", TOKEN);
    study.save(&with_key_command(&study, &origin, 5, json!(["cat", "token.txt"])));
    study.run(TRUST, HALTED);
    let message = study.halts_with("blocked");
    assert!(message.contains("[redacted] is revoked") && message.contains("`key_command`"), "{message}");
    assert!(!holds(&study.folder.join("runs"), TOKEN));
}

#[test]
fn a_key_command_that_fails_says_why() {
    let (study, origin) = (Study::new(), serve(|_| None));
    let cases = [
        (json!(["sh", "-c", "echo log in first >&2; exit 1"]), "log in first"),
        (json!(["./no-such-program"]), "could not be run"),
        (json!(["true"]), "printed nothing"),
        (json!(["printf", "two\\nlines"]), "line break"),
        (json!(["yes"]), "`key_command`"),
    ];
    for (command, words) in cases {
        study.save(&with_key_command(&study, &origin, 1, command));
        study.check(TRUST, CHECK_FAILED).has("fail key", words);
    }
}
