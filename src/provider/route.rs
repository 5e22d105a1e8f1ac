//! Where a model's requests go, and with which headers.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, Url};

use super::call::Api;
use crate::campaign::Model;
use crate::campaign::preset::is_loopback;

pub(super) const LARGEST_REPLY: usize = 16 << 20;

/// Everything about a model's requests that is the same for each of them.
pub(super) struct Route {
    pub model: Model,
    pub base: Url,
    pub conversation: Url,
    /// With the key, if there is one.
    pub headers: HeaderMap,
    pub is_local: bool,
}

/// One HTTP request.
pub(super) struct Errand {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<Bytes>,
    pub timeout: Duration,
    pub size_limit: usize,
}

impl Route {
    pub fn new(model: &Model, base: &str, key: Option<&str>) -> Option<Self> {
        let preset = model.provider.preset();
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(header::USER_AGENT, HeaderValue::from_static(concat!("holdpoint/", env!("CARGO_PKG_VERSION"))));
        for (name, value) in &preset.headers {
            headers.insert(HeaderName::from_static(name), HeaderValue::from_static(value));
        }
        if let Some(key) = key {
            let written = if preset.key_header.is_some() { key.into() } else { format!("Bearer {key}") };
            let mut value = HeaderValue::try_from(written).ok()?;
            value.set_sensitive(true);
            headers.insert(key_header(model), value);
        }
        let is_local = is_loopback(base);
        let base = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let conversation =
            under(&base, if Api::of(model) == Api::Messages { "/messages" } else { "/chat/completions" });
        Some(Self { model: model.clone(), base, conversation, headers, is_local })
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

    pub fn errand(&self, method: Method, url: Url, body: Option<Bytes>) -> Errand {
        Errand {
            method,
            url,
            headers: self.headers.clone(),
            body,
            timeout: self.model.timeout,
            size_limit: LARGEST_REPLY,
        }
    }
}

pub(super) fn key_header(model: &Model) -> HeaderName {
    model.provider.preset().key_header.as_deref().map_or(header::AUTHORIZATION, HeaderName::from_static)
}

fn under(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(&format!("{}{path}", base.path().trim_end_matches('/')));
    url
}
