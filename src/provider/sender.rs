//! The one place where requests leave. It follows no redirect and repeats nothing that could be billed.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use foldhash::HashMap;
use reqwest::header::{self, HeaderValue};
use secrecy::ExposeSecret;
use tokio::time::Instant;

use super::call::Exchange;
use super::connection::{Clients, root_cause};
use super::deadline::Deadline;
use super::decode::{COST_HEADER, HIDDEN_ATTEMPT_HEADERS};
use super::key_command::KeyCommand;
use super::keys::Keys;
use super::live_text::StreamFollower;
use super::retry_after;
use super::route::{HttpRequest, LARGEST_REPLY, Route, key_header};
use super::wire::sse::is_stream;
use crate::secrets;
use crate::stored::{ConnectionError, ModelName, ResponseEnd, ResponseMeta, Spec};
use crate::text::utf8;

/// A stream wraps every token in an event of its own.
const STREAMED_BYTES_PER_TOKEN: usize = 512;
const KEPT_OF_TOO_LARGE: usize = 64 << 10;
/// A request that meets a connection which its server has closed fails within one round trip.
const ROUND_TRIP: Duration = Duration::from_secs(2);
/// How many new keys one request may try after a refusal.
const RENEWALS: usize = 2;

/// How an exchange ended early, with the transport's own words.
type EarlyEnd = (ResponseEnd, Option<String>);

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

struct Shared {
    routes: HashMap<ModelName, Route>,
    simulated: bool,
}

impl Sender {
    /// With a simulator's URL every request goes there, under the model's name in hexadecimal, and without a key.
    pub fn new(spec: &Spec, keys: Arc<Keys>, simulator_url: Option<&str>) -> Result<Self, BadEndpoint> {
        let (mut routes, mut commands) = (HashMap::default(), HashMap::default());
        let keys = if simulator_url.is_some() { Arc::default() } else { keys };
        for (name, model) in &spec.models {
            let url = match simulator_url {
                Some(simulator) => format!("{simulator}/{}/v1", hex::encode(name.as_bytes())),
                None => model.base_url.clone(),
            };
            let command = model.key_command.as_ref().filter(|_| simulator_url.is_none()).map(|command| {
                commands.entry(command).or_insert_with(|| Arc::new(KeyCommand::new(command, &keys.folder))).clone()
            });
            let route =
                Route::new(model, &url, &keys, command).ok_or_else(|| BadEndpoint { model: name.clone(), url })?;
            routes.insert(name.clone(), route);
        }
        let shared = Arc::new(Shared { routes, simulated: simulator_url.is_some() });
        Ok(Self { shared, clients: Arc::default() })
    }

    pub(super) fn route(&self, model: &ModelName) -> Option<&Route> {
        self.shared.routes.get(model)
    }

    pub(super) fn is_simulated(&self) -> bool {
        self.shared.simulated
    }

    pub(super) async fn exchange(
        &self,
        route: &Route,
        http: HttpRequest,
        mut follower: Option<StreamFollower>,
    ) -> Exchange {
        match route.key_command.as_deref().filter(|_| !http.is_keyless) {
            // Boxed to keep other calls small.
            Some(command) => Box::pin(self.exchange_with_renewal(route, command, http, follower)).await,
            None => self.attempt(route, http, &mut follower).await,
        }
    }

    /// A request whose key is refused costs nothing, so it goes again if the command gives another key.
    async fn exchange_with_renewal(
        &self,
        route: &Route,
        command: &KeyCommand,
        mut http: HttpRequest,
        mut follower: Option<StreamFollower>,
    ) -> Exchange {
        let (mut exchange, mut refused) = (Exchange::default(), None);
        for _ in 0..=RENEWALS {
            let (key, made) = match command.key(refused).await {
                Ok(key) => key,
                Err(why) => {
                    let (error, obstacle) = (Some(why.to_string()), Some(ConnectionError::KeyCommand));
                    let wire =
                        ResponseMeta { ending: ResponseEnd::NotConnected, error, obstacle, ..ResponseMeta::default() };
                    return Exchange { wire, body: Bytes::new() };
                }
            };
            let Some((name, value)) = key_header(&route.model, key.expose_secret()) else {
                unreachable!("a key is ASCII")
            };
            if http.headers.insert(name, value.clone()) == Some(value) {
                break;
            }
            exchange = self.attempt(route, http.clone(), &mut follower).await;
            if !matches!(exchange.wire.status, Some(401 | 403)) {
                break;
            }
            refused = Some(made);
        }
        exchange
    }

