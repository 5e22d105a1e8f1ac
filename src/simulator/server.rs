//! The simulator's HTTP endpoints. Each model has its own, under its campaign name in hexadecimal.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, FromRequestParts, RawPathParams};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::model::{InjectedFault, SimulatedModel};
use super::wire::{self, ReceivedRequest};
use crate::provider::PURPOSE_HEADER;
use crate::stored::{Api, Spec};

const LARGEST_REQUEST: usize = 256 << 20;

/// Serves until it is dropped.
pub struct Simulator {
    url: String,
    _running: oneshot::Sender<()>,
    _scratch: Option<tempfile::TempDir>,
}

pub(super) type SimulatedModels = Arc<HashMap<String, Arc<SimulatedModel>>>;

impl Simulator {
    /// Its batches end with it.
    pub async fn start(spec: Arc<Spec>) -> io::Result<Self> {
        let scratch = tempfile::tempdir()?;
        let simulator = Self::keeping_batches(spec, scratch.path().to_owned()).await?;
        Ok(Self { _scratch: Some(scratch), ..simulator })
    }

    /// Keeps batches in `folder`, where a later simulator finds them as a provider would have them.
    pub async fn keeping_batches(spec: Arc<Spec>, folder: PathBuf) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let players = spec
            .models
            .keys()
            .map(|name| (hex::encode(name.as_bytes()), SimulatedModel::new(spec.clone(), name.clone()).into()));
        let routes = Router::new()
            .route("/{model}/v1/chat/completions", post(|to, headers, body| converse(Api::Chat, to, headers, body)))
            .route("/{model}/v1/messages", post(|to, headers, body| converse(Api::Messages, to, headers, body)))
            .route("/{model}/v1/embeddings", post(embed))
            .route("/{model}/v1/models", get(list))
            .merge(super::batch::routes(url.clone(), folder))
            .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
            .with_state(SimulatedModels::new(players.collect()));
        // Otherwise each small streamed event would wait for the last one's acknowledgement.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let (running, dropped) = oneshot::channel();
        tokio::spawn(axum::serve(listener, routes).with_graceful_shutdown(async { drop(dropped.await) }).into_future());
        Ok(Self { url, _running: running, _scratch: None })
    }

    pub fn url(&self) -> &str {
        &self.url
    }
}

/// The model that a request's path names.
pub(super) struct RequestedModel(pub Arc<SimulatedModel>);

impl FromRequestParts<SimulatedModels> for RequestedModel {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, players: &SimulatedModels) -> Result<Self, Response> {
        let params = RawPathParams::from_request_parts(parts, players).await.map_err(IntoResponse::into_response)?;
        let player = params.iter().next().and_then(|(_, model)| players.get(model));
        player.cloned().map(Self).ok_or_else(|| refuse(StatusCode::NOT_FOUND, "not_found_error", "No such model."))
    }
}

pub(super) fn refuse(status: StatusCode, kind: &str, message: &str) -> Response {
    (status, Json(wire::error(kind, message))).into_response()
}

fn bad_request(error: &serde_json::Error) -> Response {
    refuse(StatusCode::BAD_REQUEST, "invalid_request_error", &error.to_string())
}

fn fail(fault: InjectedFault) -> Response {
    match fault {
        InjectedFault::RateLimited => {
            let refusal = refuse(StatusCode::TOO_MANY_REQUESTS, "rate_limit_error", "Too many requests (simulated).");
            ([("retry-after-ms", "100")], refusal).into_response()
        }
        InjectedFault::Overloaded => {
            refuse(StatusCode::SERVICE_UNAVAILABLE, "overloaded_error", "Overloaded (simulated).")
        }
        InjectedFault::ServerError => {
            refuse(StatusCode::INTERNAL_SERVER_ERROR, "api_error", "Internal error (simulated).")
        }
    }
}

async fn converse(api: Api, RequestedModel(player): RequestedModel, headers: HeaderMap, body: Bytes) -> Response {
    let heard = match ReceivedRequest::read(&body) {
        Ok(heard) => heard,
        Err(error) => return bad_request(&error),
    };
    let latency = player.latency(&heard);
    if let Some(fault) = player.fault(&heard) {
        sleep(latency / 4).await;
        return fail(fault);
    }
    let purpose = headers.get(PURPOSE_HEADER).and_then(|json| serde_json::from_slice(json.as_bytes()).ok());
    let said = player.say(&heard, &purpose.unwrap_or_default());
    if !heard.stream {
        if !latency.is_zero() {
            sleep(latency).await;
        }
        return Json(said.plain(api)).into_response();
    }
    let events = said.streamed(api);
    let (first, gap) = (Instant::now() + latency / 4, latency * 3 / 4 / events.len() as u32);
    let paced = stream::iter((0..).zip(events)).then(move |(index, event)| async move {
        sleep_until(first + gap * index).await;
        Ok::<_, Infallible>(event)
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(paced)).into_response()
}

async fn embed(RequestedModel(player): RequestedModel, body: Bytes) -> Response {
    wire::embeddings(&player.served_name(), &body)
        .map_or_else(|error| bad_request(&error), |reply| Json(reply).into_response())
}

async fn list(RequestedModel(player): RequestedModel) -> Response {
    let listed = json!({"id": player.model().id, "object": "model", "owned_by": "simulator"});
    Json(json!({"object": "list", "data": [listed], "has_more": false})).into_response()
}
