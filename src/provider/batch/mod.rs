//! A batch from its submission to its results, at any provider.
//!
//! No batch API takes an idempotency key, so a submission has two stages. The first costs nothing and gives a marker, by
//! which the batch can be found if the answer to the second is lost. The marker is the uploaded file or, where there is
//! none, the batch that was newest until then.

mod endpoint;
mod results;
mod search;

use std::io;

use bytes::Bytes;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::json;

use self::endpoint::BatchEndpoint;
pub use self::endpoint::{BatchError, DEADLINE};
pub use self::results::{BatchResults, never_run};
pub use self::search::BatchSearch;
use super::sender::Sender;
pub use super::wire::batch::{BatchProgress, Submission};
use super::wire::format::FormatFacts;
use crate::stored::{CallFailure, CallPurpose, FailureKind, ModelName};

/// Well within both providers' limits, so that one batch fits in memory while it is sent.
pub const MOST_REQUESTS: usize = 10_000;
pub const MOST_BYTES: usize = 32 << 20;

/// One batch at its provider.
pub struct BatchClient(BatchEndpoint);

/// The requests of a batch, as its provider takes them.
pub struct BatchPayload {
    format: &'static FormatFacts,
    tag: String,
    is_simulated: bool,
    bytes: Vec<u8>,
}

impl BatchPayload {
    /// `number` comes back with the request's result.
    pub fn add(&mut self, number: u32, body: &[u8], purpose: &CallPurpose) {
        let mut fields = format!(r#""custom_id":"{}-{number}","#, self.tag);
        if self.is_simulated {
            fields += &format!(r#""purpose":{},"#, json!(purpose));
        }
        self.format.batch.add_request(&mut self.bytes, &fields, self.format.path, body);
    }

    fn finish(mut self) -> Vec<u8> {
        self.format.batch.end_payload(&mut self.bytes);
        self.bytes
    }
}

impl BatchClient {
    pub fn new(sender: Sender, model: ModelName, tag: String) -> Self {
        Self(BatchEndpoint { sender, model, tag })
    }

    fn format(&self) -> &'static FormatFacts {
        self.0.route().model.format().facts()
    }

    pub fn payload(&self) -> BatchPayload {
        let BatchEndpoint { sender, tag, .. } = &self.0;
        BatchPayload { format: self.format(), tag: tag.clone(), is_simulated: sender.is_simulated(), bytes: Vec::new() }
    }

    /// Returns the marker. Only one of this and [`BatchClient::submit`] awaits the payload.
    pub async fn prepare(
        &self,
        payload: impl Future<Output = io::Result<BatchPayload>>,
    ) -> Result<Option<String>, BatchError> {
        match self.0.api().submission() {
            Submission::Inline => Ok(self.0.list(1, None).await?.data.into_iter().next().map(|newest| newest.id)),
            Submission::Uploaded => self.0.upload(payload.await?.finish()).await.map(Some),
        }
    }

    /// Returns the provider's id for the batch.
    pub async fn submit(
        &self,
        marker: Option<&str>,
        payload: impl Future<Output = io::Result<BatchPayload>>,
    ) -> Result<String, BatchError> {
        let body = match self.0.api().submission() {
            Submission::Inline => payload.await?.finish(),
            Submission::Uploaded => {
                let order = json!({"input_file_id": marker, "endpoint": format!("/v1{}", self.format().path),
                                   "completion_window": "24h", "metadata": {"holdpoint": self.0.tag}});
                order.to_string().into_bytes()
            }
        };
        self.0.ask_for_id(self.0.request(Method::POST, self.0.api().path(), Some(body.into()))).await
    }

    /// Looks for a batch of that many requests whose submission began then.
    pub async fn search(
        &self,
        marker: Option<&str>,
        requests: u64,
        began: Timestamp,
    ) -> Result<BatchSearch, BatchError> {
        match self.0.api().submission() {
            Submission::Inline => search::by_results(&self.0, marker, requests, began).await,
            Submission::Uploaded => search::by_file(&self.0, marker.unwrap_or_default(), began).await,
        }
    }

    pub async fn poll(&self, id: &str, cancel: bool) -> Result<BatchProgress, BatchError> {
        let batch = self.0.describe(id).await?;
        if cancel && batch.progress.end.is_none() && !batch.is_cancelling {
            let path = format!("{}/{id}/cancel", self.0.api().path());
            let answer = self.0.ask(self.0.request(Method::POST, &path, Some(Bytes::new())), |_| Ok(())).await;
            // It is refused if the batch has just ended, so no refusal is final: the next poll tells.
            if let Err(BatchError::Declined(failure) | BatchError::Unanswered(failure)) = answer {
                let message = format!("it could not be cancelled: {}", failure.message);
                return Err(BatchError::Unanswered(CallFailure { kind: FailureKind::Transient, message, ..failure }));
            }
        }
        Ok(batch.progress)
    }

    /// The results of a batch that has ended.
    pub async fn download(&self, id: &str) -> Result<BatchResults, BatchError> {
        BatchResults::download(&self.0, &self.0.describe(id).await?).await
    }
}
