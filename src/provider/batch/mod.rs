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
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::results::{Results, never_run};
use super::call::{Api, Ending, Exchange, Failure, FailureKind};
use super::classify::Complaint;
use super::decode::broken_off;
use super::route::{Errand, Route};
use super::sender::{Purpose, Sender};
use crate::campaign::ModelName;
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
pub struct Consignment {
    sender: Sender,
    model: ModelName,
    /// Starts each of its custom ids, and is unlike any other batch's.
    tag: String,
}

/// The requests of a batch, as its provider takes them.
pub struct Parcel {
    api: Api,
    tag: String,
    is_simulated: bool,
    bytes: Vec<u8>,
}

#[derive(Debug)]
pub enum Trouble {
    /// The provider did nothing.
    Declined(Failure),
    /// The provider may have done what it was asked.
    Unanswered(Failure),
    Local(io::Error),
}

/// What became of a submission whose answer was lost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Search {
    Found(String),
    Absent,
    /// A batch that may be this one has yet to end, and only its results can tell.
    NotYet,
    CannotTell(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The requests that have ended. Anthropic says 0 until the last has.
    pub done: u64,
    pub end: Option<End>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    Completed,
    Expired,
    Cancelled,
    /// Turned away because the account has too much queued.
    NoRoom(String),
    Failed(String),
}

/// A batch as its provider describes it.
struct Described {
    standing: Standing,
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

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        Self::Local(error)
    }
}

impl Parcel {
    /// `number` comes back with the request's result.
    pub fn add(&mut self, number: u32, body: &[u8], purpose: &Purpose) {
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

impl Consignment {
    pub fn new(sender: Sender, model: ModelName, tag: String) -> Self {
        Self { sender, model, tag }
    }

    fn route(&self) -> &Route {
        self.sender.route(&self.model).expect("a campaign cannot change while it has a batch out")
    }

    fn api(&self) -> Api {
        Api::of(&self.route().model)
    }

    pub fn parcel(&self) -> Parcel {
        Parcel { api: self.api(), tag: self.tag.clone(), is_simulated: self.sender.is_simulated(), bytes: Vec::new() }
    }

    /// Gives the marker. Of this and [`Consignment::submit`], only one awaits the parcel.
    pub async fn prepare(&self, parcel: impl Future<Output = io::Result<Parcel>>) -> Result<Option<String>, Trouble> {
        match self.api() {
            Api::Messages => anthropic::newest(self).await,
            _ => openai::upload(self, parcel.await?.finish()).await.map(Some),
        }
    }

    /// Gives the provider's id for the batch.
    pub async fn submit(
        &self,
        marker: Option<&str>,
        parcel: impl Future<Output = io::Result<Parcel>>,
    ) -> Result<String, Trouble> {
        let body = match self.api() {
            Api::Messages => parcel.await?.finish(),
            _ => openai::order(self, marker),
        };
        let Made { id } = self.ask(self.errand(Method::POST, &self.path(""), Some(body.into()))).await?;
        Ok(id.0)
    }

    /// Looks for a batch of that many requests whose submission began then.
    pub async fn search(&self, marker: Option<&str>, requests: u64, began: Timestamp) -> Result<Search, Trouble> {
        match self.api() {
            Api::Messages => anthropic::search(self, marker, requests, began).await,
            _ => openai::search(self, marker.unwrap_or_default(), began).await,
        }
    }

    pub async fn poll(&self, id: &str, cancel: bool) -> Result<Standing, Trouble> {
        let Described { standing, is_cancelling, .. } = self.describe(id).await?;
        if cancel && standing.end.is_none() && !is_cancelling {
            let errand = self.errand(Method::POST, &self.path(&format!("/{id}/cancel")), Some(Bytes::new()));
            let answer = check(&self.sender.exchange(self.route(), errand, None).await);
            // It is refused if the batch has just ended, so no refusal is final: the next poll tells.
            if let Err(Trouble::Declined(failure) | Trouble::Unanswered(failure)) = answer {
                let message = format!("it could not be cancelled: {}", failure.message);
                return Err(Trouble::Unanswered(Failure { kind: FailureKind::Transient, message, ..failure }));
            }
        }
        Ok(standing)
    }

    /// The results of a batch that has ended.
    pub async fn download(&self, id: &str) -> Result<Results, Trouble> {
        Results::download(self, self.describe(id).await?).await
    }

    async fn describe(&self, id: &str) -> Result<Described, Trouble> {
        let errand = self.errand(Method::GET, &self.path(&format!("/{id}")), None);
        Ok(match self.api() {
            Api::Messages => self.ask::<anthropic::Batch>(errand).await?.into(),
            _ => self.ask::<openai::Batch>(errand).await?.into(),
        })
    }

    /// A page of the account's batches, newest first.
    async fn list<T: DeserializeOwned>(&self, query: &[(&str, &str)]) -> Result<Page<T>, Trouble> {
        let mut errand = self.errand(Method::GET, &self.path(""), None);
        errand.url.query_pairs_mut().extend_pairs(query);
        self.ask(errand).await
    }

    fn path(&self, rest: &str) -> String {
        format!("{}/batches{rest}", if self.api() == Api::Messages { "/messages" } else { "" })
    }

    fn errand(&self, method: Method, path: &str, body: Option<Bytes>) -> Errand {
        Errand { timeout: DEADLINE, ..self.route().errand(method, self.route().url(path), body) }
    }

    async fn ask<T: DeserializeOwned>(&self, errand: Errand) -> Result<T, Trouble> {
        let exchange = self.sender.exchange(self.route(), errand, None).await;
        check(&exchange)?;
        serde_json::from_slice(&exchange.body).map_err(|error| {
            let message = format!("its answer cannot be read: {}", text::one_line(&error.to_string(), 200));
            Trouble::Unanswered(Failure { kind: FailureKind::Transient, message, wait: None })
        })
    }
}

fn check(Exchange { wire, body }: &Exchange) -> Result<(), Trouble> {
    let Some(status) = wire.status.filter(|status| !(200..300).contains(status)) else {
        return match wire.ending {
            Ending::Complete => Ok(()),
            Ending::NotConnected => Err(Trouble::Declined(broken_off(wire))),
            _ => Err(Trouble::Unanswered(broken_off(wire))),
        };
    };
    let body = utf8(body);
    let complaint = Complaint::read(wire, &body);
    let refused = || Failure { kind: FailureKind::Rejected, message: complaint.said(), wait: None };
    let failure = complaint.outcome().err().unwrap_or_else(refused);
    Err(if status < 500 && status != 408 { Trouble::Declined(failure) } else { Trouble::Unanswered(failure) })
}
