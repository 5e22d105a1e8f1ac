//! A server at a URL. Each message is a POST, answered by JSON or by a stream of events.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;

use super::rpc::{self, Incoming, MAX_REPLY_BYTES, McpError, VERSION_KEY};
use crate::campaign::preset::is_loopback;
use crate::provider::{self, Keys};
use crate::stored::Headers;

const SESSION: &str = "mcp-session-id";
const VERSION: &str = "mcp-protocol-version";
const TIME_TO_CLOSE: Duration = Duration::from_secs(5);

/// Dropping it ends its session.
pub struct HttpTransport {
    client: Client,
    url: String,
    headers: HeaderMap,
    session: OnceLock<HeaderValue>,
    /// The revision that the handshake agreed on.
    version: OnceLock<HeaderValue>,
}

fn unreachable(error: reqwest::Error) -> McpError {
    McpError::Unreachable(provider::root_cause(&error.without_url()))
}

impl HttpTransport {
    pub fn new(url: &str, headers: &Headers, folder: &Path) -> Result<Self, McpError> {
        let client = provider::client_builder(url.starts_with("https"), is_loopback(url)).build();
        Ok(Self {
            client: client.map_err(unreachable)?,
            url: url.to_owned(),
            headers: Keys::read_headers(headers, folder).map_err(McpError::NoSecret)?,
            session: OnceLock::new(),
            version: OnceLock::new(),
        })
    }

    pub fn set_version(&self, version: &str) {
        self.version.get_or_init(|| header_value(version));
    }

    pub fn has_session(&self) -> bool {
        self.session.get().is_some()
    }

    fn builder(&self, method: Method) -> RequestBuilder {
        let mut headers = self.headers.clone();
        headers.extend(self.session.get().map(|id| (HeaderName::from_static(SESSION), id.clone())));
        headers.extend(self.version.get().map(|version| (HeaderName::from_static(VERSION), version.clone())));
        self.client.request(method, &self.url).headers(headers)
    }

    async fn post(&self, message: &Value, schema: &Value) -> Result<Response, McpError> {
        let request = self.builder(Method::POST).headers(routing_headers(message, schema));
        let request = request.header(ACCEPT, "application/json, text/event-stream");
        request.header(CONTENT_TYPE, "application/json").body(message.to_string()).send().await.map_err(unreachable)
    }

    pub async fn notify(&self, message: &Value) -> Result<(), McpError> {
        self.post(message, &Value::Null).await.map(drop)
    }

    /// `schema` is that of the tool which the message calls, if it calls one.
    pub async fn request(&self, message: &Value, schema: &Value) -> Result<Value, McpError> {
        let mut response = self.post(message, schema).await?;
        let status = response.status();
        if let Some(id) = response.headers().get(SESSION).filter(|_| status.is_success()) {
            self.session.get_or_init(|| id.clone());
        }
        let content_type = response.headers().get(CONTENT_TYPE);
        let is_stream = content_type.is_some_and(|value| value.as_bytes().starts_with(b"text/event-stream"));
        let (mut events, mut body, mut bytes) = (Events::default(), Vec::new(), 0);
        while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
            bytes += chunk.len();
            if bytes > MAX_REPLY_BYTES {
                return Err(McpError::Flooded);
            } else if !is_stream {
                body.extend_from_slice(&chunk);
                continue;
            }
            for data in events.feed(&chunk) {
                match rpc::read(&data) {
                    Incoming::Reply { id, result } if message["id"] == id => return result,
                    Incoming::Asked(answer) => self.notify(&answer).await?,
                    _ => {}
                }
            }
        }
        // A lost session also gets a 400, and that is no fault of the model's. Without sessions it means bad arguments.
        let is_answer = status.is_success() || (status == StatusCode::BAD_REQUEST && self.session.get().is_none());
        match rpc::read(&events.feed(b"\n\n").pop().unwrap_or(body)) {
            Incoming::Reply { id, result } if is_answer && message["id"] == id => result,
            _ if status.is_success() => Err(McpError::Unusable("sent no reply to the request".into())),
            _ => Err(McpError::Status(status)),
        }
    }
}

impl Drop for HttpTransport {
    fn drop(&mut self) {
        // A session that cannot be ended here expires on the server.
        if let (Some(_), Ok(runtime)) = (self.session.get(), tokio::runtime::Handle::try_current()) {
            let close = self.builder(Method::DELETE).timeout(TIME_TO_CLOSE);
            runtime.spawn(async move { drop(close.send().await) });
        }
    }
}

/// The revision without a handshake repeats parts of each request in its headers.
fn routing_headers(message: &Value, schema: &Value) -> HeaderMap {
    let (params, mut headers) = (&message["params"], HeaderMap::new());
    if params["_meta"][VERSION_KEY].is_string() {
        let parts = [
            (VERSION, &params["_meta"][VERSION_KEY]),
            ("mcp-method", &message["method"]),
            ("mcp-name", &params["name"]),
        ];
        for (name, value) in parts {
            headers.extend(value.as_str().map(|value| (HeaderName::from_static(name), header_value(value))));
        }
        add_arguments(&mut headers, schema, &params["arguments"]);
    }
    headers
}

fn add_arguments(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    let name = schema["x-mcp-header"].as_str().and_then(|name| HeaderName::try_from(format!("mcp-param-{name}")).ok());
    match value {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| add_arguments(headers, &schema["properties"][key], value));
        }
        Value::String(text) => headers.extend(name.map(|name| (name, header_value(text)))),
        Value::Bool(_) | Value::Number(_) => headers.extend(name.map(|name| (name, header_value(&value.to_string())))),
        Value::Null | Value::Array(_) => {}
    }
}

/// Text that a header cannot hold as it is goes in Base64.
fn header_value(text: &str) -> HeaderValue {
    let is_plain =
        text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !text.starts_with("=?");
    let encoded = || format!("=?base64?{}?=", base64::engine::general_purpose::STANDARD.encode(text));
    HeaderValue::try_from(if is_plain { text.to_owned() } else { encoded() }).expect("it is printable ASCII")
}

/// Splits a stream into the data of its events.
#[derive(Default)]
struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
}

impl Events {
    fn feed(&mut self, chunk: &[u8]) -> Vec<Vec<u8>> {
        let mut ended = Vec::new();
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if !piece.ends_with(b"\n") {
                continue;
            }
            if let Some(data) = self.line.strip_prefix(b"data:") {
                self.data.extend_from_slice(data);
            } else if self.line.trim_ascii().is_empty() && !self.data.is_empty() {
                ended.push(std::mem::take(&mut self.data));
            }
            self.line.clear();
        }
        ended
    }
}
