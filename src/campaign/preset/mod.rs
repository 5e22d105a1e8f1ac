//! What each provider expects and is known to do. The facts themselves are in `assets/presets.json`.

mod billing;
mod params;

use std::net::IpAddr;
use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};
use strum::VariantArray;

pub use self::billing::{ModelUse, Requirement, missing_for_served, missing_key, terms, why_required};
pub use self::params::voids_hold;
use crate::money::Usd;
use crate::stored::{ChatApi, Model, Provider, ProviderTerms};

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Preset {
    /// Models that were registered before 0.3.0 take these as they are now, so new facts go in `assets/billing.json`.
    pub terms: ProviderTerms,
    /// `None` if the campaign must give one.
    pub base_url: Option<String>,
    /// `None` sends no key unless the campaign names one.
    pub key_env: Option<String>,
    /// The header that carries the bare key. `None` sends it as a bearer token.
    pub key_header: Option<String>,
    pub key_proof: KeyProof,
    /// The formats in which it takes batches.
    pub batch: Vec<ChatApi>,
    pub headers: IndexMap<String, String>,
    pub catalog: CatalogRules,
    /// Globs of the models that write the prompt cache unasked, at 1.25 times the input price.
    writes_cache: Vec<String>,
    cautions: Vec<Caution>,
    /// The provider whose models this one resells, so that the cautions about those models apply.
    resells: Option<Provider>,
}

/// A free request that is known to fail with a bad key.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KeyProof {
    Catalog,
    Get(String),
    EmptyChat,
    #[default]
    Unknown,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CatalogRules {
    pub query: IndexMap<String, String>,
    /// Listed ids carry it, and requests need not.
    pub id_prefix: Option<String>,
    pub default_tag: Option<String>,
    /// Whether a request may leave out the date that ends a listed id.
    pub dated_ids: bool,
    /// Suffixes, after `:` or `-`, that select a way of serving a listed model.
    pub variants: Vec<String>,
    /// The path of a second listing with prices and context sizes.
    pub details: Option<String>,
    /// Whether `pricing` has `input` and `output` in dollars per million tokens.
    pub priced_per_million: bool,
    /// Why the catalog says nothing about the ids that requests use.
    pub unusable: Option<String>,
}

/// Something to tell the operator about a model, or about one of its `params`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Caution {
    /// Globs. With none, every model.
    models: Vec<String>,
    /// Applies only in this wire format.
    api: Option<ChatApi>,
    /// With none, the caution is about the model itself.
    params: Vec<String>,
    /// Applies only beside this parameter, whose value is then the one compared with `accepts`.
    beside: Option<String>,
    /// Does not apply if any of these parameters is set.
    unless: Vec<String>,
    accepts: Vec<Value>,
    /// Accepts numbers above the first and up to the second.
    within: Option<(f64, f64)>,
    says: String,
}

static PRESETS: LazyLock<Vec<Preset>> = LazyLock::new(|| {
    let mut by_name: IndexMap<Provider, Preset> =
        serde_json::from_str(include_str!("../../../assets/presets.json")).expect("the built-in presets are valid");
    Provider::VARIANTS.iter().map(|name| by_name.swap_remove(name).expect("every provider has a preset")).collect()
});

impl Provider {
    pub fn preset(self) -> &'static Preset {
        &PRESETS[self as usize]
    }
}

impl Model {
    /// A model that was registered before 0.3.0 has none of its own, and takes its preset's.
    pub fn terms(&self) -> &ProviderTerms {
        self.terms.as_deref().unwrap_or(&self.provider.preset().terms)
    }

    /// The header that carries its key. Azure takes a short-lived token only as a bearer's.
    pub fn key_header(&self) -> &'static str {
        let is_token = self.key_command.is_some() && self.provider == Provider::Azure;
        self.provider.preset().key_header.as_deref().filter(|_| !is_token).unwrap_or("authorization")
    }
}

impl Preset {
    /// The price of cache writes where the campaign states none.
    pub fn default_cache_write(&self, id: &str, input: Usd) -> Usd {
        if matches_any(&self.writes_cache, id) { input.scaled(5, 4) } else { input }
    }
}

fn matches_any(globs: &[String], id: &str) -> bool {
    globs.iter().any(|glob| glob::Pattern::new(glob).is_ok_and(|pattern| pattern.matches(id)))
}

impl Caution {
    fn accepts(&self, value: &Value) -> bool {
        let number = value.as_f64();
        self.accepts.iter().any(|accepted| accepted == value || (number.is_some() && accepted.as_f64() == number))
            || self.within.zip(number).is_some_and(|((above, most), number)| above < number && number <= most)
    }

    fn findings(&self, id: &str, params: &Map<String, Value>) -> Vec<String> {
        let about_this_model = self.models.is_empty() || matches_any(&self.models, id);
        if !about_this_model || self.unless.iter().any(|name| params.contains_key(name)) {
            return Vec::new();
        }
        if self.params.is_empty() {
            return vec![format!("{id} {}", self.says)];
        }
        let offends = |name: &&String| {
            let deciding = params.get(self.beside.as_ref().unwrap_or(name));
            params.contains_key(*name) && deciding.is_some_and(|value| !self.accepts(value))
        };
        self.params.iter().filter(offends).map(|name| format!("`{name}` {} ({id})", self.says)).collect()
    }
}

