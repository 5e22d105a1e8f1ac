//! The batch engines of OpenAI and Anthropic, behind one set of stages.
//!
//! Neither takes an idempotency key, so a submission has two stages. The first costs nothing and gives a marker, by
//! which the batch can be found if the answer to the second is lost: OpenAI's is the uploaded file, and Anthropic's is
//! the batch that was newest until then.

mod anthropic;
mod openai;
mod results;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::results::{BatchResults, never_run};
use super::call::Exchange;
use super::classify::ProviderError;
use super::decode::broken_off;
use super::route::{HttpRequest, Route};
use super::sender::Sender;
use crate::stored::{Api, BatchEnd, CallFailure, CallPurpose, FailureKind, ModelName, ResponseEnd};
use crate::text;
use crate::text::utf8;

/// Well within both providers' limits, so that one batch fits in memory while it is sent.
pub const MOST_REQUESTS: usize = 10_000;
pub const MOST_BYTES: usize = 32 << 20;
/// For one request to a batch engine, and for a silence in a download.
pub const DEADLINE: Duration = Duration::from_mins(10);
/// How far this machine's clock may be from the provider's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
const PAGE: &str = "100";

/// One batch at its provider.
pub struct BatchClient {
    sender: Sender,
    model: ModelName,
    /// Starts each of its custom ids, and is unlike any other batch's.
    tag: String,
}

