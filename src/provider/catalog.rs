//! A provider's list of models, with whatever it publishes about each.

use serde_json::Value;

use super::cost::reported_dollars;
use crate::campaign::preset::Preset;
use crate::campaign::{PriceStep, Rates, WireFormat};

#[derive(Clone, Debug)]
pub struct Catalog {
    pub models: Vec<Listed>,
    preset: &'static Preset,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listed {
    /// As a request names it.
    pub id: String,
    pub aliases: Vec<String>,
    pub price: Option<Rates>,
    pub long_context: Vec<PriceStep>,
    pub context: Option<u64>,
    pub max_output: Option<u64>,
}

impl Catalog {
    pub(super) fn new(preset: &'static Preset) -> Self {
        Self { models: Vec::new(), preset }
    }

    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.models.iter().map(|listed| listed.id.as_str())
    }

    /// The entry that a request for `id` would reach.
    pub fn find(&self, id: &str) -> Option<&Listed> {
        self.position(id).map(|index| &self.models[index])
    }

    pub(super) fn position(&self, id: &str) -> Option<usize> {
        let rules = &self.preset.catalog;
        let id = self.without_prefix(id);
        let plain = rules.variants.iter().find_map(|variant| id.strip_suffix(variant)?.strip_suffix([':', '-']));
        let is_date =
            |rest: &str| rest.len() == 9 && rest.strip_prefix('-').is_some_and(|day| day.parse::<u32>().is_ok());
        let stands_for = |listed: &Listed| {
            let rest = listed.id.strip_prefix(plain.unwrap_or(id));
            rest.is_some_and(|rest| rest.is_empty() || rules.default_tag.as_deref() == Some(rest))
                || (self.preset.terms.api == WireFormat::Messages && rest.is_some_and(is_date))
                || listed.aliases.iter().any(|alias| alias == id)
                || listed.id.strip_suffix('*').is_some_and(|prefix| id.starts_with(prefix))
        };
        self.ids().position(|listed| listed == id).or_else(|| self.models.iter().position(stands_for))
    }

    fn without_prefix<'a>(&self, id: &'a str) -> &'a str {
        self.preset.catalog.id_prefix.as_deref().and_then(|prefix| id.strip_prefix(prefix)).unwrap_or(id)
    }

    /// Adds a page of `/models`. `None` if it is no such thing.
    pub(super) fn add_page(&mut self, page: &Value) -> Option<()> {
        // Ollama with no model installed says `"data": null`.
        let entries = page.as_array().or_else(|| page["data"].as_array());
        if entries.is_none() && page["object"] != "list" {
            return None;
        }
        for entry in entries.into_iter().flatten() {
            let Some(id) = entry["id"].as_str() else { continue };
            let aliases = entry["aliases"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let mut listed = Listed {
                id: self.without_prefix(id).to_owned(),
                aliases: aliases.map(str::to_owned).collect(),
                ..Listed::default()
            };
            listed.describe(entry);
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

impl Listed {
    /// An alias may be described once for each model behind it. The dearest is kept.
    fn describe(&mut self, entry: &Value) {
        let count = |places: &[&str]| places.iter().find_map(|place| entry.pointer(place)?.as_u64().filter(|n| *n > 0));
        let context = ["/context_length", "/max_input_tokens", "/max_model_len", "/context_window", "/meta/n_ctx"];
        self.context = count(&context).or(self.context);
        self.max_output = count(&["/top_provider/max_completion_tokens", "/max_output_tokens", "/max_tokens"]);
        let pricing = &entry["pricing"];
        let gateway_names = [
            "input_cost_per_token",
            "output_cost_per_token",
            "cache_read_input_token_cost",
            "cache_creation_input_token_cost",
        ];
        // A gateway says zero for a model whose price it does not know.
        let by_gateway = rates(entry, gateway_names).filter(|rates| *rates != Rates::default());
        let prices = [self.price, rates(pricing, ROUTER_NAMES), by_gateway];
        self.price = prices.into_iter().flatten().max_by_key(|rates| rates.input + rates.output);
        let steps = pricing["overrides"].as_array().into_iter().flatten().filter_map(|step| {
            Some(PriceStep { above_tokens: step["min_prompt_tokens"].as_u64()?, rates: rates(step, ROUTER_NAMES)? })
        });
        self.long_context.extend(steps);
        self.long_context.sort_by_key(|step| step.above_tokens);
    }
}

const ROUTER_NAMES: [&str; 4] = ["prompt", "completion", "input_cache_read", "input_cache_write"];

/// Catalogs give dollars per token.
fn rates(prices: &Value, names: [&str; 4]) -> Option<Rates> {
    let [input, output, cached, written] = names.map(|name| reported_dollars(&prices[name].to_string(), 1_000_000));
    let input = input?;
    Some(Rates { input, output: output?, cached_input: cached.unwrap_or(input), cache_write: written.unwrap_or(input) })
}
