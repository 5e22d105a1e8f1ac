//! The one place where requests leave. It follows no redirect and repeats nothing.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use memchr::memmem;
use reqwest::header::{self, HeaderName, HeaderValue};
use reqwest::{Client, Method};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::call::{Api, Ending, Exchange, Request, Window, Wire};
use super::decode::{COST_HEADER, HIDDEN_ATTEMPT_HEADERS};
use super::keys::Keys;
use super::live::{Follower, LiveText};
use super::route::{Errand, LARGEST_REPLY, Route};
use super::wait;
use crate::campaign::{GraderName, ModelName, Spec};
use crate::secrets;
use crate::text::utf8;

/// Tells the simulator, in JSON, what a call is for. No provider is sent it.
pub const PURPOSE_HEADER: &str = "x-holdpoint-purpose";

/// A stream wraps every token in an event of its own.
const STREAMED_BYTES_PER_TOKEN: usize = 512;
const KEPT_OF_TOO_LARGE: usize = 64 << 10;
const GRACE: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Local servers close an idle connection after five seconds. A request that met the close would forfeit its hold.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    #[default]
    Answer,
    Grade {
        grader: GraderName,
        dimension: Option<usize>,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Call {
    pub purpose: Purpose,
    pub live: Option<LiveText>,
}

#[derive(Debug, thiserror::Error)]
#[error("model {model}: `{url}` is not an http or https URL; correct its `base_url`")]
pub struct BadEndpoint {
    model: ModelName,
    url: String,
}

#[derive(Clone)]
pub struct Sender {
    shared: Arc<Shared>,
    clients: Arc<Clients>,
}

/// By whether they use TLS, then by whether they stay on this machine. Each is built when first needed.
type Clients = [[OnceLock<Result<Client, String>>; 2]; 2];

struct Shared {
    routes: HashMap<ModelName, Route>,
    simulated: bool,
}

impl Sender {
    /// With a simulator's URL every request goes there, under the model's name in hexadecimal, and without a key.
    pub fn new(spec: &Spec, keys: Arc<Keys>, simulator_url: Option<&str>) -> Result<Self, BadEndpoint> {
        let mut routes = HashMap::new();
        for (name, model) in &spec.models {
            let (url, key) = match simulator_url {
                Some(simulator) => (format!("{simulator}/{}/v1", hex::encode(name.as_bytes())), None),
                None => (model.base_url.clone(), model.key_env.as_deref().and_then(|variable| keys.expose(variable))),
            };
            let route = Route::new(model, &url, key).ok_or_else(|| BadEndpoint { model: name.clone(), url })?;
            routes.insert(name.clone(), route);
        }
        let shared = Arc::new(Shared { routes, simulated: simulator_url.is_some() });
        Ok(Self { shared, clients: Arc::default() })
    }

    /// For another thread, since a connection is served by the thread that opened it.
    pub fn with_own_connections(&self) -> Self {
        Self { shared: self.shared.clone(), clients: Arc::default() }
    }

    pub(super) fn route(&self, model: &ModelName) -> Option<&Route> {
        self.shared.routes.get(model)
    }

    pub(super) fn is_simulated(&self) -> bool {
        self.shared.simulated
    }

    /// Sends once, within the model's `timeout`. Whatever happens is in the exchange.
    pub async fn send(&self, model: &ModelName, request: &Request, call: Call) -> Exchange {
        let Some(route) = self.route(model) else {
            let wire = Wire { ending: Ending::Unsent, error: Some(format!("no model {model}")), ..Wire::default() };
            return Exchange { wire, body: Bytes::new() };
        };
        let is_embedding = request.api == Api::Embeddings;
        let url = if is_embedding { route.url("/embeddings") } else { route.conversation.clone() };
        let mut errand = route.errand(Method::POST, url, Some(request.body.clone()));
        if self.is_simulated() {
            let purpose = serde_json::to_vec(&call.purpose).ok().and_then(|json| HeaderValue::from_bytes(&json).ok());
            errand.headers.extend(purpose.map(|purpose| (HeaderName::from_static(PURPOSE_HEADER), purpose)));
        }
        let follower = (route.model.stream && !is_embedding).then(|| Follower::new(request.api, call.live));
        if follower.is_some() {
            let tokens = usize::try_from(request.bound.output).unwrap_or(usize::MAX);
            errand.size_limit = LARGEST_REPLY.saturating_add(tokens.saturating_mul(STREAMED_BYTES_PER_TOKEN));
        }
        let mut exchange = self.exchange(route, errand, follower).await;
        if !is_embedding && !self.is_simulated() && cuts_prompts(route, &exchange) {
            // Asked each time, since the operator may restart the server with another. Boxed to keep other calls small.
            let context = Box::pin(self.loaded_context(route)).await;
            exchange.wire.window = Some(Window { context, conversation_bytes: conversation_bytes(request) });
        }
        exchange
    }

    pub(super) async fn exchange(&self, route: &Route, errand: Errand, follower: Option<Follower>) -> Exchange {
        let (mut wire, mut body, started) = (Wire::default(), Vec::new(), Instant::now());
        let timeout = errand.timeout;
        let transfer = self.transfer(route, errand, follower, started, &mut wire, &mut body);
        let ended = within(timeout, transfer).await.unwrap_or(Err((Ending::TimedOut, None)));
        wire.latency_ms = millis_since(started);
        if let Err(failure) = ended {
            (wire.ending, wire.error) = failure;
        }
        let mut exchange = Exchange { wire, body: body.into() }.redacted();
        if exchange.wire.ending == Ending::TooLarge {
            exchange.body = Bytes::copy_from_slice(&exchange.body[..exchange.body.len().min(KEPT_OF_TOO_LARGE)]);
        }
        exchange
    }

    /// Writes to `wire` and `body` as it goes, so that what came before a deadline or a cut is kept.
    async fn transfer(
        &self,
        route: &Route,
        errand: Errand,
        mut follower: Option<Follower>,
        started: Instant,
        wire: &mut Wire,
        body: &mut Vec<u8>,
    ) -> Result<(), (Ending, Option<String>)> {
        let size_limit = errand.size_limit;
        let mut response = self.request(route, errand, wire).await?;
        while let Some(chunk) = response.chunk().await.map_err(transport_failure)? {
            body.extend_from_slice(&chunk);
            if body.len() > size_limit {
                return Err((Ending::TooLarge, Some(format!("{} MiB", size_limit >> 20))));
            }
            if follower.as_mut().is_some_and(|follower| follower.follow(body, chunk.len())) {
                wire.first_token_ms.get_or_insert_with(|| millis_since(started));
            }
        }
        Ok(())
    }

    /// Gives the response once its head has come.
    pub(super) async fn request(
        &self,
        route: &Route,
        errand: Errand,
        wire: &mut Wire,
    ) -> Result<reqwest::Response, (Ending, Option<String>)> {
        let client = self.client(route).map_err(|words| (Ending::NotConnected, Some(words.clone())))?;
        let mut request = reqwest::Request::new(errand.method, errand.url);
        *request.headers_mut() = errand.headers;
        // The journal redacts in the same way, so what is recorded is what was sent.
        *request.body_mut() = errand.body.map(|body| secrets::redact_bytes(body).into());
        let response = client.execute(request).await.map_err(transport_failure)?;
        wire.status = Some(response.status().as_u16());
        wire.headers = kept_headers(&response);
        Ok(response)
    }

    fn client(&self, route: &Route) -> Result<&Client, &String> {
        let uses_tls = route.base.scheme() == "https";
        let slot = &self.clients[usize::from(uses_tls)][usize::from(route.is_local)];
        slot.get_or_init(|| build_client(uses_tls, route.is_local).map_err(|error| root_cause(&error))).as_ref()
    }
}

/// A deadline that is noticed late has passed while this process was suspended, and the reply may be waiting.
async fn within<T>(timeout: Duration, work: impl Future<Output = T>) -> Option<T> {
    let (mut work, started) = (std::pin::pin!(work), Instant::now());
    match tokio::time::timeout(timeout, &mut work).await {
        Err(_) if started.elapsed() > timeout.saturating_add(GRACE) => tokio::time::timeout(GRACE, work).await.ok(),
        ended => ended.ok(),
    }
}

fn build_client(uses_tls: bool, is_local: bool) -> reqwest::Result<Client> {
    // An error means only that a provider is installed already.
    #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is much lighter to build than aws-lc")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // With HTTP/2 all calls would share a connection: its stream limit would queue them, and one cut forfeit every hold.
    let mut builder = Client::builder()
        .http1_only()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
        .pool_idle_timeout(IDLE_TIMEOUT);
    if !uses_tls {
        // Loading the system's certificates takes longer than the rest of start-up.
        builder = builder.tls_certs_only([]);
    }
    if is_local { builder.no_proxy() } else { builder }.build()
}

pub(super) fn transport_failure(error: reqwest::Error) -> (Ending, Option<String>) {
    let ending = if error.is_connect() || error.is_builder() { Ending::NotConnected } else { Ending::Cut };
    (ending, Some(root_cause(&error.without_url())))
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

fn millis_since(started: Instant) -> u32 {
    u32::try_from(started.elapsed().as_millis()).unwrap_or(u32::MAX)
}

/// Inside a JSON string the quotes would be escaped, so this finds only a field.
pub(super) fn holds_error(body: &[u8]) -> bool {
    const FIELD: &[u8] = b"\"error\":";
    memmem::find_iter(body, FIELD).any(|at| !body[at + FIELD.len()..].trim_ascii_start().starts_with(b"null"))
}

/// Ollama signs its replies, so it is known under the `compatible` preset too.
fn cuts_prompts(route: &Route, exchange: &Exchange) -> bool {
    let preset = route.model.provider.preset();
    let is_ollama = || preset.base_url.is_none() && memmem::find(&exchange.body, b"\"fp_ollama\"").is_some();
    exchange.wire.status == Some(200) && (preset.cuts_prompts || is_ollama())
}

fn conversation_bytes(request: &Request) -> u64 {
    let body: serde_json::Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let messages = body["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let has_earlier_turns = messages.iter().filter(|message| message["role"] != "system").count() > 1;
    let texts = messages.iter().filter_map(|message| message["content"].as_str());
    if has_earlier_turns { texts.map(|text| text.len() as u64).sum() } else { 0 }
}

fn kept_headers(response: &reqwest::Response) -> Vec<(String, String)> {
    let failed = !response.status().is_success();
    let matters = |name: &str, value: &HeaderValue| {
        (name == COST_HEADER || HIDDEN_ATTEMPT_HEADERS.contains(&name)) && value != "0"
            || name.ends_with("retry-after")
            || failed && (wait::is_hint(name) || name == "location")
    };
    let headers = response.headers().iter().filter(|(name, value)| matters(name.as_str(), value));
    let mut kept: Vec<_> =
        headers.map(|(name, value)| (name.to_string(), utf8(value.as_bytes()).into_owned())).collect();
    if failed && !response.headers().contains_key(header::DATE) {
        // A wait until some moment is measured from it.
        let now = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&jiff::Timestamp::now());
        kept.extend(now.map(|now| ("date".to_owned(), now)));
    }
    kept
}
