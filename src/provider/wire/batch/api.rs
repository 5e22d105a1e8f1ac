//! What a provider's batch API must do.

use jiff::Timestamp;
use serde::Deserialize;

use crate::stored::BatchEnd;

pub trait BatchApi: Sync {
    /// The path of the account's batches, under a base URL.
    fn path(&self) -> &'static str;

    fn submission(&self) -> Submission;

    /// The query parameter that names the last batch of the page before.
    fn page_cursor(&self) -> &'static str;

    /// Whether cached input is discounted on top of the batch's own discount.
    fn discounts_cached_input(&self) -> bool;

    /// Adds a request for the endpoint at `path`. `own_fields` is JSON fields, each followed by a comma.
    fn add_request(&self, payload: &mut Vec<u8>, own_fields: &str, path: &str, body: &[u8]);

    fn end_payload(&self, payload: &mut Vec<u8>);

    fn read_description(&self, json: &str) -> serde_json::Result<BatchDescription>;

    fn read_result<'a>(&self, line: &'a str) -> Option<BatchResult<'a>>;
}

/// How a batch's requests reach the provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Submission {
    /// As a file, which the batch then names.
    Uploaded,
    /// The calls are in the request that makes the batch.
    Inline,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BatchProgress {
    /// The requests that have ended. Anthropic says 0 until the last has.
    pub done: u64,
    pub end: Option<BatchEnd>,
}

/// A batch as its provider describes it.
pub struct BatchDescription {
    pub id: String,
    pub created_at: Timestamp,
    /// The uploaded file, if it has one.
    pub input_file: Option<String>,
    pub requests: u64,
    pub progress: BatchProgress,
    pub is_cancelling: bool,
    /// How many of its requests were answered, and so billed.
    pub succeeded: u64,
    /// The paths of its results.
    pub results: Vec<String>,
}

/// One request's result.
pub struct BatchResult<'a> {
    pub custom_id: String,
    /// The status and body that a single call would have had. `None` if the request was never run.
    pub reply: Option<(u16, &'a str)>,
}

/// An id that is safe in a path and on a terminal.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Id(pub String);

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        (is_plain && (1..=200).contains(&id.len())).then_some(Self(id)).ok_or("an id is not a plain word")
    }
}
