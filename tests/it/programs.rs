//! The user's programs as arms and graders, and the meter between an arm and its models.
#![cfg(unix)]

use std::{fs, thread};

use serde_json::{Value, json};

use crate::rig::*;

const TRUST: &[&str] = &["--trust"];

/// Gives a Python script `item`, `post(path, body)` for a status and reply, and `ask(text)` for a reply's text.
const PRELUDE: &str = r#"
import json, os, sys, urllib.error, urllib.request
item = json.load(sys.stdin)
def post(path, body, key=os.environ["OPENAI_API_KEY"]):
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), {"authorization": "Bearer " + key})
    try:
        return 200, json.load(urllib.request.urlopen(request))
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)
def chat(content, **more):
    return {"model": "mine", "messages": [{"role": "user", "content": content}], **more}
def ask(text):
    return post("/chat/completions", chat(text))[1]["choices"][0]["message"]["content"]
"#;

/// One ungraded arm that runs `script`, and may call the provider's `writer` under the name `mine`.
fn own_agent(study: &Study, items: usize, script: &str) -> Value {
    study.write("agent.py", format!("{PRELUDE}{script}"));
    let mut campaign = study.campaign(items);
    campaign["models"]["mine"] = study.model("writer");
    campaign["arms"]["A"] = json!({"command": ["python3", "agent.py"], "models": ["mine"]});
    campaign["phases"][0]["graders"] = json!([]);
    campaign
}

fn printed(study: &Study) -> Value {
    serde_json::from_str(study.results()[0]["answer"].as_str().unwrap()).unwrap()
}

