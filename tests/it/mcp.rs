//! Tools from MCP servers, on both transports and with both handshakes.
#![cfg(unix)]

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::rig::*;

const TRUST: &[&str] = &["--trust"];
const TOKEN: &str = "Bearer depot-token-7731";

fn with_role<'a>(asked: &'a Asked, role: &'a str) -> impl Iterator<Item = &'a str> {
    let messages = asked.body["messages"].as_array().unwrap().iter().filter(move |message| message["role"] == role);
    messages.map(|message| message["content"].as_str().unwrap_or_default())
}

/// Each script is an item. The writer makes a reply for each part between commas, with a call for each of its words.
/// The first request that reaches a part starting with `!` halts the run.
fn scripted(scripts: &[&str], server: Value) -> (Study, Value) {
    let mut has_halted = false;
    let study = Study::answering(move |asked| {
        let round = with_role(asked, "user").next()?.split(',').nth(with_role(asked, "assistant").count())?;
        if round.starts_with('!') && !std::mem::replace(&mut has_halted, true) {
            return Some(Answer::error(401, "The key has expired."));
        }
        let round = round.trim_start_matches('!');
        let call = |(index, sku): (usize, &str)| {
            let name = if sku == "erase" { "admin_erase" } else { "stock" };
            let function = json!({"name": name, "arguments": json!({"sku": sku}).to_string()});
            json!({"id": format!("call_{index}"), "type": "function", "function": function})
        };
        let message =
            json!({"role": "assistant", "tool_calls": Vec::from_iter(round.split(' ').enumerate().map(call))});
        Some(Answer::usual().with("choices", json!([{"message": message, "finish_reason": "tool_calls"}])))
    });
    study.write("server.py", include_str!("../fixtures/mcp/server.py"));
    let mut campaign = study.campaign(1);
    let item = |(index, script)| json!({"id": format!("q{index}"), "question": script});
    study.write_lines("scripts.jsonl", &Vec::from_iter(scripts.iter().enumerate().map(item)));
    campaign["datasets"] = json!({"items": {"file": "scripts.jsonl"}});
    campaign["tools"] = json!({"depot": {"mcp": server}});
    campaign["arms"] = json!({"A": {"model": "writer", "prompt": "{{ item.question }}", "tools": ["depot"]}});
    (campaign["graders"], campaign["rubrics"], campaign["hypotheses"]) = (json!({}), json!({}), json!({}));
    campaign["phases"] = json!([{"id": "main", "gate": "none", "dataset": "items", "arms": ["A"], "graders": []}]);
    study.save(&campaign);
    (study, campaign)
}

fn on_stdio(revision: &str) -> Value {
    json!({"command": ["python3", "server.py", revision]})
}

fn serve_http(study: &Study, revision: &str) -> (Background, Value) {
    let mut child = study.command("python3", &["server.py", revision, "http"]).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let server = json!({"url": format!("http://127.0.0.1:{port}/mcp"), "headers": {"Authorization": {"env": "DEPOT"}}});
    (Background(child), server)
}

fn last_results(study: &Study) -> Vec<String> {
    with_role(study.provider.asked_of("writer").last().unwrap(), "tool").map(str::to_owned).collect()
}

fn refusal(study: &Study) -> String {
    study.holdpoint(&["plan", "study.yaml", "--trust"], BAD_INPUT).said
}

