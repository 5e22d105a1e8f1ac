//! The sender and the probes, over real HTTP on loopback.

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use super::keys::{KEY, holding};
use super::*;
use crate::stored::{ConnectionError, ResponseEnd, Spec};

enum Then {
    Close,
    Drip(&'static str),
    Flood,
}

struct Server {
    sender: Sender,
    model: Model,
    heard: Arc<Mutex<Vec<String>>>,
}

fn http(status: u16, body: impl ToString) -> (String, Then) {
    (format!("HTTP/1.1 {status} X\r\nconnection: close\r\n\r\n{}", body.to_string()), Then::Close)
}

fn sender_to(model: &Model) -> Sender {
    let mut spec = Spec::default();
    spec.models.insert("m".into(), model.clone());
    Sender::new(&spec, Arc::new(holding(KEY)), None).unwrap()
}

async fn serve(model: Model, answer: impl Fn(&str) -> (String, Then) + Send + 'static) -> Server {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let base_url = format!("http://{}/v1", listener.local_addr().unwrap());
    let model = Model { base_url, key_env: Some("KEY".into()), ..model };
    let heard = Arc::new(Mutex::new(Vec::new()));
    let log = heard.clone();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = Vec::new();
            while !(request.ends_with(b"}") || request.starts_with(b"GET") && request.ends_with(b"\r\n\r\n")) {
                assert!(socket.read_buf(&mut request).await.unwrap() > 0);
            }
            let request = String::from_utf8(request).unwrap();
            let (reply, then) = answer(&request);
            log.lock().unwrap().push(request);
            socket.write_all(reply.as_bytes()).await.unwrap();
            match then {
                Then::Close => {}
                Then::Flood => while socket.write_all(&[b' '; 1 << 16]).await.is_ok() {},
                Then::Drip(text) => {
                    while socket.write_all(text.as_bytes()).await.is_ok() {
                        tokio::time::sleep(Duration::from_millis(20)).await;
                    }
                }
            }
        }
    });
    Server { sender: sender_to(&model), model, heard }
}

impl Server {
    async fn call(&self, call: OutgoingCall) -> Exchange {
        self.sender.send(&"m".into(), &encode(&self.model, &asking("Hi")), call).await
    }

    async fn probe(&self) -> Probe {
        self.sender.probe(&"m".into()).await
    }
}

