//! The endpoints of both providers' batch engines.

mod anthropic;
mod openai;
mod queue;
mod stored_batch;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fs, io};

use axum::body::Bytes;
use axum::extract::{FromRequestParts, Multipart, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use strum::VariantArray;

use self::queue::{BatchedRequest, Queue};
use self::stored_batch::SimulatedBatch;
use super::errors::refuse;
use super::requested_model::{RequestedModel, SimulatedModels};
use crate::provider::batch::Submission;
use crate::stored::ChatApi;

struct Store {
    url: String,
    /// Held while any batch is read or written.
    folder: Mutex<PathBuf>,
}

/// The model that a request's path names, and the file or batch, if it names one.
struct BatchCall {
    to: RequestedModel,
    store: Arc<Store>,
    place: PathIds,
}

#[derive(Deserialize)]
struct PathIds {
    model: String,
    #[serde(default)]
    id: String,
}

#[derive(Deserialize)]
struct Paging {
    limit: Option<usize>,
    #[serde(alias = "after_id")]
    after: Option<String>,
}

/// `folder` is made when it is first needed.
pub(super) fn routes(url: String, folder: PathBuf) -> Router<SimulatedModels> {
    let batches = |submission| {
        Router::new()
            .route(
                "/",
                post(move |call, body| create(submission, call, body))
                    .get(move |call, paging| list(submission, call, paging)),
            )
            .route("/{id}", get(|call: BatchCall| call.show(|queue, id| queue.get(id))))
            .route("/{id}/cancel", post(|call: BatchCall| call.show(|queue, id| queue.cancel(id))))
    };
    Router::new()
        .route("/{model}/v1/files", post(upload))
        .route("/{model}/v1/files/{id}", get(describe_file))
        .route("/{model}/v1/files/{id}/content", get(content))
        .nest("/{model}/v1/batches", batches(Submission::Uploaded))
        .nest("/{model}/v1/messages/batches", batches(Submission::Inline).route("/{id}/results", get(results)))
        .layer(Extension(Arc::new(Store { url, folder: Mutex::new(folder) })))
}

impl FromRequestParts<SimulatedModels> for BatchCall {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, models: &SimulatedModels) -> Result<Self, Response> {
        let Extension(store) =
            Extension::from_request_parts(parts, models).await.map_err(IntoResponse::into_response)?;
        let Path(place) = Path::from_request_parts(parts, models).await.map_err(IntoResponse::into_response)?;
        Ok(Self { to: RequestedModel::from_request_parts(parts, models).await?, store, place })
    }
}

impl BatchCall {
    /// `work` is given the id in the path and the model's base URL.
    async fn answer<T: IntoResponse>(
        self,
        work: impl FnOnce(&Queue, &str, &str) -> io::Result<T> + Send + 'static,
    ) -> Response {
        let done = tokio::task::spawn_blocking(move || {
            let (folder, PathIds { model, id }) =
                (self.store.folder.lock().unwrap_or_else(PoisonError::into_inner), &self.place);
            let queue = Queue { folder: folder.join(model), model: &self.to.0 };
            work(&queue, id, &format!("{}/{model}/v1", self.store.url)).map(IntoResponse::into_response)
        });
        done.await.unwrap_or_else(|error| Err(error.into())).unwrap_or_else(|error| match error.kind() {
            io::ErrorKind::NotFound => refuse(StatusCode::NOT_FOUND, "not_found_error", "No such file or batch."),
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => {
                refuse(StatusCode::BAD_REQUEST, "invalid_request_error", &error.to_string())
            }
            _ => refuse(StatusCode::INTERNAL_SERVER_ERROR, "api_error", &error.to_string()),
        })
    }

    async fn show(self, find: impl FnOnce(&Queue, &str) -> io::Result<SimulatedBatch> + Send + 'static) -> Response {
        self.answer(|queue, id, base| Ok(Json(shown(&find(queue, id)?, base)))).await
    }
}

fn shown(batch: &SimulatedBatch, base: &str) -> Value {
    match batch.submission() {
        Submission::Inline => anthropic::batch(batch, base),
        Submission::Uploaded => openai::batch(batch),
    }
}

async fn upload(call: BatchCall, mut form: Multipart) -> Response {
    let (mut purpose, mut file) = (None, None);
    while let Ok(Some(field)) = form.next_field().await {
        match field.name() {
            Some("purpose") => purpose = field.text().await.ok(),
            Some("file") => file = field.bytes().await.ok(),
            _ => {}
        }
    }
    let Some(file) = file.filter(|_| purpose.as_deref() == Some("batch")) else {
        return refuse(StatusCode::BAD_REQUEST, "invalid_request_error", "A file with the purpose `batch` is needed.");
    };
    call.answer(move |queue, _, _| Ok(Json(openai::file(&queue.keep_file(&file)?, file.len() as u64)))).await
}

async fn describe_file(call: BatchCall) -> Response {
    call.answer(|queue, id, _| Ok(Json(openai::file(id, fs::metadata(queue.path(id)?)?.len())))).await
}

async fn content(call: BatchCall) -> Response {
    call.answer(|queue, id, _| fs::read(queue.path(id)?)).await
}

async fn results(call: BatchCall) -> Response {
    call.answer(|queue, id, _| fs::read(queue.path(&queue.get(id)?.output())?)).await
}

async fn create(submission: Submission, call: BatchCall, body: Bytes) -> Response {
    #[derive(Deserialize)]
    struct Inline {
        requests: Vec<BatchedRequest>,
    }

    #[derive(Deserialize)]
    struct Filed {
        input_file_id: String,
        endpoint: String,
        #[serde(default)]
        metadata: Value,
    }

    let make = move |queue: &Queue, _: &str| {
        let mut apis = ChatApi::VARIANTS.iter().filter(|api| api.format().facts().batch.submission() == submission);
        let unknown = || io::Error::new(io::ErrorKind::InvalidData, "That endpoint takes no batches.");
        if submission == Submission::Uploaded {
            let Filed { input_file_id, endpoint, metadata } = serde_json::from_slice(&body)?;
            let api = apis.find(|api| endpoint.strip_prefix("/v1") == Some(api.format().facts().path));
            return queue.create(*api.ok_or_else(unknown)?, input_file_id, metadata);
        }
        let mut lines = Vec::with_capacity(body.len());
        for request in serde_json::from_slice::<Inline>(&body)?.requests {
            // Inside a string a line end is escaped, so these are only layout.
            lines.extend(serde_json::to_vec(&request)?.into_iter().filter(|byte| *byte != b'\n').chain([b'\n']));
        }
        queue.create(*apis.next().ok_or_else(unknown)?, queue.keep_file(&lines)?, Value::Null)
    };
    call.show(make).await
}

async fn list(submission: Submission, call: BatchCall, Query(paging): Query<Paging>) -> Response {
    let page = move |queue: &Queue, _: &str, base: &str| {
        let (batches, has_more) = queue.page(submission, paging.after.as_deref(), paging.limit.unwrap_or(20))?;
        let [first_id, last_id] = [batches.first(), batches.last()].map(|batch| batch.map(|batch| &batch.id));
        let data: Vec<_> = batches.iter().map(|batch| shown(batch, base)).collect();
        Ok(Json(
            json!({"object": "list", "data": data, "first_id": first_id, "last_id": last_id, "has_more": has_more}),
        ))
    };
    call.answer(page).await
}
