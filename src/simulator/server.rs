//! The simulator's HTTP endpoints. Each model has its own, under its campaign name in hexadecimal.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use futures_util::{StreamExt, stream};
use serde_json::json;
use strum::VariantArray;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, sleep_until};

use super::embeddings::embeddings;
use super::errors::refuse;
use super::model::{InjectedFault, SimulatedModel};
use super::request::ReceivedRequest;
use super::requested_model::{RequestedModel, SimulatedModels};
use crate::provider::{PURPOSE_HEADER, UnreadableRequest, WireFormat, read_request};
use crate::stored::{Api, CallPurpose, ChatApi, Spec};

const LARGEST_REQUEST: usize = 256 << 20;

/// Serves until it is dropped.
pub struct Simulator {
    url: String,
    _running: oneshot::Sender<()>,
    _scratch: Option<tempfile::TempDir>,
}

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
        let models = spec
            .models
            .keys()
            .map(|name| (hex::encode(name.as_bytes()), SimulatedModel::new(spec.clone(), name.clone()).into()));
        let formats = ChatApi::VARIANTS.iter().map(|api| api.format());
        let routes = formats
            .fold(Router::new(), |routes, format| {
                let handler = post(move |to, headers, body| complete(format, to, headers, body));
                routes.route(&format!("/{{model}}/v1{}", format.facts().path), handler)
            })
            .route("/{model}/v1", post(serve))
            .route("/{model}/v1/embeddings", post(embed))
            .route("/{model}/v1/models", get(list))
            .merge(super::batch::routes(url.clone(), folder))
            .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
            .with_state(SimulatedModels::new(models.collect()));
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

fn bad_request(error: &UnreadableRequest) -> Response {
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

async fn complete(
    format: &dyn WireFormat,
    RequestedModel(model): RequestedModel,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = match ReceivedRequest::read(format, &body) {
        Ok(request) => request,
        Err(error) => return bad_request(&error),
    };
    let latency = model.latency(&request);
    if let Some(fault) = model.fault(&request) {
        sleep(latency / 4).await;
        return fail(fault);
    }
    let purpose = headers.get(PURPOSE_HEADER).and_then(|json| serde_json::from_slice(json.as_bytes()).ok());
    let (reply, usage) = model.reply(&request, &purpose.unwrap_or_default());
    if !request.stream {
        if !latency.is_zero() {
            sleep(latency).await;
        }
        return Json(format.write_reply(&reply, usage)).into_response();
    }
    let events = format.write_stream(&reply, usage);
    let (first, gap) = (Instant::now() + latency / 4, latency * 3 / 4 / events.len() as u32);
    let paced = stream::iter((0..).zip(events)).then(move |(index, event)| async move {
        sleep_until(first + gap * index).await;
        Ok::<_, Infallible>(event)
    });
    ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(paced)).into_response()
}

/// Plays the user's service. The reply holds the answer at its path, and nothing else.
async fn serve(RequestedModel(model): RequestedModel, body: Bytes) -> Response {
    let request = match ReceivedRequest::sent_to(Api::Service, &body) {
        Ok(request) => request,
        Err(error) => return bad_request(&error),
    };
    sleep(model.latency(&request)).await;
    if let Some(fault) = model.fault(&request) {
        return fail(fault);
    }
    let (reply, _) = model.reply(&request, &CallPurpose::Answer);
    let path = model.model().service.iter().flat_map(|service| service.answer.rsplit('.'));
    Json(path.fold(json!(reply.text()), |inner, key| json!({key: inner}))).into_response()
}

async fn embed(RequestedModel(model): RequestedModel, body: Bytes) -> Response {
    read_request(Api::Embeddings, &body).map_or_else(
        |error| bad_request(&error),
        |request| Json(embeddings(&model.served_name(), &request)).into_response(),
    )
}

async fn list(RequestedModel(model): RequestedModel) -> Response {
    let listed = json!({"id": model.model().id, "object": "model", "owned_by": "simulator"});
    Json(json!({"object": "list", "data": [listed], "has_more": false})).into_response()
}
