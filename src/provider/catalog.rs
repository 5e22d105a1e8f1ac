//! A provider's list of models, with whatever it publishes about each.

use std::collections::BTreeSet;

use serde_json::Value;

use super::dollars::reported_dollars;
use crate::campaign::preset::Preset;
use crate::money::Usd;
use crate::stored::{PriceStep, Rates};

/// More price steps than any model has. It bounds the work on a catalog that lists thousands.
const MOST_STEPS: usize = 32;

#[derive(Clone, Debug)]
pub struct Catalog {
    pub models: Vec<CatalogModel>,
    preset: &'static Preset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CatalogModel {
    /// The id as a request gives it.
    pub id: String,
    pub aliases: Vec<String>,
    /// The highest rates at any time of day.
    pub price: Option<Rates>,
    /// Dollars for each call, if there is such a fee.
    pub request_fee: Option<Usd>,
    pub long_context: Vec<PriceStep>,
    pub context: Option<u64>,
    pub max_output: Option<u64>,
    /// The day from which the provider will no longer serve it.
    pub shutdown: Option<jiff::civil::Date>,
}

impl Catalog {
    pub(super) fn new(preset: &'static Preset) -> Self {
        Self { models: Vec::new(), preset }
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.models.iter().map(|listed| listed.id.as_str())
    }

    /// The entry that a request for `id` would reach.
    pub fn find(&self, id: &str) -> Option<&CatalogModel> {
        self.position(id).map(|index| &self.models[index])
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        let rules = &self.preset.catalog;
        let id = self.without_prefix(id);
        let plain = rules.variants.iter().find_map(|variant| id.strip_suffix(variant)?.strip_suffix([':', '-']));
        let is_date =
            |rest: &str| rest.len() == 9 && rest.strip_prefix('-').is_some_and(|day| day.parse::<u32>().is_ok());
        let stands_for = |listed: &CatalogModel| {
            let rest = listed.id.strip_prefix(plain.unwrap_or(id));
            rest.is_some_and(|rest| rest.is_empty() || rules.default_tag.as_deref() == Some(rest))
                || (rules.dated_ids && rest.is_some_and(is_date))
                || listed.aliases.iter().any(|alias| alias == id)
                || listed.id.strip_suffix('*').is_some_and(|prefix| id.starts_with(prefix))
        };
        self.ids().position(|listed| listed == id).or_else(|| self.models.iter().position(stands_for))
    }

    fn without_prefix<'a>(&self, id: &'a str) -> &'a str {
        self.preset.catalog.id_prefix.as_deref().and_then(|prefix| id.strip_prefix(prefix)).unwrap_or(id)
    }

    /// Adds a page of `/models`. Returns `None` if it is not a list of models.
    pub(super) fn add_page(&mut self, page: &Value) -> Option<()> {
        // Ollama with no model installed says `"data": null`.
        let entries = page.as_array().or_else(|| page["data"].as_array());
        if entries.is_none() && page["object"] != "list" {
            return None;
        }
        for entry in entries.into_iter().flatten() {
            let Some(id) = entry["id"].as_str() else { continue };
            let aliases = entry["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut listed = CatalogModel {
                id: self.without_prefix(id).to_owned(),
                aliases: aliases.map(str::to_owned).collect(),
                ..CatalogModel::default()
            };
            listed.describe(entry);
            if self.preset.catalog.priced_per_million {
                listed.price = per_million(&entry["pricing"]);
            }
            self.models.push(listed);
        }
        Some(())
    }

    /// Adds the prices and sizes of LiteLLM's `/model/info`.
    pub(super) fn add_details(&mut self, details: &Value) {
        for entry in details["data"].as_array().into_iter().flatten() {
            if let Some(listed) = self.models.iter_mut().find(|listed| entry["model_name"] == listed.id) {
                listed.describe(&entry["model_info"]);
            }
        }
    }
}

impl CatalogModel {
    /// An alias may be described once for each model behind it. The most expensive is kept.
    fn describe(&mut self, entry: &Value) {
        let count = |places: &[&str]| places.iter().find_map(|place| entry.pointer(place)?.as_u64().filter(|n| *n > 0));
        let context = [
            "/context_length",
            "/max_input_tokens",
            "/max_model_len",
            "/context_window",
            "/max_context_length",
            "/meta/n_ctx",
        ];
        self.context = count(&context).or(self.context);
        self.max_output = count(&[
            "/top_provider/max_completion_tokens",
            "/max_completion_tokens",
            "/max_output_tokens",
            "/max_tokens",
        ]);
        self.shutdown = ["shutdown_date", "expiration_date"].iter().find_map(|name| entry[name].as_str()?.parse().ok());
        let gateway_names = [
            "input_cost_per_token",
            "output_cost_per_token",
            "cache_read_input_token_cost",
            "cache_creation_input_token_cost",
        ];
        // A gateway says zero for a model whose price it does not know.
        let by_gateway =
            rates(gateway_names.map(|name| per_token(&entry[name]))).filter(|rates| *rates != Rates::default());
        let prices = [self.price, self.add_router_prices(&entry["pricing"]), by_gateway];
        self.price = prices.into_iter().flatten().max_by_key(|rates| rates.input + rates.output);
    }

    /// Adds OpenRouter's price steps and fee, and gives its base rates. An override applies to long prompts, to a time
    /// of day or to both, and inherits the rates that it leaves out.
    fn add_router_prices(&mut self, pricing: &Value) -> Option<Rates> {
        let overrides = || pricing["overrides"].as_array().into_iter().flatten();
        let threshold = |entry: &Value| entry["min_prompt_tokens"].as_u64().unwrap_or_default();
        let rates_above = |tokens: u64| {
            let highest = |name: &str| {
                let in_force = overrides().filter(|entry| threshold(entry) <= tokens).chain([pricing]);
                in_force.filter_map(|entry| per_token(&entry[name])).max()
            };
            let output = highest("completion").map(|rate| rate.max(highest("internal_reasoning").unwrap_or_default()));
            rates([highest("prompt"), output, highest("input_cache_read"), highest("input_cache_write")])
        };
        let thresholds: BTreeSet<u64> =
            overrides().map(threshold).filter(|tokens| *tokens > 0).take(MOST_STEPS).collect();
        let step = |above_tokens| Some(PriceStep { above_tokens, rates: rates_above(above_tokens)? });
        self.long_context.extend(thresholds.into_iter().filter_map(step));
        let fees = overrides().chain([pricing]).filter_map(|entry| reported_dollars(&entry["request"].to_string(), 1));
        self.request_fee = fees.max().filter(|fee| *fee > Usd::ZERO);
        rates_above(0)
    }
}

/// The price of a million tokens, from one in dollars per token.
fn per_token(price: &Value) -> Option<Usd> {
    reported_dollars(&price.to_string(), 1_000_000)
}

/// Together lists zeros for a model that it does not sell by the token.
fn per_million(pricing: &Value) -> Option<Rates> {
    let [input, output, cached] =
        ["input", "output", "cached_input"].map(|name| reported_dollars(&pricing[name].to_string(), 1));
    rates([input, output, cached, None]).filter(|rates| *rates != Rates::default())
}

fn rates([input, output, cached, written]: [Option<Usd>; 4]) -> Option<Rates> {
    let input = input?;
    Some(Rates { input, output: output?, cached_input: cached.unwrap_or(input), cache_write: written.unwrap_or(input) })
}
