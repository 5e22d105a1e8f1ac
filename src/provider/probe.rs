//! Checks a key and lists a provider's models, without a paid call.

use std::sync::LazyLock;
use std::time::Duration;

use bytes::Bytes;
use regex::Regex;
use reqwest::{Method, Url};
use serde_json::{Value, json};

use super::call::Exchange;
use super::catalog::Catalog;
use super::classify::{ErrorCause, ProviderError};
use super::decode::broken_off;
use super::dollars::reported_dollars;
use super::route::{HttpRequest, Route};
use super::sender::Sender;
use crate::campaign::preset::KeyProof;
use crate::money::Usd;
use crate::stored::{Api, ConnectionError, ModelName, ResponseEnd};
use crate::text::utf8;

const TIMEOUT: Duration = Duration::from_secs(15);
const MOST_PAGES: usize = 200;

#[derive(Clone, Debug)]
pub struct Probe {
    pub key: KeyStatus,
    pub catalog: Result<Catalog, NoCatalog>,
    /// What the key may still spend, where the provider says.
    pub funds: Option<Usd>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeyStatus {
    /// None is declared, and the server asked for none.
    NotNeeded,
    Missing,
    Accepted,
    Refused(String),
    /// The server wants this header beside the key.
    NeedsHeader(String),
    Unprovable(String),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoCatalog {
    /// Nothing answers at the endpoint, so no call could succeed.
    #[error("{0}")]
    Unreachable(String, ConnectionError),
    #[error("{0}")]
    Unavailable(String),
}

/// The reply to one such request.
struct ProbeReply(Exchange);

impl ProbeReply {
    fn json(&self) -> Option<Value> {
        self.succeeded().then(|| serde_json::from_slice(&self.0.body).ok()).flatten()
    }

    fn succeeded(&self) -> bool {
        self.0.wire.status.is_some_and(|status| (200..300).contains(&status))
    }

    fn cause(&self) -> Option<ErrorCause> {
        let body = utf8(&self.0.body);
        let error = ProviderError::read(&self.0.wire, &body);
        (self.0.wire.status.is_some() && (!self.succeeded() || error.is_error())).then(|| error.cause())
    }

    fn summary(&self) -> String {
        match self.0.wire.status {
            Some(_) => ProviderError::read(&self.0.wire, &utf8(&self.0.body)).summary(),
            None if self.0.wire.ending == ResponseEnd::TimedOut => format!("no answer within {}s", TIMEOUT.as_secs()),
            None => broken_off(&self.0.wire).message,
        }
    }

    fn missing_header(&self) -> Option<String> {
        static REQUIRED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?-u)\b([A-Za-z]+(?:-[A-Za-z]+)+)[`':]?(?: header)? is required")
                .expect("the pattern is fixed")
        });
        let said = (self.0.wire.status == Some(400)).then(|| self.summary())?;
        Some(REQUIRED.captures(&said)?[1].to_ascii_lowercase())
    }

    /// A 403 is no refusal: a key may be good for calls and barred from listing models.
    fn refusal(&self) -> Option<String> {
        matches!(self.cause()?, ErrorCause::BadKey | ErrorCause::NoMoney).then(|| self.summary())
    }
}

fn question(route: &Route, url: Url, body: Option<Bytes>) -> HttpRequest {
    let method = if body.is_some() { Method::POST } else { Method::GET };
    HttpRequest { timeout: TIMEOUT, ..route.request(method, url, body) }
}

impl Sender {
    /// Makes no paid call.
    pub async fn probe(&self, model: &ModelName) -> Probe {
        let Some(route) = self.route(model) else {
            let why = format!("no model {model}");
            return Probe {
                key: KeyStatus::Unprovable(why.clone()),
                catalog: Err(NoCatalog::Unreachable(why, ConnectionError::NoServer)),
                funds: None,
            };
        };
        let mut url = route.url("/models");
        url.query_pairs_mut().extend_pairs(&route.model.provider.preset().catalog.query);
        if url.query() == Some("") {
            url.set_query(None);
        }
        let listing = self.get(route, url.clone()).await;
        let ((key, funds), catalog) =
            tokio::join!(self.prove_key(route, &url, &listing), self.catalog(route, &url, &listing));
        Probe { key, catalog, funds }
    }

    async fn ask(&self, route: &Route, http: HttpRequest) -> ProbeReply {
        let exchange = self.exchange(route, http.clone(), None).await;
        // A question is free, so one that met a closing connection is asked again.
        let was_dropped = exchange.wire.ending == ResponseEnd::Cut && exchange.wire.status.is_none();
        ProbeReply(if was_dropped { self.exchange(route, http, None).await } else { exchange })
    }

    async fn get(&self, route: &Route, url: Url) -> ProbeReply {
        self.ask(route, question(route, url, None)).await
    }

    async fn prove_key(&self, route: &Route, url: &Url, listing: &ProbeReply) -> (KeyStatus, Option<Usd>) {
        let has_key = route.has_key();
        if self.is_simulated() {
            return (KeyStatus::NotNeeded, None);
        } else if route.model.key_env.is_some() && !has_key {
            return (KeyStatus::Missing, None);
        } else if let Some(header) = listing.missing_header() {
            return (KeyStatus::NeedsHeader(header), None);
        } else if listing.0.wire.status.is_none() {
            return (if has_key { KeyStatus::Unprovable(listing.summary()) } else { KeyStatus::NotNeeded }, None);
        }
        let preset = route.model.provider.preset();
        // llama.cpp shows its catalog to anyone, and its properties only to a good key.
        let is_llama = listing.json().is_some_and(|page| page["data"][0]["owned_by"] == "llamacpp");
        let (url, body) = match &preset.key_proof {
            _ if is_llama => (route.native_url("/props"), None),
            KeyProof::Get(path) => (route.url(path), None),
            KeyProof::EmptyChat => (route.endpoint(Api::Chat), Some(Bytes::from_static(b"{}"))),
            KeyProof::Catalog | KeyProof::Unknown => (url.clone(), None),
        };
        let asks_again = is_llama || !matches!(preset.key_proof, KeyProof::Catalog | KeyProof::Unknown);
        let second =
            if asks_again { Some(self.ask(route, question(route, url.clone(), body.clone())).await) } else { None };
        let answer = second.as_ref().unwrap_or(listing);
        let passed = if body.is_some() { answer.0.wire.status == Some(400) } else { answer.succeeded() };
        let status = match listing.refusal().or_else(|| answer.refusal()) {
            Some(said) if has_key => KeyStatus::Refused(said),
            Some(said) => KeyStatus::Refused(format!("the server wants a key, and no `key_env` is set ({said})")),
            None if !has_key => KeyStatus::NotNeeded,
            None if !passed => KeyStatus::Unprovable(answer.summary()),
            None if preset.key_proof != KeyProof::Unknown => KeyStatus::Accepted,
            None => {
                let mut keyless = HttpRequest { is_keyless: true, ..question(route, url, body) };
                keyless.headers.remove(route.model.key_header());
                match self.ask(route, keyless).await {
                    keyless if keyless.cause().is_some() => KeyStatus::Accepted,
                    _ => KeyStatus::Unprovable("the server lists its models without a key too".into()),
                }
            }
        };
        (status, second.and_then(|answer| funds(&answer.json()?)))
    }

    async fn catalog(&self, route: &Route, url: &Url, listing: &ProbeReply) -> Result<Catalog, NoCatalog> {
        let preset = route.model.provider.preset();
        if listing.0.wire.ending == ResponseEnd::NotConnected {
            return Err(NoCatalog::Unreachable(listing.summary(), listing.0.wire.obstacle.unwrap_or_default()));
        }
        if let Some(why) = preset.catalog.unusable.as_ref().filter(|_| !self.is_simulated()) {
            return Err(NoCatalog::Unavailable(why.clone()));
        }
        let mut catalog = Catalog::new(preset);
        let mut page = add_page(&mut catalog, listing)?;
        for pages in 1.. {
            let Some(next) = next_page(url, &page, &catalog) else { break };
            if pages == MOST_PAGES {
                return Err(NoCatalog::Unavailable(format!("the catalog goes on past {MOST_PAGES} pages")));
            }
            page = add_page(&mut catalog, &self.get(route, next).await)?;
        }
        if let Some(path) = &preset.catalog.details {
            catalog.add_details(&self.get(route, route.url(path)).await.json().unwrap_or_default());
        }
        if let Some(index) = catalog.position(&route.model.id).filter(|_| route.model.terms().cuts_prompts) {
            catalog.models[index].context = match self.loaded_context(route).await {
                None => self.declared_context(route).await,
                loaded => loaded,
            };
        }
        Ok(catalog)
    }

    /// The context with which Ollama is running the model now.
    pub(super) async fn loaded_context(&self, route: &Route) -> Option<u64> {
        let running = self.get(route, route.native_url("/api/ps")).await.json()?;
        let id = &route.model.id;
        let is_ours = |entry: &&Value| entry["name"] == *id || entry["name"] == format!("{id}:latest");
        running["models"].as_array()?.iter().find(is_ours)?["context_length"].as_u64().filter(|tokens| *tokens > 0)
    }

    /// Whether Ollama says that the model takes images.
    pub(super) async fn sees_images(&self, route: &Route) -> Option<bool> {
        Some(self.show_model(route).await?["capabilities"].as_array()?.iter().any(|each| each == "vision"))
    }

    async fn show_model(&self, route: &Route) -> Option<Value> {
        let body = json!({"model": route.model.id}).to_string().into();
        self.ask(route, question(route, route.native_url("/api/show"), Some(body))).await.json()
    }

    /// The most that Ollama could load the model with: its `num_ctx`, else what it was trained for.
    async fn declared_context(&self, route: &Route) -> Option<u64> {
        let shown = self.show_model(route).await?;
        let parameters = shown["parameters"].as_str().unwrap_or_default();
        let set = parameters.lines().find_map(|line| line.strip_prefix("num_ctx")?.trim().parse().ok());
        let trained = shown["model_info"].as_object()?.iter().find(|(name, _)| name.ends_with(".context_length"));
        set.into_iter().chain(trained.and_then(|(_, tokens)| tokens.as_u64())).min()
    }
}

fn add_page(catalog: &mut Catalog, answer: &ProbeReply) -> Result<Value, NoCatalog> {
    let page = answer.json().filter(|page| catalog.add_page(page).is_some());
    page.ok_or_else(|| {
        let why = if answer.succeeded() { "its answer is not a list of models".into() } else { answer.summary() };
        NoCatalog::Unavailable(format!("the server gave no catalog: {why}"))
    })
}

/// Only a link's query is taken, so that the key goes nowhere else.
fn next_page(first: &Url, page: &Value, catalog: &Catalog) -> Option<Url> {
    let mut url = first.clone();
    if let Some(link) = page["links"]["next"].as_str() {
        url.set_query(Some(link.split_once('?')?.1));
    } else if page["has_more"] == true {
        url.query_pairs_mut().append_pair("after_id", page["last_id"].as_str().or(catalog.ids().last())?);
    } else {
        url.query_pairs_mut()
            .append_pair("pageToken", page["nextPageToken"].as_str().filter(|token| !token.is_empty())?);
    }
    Some(url)
}

/// Moonshot's and DeepSeek's balances may be in yuan, so only an empty one is reported.
fn funds(answer: &Value) -> Option<Usd> {
    let data = &answer["data"];
    let is_spent = |amount: &Value| amount.as_f64().is_some_and(|amount| amount <= 0.0);
    if answer["is_available"] == false || is_spent(&data["available_balance"]) || is_spent(&data["limit_remaining"]) {
        return Some(Usd::ZERO);
    }
    reported_dollars(&data["limit_remaining"].to_string(), 1)
}
