//! OpenAI's batches: a file of requests goes up, and files of results come back.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::api::{BatchApi, BatchDescription, BatchProgress, BatchResult, Id, Submission};
use crate::stored::BatchEnd;
use crate::text;

pub struct OpenAiBatches;

impl BatchApi for OpenAiBatches {
    fn path(&self) -> &'static str {
        "/batches"
    }

    fn submission(&self) -> Submission {
        Submission::Uploaded
    }

    fn page_cursor(&self) -> &'static str {
        "after"
    }

    fn discounts_cached_input(&self) -> bool {
        false
    }

    fn add_request(&self, payload: &mut Vec<u8>, own_fields: &str, path: &str, body: &[u8]) {
        payload.extend(format!(r#"{{{own_fields}"method":"POST","url":"/v1{path}","body":"#).bytes());
        payload.extend(body);
        payload.extend(b"}\n");
    }

    fn end_payload(&self, _: &mut Vec<u8>) {}

    fn read_description(&self, json: &str) -> serde_json::Result<BatchDescription> {
        serde_json::from_str::<OpenAiBatch>(json).map(BatchDescription::from)
    }

    fn read_result<'a>(&self, line: &'a str) -> Option<BatchResult<'a>> {
        read_result(line)
    }
}

#[derive(Deserialize)]
struct OpenAiBatch {
    id: Id,
    status: String,
    created_at: i64,
    input_file_id: String,
    output_file_id: Option<Id>,
    error_file_id: Option<Id>,
    request_counts: Option<Counts>,
    errors: Option<Errors>,
}

#[derive(Default, Deserialize)]
struct Counts {
    #[serde(default)]
    total: u64,
    completed: u64,
    failed: u64,
}

#[derive(Deserialize)]
struct Errors {
    data: Option<Vec<Error>>,
}

#[derive(Default, Deserialize)]
struct Error {
    code: Option<String>,
    message: Option<String>,
}

impl From<OpenAiBatch> for BatchDescription {
    fn from(batch: OpenAiBatch) -> Self {
        let error = batch.errors.and_then(|errors| errors.data?.into_iter().next()).unwrap_or_default();
        let words = text::one_line(error.message.as_deref().unwrap_or("no reason was given"), 300);
        let end = match batch.status.as_str() {
            "completed" => Some(BatchEnd::Completed),
            "expired" => Some(BatchEnd::Expired),
            "cancelled" => Some(BatchEnd::Cancelled),
            "failed" if error.code.as_deref() == Some("token_limit_exceeded") => Some(BatchEnd::NoRoom(words)),
            "failed" => Some(BatchEnd::Failed(words)),
            _ => None,
        };
        let Counts { total, completed, failed } = batch.request_counts.unwrap_or_default();
        let files = batch.output_file_id.into_iter().chain(batch.error_file_id);
        Self {
            id: batch.id.0,
            created_at: Timestamp::from_second(batch.created_at).unwrap_or(Timestamp::MAX),
            input_file: Some(batch.input_file_id),
            requests: total,
            progress: BatchProgress { done: completed.saturating_add(failed), end },
            is_cancelling: batch.status == "cancelling",
            succeeded: completed,
            results: files.map(|file| format!("/files/{}/content", file.0)).collect(),
        }
    }
}

fn read_result(line: &str) -> Option<BatchResult<'_>> {
    #[derive(Deserialize)]
    struct Fields<'a> {
        custom_id: String,
        #[serde(borrow)]
        response: Option<Response<'a>>,
        error: Option<Error>,
    }

    #[derive(Deserialize)]
    struct Response<'a> {
        status_code: u16,
        #[serde(borrow)]
        body: &'a RawValue,
    }

    let Fields { custom_id, response, error } = serde_json::from_str(line).ok()?;
    let reply = match (response, error.and_then(|error| error.code).as_deref()) {
        (Some(response), _) => Some((response.status_code, response.body.get())),
        (_, Some("batch_expired" | "batch_cancelled")) => None,
        // Nothing says that it was not billed, so it is read as an error inside a success.
        _ => Some((200, line)),
    };
    Some(BatchResult { custom_id, reply })
}
