use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{ChatApi, ProviderTerms};
use super::{Header, Headers};
use crate::exact::Exact;
use crate::money::Usd;
use crate::stored::{ModelName, Service};

/// A preset's name. What each one means is data: see [`Provider::preset`].
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Provider {
    Openai,
    Anthropic,
    Gemini,
    Openrouter,
    Moonshot,
    Minimax,
    Deepseek,
    Dashscope,
    Azure,
    Groq,
    Together,
    Fireworks,
    Xai,
    Mistral,
    Bedrock,
    Vertex,
    Ollama,
    OllamaCloud,
    Litellm,
    Vllm,
    Compatible,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub provider: Provider,
    pub id: String,
    /// The wire format, if the campaign states one. The one in use is in [`Model::terms`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub api: Option<ChatApi>,
    /// The campaign's or the preset's, without a trailing slash.
    pub base_url: String,
    /// `None` sends no key.
    pub key_env: Option<String>,
    /// A program that prints the key, in place of `key_env`. The files that it names may hold secrets, so none is pinned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_command: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    pub price: Price,
    pub max_tokens: u64,
    /// The model that this one copies with an arm's `params`. They share one `concurrency`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<ModelName>,
    /// Held beside `max_tokens`, for reasoning that the output limit leaves out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning_tokens: Option<u64>,
    pub params: serde_json::Map<String, serde_json::Value>,
    pub family: Option<String>,
    /// A glob that the reply's model name must match.
    pub serves: Option<String>,
    /// The context window in tokens, if the campaign states it.
    pub context: Option<u64>,
    /// The most input tokens for one attachment, where no formula is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attachment_tokens: Option<u64>,
    pub concurrency: u32,
    pub rpm: Option<u64>,
    pub tpm: Option<u64>,
    pub rpd: Option<u64>,
    pub timeout: Duration,
    /// The campaign states no `timeout`, and the default is above [`Model::SHORTEST_DEFAULT_TIMEOUT`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub timeout_is_scaled: bool,
    pub retries: u32,
    pub stream: bool,
    pub batch: bool,
    /// Where a gateway's config file sends this alias.
    pub gateway: Option<GatewayAlias>,
    pub simulate: SimulatorSettings,
    /// Set if it stands for an arm's `http`. `base_url` is then the whole address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Service>,
    /// As they were when the campaign was loaded. Read them with [`Model::terms`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terms: Option<Arc<ProviderTerms>>,
}

impl Model {
    pub const SHORTEST_DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);

    /// An endpoint alone, for questions about no model in particular. It has no id, no price and no room to answer.
    pub fn at(provider: Provider, base_url: &str, key_env: Option<String>) -> Self {
        Self {
            provider,
            id: String::new(),
            api: None,
            base_url: base_url.to_owned(),
            key_env,
            key_command: None,
            headers: Headers::new(),
            price: Price::default(),
            max_tokens: 0,
            variant_of: None,
            reasoning_tokens: None,
            params: serde_json::Map::new(),
            family: None,
            serves: None,
            context: None,
            attachment_tokens: None,
            concurrency: 1,
            rpm: None,
            tpm: None,
            rpd: None,
            timeout: Duration::ZERO,
            timeout_is_scaled: false,
            retries: 0,
            stream: false,
            batch: false,
            gateway: None,
            simulate: SimulatorSettings::default(),
            service: None,
            terms: None,
        }
    }

    /// The most output tokens that the campaign expects of one call, reasoning included.
    pub fn output_tokens(&self) -> u64 {
        self.max_tokens.saturating_add(self.reasoning_tokens.unwrap_or_default())
    }

    /// The variables whose values it sends: its key's, then those of its secret headers.
    pub fn secret_variables(&self) -> impl Iterator<Item = &str> {
        self.key_env.as_deref().into_iter().chain(self.headers.values().filter_map(Header::variable))
    }

    /// Entries with the same route share their rate limits and cool-down.
    pub fn route(&self) -> (&str, &str) {
        (&self.base_url, &self.id)
    }

    /// Models are of one family if they declare the same `family` or have the same id.
    pub fn is_kin_of(&self, other: &Self) -> bool {
        let families = self.family.as_ref().zip(other.family.as_ref());
        self.id == other.id || families.is_some_and(|(own, other)| own.eq_ignore_ascii_case(other))
    }
}

/// Dollars per million tokens. `free` is all zeros.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Price {
    pub rates: Rates,
    /// The steps are in rising order. The last one that a request's input is above prices the whole request.
    pub long_context: Vec<PriceStep>,
    /// Dollars for each call, beside its tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Usd>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audio_input: Option<Usd>,
    pub checked: Option<jiff::civil::Date>,
    pub source: Option<String>,
}

impl Price {
    pub fn is_free(&self) -> bool {
        self.rates == Rates::default() && self.long_context.is_empty()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rates {
    pub input: Usd,
    pub output: Usd,
    pub cached_input: Usd,
    pub cache_write: Usd,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PriceStep {
    pub above_tokens: u64,
    pub rates: Rates,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct GatewayAlias {
    /// The LiteLLM `config.yaml`, which is pinned.
    pub config: String,
    pub upstream: Vec<String>,
}

/// Every alias in a gateway's config, and the models behind it.
pub type Gateway = indexmap::IndexMap<String, Vec<String>>;

/// How the simulator plays a model. Has no effect on a real run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SimulatorSettings {
    /// The median.
    pub latency: Option<Duration>,
    /// The share of answers that judges will find good; for a judge, the share of verdicts that it gets right.
    pub quality: Option<Exact>,
    /// The share of calls that meet a transient error.
    pub faults: Option<Exact>,
    /// Which of a judge's calls, counting from 1, get an unreadable reply.
    pub unreadable: Vec<u64>,
}
