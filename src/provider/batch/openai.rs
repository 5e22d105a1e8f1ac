//! OpenAI's batches: a file of requests goes up, and files of results come back.

use jiff::Timestamp;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::results::BatchResult;
use super::{BatchClient, BatchError, BatchProgress, BatchSearch, CLOCK_SKEW, Described, Id, Made, PAGE};
use crate::digest::Digest;
use crate::stored::{BatchEnd, FailureKind};
use crate::text;

#[derive(Deserialize)]
pub struct OpenAiBatch {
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

impl From<OpenAiBatch> for Described {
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
        let Counts { completed, failed } = batch.request_counts.unwrap_or_default();
        let files = batch.output_file_id.into_iter().chain(batch.error_file_id);
        Self {
            standing: BatchProgress { done: completed.saturating_add(failed), end },
            is_cancelling: batch.status == "cancelling",
            succeeded: completed,
            results: files.map(|file| format!("/files/{}/content", file.0)).collect(),
        }
    }
}

pub async fn upload(batch: &BatchClient, mut form: Vec<u8>) -> Result<String, BatchError> {
    // A file cannot hold its own hash.
    let boundary = Digest::of(&form).short(48);
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n\
         --{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{}.jsonl\"\r\n\
         Content-Type: application/octet-stream\r\n\r\n",
        batch.tag
    );
    form.splice(..0, head.bytes());
    form.extend(format!("\r\n--{boundary}--\r\n").bytes());
    let mut errand = batch.errand(Method::POST, "/files", Some(form.into()));
    let kind = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
    errand.headers.insert(CONTENT_TYPE, kind.expect("hexadecimal is fit for a header"));
    Ok(batch.ask::<Made>(errand).await?.id.0)
}

pub fn order(batch: &BatchClient, file: Option<&str>) -> Vec<u8> {
    let order = json!({"input_file_id": file, "endpoint": "/v1/chat/completions", "completion_window": "24h",
                       "metadata": {"holdpoint": batch.tag}});
    order.to_string().into_bytes()
}

pub async fn search(batch: &BatchClient, file: &str, began: Timestamp) -> Result<BatchSearch, BatchError> {
    let mut page = batch.list::<OpenAiBatch>(&[("limit", PAGE)]).await?;
    loop {
        if let Some(found) = page.data.iter().find(|listed| listed.input_file_id == file) {
            return Ok(BatchSearch::Found(found.id.0.clone()));
        }
        match page.data.last() {
            Some(last) if page.has_more && last.created_at > began.as_second() - CLOCK_SKEW.as_secs() => {
                page = batch.list(&[("limit", PAGE), ("after", &last.id.0)]).await?;
            }
            _ => break,
        }
    }
    // The list proves nothing unless it is that of the project which has the file.
    match batch.ask::<Made>(batch.errand(Method::GET, &format!("/files/{file}"), None)).await {
        Err(BatchError::Declined(failure)) if failure.kind == FailureKind::Rejected => {
            Ok(BatchSearch::CannotTell(format!("this key does not see its file {file}")))
        }
        seen => seen.map(|_| BatchSearch::Absent),
    }
}

pub fn read(line: &str) -> Option<BatchResult<'_>> {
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