    async fn attempt(&self, route: &Route, http: HttpRequest, follower: &mut Option<StreamFollower>) -> Exchange {
        let (mut wire, mut body) = (ResponseMeta::default(), Vec::new());
        let mut deadline = Deadline::new(http.timeout, http.output_tokens);
        if let Err(failure) = self.transfer(route, http, follower, &mut deadline, &mut wire, &mut body).await {
            (wire.ending, wire.error) = failure;
        }
        wire.latency_ms = deadline.elapsed_ms();
        let mut exchange = Exchange { wire, body: body.into() }.redacted();
        if exchange.wire.ending == ResponseEnd::TooLarge {
            exchange.body = Bytes::copy_from_slice(&exchange.body[..exchange.body.len().min(KEPT_OF_TOO_LARGE)]);
        }
        exchange
    }

    /// Writes to `wire` and `body` as it goes, so that what came before a deadline or a cut is kept.
    async fn transfer(
        &self,
        route: &Route,
        http: HttpRequest,
        follower: &mut Option<StreamFollower>,
        deadline: &mut Deadline,
        wire: &mut ResponseMeta,
        body: &mut Vec<u8>,
    ) -> Result<(), EarlyEnd> {
        const TIMED_OUT: EarlyEnd = (ResponseEnd::TimedOut, None);
        let tokens = usize::try_from(http.output_tokens).unwrap_or(usize::MAX);
        let largest_stream = LARGEST_REPLY.saturating_add(tokens.saturating_mul(STREAMED_BYTES_PER_TOKEN));
        let mut response = deadline.wait(self.dispatch(route, http, wire)).await.ok_or(TIMED_OUT)??;
        let (is_success, is_open_ended) = (response.status().is_success(), response.content_length().is_none());
        let mut follower = follower.as_mut().filter(|_| is_success);
        while let Some(chunk) = deadline.wait(response.chunk()).await.ok_or(TIMED_OUT)?.map_err(transport_failure)? {
            body.extend_from_slice(&chunk);
            let limit = if body.len() > LARGEST_REPLY && is_stream(&body) { largest_stream } else { LARGEST_REPLY };
            if body.len() > limit {
                return Err((ResponseEnd::TooLarge, Some(format!("{} MiB", limit >> 20))));
            }
            if is_open_ended {
                deadline.notice(body, chunk.len());
            }
            if follower.as_mut().is_some_and(|follower| follower.follow(body, chunk.len())) {
                wire.first_token_ms.get_or_insert_with(|| deadline.elapsed_ms());
            }
        }
        Ok(())
    }

    /// Returns the response once its headers have come.
    pub(super) async fn start_download(
        &self,
        route: &Route,
        mut http: HttpRequest,
        wire: &mut ResponseMeta,
    ) -> Result<reqwest::Response, EarlyEnd> {
        if let Some(command) = &route.key_command {
            let (key, _) = command.key(None).await.map_err(|why| (ResponseEnd::NotConnected, Some(why.to_string())))?;
            http.headers.extend(key_header(&route.model, key.expose_secret()));
        }
        self.dispatch(route, http, wire).await
    }

    async fn dispatch(
        &self,
        route: &Route,
        http: HttpRequest,
        wire: &mut ResponseMeta,
    ) -> Result<reqwest::Response, EarlyEnd> {
        let (reuses, started) = (route.take_reuse(), Instant::now());
        let client = self.clients.get(route, reuses).map_err(|words| {
            wire.obstacle = Some(ConnectionError::NoCertificates);
            (ResponseEnd::NotConnected, Some(words.clone()))
        })?;
        let mut request = reqwest::Request::new(http.method, http.url);
        *request.headers_mut() = http.headers;
        if !reuses {
            request.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        // The journal redacts in the same way, so what is recorded is what was sent.
        *request.body_mut() = http.body.map(|body| secrets::redact_bytes(body).into());
        let response = client.execute(request).await.map_err(|error| {
            if error.is_connect() {
                let obstacle = *wire.obstacle.insert(ConnectionError::of(&error, route));
                return (ResponseEnd::NotConnected, Some(obstacle.describe(&error)));
            }
            if reuses && started.elapsed() < ROUND_TRIP {
                route.suspend_reuse();
            }
            transport_failure(error)
        })?;
        wire.status = Some(response.status().as_u16());
        wire.headers = kept_headers(&response);
        Ok(response)
    }
}

pub(super) fn transport_failure(error: reqwest::Error) -> EarlyEnd {
    let ending = if error.is_builder() { ResponseEnd::NotConnected } else { ResponseEnd::Cut };
    (ending, Some(root_cause(&error.without_url())))
}

fn kept_headers(response: &reqwest::Response) -> Vec<(String, String)> {
    let failed = !response.status().is_success();
    let matters = |name: &str, value: &HeaderValue| {
        (name == COST_HEADER || HIDDEN_ATTEMPT_HEADERS.contains(&name)) && value != "0"
            || name.ends_with("retry-after")
            || failed && (retry_after::is_hint(name) || name == "location")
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
