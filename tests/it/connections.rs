//! Slow streams, untidy replies, and servers that close connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, thread};

use serde_json::{Value, json};

use crate::rig::socket::{Socket, header, listen, request, respond, usual};
use crate::rig::*;

/// A server that lists its catalog and leaves calls to `answer`. Gives its origin and a count of those calls.
fn serve(
    answer: impl Fn(&mut dyn Socket, usize) -> io::Result<()> + Send + Sync + 'static,
) -> (String, Arc<AtomicUsize>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counted = calls.clone();
    let port = listen(move |socket| match request(socket)? {
        head if head.starts_with("GET") => respond(socket, 200, "connection: close\r\n", usual(&head).to_string()),
        _ => answer(socket, counted.fetch_add(1, Ordering::Relaxed)),
    });
    (format!("http://127.0.0.1:{port}"), calls)
}

/// One call to a model with a `timeout` of two seconds, whose server sends `event` every 50 ms so many times.
fn stream(event: Value, times: usize, max_tokens: u64, expected: i32) -> Value {
    let (origin, _) = serve(move |socket, _| {
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        for _ in 0..times {
            write!(socket, ": waiting\n\ndata: {event}\n\n")?;
            thread::sleep(Duration::from_millis(50));
        }
        write!(socket, "data: {}\n\ndata: [DONE]\n\n", usual("POST"))
    });
    let study = Study::new();
    let mut campaign = study.campaign_at(&origin, 1);
    let settings = json!({"stream": true, "timeout": "2s", "retries": 0, "max_tokens": max_tokens});
    campaign["models"]["writer"].as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    study.save(&campaign);
    study.run(&[], expected);
    study.results().remove(0)
}

#[test]
fn a_stream_outlasts_its_timeout_while_it_reasons() {
    let row = stream(json!({"choices": [{"delta": {"reasoning_content": "hm"}}]}), 70, 100, DONE);
    assert_eq!(row["answer"], "Yes");
}

#[test]
fn empty_events_do_not_keep_a_stream_alive() {
    let row = stream(json!({"choices": [{"delta": {"content": ""}}]}), usize::MAX, 100_000, NOT_PASSED);
    assert!(row["cause"].as_str().unwrap().contains("`timeout`"), "{row}");
}

#[test]
fn a_stream_that_never_stops_talking_is_given_up() {
    let row = stream(json!({"choices": [{"delta": {"content": "on"}}]}), usize::MAX, 1, NOT_PASSED);
    assert!(row["cause"].as_str().unwrap().contains("`timeout`"), "{row}");
}

#[test]
fn the_default_timeout_follows_the_output_limit() {
    let cases = [(6000, Value::Null, 300), (32_000, Value::Null, 27 * 60), (32_000, json!("1m"), 60)];
    for (max_tokens, written, seconds) in cases {
        let study = Study::new();
        let mut campaign = study.campaign(1);
        campaign["models"]["writer"]["max_tokens"] = json!(max_tokens);
        campaign["models"]["writer"]["timeout"] = written;
        study.save(&campaign);
        study.holdpoint(&["freeze", "study.yaml"], DONE);
        let lock: Value = serde_json::from_str(&study.read("study.lock.json")).unwrap();
        assert_eq!(lock["registration"]["spec"]["models"]["writer"]["timeout"]["secs"], seconds);
    }
}

/// One DEFLATE block that holds the bytes as they are.
fn stored(bytes: &[u8]) -> Vec<u8> {
    let length = u16::try_from(bytes.len()).unwrap();
    [&[1][..], &length.to_le_bytes(), &(!length).to_le_bytes(), bytes].concat()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let shift = |crc: u32, _| (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
    let crc = !bytes.iter().fold(!0, |crc, &byte| (0..8).fold(crc ^ u32::from(byte), shift));
    let length = u32::try_from(bytes.len()).unwrap();
    [&[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff][..], &stored(bytes), &crc.to_le_bytes(), &length.to_le_bytes()].concat()
}

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let add = |(low, high), &byte| ((low + u32::from(byte)) % 65521, (high + low + u32::from(byte)) % 65521);
    let (low, high): (u32, u32) = bytes.iter().fold((1, 0), add);
    [&[0x78, 1][..], &stored(bytes), &((high << 16) | low).to_be_bytes()].concat()
}

#[test]
fn a_compressed_or_untidy_reply_is_bought_once_and_used() {
    let plain = usual("POST").to_string();
    let with = |field: &str| format!("{{{field},{}", &plain[1..]).into_bytes();
    let many_headers: String = (0..150).map(|n| format!("x-trace-{n}: 1\r\n")).collect();
    let replies: Vec<(String, Vec<u8>)> = vec![
        ("content-encoding: gzip\r\n".into(), gzip(plain.as_bytes())),
        ("content-encoding: deflate\r\n".into(), zlib(plain.as_bytes())),
        ("x-spaced : 1\r\nx-folded: 1\r\n 2\r\nno colon\r\n".into(), plain.clone().into()),
        (many_headers, plain.clone().into()),
        (String::new(), with(r#""logprobs": [NaN, -Infinity,]"#)),
        (String::new(), with("\"id\": \"raw\tcontrol\ncharacters\"")),
        (String::new(), with(r#""usage": null"#)),
        (String::new(), format!("{plain}\0\ndata: [DONE]\n").into()),
        (String::new(), format!(": PROCESSING\n\n: PROCESSING\n\n{plain}").into()),
        (String::new(), format!("data: {plain}\r\rdata: [DONE]\r\r").into()),
        (String::new(), format!("data: {}", plain.replace(r#""usage""#, "\ndata: \"usage\"")).into()),
    ];
    let count = replies.len();
    let (origin, calls) = serve(move |socket, nth| {
        let (headers, body) = &replies[nth % count];
        respond(socket, 200, &format!("connection: close\r\n{headers}"), body)
    });
    let study = Study::new();
    study.save(&study.campaign_at(&origin, count));
    study.run(&[], DONE);
    assert_eq!((study.column("/answer"), calls.load(Ordering::Relaxed)), (vec![json!("Yes"); count], count));
    assert_eq!(study.status()["spend"]["uncertain_usd"], "0");
    study.holdpoint(&["verify", "study.yaml"], DONE);
}

#[test]
fn a_server_that_closes_its_connections_unannounced_drops_one_request() {
    let dropped = Arc::new(AtomicUsize::new(0));
    let counted = dropped.clone();
    // It closes just as a second request comes, which is the worst moment.
    let (origin, calls) = serve(move |socket, _| {
        respond(socket, 200, "", usual("POST").to_string())?;
        let head = request(socket)?;
        assert_eq!(header(&head, "accept-encoding"), Some("identity"));
        counted.fetch_add(1, Ordering::Relaxed);
        Ok(())
    });
    let study = Study::new();
    let mut campaign = study.campaign_at(&origin, 40);
    campaign["models"]["writer"]["concurrency"] = json!(1);
    study.save(&campaign);
    study.run(&[], DONE);
    assert_eq!((calls.load(Ordering::Relaxed), dropped.load(Ordering::Relaxed)), (40, 1));
}
