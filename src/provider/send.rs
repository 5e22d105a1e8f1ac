//! One call to a model, with what its reply will be checked against.

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{HeaderName, HeaderValue};

use super::call::{EncodedRequest, Exchange};
use super::live_text::{LiveText, StreamFollower};
use super::route::Route;
use super::sender::Sender;
use super::wire::{quirks, read_request};
use crate::stored::{CallPurpose, ContextWindow, LeastInput, ModelName, ResponseEnd, ResponseMeta};

/// Tells the simulator, in JSON, what a call is for. No provider is sent it.
pub const PURPOSE_HEADER: &str = "x-holdpoint-purpose";

#[derive(Clone, Debug, Default)]
pub struct OutgoingCall {
    pub purpose: CallPurpose,
    pub live: Option<LiveText>,
}

impl Sender {
    /// Sends once, within the model's `timeout`. Whatever happens is in the exchange.
    pub async fn send(&self, model: &ModelName, request: &EncodedRequest, call: OutgoingCall) -> Exchange {
        let Some(route) = self.route(model) else {
            let error = Some(format!("no model {model}"));
            let wire = ResponseMeta { ending: ResponseEnd::Unsent, error, ..ResponseMeta::default() };
            return Exchange { wire, body: Bytes::new() };
        };
        let is_conversation = request.api.format().is_some();
        let mut http = route.request(Method::POST, route.endpoint(request.api), Some(request.body.clone()));
        if self.is_simulated() {
            let purpose = serde_json::to_vec(&call.purpose).ok().and_then(|json| HeaderValue::from_bytes(&json).ok());
            http.headers.extend(purpose.map(|purpose| (HeaderName::from_static(PURPOSE_HEADER), purpose)));
        }
        let follower = (route.model.stream && is_conversation).then(|| StreamFollower::new(request.api, call.live));
        http.output_tokens = request.bound.output;
        let mut exchange = self.exchange(route, http, follower).await;
        if is_conversation && !self.is_simulated() && exchange.wire.status == Some(200) {
            let with_tools = request.least_with_tools;
            exchange.wire.least_input = with_tools.map(|_| LeastInput { with_tools, with_images: None });
            if quirks::is_ollama(&route.model, &exchange.body) {
                // Boxed to keep other calls small.
                Box::pin(self.note_ollama_limits(route, request, &mut exchange.wire)).await;
            }
        }
        exchange
    }

    /// Ollama is asked each time, since the operator may restart it with another context or model.
    async fn note_ollama_limits(&self, route: &Route, request: &EncodedRequest, meta: &mut ResponseMeta) {
        let chat = read_request(request.api, &request.body).unwrap_or_default();
        let context = self.loaded_context(route).await;
        meta.window = Some(ContextWindow { context, conversation_bytes: quirks::conversation_bytes(&chat) });
        if let Some(least) = quirks::least_with_images(&chat) {
            meta.least_input.get_or_insert_default().with_images = match self.sees_images(route).await {
                Some(true) => None,
                // No count of tokens can show that it saw them.
                Some(false) => Some(u32::MAX.into()),
                None => Some(least),
            };
        }
    }
}
