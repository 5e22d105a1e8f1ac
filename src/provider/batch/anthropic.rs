//! Anthropic's message batches. Their list shows no custom id and no metadata, so only results prove whose one is.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::results::{BatchResult, BatchResults};
use super::{BatchClient, BatchError, BatchProgress, BatchSearch, CLOCK_SKEW, Described, Id, PAGE};
use crate::stored::{BatchEnd, FailureKind};

#[derive(Clone, Deserialize)]
pub struct AnthropicBatch {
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

impl From<AnthropicBatch> for Described {
    fn from(batch: AnthropicBatch) -> Self {
        let (counts, is_cancelling) = (batch.request_counts, batch.cancel_initiated_at.is_some());
        let end = (batch.processing_status == "ended").then_some(match counts {
            Counts { canceled: 1.., .. } => BatchEnd::Cancelled,
            Counts { expired: 1.., .. } => BatchEnd::Expired,
            _ => BatchEnd::Completed,
        });
        Self {
            standing: BatchProgress { done: u64::from(counts.succeeded) + u64::from(counts.errored), end },
            is_cancelling,
            succeeded: counts.succeeded.into(),
            // Not `results_url`: the key goes only where the campaign says.
            results: vec![format!("/messages/batches/{}/results", batch.id.0)],
        }
    }
}

pub async fn newest(batch: &BatchClient) -> Result<Option<String>, BatchError> {
    Ok(batch.list::<AnthropicBatch>(&[("limit", "1")]).await?.data.into_iter().next().map(|newest| newest.id.0))
}

/// The batch is among those that are newer than `marker` and have as many requests.
pub async fn search(
    batch: &BatchClient,
    marker: Option<&str>,
    requests: u64,
    began: Timestamp,
) -> Result<BatchSearch, BatchError> {
    let mut page = batch.list::<AnthropicBatch>(&[("limit", PAGE)]).await?;
    let (mut some_unended, mut unreadable) = (false, None);
    let saw_all = 'pages: loop {
        for listed in &page.data {
            if Some(&*listed.id.0) == marker {
                break 'pages true;
            }
            if listed.request_counts.total() != requests || listed.created_at.duration_since(began) > CLOCK_SKEW {
                continue;
            }
            let described = Described::from(listed.clone());
            if described.standing.end.is_none() {
                some_unended = true;
                continue;
            }
            match BatchResults::download(batch, described).await {
                Ok(mut results) => match (results.next(1, 1)?.is_empty(), results.has_strangers()) {
                    (false, _) => return Ok(BatchSearch::Found(listed.id.0.clone())),
                    (true, false) => unreadable = Some(listed.id.0.clone()),
                    (true, true) => {}
                },
                Err(BatchError::Declined(failure)) if failure.kind == FailureKind::Rejected => {
                    unreadable = Some(listed.id.0.clone());
                }
                Err(trouble) => return Err(trouble),
            }
        }
        match page.data.last().filter(|_| page.has_more) {
            Some(last) => page = batch.list(&[("limit", PAGE), ("after_id", &last.id.0)]).await?,
            None => break marker.is_none(),
        }
    };
    Ok(match (unreadable, marker) {
        _ if some_unended => BatchSearch::NotYet,
        (Some(id), _) => BatchSearch::CannotTell(format!("it may be {id}, whose results cannot be read")),
        (_, Some(marker)) if !saw_all => {
            BatchSearch::CannotTell(format!("this key does not see {marker}, the batch before it"))
        }
        _ => BatchSearch::Absent,
    })
}

pub fn read(line: &str) -> Option<BatchResult<'_>> {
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

/// The status that a single call would have had. None of them is billed, and nor is a request that errs in a batch.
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
