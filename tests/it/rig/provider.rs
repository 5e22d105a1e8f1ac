//! An OpenAI-style provider on loopback that keeps its own bill, apart from the ledger under test.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use holdpoint::money::Usd;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{KEY, usd};

const CATALOG: [&str; 6] = ["writer", "writer-b", "judge", "judge-b", "judge-c", "judge-backup"];

#[derive(Clone, Debug)]
pub struct Asked {
    pub model: String,
    /// All of its messages, a line each.
    pub text: String,
    pub body: Value,
    /// Which request to this model it is, from 1.
    pub nth: usize,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub status: u16,
    /// Laid over the usual body: its top-level keys replace those there.
    pub body: Value,
    pub headers: Vec<(&'static str, String)>,
    pub delay: Duration,
    /// Sent in place of the body, whose `usage` is still what is billed.
    pub raw: Option<String>,
}

type Script = Box<dyn FnMut(&Asked) -> Option<Answer> + Send>;

struct Books {
    script: Script,
    asked: Vec<Asked>,
    bill: Usd,
}

pub struct Provider {
    url: String,
    books: Arc<Mutex<Books>>,
    _serving: oneshot::Sender<()>,
}

impl Answer {
    /// What the provider would say with no script.
    pub fn usual() -> Self {
        Self { status: 200, body: json!({}), headers: Vec::new(), delay: Duration::ZERO, raw: None }
    }

    pub fn text(content: &str) -> Self {
        Self::finished(content, "stop")
    }

    pub fn finished(content: &str, reason: &str) -> Self {
        Self::usual()
            .with("choices", json!([{"message": {"role": "assistant", "content": content}, "finish_reason": reason}]))
    }

    /// Billed as 20 tokens.
    pub fn embeddings(vectors: impl IntoIterator<Item = Value>) -> Self {
        let data = vectors.into_iter().map(|vector| json!({"embedding": vector})).collect();
        Self::usual().with("choices", Value::Null).with("data", data).with("usage", json!({"prompt_tokens": 20}))
    }

    /// Not billed.
    pub fn error(status: u16, message: &str) -> Self {
        Self { status, ..Self::usual().with("error", json!({"message": message})) }
    }

    pub fn with(mut self, key: &str, value: Value) -> Self {
        self.body[key] = value;
        self
    }

    pub fn after_ms(self, delay: u64) -> Self {
        Self { delay: Duration::from_millis(delay), ..self }
    }
}

impl Provider {
    pub fn start(script: impl FnMut(&Asked) -> Option<Answer> + Send + 'static) -> Self {
        let books = Arc::new(Mutex::new(Books { script: Box::new(script), asked: Vec::new(), bill: Usd::ZERO }));
        let routes = Router::new().route("/v1/models", get(catalog)).route("/v1/chat/completions", post(complete));
        let routes = routes.route("/v1/embeddings", post(complete)).route("/v1/messages", post(complete));
        let routes = routes.route("/v1/responses", post(complete));
        let routes = routes.layer(axum::extract::DefaultBodyLimit::disable()).with_state(books.clone());
        let (url, serving) = listen(routes);
        Self { url, books, _serving: serving }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn requests(&self) -> usize {
        self.books.lock().unwrap().asked.len()
    }

    pub fn asked_of(&self, model: &str) -> Vec<Asked> {
        self.books.lock().unwrap().asked.iter().filter(|asked| asked.model == model).cloned().collect()
    }

    /// A request is billed when it arrives, whether or not anyone reads its answer.
    pub fn bill(&self) -> Usd {
        self.books.lock().unwrap().bill
    }
}

/// Gives the base URL, and serves until the sender is dropped.
pub fn listen(routes: Router) -> (String, oneshot::Sender<()>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    let (serving, dropped) = oneshot::channel();
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).into_future());
            let _ = dropped.await;
        });
    });
    (url, serving)
}

fn refusal(headers: &HeaderMap) -> Option<Response> {
    if ["x-api-key", "api-key"].iter().any(|name| headers.get(*name).is_some_and(|key| key == KEY)) {
        return None;
    }
    let key = headers.get("authorization").and_then(|value| value.to_str().ok()).unwrap_or_default();
    let error = json!({"error": {"message": format!("{key} is not a key"), "code": "invalid_api_key"}});
    (key != format!("Bearer {KEY}")).then(|| (StatusCode::UNAUTHORIZED, Json(error)).into_response())
}

async fn catalog(headers: HeaderMap) -> Response {
    refusal(&headers).unwrap_or_else(|| Json(json!({"data": CATALOG.map(|id| json!({"id": id}))})).into_response())
}

async fn complete(State(books): State<Arc<Mutex<Books>>>, headers: HeaderMap, Json(request): Json<Value>) -> Response {
    if let Some(refusal) = refusal(&headers) {
        return refusal;
    }
    let (answer, body) = books.lock().unwrap().serve(request);
    if !answer.delay.is_zero() {
        tokio::time::sleep(answer.delay).await;
    }
    if let Some(raw) = answer.raw {
        return raw.into_response();
    }
    (StatusCode::from_u16(answer.status).unwrap(), AppendHeaders(answer.headers), Json(body)).into_response()
}

impl Books {
    fn serve(&mut self, body: Value) -> (Answer, Value) {
        let model = body["model"].as_str().unwrap().to_owned();
        let lines: Vec<_> = body["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|message| message["content"].as_str())
            .collect();
        let nth = 1 + self.asked.iter().filter(|asked| asked.model == model).count();
        let asked = Asked { text: lines.join("\n"), model, nth, body };
        let answer = (self.script)(&asked).unwrap_or_else(Answer::usual);

        let mut reply = json!({});
        if answer.status == 200 {
            let usual =
                if asked.model.starts_with("judge") { r#"{"verdict": "correct"}"# } else { "It is the usual number." };
            reply = Answer::text(usual).body;
            reply["model"] = asked.model.clone().into();
            let tools = asked.body.get("tools").map_or(0, |tools| tools.to_string().len() / 2 + 30);
            reply["usage"] = json!({"prompt_tokens": asked.text.len() / 4 + 8 + tools, "completion_tokens": 40});
        }
        reply.as_object_mut().unwrap().extend(answer.body.as_object().unwrap().clone());
        let tokens = |name: &str| reply["usage"][name].as_u64().unwrap_or_default();
        self.bill += Usd::for_tokens([(tokens("prompt_tokens"), usd("3")), (tokens("completion_tokens"), usd("15"))]);
        self.asked.push(asked);
        (answer, reply)
    }
}
