//! The meter's HTTP side.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Map, Value, json};
use strum::VariantArray;
use tokio::sync::{mpsc, oneshot};

use super::request::{FailedCall, Metered, MeteredCall};
use crate::digest::Digest;
use crate::provider::{self, RelayedRequest};
use crate::steps::MeterAccess;
use crate::stored::{Api, ChatApi, ModelName, Spec};
use crate::text;

const MAX_REQUEST_MB: usize = 32;

pub struct MeterState {
    pub spec: Arc<Spec>,
    pub access: MeterAccess,
    /// Hashed, so that the time a comparison takes says nothing about it.
    pub token: Digest,
    pub inbox: mpsc::Sender<Metered>,
}

/// An error in a shape that the clients of every format read.
struct Refusal(StatusCode, String);

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = json!({"type": "holdpoint_meter", "message": self.1});
        // The campaign's `retries` have been used already, and a client's own would be bought on top of them.
        (self.0, [("x-should-retry", "false")], Json(json!({"type": "error", "error": error}))).into_response()
    }
}

fn served_apis() -> impl Iterator<Item = Api> {
    ChatApi::VARIANTS.iter().map(|api| api.format().facts().api).chain([Api::Embeddings])
}

pub fn router(account: MeterState) -> Router {
    let endpoint = |api| post(move |State(account), request| call(account, api, request));
    served_apis()
        .fold(Router::new(), |routes, api| routes.route(&format!("/v1{}", api.path()), endpoint(api)))
        .route("/v1/models", get(list_models))
        .fallback(unknown_path)
        .with_state(Arc::new(account))
}

impl MeterState {
    fn admit(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let offered = ["authorization", "x-api-key"].into_iter().filter_map(|name| headers.get(name)?.to_str().ok());
        if offered.filter_map(|value| value.rsplit(' ').next()).any(|token| Digest::of(token) == self.token) {
            return Ok(());
        }
        Err(Refusal(StatusCode::UNAUTHORIZED, "send this unit's OPENAI_API_KEY or ANTHROPIC_API_KEY".into()))
    }

    /// Tells the dispatcher before the program gets its reply, so that the program cannot end first.
    async fn refuse(&self, refusal: Refusal) -> Refusal {
        drop(self.inbox.send(Metered::Refused(refusal.1.clone())).await);
        refusal
    }

    fn model(&self, fields: &Map<String, Value>) -> Result<&ModelName, Refusal> {
        let asked = fields.get("model").and_then(Value::as_str).unwrap_or_default();
        self.access.models.iter().find(|name| ***name == *asked).ok_or_else(|| {
            let (asked, names) = (text::one_line(asked, 60), self.access.models.join(", "));
            Refusal(StatusCode::NOT_FOUND, format!("`{asked}` is not among this arm's `models` ({names})"))
        })
    }
}

async fn list_models(State(account): State<Arc<MeterState>>, headers: HeaderMap) -> Result<Json<Value>, Refusal> {
    account.admit(&headers)?;
    let models: Vec<_> = account.access.models.iter().map(|name| json!({"id": name, "object": "model"})).collect();
    Ok(Json(json!({"object": "list", "data": models})))
}

async fn unknown_path(State(account): State<Arc<MeterState>>, method: Method) -> Refusal {
    let paths: Vec<_> = served_apis().map(|api| format!("/v1{}", api.path())).collect();
    let refusal = Refusal(StatusCode::NOT_FOUND, format!("the meter serves {} and /v1/models", paths.join(", ")));
    if method == Method::POST { account.refuse(refusal).await } else { refusal }
}

async fn read(account: &MeterState, api: Api, request: Request) -> Result<(ModelName, RelayedRequest), Refusal> {
    account.admit(request.headers())?;
    let bad = |message| Refusal(StatusCode::BAD_REQUEST, message);
    let body = axum::body::to_bytes(request.into_body(), MAX_REQUEST_MB << 20).await;
    let body = body.map_err(|_| bad(format!("the request was cut off, or is over {MAX_REQUEST_MB} MB")))?;
    let fields =
        serde_json::from_slice(&body).map_err(|error| bad(format!("the body is not a JSON object: {error}")))?;
    let model = account.model(&fields)?.clone();
    let relayed = provider::relay(&account.spec.models[&model], api, fields, account.access.image_tokens)
        .map_err(|error| bad(error.to_string()))?;
    Ok((model, relayed))
}

/// The server drops this future if the client hangs up, which closes `reply`.
async fn call(account: Arc<MeterState>, api: Api, request: Request) -> Result<Response, Refusal> {
    let (model, RelayedRequest { request, form }) = match read(&account, api, request).await {
        Ok(read) => read,
        Err(refusal) => return Err(account.refuse(refusal).await),
    };
    let (reply, replied) = oneshot::channel();
    // If nobody takes the call, `reply` is dropped with it.
    drop(account.inbox.send(Metered::Call(MeteredCall { model, request, reply })).await);
    match replied.await {
        Ok(Ok(body)) => {
            let (media_type, body) = form.shape(body);
            Ok(([(header::CONTENT_TYPE, media_type)], body).into_response())
        }
        Ok(Err(FailedCall { status, message })) => {
            let status = status.filter(|status| *status >= 400).and_then(|status| StatusCode::from_u16(status).ok());
            Err(Refusal(status.unwrap_or(StatusCode::BAD_GATEWAY), message))
        }
        Err(_) => Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, "the run has stopped".into())),
    }
}