/// The requests of a batch, as its provider takes them.
pub struct BatchPayload {
    api: Api,
    tag: String,
    is_simulated: bool,
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub enum BatchError {
    /// The provider did nothing.
    Declined(CallFailure),
    /// The provider may have done what it was asked.
    Unanswered(CallFailure),
    Local(io::Error),
}

/// What became of a submission whose answer was lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BatchSearch {
    Found(String),
    Absent,
    /// A batch that may be this one has yet to end, and only its results can tell.
    NotYet,
    CannotTell(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BatchProgress {
    /// The requests that have ended. Anthropic says 0 until the last has.
    pub done: u64,
    pub end: Option<BatchEnd>,
}

/// A batch as its provider describes it.
struct Described {
    standing: BatchProgress,
    is_cancelling: bool,
    /// How many of its requests were answered, and so billed.
    succeeded: u64,
    /// The paths of its results.
    results: Vec<String>,
}

#[derive(Deserialize)]
struct Page<T> {
    data: Vec<T>,
    #[serde(default)]
    has_more: bool,
}

/// An id that is safe in a path and on a terminal.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Id(String);

#[derive(Deserialize)]
struct Made {
    id: Id,
}

impl TryFrom<String> for Id {
    type Error = &'static str;

    fn try_from(id: String) -> Result<Self, Self::Error> {
        let is_plain = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        (is_plain && (1..=200).contains(&id.len())).then_some(Self(id)).ok_or("an id is not a plain word")
    }
}

impl From<io::Error> for BatchError {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

impl BatchPayload {
    /// `number` comes back with the request's result.
    pub fn add(&mut self, number: u32, body: &[u8], purpose: &CallPurpose) {
        let is_chat = self.api == Api::Chat;
        if !is_chat {
            self.bytes.extend(if self.bytes.is_empty() { r#"{"requests":["# } else { "," }.bytes());
        }
        self.bytes.extend(format!(r#"{{"custom_id":"{}-{number}","#, self.tag).bytes());
        if self.is_simulated {
            self.bytes.extend(format!(r#""purpose":{},"#, serde_json::json!(purpose)).bytes());
        }
        let field = if is_chat { r#""method":"POST","url":"/v1/chat/completions","body":"# } else { r#""params":"# };
        self.bytes.extend(field.bytes());
        self.bytes.extend(body);
        self.bytes.extend(if is_chat { "}\n" } else { "}" }.bytes());
    }

    fn finish(mut self) -> Vec<u8> {
        self.bytes.extend(if self.api == Api::Chat { "" } else { "]}" }.bytes());
        self.bytes
    }
}

impl BatchClient {
    pub fn new(sender: Sender, model: ModelName, tag: String) -> Self {
        Self { sender, model, tag }
    }

    fn route(&self) -> &Route {
        self.sender.route(&self.model).expect("a campaign cannot change while it has a batch out")
    }

    fn api(&self) -> Api {
        Api::of(&self.route().model)
    }

    pub fn payload(&self) -> BatchPayload {
        BatchPayload {
            api: self.api(),
            tag: self.tag.clone(),
            is_simulated: self.sender.is_simulated(),
            bytes: Vec::new(),
        }
    }

    /// Gives the marker. Of this and [`BatchClient::submit`], only one awaits the parcel.
    pub async fn prepare(
        &self,
        payload: impl Future<Output = io::Result<BatchPayload>>,
    ) -> Result<Option<String>, BatchError> {
        match self.api() {
            Api::Messages => anthropic::newest(self).await,
            _ => openai::upload(self, payload.await?.finish()).await.map(Some),
        }
    }

    /// Gives the provider's id for the batch.
    pub async fn submit(
        &self,
        marker: Option<&str>,
        payload: impl Future<Output = io::Result<BatchPayload>>,
    ) -> Result<String, BatchError> {
        let body = match self.api() {
            Api::Messages => payload.await?.finish(),
            _ => openai::order(self, marker),
        };
        let Made { id } = self.ask(self.errand(Method::POST, &self.path(""), Some(body.into()))).await?;
        Ok(id.0)
    }

    /// Looks for a batch of that many requests whose submission began then.
    pub async fn search(
        &self,
        marker: Option<&str>,
        requests: u64,
        began: Timestamp,
    ) -> Result<BatchSearch, BatchError> {
        match self.api() {
            Api::Messages => anthropic::search(self, marker, requests, began).await,
            _ => openai::search(self, marker.unwrap_or_default(), began).await,
        }
    }

    pub async fn poll(&self, id: &str, cancel: bool) -> Result<BatchProgress, BatchError> {
        let Described { standing, is_cancelling, .. } = self.describe(id).await?;
        if cancel && standing.end.is_none() && !is_cancelling {
            let errand = self.errand(Method::POST, &self.path(&format!("/{id}/cancel")), Some(Bytes::new()));
            let answer = check(&self.sender.exchange(self.route(), errand, None).await);
            // It is refused if the batch has just ended, so no refusal is final: the next poll tells.
            if let Err(BatchError::Declined(failure) | BatchError::Unanswered(failure)) = answer {
                let message = format!("it could not be cancelled: {}", failure.message);
                return Err(BatchError::Unanswered(CallFailure { kind: FailureKind::Transient, message, ..failure }));
            }
        }
        Ok(standing)
    }

    /// The results of a batch that has ended.
    pub async fn download(&self, id: &str) -> Result<BatchResults, BatchError> {
        BatchResults::download(self, self.describe(id).await?).await
    }

    async fn describe(&self, id: &str) -> Result<Described, BatchError> {
        let errand = self.errand(Method::GET, &self.path(&format!("/{id}")), None);
        Ok(match self.api() {
            Api::Messages => self.ask::<anthropic::AnthropicBatch>(errand).await?.into(),
            _ => self.ask::<openai::OpenAiBatch>(errand).await?.into(),
        })
    }

    /// A page of the account's batches, newest first.
    async fn list<T: DeserializeOwned>(&self, query: &[(&str, &str)]) -> Result<Page<T>, BatchError> {
        let mut errand = self.errand(Method::GET, &self.path(""), None);
        errand.url.query_pairs_mut().extend_pairs(query);
        self.ask(errand).await
    }

    fn path(&self, rest: &str) -> String {
        format!("{}/batches{rest}", if self.api() == Api::Messages { "/messages" } else { "" })
    }

    fn errand(&self, method: Method, path: &str, body: Option<Bytes>) -> HttpRequest {
        HttpRequest { timeout: DEADLINE, ..self.route().errand(method, self.route().url(path), body) }
    }

    async fn ask<T: DeserializeOwned>(&self, errand: HttpRequest) -> Result<T, BatchError> {
        let exchange = self.sender.exchange(self.route(), errand, None).await;
        check(&exchange)?;
        serde_json::from_slice(&exchange.body).map_err(|error| {
            let message = format!("its answer cannot be read: {}", text::one_line(&error.to_string(), 200));
            BatchError::Unanswered(CallFailure { kind: FailureKind::Transient, message, wait: None })
        })
    }
}

fn check(Exchange { wire, body }: &Exchange) -> Result<(), BatchError> {
    let Some(status) = wire.status.filter(|status| !(200..300).contains(status)) else {
        return match wire.ending {
            ResponseEnd::Complete => Ok(()),
            ResponseEnd::NotConnected => Err(BatchError::Declined(broken_off(wire))),
            _ => Err(BatchError::Unanswered(broken_off(wire))),
        };
    };
    let body = utf8(body);
    let complaint = ProviderError::read(wire, &body);
    let refused = || CallFailure { kind: FailureKind::Rejected, message: complaint.said(), wait: None };
    let failure = complaint.outcome().err().unwrap_or_else(refused);
    Err(if status < 500 && status != 408 { BatchError::Declined(failure) } else { BatchError::Unanswered(failure) })
}
