//! Anthropic's message batches.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::api::{BatchApi, BatchDescription, BatchProgress, BatchResult, Id, Submission};
use crate::stored::BatchEnd;

pub struct AnthropicBatches;

impl BatchApi for AnthropicBatches {
    fn path(&self) -> &'static str {
        "/messages/batches"
    }

    fn submission(&self) -> Submission {
        Submission::Inline
    }

    fn page_cursor(&self) -> &'static str {
        "after_id"
    }

    fn discounts_cached_input(&self) -> bool {
        true
    }

    fn add_request(&self, payload: &mut Vec<u8>, own_fields: &str, _: &str, body: &[u8]) {
        let before = if payload.is_empty() { r#"{"requests":["# } else { "," };
        payload.extend(format!(r#"{before}{{{own_fields}"params":"#).bytes());
        payload.extend(body);
        payload.push(b'}');
    }

    fn end_payload(&self, payload: &mut Vec<u8>) {
        payload.extend(b"]}");
    }

    fn read_description(&self, json: &str) -> serde_json::Result<BatchDescription> {
        serde_json::from_str::<AnthropicBatch>(json).map(BatchDescription::from)
    }

    fn read_result<'a>(&self, line: &'a str) -> Option<BatchResult<'a>> {
        read_result(line)
    }
}

#[derive(Deserialize)]
struct AnthropicBatch {
    id: Id,
    processing_status: String,
    created_at: Timestamp,
    cancel_initiated_at: Option<String>,
    request_counts: Counts,
}

#[derive(Clone, Copy, Deserialize)]
struct Counts {
    processing: u32,
    succeeded: u32,
    errored: u32,
    canceled: u32,
    expired: u32,
}

impl Counts {
    fn total(self) -> u64 {
        [self.processing, self.succeeded, self.errored, self.canceled, self.expired].map(u64::from).iter().sum()
    }
}

impl From<AnthropicBatch> for BatchDescription {
    fn from(batch: AnthropicBatch) -> Self {
        let (counts, is_cancelling) = (batch.request_counts, batch.cancel_initiated_at.is_some());
        let end = (batch.processing_status == "ended").then_some(match counts {
            Counts { canceled: 1.., .. } => BatchEnd::Cancelled,
            Counts { expired: 1.., .. } => BatchEnd::Expired,
            _ => BatchEnd::Completed,
        });
        Self {
            progress: BatchProgress { done: u64::from(counts.succeeded) + u64::from(counts.errored), end },
            is_cancelling,
            succeeded: counts.succeeded.into(),
            // Not `results_url`: the key goes only where the campaign says.
            results: vec![format!("/messages/batches/{}/results", batch.id.0)],
            id: batch.id.0,
            created_at: batch.created_at,
            input_file: None,
            requests: counts.total(),
        }
    }
}

fn read_result(line: &str) -> Option<BatchResult<'_>> {
    #[derive(Deserialize)]
    struct Fields<'a> {
        custom_id: String,
        #[serde(borrow)]
        result: Outcome<'a>,
    }

    #[derive(Deserialize)]
    struct Outcome<'a> {
        r#type: String,
        #[serde(borrow)]
        message: Option<&'a RawValue>,
        #[serde(borrow)]
        error: Option<&'a RawValue>,
    }

    let Fields { custom_id, result } = serde_json::from_str(line).ok()?;
    let reply = match result.r#type.as_str() {
        "succeeded" => Some((200, result.message?.get())),
        "errored" => result.error.map(|error| Some((status_of(error), error.get())))?,
        "canceled" | "expired" => None,
        _ => return None,
    };
    Some(BatchResult { custom_id, reply })
}

/// The status that a single call would have had. None of them is billed, and nor is a request that fails in a batch.
fn status_of(error: &RawValue) -> u16 {
    let error: Value = serde_json::from_str(error.get()).unwrap_or_default();
    match error["error"]["type"].as_str().or(error["type"].as_str()).unwrap_or_default() {
        "invalid_request_error" => 400,
        "authentication_error" => 401,
        "billing_error" => 402,
        "permission_error" => 403,
        "not_found_error" => 404,
        "request_too_large" => 413,
        "rate_limit_error" => 429,
        "overloaded_error" => 529,
        _ => 500,
    }
}
