//! Where a model's requests go, and with which headers.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};

use super::key_command::KeyCommand;
use super::keys::Keys;
use crate::campaign::preset::is_loopback;
use crate::stored::{Api, Header, Model};

pub(super) const LARGEST_REPLY: usize = 16 << 20;
/// How many requests get a connection of their own after the server has closed one under a request.
const UNSHARED_REQUESTS: u32 = 1000;

/// Everything about a model's requests that is the same for each of them.
pub(super) struct Route {
    pub model: Model,
    pub base: Url,
    /// The endpoint of the model's own format, which nearly every call goes to.
    conversation: Url,
    /// With the key, unless a command gives that.
    pub headers: HeaderMap,
    pub key_command: Option<Arc<KeyCommand>>,
    pub is_local: bool,
    unshared_requests: AtomicU32,
}

/// One HTTP request.
#[derive(Clone)]
pub(super) struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    pub timeout: Duration,
    /// The most tokens that a streamed reply can hold, which add to its limits of time and size.
    pub output_tokens: u64,
    pub is_keyless: bool,
}

impl Route {
    pub fn new(model: &Model, base: &str, keys: &Keys, key_command: Option<Arc<KeyCommand>>) -> Option<Self> {
        let preset = model.provider.preset();
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("holdpoint/", env!("CARGO_PKG_VERSION"))));
        // A proxy that compresses a stream holds its events back. A reply that is compressed anyway is still read.
        headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let preset_headers = preset.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in model.format().facts().headers.iter().copied().chain(preset_headers) {
            headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        for (name, header) in &model.headers {
            let value = match header {
                Header::Text(text) => HeaderValue::try_from(text).ok(),
                Header::Secret { env } => keys.expose(env).and_then(sensitive),
            };
            headers.extend(HeaderName::try_from(name).ok().zip(value));
        }
        headers.extend(model.key_env.as_deref().and_then(|variable| key_header(model, keys.expose(variable)?)));
        let is_local = is_loopback(base);
        let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let conversation = if model.service.is_some() { base.clone() } else { under(&base, Api::of(model).path()) };
        Some(Self {
            model: model.clone(),
            base,
            conversation,
            headers,
            key_command,
            is_local,
            unshared_requests: 0.into(),
        })
    }

    pub fn has_key(&self) -> bool {
        self.key_command.is_some() || self.headers.contains_key(self.model.key_header())
    }

    /// Whether the next request may use a connection that is already open.
    pub fn take_reuse(&self) -> bool {
        self.unshared_requests.try_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_err()
    }

    /// Nothing shows whether a request that met a closing connection was read, so each one forfeits its hold.
    pub fn suspend_reuse(&self) {
        self.unshared_requests.store(UNSHARED_REQUESTS, Ordering::Relaxed);
    }

    pub fn endpoint(&self, api: Api) -> Url {
        if api == Api::of(&self.model) { self.conversation.clone() } else { self.url(api.path()) }
    }

    /// A path under the base URL.
    pub fn url(&self, path: &str) -> Url {
        under(&self.base, path)
    }

    /// A path of the server's own, beside its `/v1`.
    pub fn native_url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        url.set_path(&format!("{}{path}", self.base.path().trim_end_matches('/').trim_end_matches("/v1")));
        url
    }

    pub fn request(&self, method: Method, url: Url, body: Option<Bytes>) -> HttpRequest {
        HttpRequest {
            method,
            url,
            headers: self.headers.clone(),
            body,
            timeout: self.model.timeout,
            output_tokens: 0,
            is_keyless: false,
        }
    }
}

pub(super) fn key_header(model: &Model, key: &str) -> Option<(HeaderName, HeaderValue)> {
    let name = HeaderName::from_static(model.key_header());
    let value = if name == header::AUTHORIZATION { sensitive(&format!("Bearer {key}")) } else { sensitive(key) };
    Some((name, value?))
}

fn sensitive(secret: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(secret).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}
