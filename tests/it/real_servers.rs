//! Campaigns against Ollama, llama.cpp, LiteLLM and the reference MCP servers. Opt-in: see `tests/servers.sh`.
#![cfg(unix)]

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fs, thread};

use regex::Regex;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::rig::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const SERVER_KEY: &str = "sk-local-test-0451";

/// The servers are slow enough with a core each.
fn one_at_a_time() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start(name: &str, upstream: Option<&Server>) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        Self::start_on(port, name, upstream)
    }

    fn start_on(port: u16, name: &str, upstream: Option<&Server>) -> Self {
        let mut command = Command::new(format!("{ROOT}/tests/servers.sh"));
        command.args([name, &port.to_string()]).args(upstream.map(|server| server.port.to_string()));
        let mut server = Self { process: command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), port };
        until("the server to be ready", || {
            assert!(server.process.try_wait().unwrap().is_none(), "{name} did not start: run tests/servers.sh install");
            server.lists_models().unwrap_or(false)
        });
        server
    }

    fn lists_models(&self) -> io::Result<bool> {
        let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", self.port))?, String::new());
        let headers = format!("host: 127.0.0.1\r\nauthorization: Bearer {SERVER_KEY}\r\nconnection: close");
        write!(socket, "GET /v1/models HTTP/1.1\r\n{headers}\r\n\r\n")?;
        socket.read_to_string(&mut reply)?;
        Ok(reply.starts_with("HTTP/1.1 200"))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Only a polite signal lets Ollama end the runner that it started.
        if self.process.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.process), Signal::TERM).unwrap();
            self.process.wait().unwrap();
        }
    }
}

/// Stands before a server and keeps what it sends, so that its token counts can be added up apart from the product.
struct Tap {
    port: u16,
    connections: Arc<Mutex<Vec<Vec<u8>>>>,
}