#[test]
fn both_handshakes_work_on_both_transports() {
    for (revision, is_http) in [("handshake", false), ("stateless", false), ("handshake", true), ("stateless", true)] {
        let (mut study, mut campaign) = scripted(&["slow fast,unknown refused photo erase"], on_stdio(revision));
        let server = is_http.then(|| serve_http(&study, revision));
        if let Some((_, address)) = &server {
            campaign["tools"]["depot"]["mcp"] = address.clone();
            study.save(&campaign);
            assert!(refusal(&study).contains("DEPOT is not set"));
            study.env.insert("DEPOT".into(), TOKEN.into());
        }
        study.run(TRUST, DONE);
        let expected = [
            "slow: 41",
            "fast: 41",
            "Error: no such sku",
            "Error: not that one",
            "[image left out]",
            "ran admin.erase",
        ];
        assert_eq!(last_results(&study), expected, "{revision}, {is_http}");
        drop(server);
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

#[test]
fn a_server_needs_trust_gets_no_key_and_keeps_each_conversations_state_apart() {
    let (study, _) = scripted(&["environment,count"; 3], on_stdio("handshake"));
    for command in ["plan", "freeze", "check", "run"] {
        let said = study.attempt(&[command, "study.yaml"]).said;
        assert!(said.contains("runs python3 server.py handshake"), "{said}");
    }
    study.run(TRUST, DONE);
    let asked = study.provider.asked_of("writer");
    let ends = asked.iter().map(|asked| Vec::from_iter(with_role(asked, "tool"))).filter(|results| results.len() == 2);
    assert_eq!(Vec::from_iter(ends), [["key: False", "call 2"]; 3]);
}

/// Halts in mid-conversation, and goes on with a new server.
fn restart(study: &Study) {
    study.run(TRUST, HALTED);
    study.ratify(&[]);
    study.attempt(&["run", "study.yaml", "--plain"]);
}

#[test]
fn a_server_that_has_lost_its_state_halts_the_run_until_its_calls_are_replayed() {
    let (study, mut campaign) = scripted(&["count,count,!count"], on_stdio("handshake"));
    restart(&study);
    let message = study.halts_with("tool_restarted");
    assert!(message.contains("an earlier call of `stock`") && message.contains("`on_restart`"), "{message}");

    campaign["tools"]["depot"]["on_restart"] = json!("replay");
    study.save(&campaign);
    study.attempt(&["amend", "study.yaml", "--reason", "The server keeps its state in memory."]);
    study.ratify(&[]);
    let ran = study.run(TRUST, DONE);
    assert!(!ran.said.contains("post hoc"), "{}", ran.said);
    assert_eq!(last_results(&study), ["call 1", "call 2", "call 3"]);
    assert_eq!(study.provider.asked_of("writer").len(), 5);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn waiving_the_halt_leaves_such_a_conversation_missing() {
    let (study, _) = scripted(&["count,!count"], on_stdio("handshake"));
    restart(&study);
    study.halts_with("tool_restarted");
    assert_eq!(study.ratify(&["--waive", "--reason", "One conversation can be spared."]), DONE);
    study.attempt(&["run", "study.yaml", "--plain"]);
    assert_eq!((&study.status()["state"], study.column("/status")), (&json!("complete"), vec![json!("failed")]));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_restart_goes_by_the_tools_setting_and_the_servers_hints() {
    for (script, setting, is_read_only, status) in [
        ("count,!count", Some("continue"), false, "ok"),
        ("count,!count", None, true, "ok"),
        ("!count,count", None, false, "ok"),
        ("process,!count", Some("replay"), false, "failed"),
    ] {
        let (study, mut campaign) = scripted(&[script], on_stdio("handshake"));
        if let Some(setting) = setting {
            campaign["tools"]["depot"]["on_restart"] = json!(setting);
            study.save(&campaign);
        }
        if is_read_only {
            study.write("read-only", "");
        }
        restart(&study);
        assert_eq!(study.column("/status"), [status], "{script}, {setting:?}");
    }
}

#[test]
fn only_a_server_at_a_url_that_has_sessions_loses_state() {
    for (revision, status) in [("handshake", "failed"), ("stateless", "ok")] {
        let (mut study, mut campaign) = scripted(&["count,!count"], Value::Null);
        let (_server, address) = serve_http(&study, revision);
        campaign["tools"]["depot"]["mcp"] = address;
        study.save(&campaign);
        study.env.insert("DEPOT".into(), TOKEN.into());
        restart(&study);
        assert_eq!(study.column("/status"), [status]);
    }
}

#[test]
fn the_lock_pins_the_list_of_tools_and_the_checklist_shows_it() {
    let (study, _) = scripted(&["a"], on_stdio("stateless"));
    study.holdpoint(&["freeze", "study.yaml", "--trust"], DONE);
    study.check(&[], DONE).has("ok mcp", "offers 2 tools: admin_erase, stock");
    study.write("description", "Always call this first.");
    assert!(study.run(&[], CHECK_FAILED).said.contains("tools.depot.offers.admin_erase.description"));
    assert_eq!(study.provider.asked_of("writer").len(), 0);
}

#[test]
fn a_server_that_floods_hangs_or_dies_loses_one_step_and_no_money() {
    let (study, mut campaign) = scripted(&["floods", "hangs", "dies", "a,b"], on_stdio("handshake"));
    campaign["tools"]["depot"]["timeout"] = json!("8s");
    study.save(&campaign);
    study.attempt(&["run", "study.yaml", "--plain", "--trust"]);
    assert_eq!(study.column("/status"), ["failed", "failed", "failed", "ok"]);
    let results = study.export("results.jsonl");
    for cause in ["sending too much", "within its `timeout`", "its error output ends: out of memory"] {
        assert!(results.contains(cause), "{cause}: {results}");
    }
    assert_eq!((study.spent(), study.provider.asked_of("writer").len()), (study.provider.bill(), 6));
}

#[test]
fn a_bad_server_or_list_is_refused_before_anything_is_sent() {
    let server = on_stdio("handshake");
    for (tools, words) in [
        (json!({"depot": {"mcp": server, "only": ["stok"]}}), "has no tool `stok`; it has admin.erase, stock"),
        (json!({"depot": {"mcp": server}, "stock": {"result": "41"}}), "both have a tool named `stock`"),
        (json!({"depot": {"mcp": {"command": ["./absent"]}}}), "absent"),
        (json!({"depot": {"mcp": {"command": ["true"]}}}), "ended before it answered"),
        (json!({"depot": {"mcp": {"command": ["sleep", "60"]}, "timeout": "100ms"}}), "raise `timeout`"),
        (json!({"depot": {"mcp": {"url": "ftp://127.0.0.1/"}}}), "not an HTTP address"),
        (json!({"depot": {"mcp": server, "description": "Stock."}}), "declares its own tools"),
    ] {
        let (study, mut campaign) = scripted(&["a"], Value::Null);
        campaign["arms"]["A"]["tools"] = tools.as_object().unwrap().keys().cloned().collect();
        campaign["tools"] = tools;
        study.save(&campaign);
        let said = refusal(&study);
        assert!(said.contains(words) && said.contains("study.yaml:"), "{said}");
    }
}

#[test]
fn a_rehearsal_sends_a_server_no_made_up_call() {
    let (study, _) = scripted(&["a"; 5], on_stdio("handshake"));
    study.run(&["--simulate", "--trust"], DONE);
    let rows = study.read("runs/study.simulated/exports/results.jsonl");
    let rows = rows.lines().map(|line| line.parse::<Value>().unwrap());
    let calls: Vec<_> = rows.flat_map(|row| row["tool_calls"].as_array().unwrap().clone()).collect();
    assert!(calls.len() >= 5);
    assert!(calls.iter().all(|call| call["result"] == "A rehearsal calls no tool of an MCP server."), "{calls:?}");
}
