//! Finds the model that a request is for.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::{FromRequestParts, RawPathParams};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::errors::refuse;
use super::model::SimulatedModel;

/// The models, keyed by their names in hexadecimal.
pub(super) type SimulatedModels = Arc<HashMap<String, Arc<SimulatedModel>>>;

/// The model that a request's path names.
pub(super) struct RequestedModel(pub Arc<SimulatedModel>);

impl FromRequestParts<SimulatedModels> for RequestedModel {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, models: &SimulatedModels) -> Result<Self, Response> {
        let params = RawPathParams::from_request_parts(parts, models).await.map_err(IntoResponse::into_response)?;
        let model = params.iter().next().and_then(|(_, name)| models.get(name));
        model.cloned().map(Self).ok_or_else(|| refuse(StatusCode::NOT_FOUND, "not_found_error", "No such model."))
    }
}
