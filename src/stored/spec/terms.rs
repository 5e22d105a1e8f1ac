//! The facts about a provider and a model that shape requests, holds and charges.
//!
//! They are stored with each registered model, so that a later change to the built-in data cannot change how a recorded
//! run is read.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A field that is left out has its default, so the defaults must never change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProviderTerms {
    pub api: ChatApi,
    /// The request field that this provider obeys as the output limit.
    pub limit_field: String,
    /// Input tokens held for the chat template.
    pub allowance: u64,
    /// Output tokens by which the provider may pass its limit.
    #[serde(skip_serializing_if = "is_default")]
    pub output_allowance: u64,
    /// Fields that pin the price or turn fallbacks off. Sent unless `params` sets them.
    #[serde(skip_serializing_if = "is_default")]
    pub body: Map<String, Value>,
    /// Whether a request tells the router to use no host that costs more than the campaign's price.
    #[serde(skip_serializing_if = "is_default")]
    pub routes_by_price: bool,
    /// Whether that limit also covers a host's fee for each request.
    #[serde(skip_serializing_if = "is_default")]
    pub routes_by_fee: bool,
    /// Whether streams report usage without being asked, and `stream_options` is an error.
    #[serde(skip_serializing_if = "is_default")]
    pub refuses_stream_options: bool,
    /// Statuses that are free elsewhere but may be billed here.
    #[serde(skip_serializing_if = "is_default")]
    pub billed_statuses: Vec<u16>,
    /// Whether a prompt past the context is cut without an error.
    #[serde(skip_serializing_if = "is_default")]
    pub cuts_prompts: bool,
    /// Whether tools may be left out of the prompt without an error.
    #[serde(skip_serializing_if = "is_default")]
    pub drops_tools: bool,
    /// Whether a conversation's requests mark their prefix for the prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub marks_cache: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub image_tokens: Option<ImageTokens>,
    #[serde(skip_serializing_if = "is_default")]
    pub surcharges: Surcharges,
}

impl Default for ProviderTerms {
    fn default() -> Self {
        Self {
            api: ChatApi::Chat,
            limit_field: "max_tokens".into(),
            allowance: 64,
            output_allowance: 0,
            body: Map::new(),
            routes_by_price: false,
            routes_by_fee: false,
            refuses_stream_options: false,
            billed_statuses: Vec::new(),
            cuts_prompts: false,
            drops_tools: false,
            marks_cache: false,
            image_tokens: None,
            surcharges: Surcharges::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ChatApi {
    Chat,
    Responses,
    Messages,
}

/// A provider's formula for the most tokens of an image, which it cuts into square patches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImageTokens {
    pub base: u64,
    pub patch_pixels: u32,
    pub per_hundred_patches: u64,
    /// A larger image is scaled down to this many.
    pub most_patches: u64,
    /// Whether the formula holds only for an image that is sent with `detail: high`.
    pub at_high_detail: bool,
}

/// What a provider adds to its list prices, in percent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Surcharges {
    /// The surcharge for each service tier that a reply may name. `*` is any other.
    #[serde(skip_serializing_if = "is_default")]
    pub tiers: IndexMap<String, u64>,
    /// The surcharge for each region that a reply may name. `*` is any other.
    #[serde(skip_serializing_if = "is_default")]
    pub regions: IndexMap<String, u64>,
    /// The surcharge for the region that the campaign chose, whatever a reply names.
    #[serde(skip_serializing_if = "is_default")]
    pub region: u64,
    /// Held for a region that the account's settings may choose.
    #[serde(skip_serializing_if = "is_default")]
    pub possible_region: u64,
    /// The surcharge on the input price for tokens that are written to the prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_write: u64,
    /// The same, for those that a reply says were written for an hour.
    #[serde(skip_serializing_if = "is_default")]
    pub hour_cache_write: u64,
    /// Whether requests may write the cache, so that holds include `cache_write`.
    #[serde(skip_serializing_if = "is_default")]
    pub writes_cache: bool,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
