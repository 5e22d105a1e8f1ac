//! A batch engine on loopback, in either provider's shapes, that keeps its own bill and moves only as a test lets it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{FromRequest, Multipart, Query, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use holdpoint::money::Usd;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::{KEY, usd};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Openai,
    Anthropic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The upload, or the first look at the list.
    Prepare,
    Submit,
    Poll,
    Cancel,
    Download,
}

/// What befalls one request.
#[derive(Clone, Copy, Debug)]
pub enum Mishap {
    Ignored,
    /// It is carried out, and never answered.
    Unanswered,
    Refused(u16),
    /// It is carried out, and answered with this status.
    Misreported(u16),
}

/// How a batch ends, and for some after how many of its requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Completed,
    Expired(usize),
    Cancelled(usize),
    Failed(&'static str),
}

pub struct Batch {
    pub id: String,
    pub model: String,
    /// Each custom id, and its request's text.
    pub requests: Vec<(String, String)>,
    pub end: Option<End>,
    file: String,
    /// Each with whether it is an answer.
    pub results: Vec<(bool, Value)>,
    succeeded: usize,
}

/// What a request's text is answered with. `None` is an error that may pass.
type Script = Box<dyn FnMut(&str, &str) -> Option<String> + Send>;

pub struct Account {
    dialect: Dialect,
    pub batches: Vec<Batch>,
    files: Vec<Bytes>,
    /// How each batch ends as soon as it is made, by its index. `None` leaves it running.
    pub ends: Box<dyn FnMut(usize) -> Option<End> + Send>,
    pub script: Script,
    /// Each befalls the next request of its stage.
    pub mishaps: VecDeque<(Stage, Mishap)>,
    /// As if the key were another project's.
    pub is_hidden: bool,
    pub bill: Usd,
    /// The text of each request that was billed.
    pub billed: Vec<String>,
}

pub struct BatchEngine {
    url: String,
    account: Arc<Mutex<Account>>,
    _serving: oneshot::Sender<()>,
}

