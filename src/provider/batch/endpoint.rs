//! Requests to one provider's batch API.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::digest::Digest;
use crate::provider::call::Exchange;
use crate::provider::classify::ProviderError;
use crate::provider::decode::broken_off;
use crate::provider::route::{HttpRequest, Route};
use crate::provider::sender::Sender;
use crate::provider::wire::batch::{BatchApi, BatchDescription, Id};
use crate::stored::{CallFailure, FailureKind, ModelName, ResponseEnd};
use crate::text::{self, utf8};

/// For one request to a batch API, and for a silence in a download.
pub const DEADLINE: Duration = Duration::from_mins(10);

#[derive(Debug)]
pub enum BatchError {
    /// The provider did nothing.
    Declined(CallFailure),
    /// The provider may have done what it was asked.
    Unanswered(CallFailure),
    Local(io::Error),
}

impl From<io::Error> for BatchError {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

pub(super) struct BatchEndpoint {
    pub sender: Sender,
    pub model: ModelName,
    /// Starts each of the batch's custom ids, and is unlike any other batch's.
    pub tag: String,
}

#[derive(Deserialize)]
pub(super) struct Page<T> {
    pub data: Vec<T>,
    #[serde(default)]
    pub has_more: bool,
}

impl BatchEndpoint {
    pub fn route(&self) -> &Route {
        self.sender.route(&self.model).expect("a campaign cannot change while it has a batch out")
    }

    pub fn api(&self) -> &'static dyn BatchApi {
        self.route().model.format().facts().batch
    }

    pub fn request(&self, method: Method, path: &str, body: Option<Bytes>) -> HttpRequest {
        HttpRequest { timeout: DEADLINE, ..self.route().request(method, self.route().url(path), body) }
    }

    pub async fn ask<T>(
        &self,
        request: HttpRequest,
        read: impl FnOnce(&str) -> serde_json::Result<T>,
    ) -> Result<T, BatchError> {
        let exchange = self.sender.exchange(self.route(), request, None).await;
        check(&exchange)?;
        read(&utf8(&exchange.body)).map_err(|error| {
            let message = format!("its answer cannot be read: {}", text::one_line(&error.to_string(), 200));
            BatchError::Unanswered(CallFailure { kind: FailureKind::Transient, message, wait: None })
        })
    }

    /// The id of the file or batch that the request makes or names.
    pub async fn ask_for_id(&self, request: HttpRequest) -> Result<String, BatchError> {
        #[derive(Deserialize)]
        struct Identified {
            id: Id,
        }

        self.ask(request, |json| serde_json::from_str(json).map(|Identified { id }| id.0)).await
    }

    pub async fn describe(&self, id: &str) -> Result<BatchDescription, BatchError> {
        let request = self.request(Method::GET, &format!("{}/{id}", self.api().path()), None);
        self.ask(request, |json| self.api().read_description(json)).await
    }

    /// A page of the account's batches, newest first.
    pub async fn list(&self, limit: u32, after: Option<&str>) -> Result<Page<BatchDescription>, BatchError> {
        let mut request = self.request(Method::GET, self.api().path(), None);
        let cursor = after.map(|id| (self.api().page_cursor(), id));
        request.url.query_pairs_mut().append_pair("limit", &limit.to_string()).extend_pairs(cursor);
        let read = |json: &str| {
            let Page::<&RawValue> { data, has_more } = serde_json::from_str(json)?;
            let data = data.into_iter().map(|each| self.api().read_description(each.get()));
            Ok(Page { data: data.collect::<Result<_, _>>()?, has_more })
        };
        self.ask(request, read).await
    }

    /// Returns the file's id.
    pub async fn upload(&self, mut form: Vec<u8>) -> Result<String, BatchError> {
        // A file cannot hold its own hash.
        let boundary = Digest::of(&form).short(48);
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n\
             --{boundary}\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{}.jsonl\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n",
            self.tag
        );
        form.splice(..0, head.bytes());
        form.extend(format!("\r\n--{boundary}--\r\n").bytes());
        let mut request = self.request(Method::POST, "/files", Some(form.into()));
        let kind = HeaderValue::try_from(format!("multipart/form-data; boundary={boundary}"));
        request.headers.insert(CONTENT_TYPE, kind.expect("hexadecimal is fit for a header"));
        self.ask_for_id(request).await
    }
}

pub(super) fn check(Exchange { wire, body }: &Exchange) -> Result<(), BatchError> {
    let Some(status) = wire.status.filter(|status| !(200..300).contains(status)) else {
        return match wire.ending {
            ResponseEnd::Complete => Ok(()),
            ResponseEnd::NotConnected => Err(BatchError::Declined(broken_off(wire))),
            _ => Err(BatchError::Unanswered(broken_off(wire))),
        };
    };
    let body = utf8(body);
    let error = ProviderError::read(wire, &body);
    let refused = || CallFailure { kind: FailureKind::Rejected, message: error.summary(), wait: None };
    let failure = error.outcome().err().unwrap_or_else(refused);
    Err(if status < 500 && status != 408 { BatchError::Declined(failure) } else { BatchError::Unanswered(failure) })
}