/// The models behind a gateway's alias, each with its provider if that has a preset.
fn upstream(model: &Model) -> impl Iterator<Item = (Option<Provider>, &str)> {
    let routes = model.gateway.iter().flat_map(|alias| &alias.upstream);
    routes.map(|route| match route.split_once('/').and_then(|(prefix, id)| Some((prefix.parse().ok()?, id))) {
        Some((provider, id)) => (Some(provider), id),
        None => (None, route.as_str()),
    })
}

/// What the model, or the models behind its gateway alias, are known to reject, ignore or bill extra for.
pub fn cautions(model: &Model) -> Vec<String> {
    let resold = (model.provider.preset().resells, model.id.as_str());
    let upstream = upstream(model).chain([resold]).filter_map(|(provider, id)| Some((provider?, id, true)));
    let mut found = indexmap::IndexSet::new();
    for (provider, id, translated) in std::iter::once((model.provider, model.id.as_str(), false)).chain(upstream) {
        // A gateway translates field names, so only what is known of particular models carries over.
        let known = provider.preset().cautions.iter().filter(|caution| !translated || !caution.models.is_empty());
        let known = known.filter(|caution| caution.api.is_none_or(|api| api == model.terms().api));
        found.extend(known.flat_map(|caution| caution.findings(id, &model.params)));
    }
    found.into_iter().collect()
}

/// Whether a URL names this machine.
pub fn is_loopback(url: &str) -> bool {
    let Ok(url) = reqwest::Url::parse(url) else { return false };
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn findings(provider: Provider, id: &str, params: Value) -> Vec<String> {
        let params = params.as_object().unwrap();
        provider.preset().cautions.iter().flat_map(|caution| caution.findings(id, params)).collect()
    }

    #[test]
    fn every_preset_is_complete_and_sends_keys_only_over_tls_or_loopback() {
        for provider in Provider::VARIANTS {
            let preset = provider.preset();
            assert!(preset.terms.allowance >= 64);
            assert!(preset.base_url.iter().all(|url| url.starts_with("https://") || is_loopback(url)), "{provider}");
            let mut globs = preset.cautions.iter().flat_map(|caution| &caution.models).chain(&preset.writes_cache);
            assert!(globs.all(|glob| glob::Pattern::new(glob).is_ok()), "{provider}");
        }
        assert_eq!(Provider::Openai.preset().terms.limit_field, "max_completion_tokens");
        assert_eq!(Provider::Deepseek.preset().terms.limit_field, "max_tokens");
    }

    #[test]
    fn known_rejections_depend_on_model_and_value() {
        let cases = [
            (Provider::Anthropic, "claude-opus-4-7", json!({"temperature": 0.3, "seed": 42}), 2),
            (Provider::Anthropic, "claude-haiku-5-5", json!({"temperature": 0}), 1),
            (Provider::Anthropic, "claude-opus-4-7", json!({"temperature": 1.0}), 0),
            (Provider::Anthropic, "claude-haiku-4-5", json!({"temperature": 0}), 0),
            (Provider::Anthropic, "claude-haiku-4-5", json!({"temperature": 0, "top_p": 0.9}), 1),
            (Provider::Openai, "gpt-5.4", json!({"temperature": 0, "reasoning_effort": "low"}), 1),
            (Provider::Openai, "gpt-5.4", json!({"temperature": 0, "reasoning_effort": "none"}), 0),
            (Provider::Openai, "gpt-5.6-sol", json!({"temperature": 0}), 1),
            (Provider::Openai, "gpt-5.6-sol", json!({"temperature": 0, "reasoning_effort": "none"}), 0),
            (Provider::Openai, "gpt-6.1-sol", json!({"top_p": 0.5, "reasoning_effort": "none"}), 2),
            (Provider::Openai, "gpt-6.3-astra", json!({"stop": ["x"], "reasoning_effort": "low"}), 1),
            (Provider::Openai, "gpt-5.3-codex", json!({}), 1),
            (Provider::Openai, "gpt-4o", json!({"temperature": 0, "stop": ["x"]}), 0),
            (Provider::Minimax, "MiniMax-M2.7", json!({"temperature": 0}), 1),
            (Provider::Minimax, "MiniMax-M2.7", json!({"temperature": 1}), 0),
            (Provider::Dashscope, "qwen-plus", json!({}), 1),
            (Provider::Dashscope, "qwen-plus", json!({"enable_thinking": false}), 0),
        ];
        for (provider, id, params, count) in cases {
            assert_eq!(findings(provider, id, params.clone()).len(), count, "{id} {params}");
        }
    }

    #[test]
    fn unasked_cache_writes_are_priced_above_input() {
        let price = |id| Provider::Openai.preset().default_cache_write(id, Usd::from_nanos(400)).nanos();
        assert_eq!((price("gpt-5.4"), price("gpt-5.6-sol")), (400, 500));
    }

    #[test]
    fn only_this_machine_is_loopback() {
        assert!(["http://localhost:1/v1", "http://127.9.0.1", "https://[::1]:8/v1"].into_iter().all(is_loopback));
        let others = ["http://localhost.example.org", "http://127.0.0.1@example.org", "http://0.0.0.0", "127.0.0.1"];
        assert!(!others.into_iter().any(is_loopback));
    }
}