impl BatchEngine {
    pub fn start(dialect: Dialect) -> Self {
        let usual = |model: &str, _: &str| {
            Some(if model == "judge" { r#"{"verdict": "correct"}"# } else { "It is the usual number." }.to_owned())
        };
        let account = Arc::new(Mutex::new(Account {
            dialect,
            batches: Vec::new(),
            files: Vec::new(),
            ends: Box::new(|_| Some(End::Completed)),
            script: Box::new(usual),
            mishaps: VecDeque::new(),
            is_hidden: false,
            bill: Usd::ZERO,
            billed: Vec::new(),
        }));
        let routes = Router::new().fallback(serve).layer(axum::extract::DefaultBodyLimit::disable());
        let (url, serving) = super::provider::listen(routes.with_state(account.clone()));
        Self { url, account, _serving: serving }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    /// Listed at $3 in and $15 out, and billed at half of that.
    pub fn model(&self, id: &str) -> Value {
        let provider = if self.account().dialect == Dialect::Openai { "openai" } else { "anthropic" };
        json!({"provider": provider, "base_url": self.url, "key_env": "TEST_KEY", "id": id, "batch": true,
               "price": {"input": 3, "output": 15}, "max_tokens": 100, "timeout": "1s"})
    }

    /// The size of each of a model's batches.
    pub fn sizes(&self, model: &str) -> Vec<usize> {
        self.account().batches.iter().filter(|batch| batch.model == model).map(|batch| batch.requests.len()).collect()
    }
}

fn error(status: u16) -> Response {
    let error = json!({"error": {"message": format!("error {status} as scripted")}});
    (StatusCode::from_u16(status).unwrap(), Json(error)).into_response()
}

async fn serve(
    State(account): State<Arc<Mutex<Account>>>,
    Query(query): Query<HashMap<String, String>>,
    request: Request,
) -> Response {
    if !request.headers().values().any(|value| value.to_str().unwrap().ends_with(KEY)) {
        return error(401);
    }
    let (is_post, path) = (request.method() == "POST", request.uri().path().replace("/messages", ""));
    let path: Vec<_> = path.split('/').skip(2).collect();
    let mut body = Bytes::new();
    if path == ["files"] {
        let mut form = Multipart::from_request(request, &()).await.unwrap();
        assert_eq!(form.next_field().await.unwrap().unwrap().text().await.unwrap(), "batch");
        body = form.next_field().await.unwrap().unwrap().bytes().await.unwrap();
    } else if is_post {
        body = Bytes::from_request(request, &()).await.unwrap();
    }
    let stage = match path[..] {
        ["batches"] if is_post => Some(Stage::Submit),
        ["files"] | ["batches"] => Some(Stage::Prepare),
        ["batches", _] => Some(Stage::Poll),
        ["batches", _, "cancel"] => Some(Stage::Cancel),
        [_, _, "content" | "results"] => Some(Stage::Download),
        _ => None,
    };
    let response = {
        let mut account = account.lock().unwrap();
        let mishap = account.mishaps.pop_front_if(|(at, _)| Some(*at) == stage).map(|(_, mishap)| mishap);
        let mut act = || account.act(is_post, &path, &query, body.clone()).unwrap_or_else(|| error(404));
        match mishap {
            None => Some(act()),
            Some(Mishap::Ignored) => None,
            Some(Mishap::Unanswered) => Some(act()).filter(|_| false),
            Some(Mishap::Refused(status)) => Some(error(status)),
            Some(Mishap::Misreported(status)) => Some(act()).and(Some(error(status))),
        }
    };
    match response {
        Some(response) => response,
        None => std::future::pending().await,
    }
}

impl Account {
    fn act(&mut self, is_post: bool, path: &[&str], query: &HashMap<String, String>, body: Bytes) -> Option<Response> {
        let visible = if self.is_hidden { 0 } else { self.batches.len() };
        let find = |id: &str| self.batches[..visible].iter().position(|batch| batch.id == id);
        let json = match *path {
            ["models"] => json!({"data": [{"id": "writer"}, {"id": "judge"}]}),
            ["files"] => {
                self.files.push(body);
                json!({"id": format!("file-{}", self.files.len() - 1)})
            }
            ["files", id] => (!self.is_hidden).then(|| json!({"id": id}))?,
            ["batches"] if is_post => {
                let index = self.create(serde_json::from_slice(&body).unwrap());
                self.show(index)
            }
            // Pages are short, so that finding a batch takes more than one.
            ["batches"] => {
                let before = query.get("after").or(query.get("after_id")).map_or(Some(visible), |id| find(id))?;
                let data: Vec<_> = (0..before).rev().take(1).map(|index| self.show(index)).collect();
                json!({"data": data, "has_more": before > 1})
            }
            ["batches", id] => self.show(find(id)?),
            ["batches", id, "cancel"] => {
                let index = find(id)?;
                self.end(index, End::Cancelled(self.batches[index].requests.len() / 2));
                self.show(index)
            }
            [_, name, "content" | "results"] => {
                let (id, kind) = name.split_once('-').unwrap_or((name, ""));
                let lines = self.batches[find(id)?].results.iter().rev();
                let lines = lines.filter(|(is_answer, _)| kind.is_empty() || *is_answer == (kind == "output"));
                return Some(lines.map(|(_, line)| format!("{line}\n")).collect::<String>().into_response());
            }
            _ => return None,
        };
        Some(Json(json).into_response())
    }

    fn create(&mut self, order: Value) -> usize {
        let file = order["input_file_id"].as_str().unwrap_or_default().to_owned();
        let lines: Vec<Value> = match file.strip_prefix("file-") {
            Some(index) => {
                let lines = str::from_utf8(&self.files[index.parse::<usize>().unwrap()]).unwrap().lines();
                lines.map(|line| serde_json::from_str(line).unwrap()).collect()
            }
            None => order["requests"].as_array().unwrap().clone(),
        };
        let (field, keys) = if self.dialect == Dialect::Openai { ("body", 4) } else { ("params", 2) };
        assert!(lines.iter().all(|line| line.as_object().unwrap().len() == keys), "{}", lines[0]);
        let request =
            |line: &Value| (line["custom_id"].as_str().unwrap().to_owned(), line[field]["messages"].to_string());
        self.add(lines[0][field]["model"].as_str().unwrap(), lines.iter().map(request).collect(), file)
    }

    fn add(&mut self, model: &str, requests: Vec<(String, String)>, file: String) -> usize {
        let (index, model) = (self.batches.len(), model.to_owned());
        let id = format!("batch_{index}");
        self.batches.push(Batch { id, model, requests, end: None, file, results: Vec::new(), succeeded: 0 });
        if let Some(end) = (self.ends)(index) {
            self.end(index, end);
        }
        index
    }

    /// A batch that someone else made with the same account. It is not on the bill.
    pub fn add_stranger(&mut self, requests: usize) -> usize {
        self.add("stranger", (1..=requests).map(|n| (format!("theirs-{n}"), String::new())).collect(), "theirs".into())
    }

    /// Ends every batch that is running, and every later one.
    pub fn let_all_complete(&mut self) {
        self.ends = Box::new(|_| Some(End::Completed));
        (0..self.batches.len()).for_each(|index| self.end(index, End::Completed));
    }

    pub fn end(&mut self, index: usize, end: End) {
        let batch = &mut self.batches[index];
        if *batch.end.get_or_insert(end) != end || !batch.results.is_empty() {
            return;
        }
        let (run, why_not) = match end {
            End::Completed => (usize::MAX, ["", ""]),
            End::Expired(run) => (run, ["batch_expired", "expired"]),
            End::Cancelled(run) => (run, ["batch_cancelled", "canceled"]),
            End::Failed(_) => return,
        };
        for (place, (id, text)) in batch.requests.iter().enumerate() {
            let reply = (place < run).then(|| (self.script)(&batch.model, text));
            let (input, model) = (text.len() as u64 / 4, &batch.model);
            let is_answer = matches!(reply, Some(Some(_)));
            if is_answer && model != "stranger" {
                self.bill += Usd::for_tokens([(input, usd("1.5")), (40, usd("7.5"))]);
                self.billed.push(text.clone());
            }
            let failure = json!({"type": "error", "error": {"type": "api_error", "message": "it broke"}});
            let mut line = match (self.dialect, reply) {
                (Dialect::Openai, Some(Some(text))) => json!({"error": null, "response": {"status_code": 200, "body": {
                    "model": model, "choices": [{"message": {"content": text}, "finish_reason": "stop"}],
                    "usage": {"prompt_tokens": input, "completion_tokens": 40}}}}),
                (Dialect::Openai, Some(None)) => json!({"response": {"status_code": 500, "body": failure}}),
                (Dialect::Openai, None) => json!({"response": null, "error": {"code": why_not[0], "message": "no"}}),
                (Dialect::Anthropic, Some(Some(text))) => json!({"result": {"type": "succeeded", "message": {
                    "type": "message", "model": model, "content": [{"type": "text", "text": text}],
                    "stop_reason": "end_turn", "usage": {"input_tokens": input, "output_tokens": 40}}}}),
                (Dialect::Anthropic, Some(None)) => json!({"result": {"type": "errored", "error": failure}}),
                (Dialect::Anthropic, None) => json!({"result": {"type": why_not[1]}}),
            };
            line["custom_id"] = id.clone().into();
            batch.results.push((is_answer, line));
            batch.succeeded += usize::from(is_answer);
        }
    }

    fn show(&self, index: usize) -> Value {
        let Batch { id, requests, end, file, results, succeeded, .. } = &self.batches[index];
        let (now, total) = (jiff::Timestamp::now(), requests.len());
        let failed = results.iter().filter(|(is_answer, _)| !is_answer).count();
        if self.dialect == Dialect::Anthropic {
            let mut counts =
                json!({"processing": 0, "succeeded": succeeded, "errored": 0, "canceled": 0, "expired": 0});
            counts[match end {
                None => "processing",
                Some(End::Expired(_)) => "expired",
                Some(End::Cancelled(_)) => "canceled",
                Some(_) => "errored",
            }] = (total - succeeded).into();
            let status = if end.is_some() { "ended" } else { "in_progress" };
            return json!({"id": id, "processing_status": status, "created_at": now, "request_counts": counts});
        }
        let (status, errors) = match end {
            None => ("in_progress", Value::Null),
            Some(End::Completed) => ("completed", Value::Null),
            Some(End::Expired(_)) => ("expired", Value::Null),
            Some(End::Cancelled(_)) => ("cancelled", Value::Null),
            Some(End::Failed(code)) => {
                ("failed", json!({"data": [{"code": code, "message": format!("It has {code}.")}]}))
            }
        };
        json!({"id": id, "status": status, "created_at": now.as_second(), "input_file_id": file, "errors": errors,
               "output_file_id": (*succeeded > 0).then(|| format!("{id}-output")),
               "error_file_id": (failed > 0).then(|| format!("{id}-errors")),
               "request_counts": {"total": total, "completed": succeeded, "failed": failed}})
    }
}
