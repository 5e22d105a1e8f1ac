//! Times contexts and the meter through the real binary: `cargo bench --bench harness`.
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

const ITEMS: usize = 500;
const DOCUMENTS: usize = 10_000;
const WORDS_PER_DOCUMENT: usize = 150;
const WORDS_PER_QUERY: usize = 15;
const VOCABULARY: f64 = 50_000.0;
const CALLS: usize = 2_000;
const REPLY: &str = r#"{"data": [{"id": "m"}], "choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}],
    "usage": {"prompt_tokens": 9, "completion_tokens": 1}}"#;

fn main() {
    if env::args().any(|arg| arg == "--as-agent") {
        let (url, token) = (env::var("OPENAI_BASE_URL").unwrap(), env::var("OPENAI_API_KEY").unwrap());
        fs::write("median", median_call(url.split('/').nth(2).unwrap(), &token).as_nanos().to_string()).unwrap();
        return println!("Done.");
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("harness");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(folder.join("docs")).unwrap();
    let provider = start_provider();

    let mut dice = 1;
    for n in 0..DOCUMENTS {
        let document = format!("# {}\n\n{}\n", words(&mut dice, 3), words(&mut dice, WORDS_PER_DOCUMENT));
        fs::write(folder.join(format!("docs/{n}.md")), document).unwrap();
    }
    let questions: String = (0..ITEMS).map(|_| words(&mut dice, WORDS_PER_QUERY) + "\n").collect();
    fs::write(folder.join("items.csv"), format!("question\n{questions}")).unwrap();
    let searching = "contexts: {help: {query: '{{ item.question }}', documents: {files: docs/*.md, top_k: 8}}}
arms: {A: {model: m, prompt: '{{ context.help }}'}}
phases: [{id: main, dataset: items, arms: [A]}]";
    let mut plans = [(); 5].map(|()| holdpoint(&folder, &provider, "plan", searching));
    plans.sort();
    println!("plan, with contexts for {ITEMS} items over {DOCUMENTS} documents: {:.2?} (median of 5)", plans[2]);

    let agent = env::current_exe().unwrap();
    let metered = format!(
        "arms: {{A: {{command: ['{}', --as-agent], models: [m]}}}}
phases: [{{id: main, gate: none, dataset: items, first: 1, arms: [A]}}]",
        agent.display()
    );
    holdpoint(&folder, &provider, "run", &metered);
    let through = Duration::from_nanos(fs::read_to_string(folder.join("median")).unwrap().parse().unwrap());
    let direct = median_call(&provider, "");
    println!("median of {CALLS} calls in a row: {through:.2?} through the meter, {direct:.2?} direct");
}

/// Made-up words whose frequencies fall off by Zipf's law, as those of real text do.
fn words(dice: &mut u64, count: usize) -> String {
    let word = |_| {
        *dice = dice.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        format!("word{}", VOCABULARY.powf((*dice >> 32) as f64 / f64::from(u32::MAX)) as u32)
    };
    (0..count).map(word).collect::<Vec<_>>().join(" ")
}

fn holdpoint(folder: &Path, provider: &str, verb: &str, rest: &str) -> Duration {
    let campaign = format!(
        "holdpoint: 1\nid: bench\nbudget: {{cap_usd: 100}}\ndatasets: {{items: {{file: items.csv}}}}
models: {{m: {{provider: compatible, base_url: 'http://{provider}/v1', id: m, price: {{input: 3, output: 15}}, max_tokens: 9}}}}
{rest}"
    );
    fs::write(folder.join("bench.yaml"), campaign).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_holdpoint"));
    command
        .args([verb, "bench.yaml", "--trust"])
        .current_dir(folder)
        .env("XDG_STATE_HOME", folder)
        .env("APPDATA", folder);
    let started = Instant::now();
    assert!(command.stdout(Stdio::null()).status().unwrap().success());
    started.elapsed()
}

fn send(socket: &mut BufReader<TcpStream>, head: &str, body: &str) {
    socket.get_mut().write_all(format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes()).unwrap();
}

/// Reads one HTTP message, and gives its first line.
fn receive(socket: &mut BufReader<TcpStream>) -> Option<String> {
    let head: Vec<_> = socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    socket.read_exact(&mut vec![0; length.unwrap_or(0)]).ok()?;
    head.into_iter().next()
}

/// Answers everything at once, and gives its address.
fn start_provider() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for mut socket in listener.incoming().flatten().map(BufReader::new) {
            thread::spawn(move || {
                while receive(&mut socket).is_some() {
                    send(&mut socket, "HTTP/1.1 200 OK", REPLY);
                }
            });
        }
    });
    address
}

fn median_call(address: &str, token: &str) -> Duration {
    let mut socket = BufReader::new(TcpStream::connect(address).unwrap());
    let head = format!("POST /v1/chat/completions HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}");
    let call = |n| {
        let body = format!(r#"{{"model": "m", "messages": [{{"role": "user", "content": "{n:>1000}"}}]}}"#);
        let started = Instant::now();
        send(&mut socket, &head, &body);
        assert_eq!(receive(&mut socket).unwrap(), "HTTP/1.1 200 OK");
        started.elapsed()
    };
    let mut times: Vec<_> = (0..CALLS).map(call).collect();
    times.sort();
    times[CALLS / 2]
}