impl Tap {
    fn before(server: &Server) -> Self {
        let (listener, server) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
        let tap = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let connections = tap.connections.clone();
        thread::spawn(move || {
            for (index, mut client) in listener.incoming().flatten().enumerate() {
                let (mut server, connections) =
                    (TcpStream::connect(("127.0.0.1", server)).unwrap(), connections.clone());
                let (mut from_client, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
                connections.lock().unwrap().push(Vec::new());
                thread::spawn(move || (io::copy(&mut from_client, &mut to_server), to_server.shutdown(Shutdown::Both)));
                thread::spawn(move || {
                    let mut buffer = [0; 8192];
                    while let Ok(length @ 1..) = server.read(&mut buffer) {
                        connections.lock().unwrap()[index].extend(&buffer[..length]);
                        let _ = client.write_all(&buffer[..length]);
                    }
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        tap
    }

    /// Input and output tokens, by the last of each count in each reply.
    fn tokens(&self) -> [u64; 2] {
        let sent = String::from_utf8_lossy(&self.connections.lock().unwrap().concat()).into_owned();
        let total = |names: &str| -> u64 {
            let count = Regex::new(&format!(r#""(?:{names})": ?(\d+)"#)).unwrap();
            let last = sent.split("HTTP/1.1 ").filter_map(|reply| count.captures_iter(reply).last());
            last.map(|found| found[1].parse::<u64>().unwrap()).sum()
        };
        [
            total("prompt_tokens|input_tokens") + total("cache_read_input_tokens"),
            total("completion_tokens|output_tokens"),
        ]
    }

    #[track_caller]
    fn agrees_with(&self, study: &Study) {
        let spend = &study.status()["spend"];
        println!("the server counted {:?}; the run has {spend}", self.tokens());
        assert_eq!(json!([spend["input_tokens"], spend["output_tokens"]]), json!(self.tokens()));
        assert_eq!(spend["uncertain_usd"], "0");
        study.holdpoint(&["verify", "study.yaml"], DONE);
    }
}

fn model(provider: &str, id: &str, port: u16, stream: bool) -> Value {
    json!({"provider": provider, "id": id, "base_url": format!("http://127.0.0.1:{port}/v1"), "key_env": "TEST_KEY",
           "price": {"input": 1, "output": 2}, "max_tokens": 12, "params": {"temperature": 0}, "stream": stream,
           "concurrency": 1, "retries": 0})
}

/// An arm for each model, and no grader.
fn answering(models: &[Value], count: usize) -> Study {
    let mut study = Study::new();
    study.env.insert("TEST_KEY".into(), SERVER_KEY.into());
    let mut campaign = study.campaign(count);
    let names: Vec<_> = (0..models.len()).map(|index| format!("m{index}")).collect();
    let arm = |name| json!({"model": name, "system": format!("You are {name}."), "prompt": "{{ item.question }}"});
    campaign["models"] = names.iter().cloned().zip(models.iter().cloned()).collect();
    campaign["arms"] = names.iter().map(|name| (name.clone(), arm(name))).collect();
    campaign["graders"] = json!({});
    campaign["phases"] =
        json!([{"id": "main", "gate": "none", "dataset": "items", "arms": names, "graders": [], "concurrency": 1}]);
    study.save(&campaign);
    study
}

/// Both wire formats, plain and streamed.
fn speaks_every_format(server: &Server, provider: &str, id: &str) -> Study {
    let tap = Tap::before(server);
    let formats = [(provider, false), (provider, true), ("anthropic", false), ("anthropic", true)];
    let study = answering(&formats.map(|(provider, stream)| model(provider, id, tap.port, stream)), 2);
    study.run(&[], DONE);
    assert_eq!(study.column("/status"), ["ok"; 8]);
    tap.agrees_with(&study);
    study
}

fn refuses_a_wrong_key(server: &Server, provider: &str) {
    let mut study = answering(&[model(provider, "smol", server.port, false)], 1);
    study.env.insert("TEST_KEY".into(), KEY.into());
    assert!(study.run(&[], CHECK_FAILED).said.contains("was refused"));
}

#[test]
#[ignore = "needs the servers"]
fn the_local_model_campaign_runs_on_ollama_and_counts_its_tokens() {
    let _turn = one_at_a_time();
    let (ollama, study) = (Server::start("ollama", None), Study::new());
    let tap = Tap::before(&ollama);
    let shipped = |name| fs::read_to_string(format!("{ROOT}/campaigns/local-model/{name}")).unwrap();
    let moved = format!("provider: ollama\n    base_url: http://127.0.0.1:{}/v1", tap.port);
    study.write("study.yaml", shipped("campaign.yaml").replace("provider: ollama", &moved));
    study.write("questions.jsonl", shipped("questions.jsonl"));
    study.run(&[], WAITING);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    println!("{}", study.read("runs/local-model/exports/memo.md"));
    assert_eq!(study.status()["spend"]["attempts"], 48);
    tap.agrees_with(&study);
}

#[test]
#[ignore = "needs the servers"]
fn ollama_speaks_every_format_and_a_prompt_that_it_cuts_is_not_answered() {
    let _turn = one_at_a_time();
    let ollama = Server::start("ollama", None);
    speaks_every_format(&ollama, "ollama", "smollm2:135m");

    let study = answering(&[model("ollama", "smollm2:135m", ollama.port, true)], 0);
    study.write_lines("items.jsonl", &[json!({"question": "word ".repeat(1200)})]);
    let said = study.run(&[], NOT_PASSED).said;
    assert!(said.contains("cuts prompts silently") && said.contains("cut the prompt to 1,024 tokens"), "{said}");
    assert_eq!(study.column("/status"), ["failed"]);
}

#[test]
#[ignore = "needs the servers"]
fn llama_cpp_speaks_every_format_and_proves_its_key() {
    let _turn = one_at_a_time();
    let llama = Server::start("llama", None);
    speaks_every_format(&llama, "compatible", "smol");
    refuses_a_wrong_key(&llama, "compatible");
}

#[test]
#[ignore = "needs the servers"]
fn litellm_speaks_every_format_and_a_run_outlives_its_upstream() {
    let _turn = one_at_a_time();
    let mut llama = Server::start("llama", None);
    let litellm = Server::start("litellm", Some(&llama));
    let study = speaks_every_format(&litellm, "litellm", "smol");
    refuses_a_wrong_key(&litellm, "litellm");
    let url = format!("http://127.0.0.1:{}/v1", litellm.port);
    let listed = study.holdpoint(&["models", "litellm", "--base-url", &url, "--key-env", "TEST_KEY"], DONE).stdout;
    assert!(listed.contains("price: {input: 1, output: 2"), "{listed}");

    let tap = Tap::before(&litellm);
    let study = answering(&[model("litellm", "smol", tap.port, true)], 10);
    let mut run = study.start(&[]);
    until("a third reply to be under way", || {
        let sent = String::from_utf8_lossy(&tap.connections.lock().unwrap().concat()).into_owned();
        sent.matches("[DONE]").count() >= 2 && sent.rsplit("[DONE]").next().unwrap().contains("data:")
    });
    llama.process.kill().unwrap();
    llama.process.wait().unwrap();
    assert_eq!(run.exit_code(), HALTED);
    let status = study.status();
    println!("after the kill: {} {}", status["halt"], status["spend"]);
    assert_eq!(status["halt"]["reason"], "failure_streak");
    assert_ne!(status["spend"]["uncertain_usd"], "0");
    let kept = study.column("/status").iter().filter(|status| *status == "ok").count();

    let _llama = Server::start_on(llama.port, "llama", None);
    assert_eq!(study.ratify(&[]), DONE);
    study.run(&[], DONE);
    assert_eq!(study.column("/status"), ["ok"; 10]);
    assert_eq!((kept >= 2, &study.status()["spend"]["attempts"]), (true, &json!(15)));
}

/// A model this small calls a tool only after it has been shown a few calls.
fn after_examples(question: &str) -> Value {
    let examples = [
        (
            "What is the capital of Peru?",
            "get_capital",
            json!({"country": "Peru"}),
            "Lima",
            "The capital of Peru is Lima.",
        ),
        (
            "What is the population of Oslo?",
            "get_population",
            json!({"city": "Oslo"}),
            "700000",
            "The population of Oslo is 700000.",
        ),
    ];
    let messages = examples.into_iter().flat_map(|(question, name, arguments, result, answer)| {
        let call =
            json!({"id": name, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
        [
            json!({"role": "user", "content": question}),
            json!({"role": "assistant", "content": "", "tool_calls": [call]}),
            json!({"role": "tool", "tool_call_id": name, "content": result}),
            json!({"role": "assistant", "content": answer}),
        ]
    });
    messages.chain([json!({"role": "user", "content": question})]).collect()
}

/// An arm for each of the three formats, with `arm`'s keys.
fn in_each_format(tap: &Tap, (provider, id): (&str, &str), rows: &[Value], arm: &Value, tools: Value) -> Study {
    let models = ["chat", "responses", "messages"].map(|api| {
        let mut model = model(provider, id, tap.port, api == "responses");
        (model["api"], model["max_tokens"], model["attachment_tokens"]) = (json!(api), json!(48), json!(1000));
        model
    });
    let study = answering(&models, 1);
    study.write_lines("items.jsonl", rows);
    let mut campaign: Value = serde_json::from_str(&study.read("study.yaml")).unwrap();
    for (name, own) in campaign["arms"].as_object_mut().unwrap() {
        *own = arm.clone();
        own["model"] = json!(name);
    }
    campaign["tools"] = tools;
    study.save(&campaign);
    study
}

fn calls_a_tool_in_each_format(server: &Server, model: (&str, &str)) {
    let tap = Tap::before(server);
    let city = json!({"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]});
    let tools = json!({"get_weather": {"description": "The weather in a city", "parameters": city, "result": "foggy"}});
    let rows = [json!({"id": "paris", "messages": after_examples("What is the weather in Paris?")})];
    let arm = json!({"messages": "messages", "tools": ["get_weather"], "steps": 2});
    let study = in_each_format(&tap, model, &rows, &arm, tools);
    study.run(&[], DONE);
    println!("{}", study.export("results.jsonl"));
    assert_eq!(study.column("/tool_calls/0/arguments/city"), ["Paris"; 3]);
    assert!(study.column("/answer").iter().all(|answer| answer.as_str().unwrap().contains("foggy")));
    tap.agrees_with(&study);
}

#[test]
#[ignore = "needs the servers"]
fn llama_cpp_runs_a_tool_loop_in_each_format() {
    let _turn = one_at_a_time();
    calls_a_tool_in_each_format(&Server::start("llama-tools", None), ("compatible", "smol"));
}

#[test]
#[ignore = "needs the servers"]
fn ollama_runs_a_tool_loop_in_each_format() {
    let _turn = one_at_a_time();
    calls_a_tool_in_each_format(&Server::start("ollama", None), ("ollama", "smol-tools"));
}

#[test]
#[ignore = "needs the servers and SmolVLM"]
fn smolvlm_tells_red_from_blue_in_each_format() {
    let _turn = one_at_a_time();
    let server = Server::start("llama-vision", None);
    let tap = Tap::before(&server);
    let rows = ["red", "blue"].map(|colour| json!({"id": colour}));
    let arm = json!({"prompt": "What color is this? One word.", "attach": "{{ item.id }}.png"});
    let study = in_each_format(&tap, ("compatible", "vlm"), &rows, &arm, json!({}));
    study.write("red.png", include_bytes!("../fixtures/servers/red.png"));
    study.write("blue.png", include_bytes!("../fixtures/servers/blue.png"));
    study.run(&[], DONE);
    let names_it = |row: &Value| row["answer"].as_str().unwrap().to_lowercase().contains(row["item"].as_str().unwrap());
    assert_eq!(study.results().iter().filter(|row| names_it(row)).count(), 6, "{:?}", study.column("/answer"));
    tap.agrees_with(&study);
}

#[test]
#[ignore = "needs the servers"]
fn the_reference_mcp_servers_convert_a_time_and_read_a_file() {
    let _turn = one_at_a_time();
    let call = |name: &str, arguments: Value| json!({"id": name, "type": "function", "function": {"name": name, "arguments": arguments.to_string()}});
    let calls = [
        call("convert_time", json!({"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"})),
        call("read_text_file", json!({"path": "hours.txt"})),
        call("read_text_file", json!({"path": "absent.txt"})),
    ];
    let choices = json!([{"message": {"role": "assistant", "tool_calls": calls}, "finish_reason": "tool_calls"}]);
    let mut study = Study::answering(move |asked| {
        let is_first = asked.model == "writer" && asked.body["messages"].as_array()?.len() == 1;
        is_first.then(|| Answer::usual().with("choices", choices.clone()))
    });
    study.env.extend(std::env::var("HOLDPOINT_SERVERS").ok().map(|folder| ("HOLDPOINT_SERVERS".into(), folder)));
    study.write("hours.txt", "Open until nine.");
    let (mut campaign, script) = (study.campaign(1), format!("{ROOT}/tests/servers.sh"));
    campaign["tools"] = json!({
        "time": {"mcp": {"command": [script, "mcp-time"]}},
        "files": {"mcp": {"command": [script, "mcp-files", study.folder]}, "only": ["read_text_file"]},
    });
    campaign["arms"]["A"]["tools"] = json!(["time", "files"]);
    study.save(&campaign);
    study.holdpoint(&["freeze", "study.yaml", "--trust"], DONE);
    study.run(&[], DONE);
    let calls = &study.results()[0]["tool_calls"];
    assert!(calls[0]["result"].as_str().unwrap().contains("T21:00:00+09:00"), "{calls}");
    assert_eq!((&calls[1]["result"], &calls[2]["is_error"]), (&json!("Open until nine."), &json!(true)));
}