#[tokio::test]
async fn each_preset_sends_its_own_headers_and_an_echoed_key_is_scrubbed() {
    let cases = [
        (Provider::Anthropic, format!("x-api-key: {KEY}"), "POST /v1/messages "),
        (Provider::Litellm, format!("authorization: Bearer {KEY}"), "x-litellm-num-retries: 0"),
        (Provider::Azure, format!("\napi-key: {KEY}"), "POST /v1/chat/completions "),
    ];
    for (provider, key, other) in cases {
        let server = serve(model(provider), |request| http(401, json!({"error": request}))).await;
        let body = String::from_utf8(server.call(OutgoingCall::default()).await.body.into()).unwrap();
        let heard = server.heard.lock().unwrap().concat();
        assert!(heard.contains(&key) && heard.contains(other) && !heard.contains(PURPOSE_HEADER), "{heard}");
        assert!(body.contains("[redacted]") && !body.contains(KEY));
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_cut_is_not_repeated() {
    let redirect = "HTTP/1.1 307 X\r\nlocation: /v2/chat\r\ncontent-length: 0\r\n\r\n";
    for (reply, ending, says) in [(redirect, ResponseEnd::Complete, "/v2/chat"), ("", ResponseEnd::Cut, "broke off")] {
        let server = serve(model(Provider::Openai), move |_| (reply.into(), Then::Close)).await;
        let exchange = server.call(OutgoingCall::default()).await;
        assert_eq!((exchange.wire.ending, server.heard.lock().unwrap().len()), (ending, 1));
        assert!(chat(&exchange).result.unwrap_err().message.contains(says));
    }
}

#[tokio::test]
async fn keep_alives_do_not_put_off_the_deadline_and_what_came_can_be_watched() {
    let model = Model { stream: true, timeout: Duration::from_millis(600), ..model(Provider::Openai) };
    let opening = events(&[json!({"choices": [{"delta": {"content": "So far"}}]})]);
    let server = serve(model, move |_| (http(200, &opening).0, Then::Drip(": waiting\n\n"))).await;
    let live = LiveText::default();
    let exchange = server.call(OutgoingCall { live: Some(live.clone()), ..OutgoingCall::default() }).await;
    assert_eq!((exchange.wire.ending, live.tail().as_str()), (ResponseEnd::TimedOut, "So far"));
    assert!(exchange.wire.first_token_ms.is_some() && chat(&exchange).result.is_err());
}

#[tokio::test]
async fn an_endless_reply_is_given_up() {
    let server = serve(model(Provider::Openai), |_| (http(200, "").0, Then::Flood)).await;
    let exchange = server.call(OutgoingCall::default()).await;
    assert_eq!((exchange.wire.ending, exchange.body.len()), (ResponseEnd::TooLarge, 64 << 10));
}

#[tokio::test]
async fn a_server_that_has_gone_costs_nothing_and_fails_the_probe() {
    let address = TcpListener::bind("127.0.0.1:0").await.unwrap().local_addr().unwrap();
    let model = Model { base_url: format!("http://{address}/v1"), ..model(Provider::Compatible) };
    let sender = sender_to(&model);
    let exchange = sender.send(&"m".into(), &encode(&model, &asking("Hi")), OutgoingCall::default()).await;
    assert_eq!(chat(&exchange).bill, Bill::Released);
    assert!(matches!(
        sender.probe(&"m".into()).await.catalog,
        Err(NoCatalog::Unreachable(_, ConnectionError::NoServer))
    ));
}

#[tokio::test]
async fn a_key_counts_as_accepted_only_where_its_absence_would_not_be() {
    let listing = json!({"data": [{"id": "candidate"}]});
    let key_of = async |provider, guarded: &'static str, good: &'static str| {
        let listing = listing.clone();
        let refuses = move |request: &str| request.starts_with(guarded) && !request.contains(good);
        let answer = move |request: &str| if refuses(request) { http(401, "no") } else { http(200, &listing) };
        serve(model(provider), answer).await.probe().await.key
    };
    assert_eq!(key_of(Provider::Compatible, "GET", KEY).await, KeyStatus::Accepted);
    assert!(matches!(key_of(Provider::Compatible, "GET", "another").await, KeyStatus::Refused(_)));
    assert!(matches!(key_of(Provider::Compatible, "POST", KEY).await, KeyStatus::Unprovable(_)));
    assert_eq!(key_of(Provider::Openrouter, "GET /v1/key", KEY).await, KeyStatus::Accepted);
    assert!(matches!(key_of(Provider::Openrouter, "GET /v1/key", "another").await, KeyStatus::Refused(_)));
    assert!(matches!(key_of(Provider::OllamaCloud, "POST", "another").await, KeyStatus::Refused(_)));
}

#[tokio::test]
async fn a_catalog_is_read_to_its_last_page() {
    let server = serve(model(Provider::Anthropic), |request| match request.contains("limit=1000&after_id=a ") {
        false => http(200, json!({"data": [{"id": "a"}], "has_more": true, "last_id": "a"})),
        true => http(200, json!({"data": [{"id": "b-20260101", "max_input_tokens": 9}], "has_more": false})),
    });
    let catalog = server.await.probe().await.catalog.unwrap();
    assert_eq!(catalog.find("b").map(|listed| listed.context), Some(Some(9)));
}

#[tokio::test]
async fn published_prices_prefixes_and_funds_are_read() {
    let pricing = json!({"prompt": "0.0000003", "completion": "0.0000012"});
    let server = serve(model(Provider::Openrouter), move |request| match request.starts_with("GET /v1/key") {
        true => http(200, json!({"data": {"limit_remaining": 4.5}})),
        false => {
            http(200, json!({"data": [{"id": "a/b", "pricing": pricing}, {"id": "auto", "pricing": {"prompt": "-1"}}]}))
        }
    });
    let Probe { catalog, funds, .. } = server.await.probe().await;
    let prices = ["a/b:nitro", "auto"].map(|id| catalog.as_ref().unwrap().find(id).unwrap().price);
    assert_eq!((prices, funds), ([Some(rates("0.3", "1.2")), None], Some(usd("4.5"))));
    let gemini = serve(model(Provider::Gemini), |_| http(200, json!({"data": [{"id": "models/pro"}]}))).await;
    let catalog = gemini.probe().await.catalog.unwrap();
    assert!(catalog.find("pro").is_some() && catalog.find("models/pro").is_some());
}

#[tokio::test]
async fn ollama_is_asked_for_its_context_under_either_preset() {
    for (provider, context, was_cut) in
        [(Provider::Ollama, 30, true), (Provider::Compatible, 30, true), (Provider::Ollama, 31, false)]
    {
        let mut reply = completion("Yes", json!({"prompt_tokens": 30, "completion_tokens": 1}));
        reply["system_fingerprint"] = "fp_ollama".into();
        let running = json!({"models": [{"name": "candidate:latest", "context_length": context}]});
        let answer = move |request: &str| http(200, if request.starts_with("GET /api/ps") { &running } else { &reply });
        let exchange = serve(model(provider), answer).await.call(OutgoingCall::default()).await;
        assert_eq!(chat(&exchange).result.is_err(), was_cut, "{provider} {context}");
    }
}

#[tokio::test]
async fn few_tokens_mean_a_cut_only_where_ollama_could_have_dropped_turns() {
    let server = serve(model(Provider::Ollama), |request| match request.starts_with("GET /api/ps") {
        true => http(200, json!({"models": [{"name": "candidate", "context_length": 1024}]})),
        false => http(200, completion("Yes", json!({"prompt_tokens": 60, "completion_tokens": 1}))),
    });
    let server = server.await;
    let schema = ReplyFormat::JsonSchema(json!({"description": "x".repeat(2000)}).into());
    let turns = |text: &str, count| vec![asking(text).messages; count].concat();
    let cases = [(turns("Hi", 3), false), (turns(&"-".repeat(3000), 1), false), (turns(&"word ".repeat(900), 3), true)];
    for (messages, was_cut) in cases {
        let request =
            encode(&server.model, &ChatRequest { messages, format: schema.clone(), ..ChatRequest::default() });
        assert_eq!(
            chat(&server.sender.send(&"m".into(), &request, OutgoingCall::default()).await).result.is_err(),
            was_cut
        );
    }
}