#[test]
fn the_meter_imposes_the_campaign_and_passes_tool_calls_through() {
    let calls = json!([{"id": "c1", "type": "function", "function": {"name": "add", "arguments": "{}"}}]);
    let choices = json!([{"message": {"content": null, "tool_calls": calls}, "finish_reason": "tool_calls"}]);
    let study = Study::answering(move |_| Some(Answer::usual().with("choices", choices.clone())));
    let script = r#"
tools = [{"type": "function", "function": {"name": "add"}}]
for turn in range(6):
    reply = post("/chat/completions", chat(str(turn), tools=tools, max_tokens=9999, temperature=2))[1]
print(json.dumps([reply["choices"][0]["message"]["tool_calls"], dict(os.environ)]))
"#;
    let mut campaign = own_agent(&study, 1, script);
    campaign["models"]["mine"]["params"] = json!({"temperature": 0});
    study.save(&campaign);
    study.run(TRUST, DONE);

    let sent = &study.provider.asked_of("writer")[5].body;
    assert_eq!(
        (&sent["max_tokens"], &sent["temperature"], &sent["tools"][0]["function"]["name"]),
        (&json!(100), &json!(0), &json!("add"))
    );
    assert_eq!((&printed(&study)[0], printed(&study)[1].get("TEST_KEY")), (&calls, None));
    assert_eq!(study.spent(), study.provider.bill());
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn the_meter_takes_the_responses_format_and_stores_nothing() {
    let output = json!([{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Yes"}]}]);
    let answer = Answer::usual().with("status", json!("completed")).with("output", output);
    let answer = answer.with("usage", json!({"input_tokens": 50, "output_tokens": 10}));
    let study = Study::answering(move |_| Some(answer.clone()));
    let script = r#"
turn = [{"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}, {"type": "function_call_output", "call_id": "c", "output": "1"}]
print(json.dumps([post("/responses", {"model": "mine", **fields})[0] for fields in [
    {"input": "hi", "instructions": "Be brief.", "store": True, "max_output_tokens": 9999},
    {"input": "hi", "previous_response_id": "resp_1"},
    {"input": [{"type": "item_reference", "id": "msg_1"}]},
    {"input": [{"id": "msg_1"}]},
    {"input": [{"role": "user", "content": [{"type": "input_file", "file_id": "file-1"}]}]},
    {"input": turn, "tools": [{"type": "function", "name": "f"}]},
]]))
"#;
    study.save(&own_agent(&study, 1, script));
    study.run(TRUST, DONE);
    assert_eq!((printed(&study), study.spent()), (json!([200, 400, 400, 400, 400, 200]), usd("0.0006")));
    let sent = &study.provider.asked_of("writer")[0].body;
    assert_eq!((&sent["store"], &sent["max_output_tokens"]), (&json!(false), &json!(100)));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn the_meter_refuses_for_free_what_it_cannot_bound() {
    let study = Study::new();
    let script = r#"
picture = [{"type": "image_url", "image_url": {"url": "data:,x"}}]
print(json.dumps([status for status, _ in [
    post("/chat/completions", chat("hi"), key="another unit's"),
    post("/chat/completions", chat("hi", model="judge")),
    post("/completions", chat("hi")),
    post("/messages", chat("hi")),
    post("/chat/completions", chat("hi", n=3)),
    post("/chat/completions", chat("hi", tools=[{"type": "web_search"}])),
    post("/chat/completions", chat(picture)),
    post("/chat/completions", "not an object"),
    post("/chat/completions", chat("hi")),
]]))
"#;
    study.save(&own_agent(&study, 1, script));
    study.run(TRUST, DONE);
    assert_eq!((printed(&study), study.provider.requests()), (json!([401, 404, 404, 400, 400, 400, 400, 400, 200]), 1));
}

#[test]
fn a_program_that_is_cut_off_has_no_answer_and_later_replays_its_calls_in_order() {
    let study = Study::answering(|asked| {
        Some(if asked.nth == 3 { Answer::error(402, "no credit") } else { Answer::text(&asked.nth.to_string()) })
    });
    study.save(&own_agent(&study, 1, "for _ in range(4): print(ask('the same'), end=' ', flush=True)"));
    study.run(TRUST, HALTED);
    assert_eq!(study.column("/status"), ["pending"]);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!((study.column("/answer"), study.spent()), (vec![json!("1 2 4 5")], study.provider.bill()));
}

#[test]
fn an_apology_for_a_failed_call_is_no_answer() {
    let study = Study::answering(|asked| match asked.text.as_str() {
        "q0" => Some(Answer::error(400, "too long")),
        "q1" => Some(Answer::error(500, "down")),
        _ => None,
    });
    let script = r#"
status, _ = post("/chat/completions", chat(item["id"], n=3 if item["id"] in ("q2", "q3") else 1))
if item["id"] in ("q0", "q3"): ask("another way")
print("Fine" if status == 200 else "Sorry")
"#;
    let mut campaign = own_agent(&study, 5, script);
    campaign["models"]["mine"]["retries"] = json!(0);
    study.save(&campaign);
    study.run(TRUST, NOT_PASSED);
    assert_eq!(study.column("/status"), ["failed", "failed", "failed", "ok", "ok"]);
    for (cause, words) in study.column("/cause").iter().zip(["too long", "down", "the meter refused"]) {
        assert!(cause.as_str().unwrap().contains(words), "{cause}");
    }
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

/// Gives `leave(text, until)`, which sends a request and hangs up without its reply.
const IMPATIENT: &str = r#"
import http.client, time
def leave(text, until=lambda: True):
    client = http.client.HTTPConnection(os.environ["OPENAI_BASE_URL"].split("/")[2])
    client.request("POST", "/v1/chat/completions", json.dumps(chat(text)), {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]})
    time.sleep(0.2)
    while not until(): time.sleep(0.01)
    client.close()
    time.sleep(0.2)
"#;

#[test]
fn a_request_whose_client_has_gone_is_not_sent_and_one_in_flight_is_not_bought_again() {
    let study =
        Study::answering(|asked| Some(Answer::text(&asked.text).after_ms(if asked.nth < 3 { 2500 } else { 0 })));
    let script = r#"
leave("joined", until=lambda: os.path.exists("1"))
leave("never sent")
joined = ask("joined")
leave("kept", until=lambda: os.path.exists("2"))
print(joined, ask("after"), ask("kept"))
"#;
    let mut campaign = own_agent(&study, 1, &format!("{IMPATIENT}{script}"));
    campaign["models"]["mine"]["concurrency"] = json!(1);
    study.save(&campaign);
    let mut run = study.start(TRUST);
    for requests in [1, 2] {
        until("a call to arrive", || study.provider.requests() >= requests);
        study.write(&requests.to_string(), "");
    }
    assert_eq!((run.exit_code(), study.column("/answer")), (DONE, vec![json!("joined after kept")]));
    let sent: Vec<_> = study.provider.asked_of("writer").into_iter().map(|asked| asked.text).collect();
    assert_eq!((sent, study.spent()), (["joined", "kept", "after"].map(String::from).into(), study.provider.bill()));
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_program_that_gives_up_on_its_last_call_has_no_answer() {
    let study = Study::answering(|_| Some(Answer::usual().after_ms(2500)));
    study.save(&own_agent(&study, 1, &format!("{IMPATIENT}leave('slow')\nprint('Sorry')")));
    study.run(TRUST, NOT_PASSED);
    assert_eq!((study.column("/status"), study.spent()), (vec![json!("failed")], study.provider.bill()));
}

#[test]
fn a_program_that_never_uses_the_meter_halts_the_run_and_does_not_load_the_key() {
    let mut study = Study::new();
    study.env.remove("TEST_KEY");
    study.write(".env", format!("TEST_KEY={KEY}"));
    let script = "print(os.environ.setdefault('TEST_KEY', 'from .env') == os.environ['OPENAI_API_KEY'])";
    let mut campaign = own_agent(&study, 30, script);
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    study.run(TRUST, HALTED);
    assert!(study.halts_with("unmetered").contains("arms.A.models"));
    assert_eq!(study.column("/answer")[7..9], [json!("True"), Value::Null]);
}

#[test]
fn a_small_phase_does_not_end_before_a_program_that_never_used_the_meter_is_noticed() {
    let study = Study::new();
    study.save(&own_agent(&study, 2, "print('from elsewhere')"));
    study.run(TRUST, HALTED);
    assert!(study.halts_with("unmetered").contains("2 answers"));
    assert_eq!(study.ratify(TRUST), DONE);
    study.run(TRUST, DONE);
    assert_eq!(study.column("/status"), [json!("ok"), json!("ok")]);
}

#[test]
fn a_program_may_answer_most_items_without_a_model() {
    let study = Study::new();
    let mut campaign = own_agent(&study, 14, "print(ask('hard') if item['id'] == 'q3' else 'easy')");
    campaign["phases"][0]["concurrency"] = json!(1);
    study.save(&campaign);
    study.run(TRUST, DONE);
    assert_eq!(study.provider.requests(), 1);
}

#[test]
fn calls_made_side_by_side_cannot_pass_the_cap() {
    let study = Study::answering(|_| Some(Answer::usual().after_ms(5)));
    let script = "from concurrent.futures import ThreadPoolExecutor as Pool\nprint(list(Pool(16).map(ask, map(str, range(900)))))";
    let mut campaign = own_agent(&study, 2, script);
    campaign["budget"]["cap_usd"] = json!(0.03);
    study.save(&campaign);
    study.run(TRUST, HALTED);
    assert!((usd("0.025")..=usd("0.03")).contains(&study.provider.bill()), "{}", study.provider.bill());
    assert_eq!((study.column("/status"), study.spent()), (vec![json!("pending"); 2], study.provider.bill()));
}

#[test]
fn a_program_that_goes_wrong_ends_in_a_named_status_and_is_never_graded() {
    let mut study = Study::new();
    study.env.insert("COPY".into(), KEY.into());
    let mut campaign = study.campaign(1);
    let shell = |script: &str| json!({"command": ["sh", "-c", format!("echo last words $COPY >&2; {script}")]});
    campaign["arms"] = json!({
        "missing": {"command": ["./no-such-program"]}, "crashes": shell("echo half an answer; kill -9 $$"),
        "hangs": shell("sleep 600"), "floods": shell("yes"), "silent": shell("true"),
    });
    campaign["arms"]["hangs"]["timeout"] = json!("1s");
    campaign["phases"][0]["arms"] = json!(["missing", "crashes", "hangs", "floods", "silent"]);
    study.save(&campaign);
    study.run(TRUST, NOT_PASSED);
    assert_eq!(study.column("/status"), ["failed", "failed", "failed", "failed", "empty"]);
    assert_eq!((study.column("/grades/g/status"), study.provider.requests()), (vec![json!("skipped"); 5], 0));
    for row in &study.results()[1..] {
        assert!(row["answer"].is_null() && row["cause"].as_str().unwrap().contains("last words"), "{row}");
    }
    assert!(!study.export("results.jsonl").contains(KEY));
}

#[test]
fn a_command_grader_is_read_as_strictly_as_a_judge() {
    let study = Study::new();
    let mut campaign = study.campaign(3);
    let script = r#"case "$(cat)" in *q0*) echo '{"verdict": "correct"}';; *q1*) echo not correct;; *) echo correct; exit 1;; esac"#;
    campaign["graders"]["g"] = json!({"command": ["sh", "-c", script], "rubric": "right"});
    study.save(&campaign);
    study.run(TRUST, NOT_PASSED);
    assert_eq!(study.column("/grades/g/status"), ["ok", "malformed", "failed"]);
}

#[test]
fn a_program_and_its_children_end_when_holdpoint_is_killed() {
    let study = Study::new();
    let mut campaign = study.campaign(1);
    campaign["arms"]["A"] = json!({"command": ["sh", "-c", "exec 3>alive; sleep 600 & touch started; wait"]});
    study.save(&campaign);
    assert!(study.command("mkfifo", &["alive"]).status().unwrap().success());
    // The reader of a named pipe sees its end only when every process that holds it open has gone.
    let alive = study.folder.join("alive");
    let reader = thread::spawn(|| fs::read(alive));
    let run = study.start(TRUST);
    until("the program to start", || study.folder.join("started").exists());
    assert!(!reader.is_finished());
    drop(run);
    until("its processes to end", || reader.is_finished());
}

#[test]
fn the_clock_of_a_phase_that_calls_no_model_runs_again_after_a_stop() {
    let study = Study::new();
    let mut campaign = study.campaign(200);
    campaign["arms"]["A"] = json!({"command": ["sh", "-c", "sleep 0.1; echo done"]});
    campaign["monitors"] = json!({"phase_time": {"halt": "> 300ms"}});
    (campaign["phases"][0]["graders"], campaign["phases"][0]["concurrency"]) = (json!([]), json!(1));
    study.save(&campaign);
    study.run(&["--trust"], HALTED);
    assert_eq!(study.ratify(&[]), DONE);
    study.halts_with("phase_time");
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_program_that_keeps_crashing_halts_the_run_and_says_why() {
    let study = Study::new();
    let mut campaign = study.campaign(40);
    campaign["arms"]["B"] = json!({"command": ["sh", "-c", "echo no such module >&2; exit 1"]});
    (campaign["phases"][0]["arms"], campaign["phases"][0]["concurrency"]) = (json!(["A", "B"]), json!(1));
    campaign["phases"][0]["max_missing"] = json!("25%");
    study.save(&campaign);
    let said = study.run(&["--trust"], HALTED).said;
    assert!(said.contains("the answer of q0 in arm B failed: `sh -c"), "{said}");
    let message = study.halts_with("failure_streak");
    assert!(message.contains("failure streak of arm B is 5") && message.contains("ends: no such module"), "{message}");
    assert_eq!(study.provider.requests(), 10);
    assert_eq!(study.ratify(&[]), DONE);
    study.halts_with("failure_streak");
    assert_eq!(study.provider.requests(), 20);
    study.holdpoint(&["verify", "study.yaml"], DONE);
}
