//! What particular models, hosts and parameters add to a bill. The facts themselves are in `assets/billing.json`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{matches_any, upstream};
use crate::stored::{ChatApi, ImageTokens, Model, Provider, ProviderTerms, Surcharges};

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../assets/billing.json")).expect("the built-in billing rules are valid")
});

/// Parameters by name, at any depth, each with the values that match. An empty list matches any value.
type ParamValues = IndexMap<String, Vec<Value>>;

/// A rule applies to a model that meets every condition that the rule has.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Rule {
    /// The fact, in words that an error message can use.
    because: String,

    providers: Vec<Provider>,
    /// Globs of the host in `base_url`.
    hosts: Vec<String>,
    /// Globs of the model's name, in lower case.
    models: Vec<String>,
    except_models: Vec<String>,
    when: ParamValues,
    unless: ParamValues,
    /// Applies only to a model that an arm offers tools.
    with_tools: bool,

    requires: Option<Requirement>,
    /// A parameter that limits reasoning apart from the output limit. Its value is held too.
    reasoning_budget: Option<String>,
    body: Map<String, Value>,
    routes_by_fee: bool,
    /// The wire format, where the campaign states none.
    api: Option<ChatApi>,
    /// The formats in which the model takes marks for its prompt cache.
    cache_marks: Vec<ChatApi>,
    drops_tools: bool,
    image_tokens: Option<ImageTokens>,
    surcharges: Surcharges,
}

/// What a campaign's arms do with a model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ModelUse {
    pub has_tools: bool,
    /// Its calls build on each other, so a cached prefix is read again.
    pub converses: bool,
}

/// A key without which no hold could bound a call to the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Requirement {
    ReasoningTokens,
    RequestPrice,
}

impl Rule {
    fn applies_to(&self, model: &Model) -> bool {
        let url = reqwest::Url::parse(&model.base_url).ok();
        let host = url.as_ref().and_then(|url| url.host_str()).unwrap_or_default();
        let is_named = |(provider, name): (Option<Provider>, &str)| {
            let name = name.to_lowercase();
            (self.providers.is_empty() || provider.is_some_and(|provider| self.providers.contains(&provider)))
                && (self.models.is_empty() || matches_any(&self.models, &name))
                && !matches_any(&self.except_models, &name)
        };
        let is_set = |(name, values): (&String, &Vec<Value>)| {
            find(&model.params, name).iter().any(|value| values.is_empty() || values.contains(value))
        };
        // A deployment's name says nothing of its model, but `serves` may.
        let own = std::iter::once(&model.id).chain(&model.serves).map(|name| (Some(model.provider), name.as_str()));
        own.chain(upstream(model)).any(is_named)
            && (self.hosts.is_empty() || matches_any(&self.hosts, host))
            && (self.when.is_empty() || self.when.iter().any(is_set))
            && !self.unless.iter().any(is_set)
    }

    fn add_to(&self, terms: &mut ProviderTerms, model: &Model) {
        if self.providers.contains(&model.provider) {
            terms.body.extend(self.body.clone());
            terms.routes_by_fee |= self.routes_by_fee;
            terms.drops_tools |= self.drops_tools;
            terms.api = model.api.or(self.api).unwrap_or(terms.api);
            terms.marks_cache |= self.cache_marks.contains(&terms.api);
        }
        // An alias for several models may reach one that has another formula.
        if upstream(model).count() <= 1 {
            terms.image_tokens = self.image_tokens.or(terms.image_tokens);
        }
        let budgets = self.reasoning_budget.iter().flat_map(|name| find(&model.params, name));
        let budget = budgets.filter_map(Value::as_u64).max().unwrap_or_default();
        terms.output_allowance = terms.output_allowance.saturating_add(budget);

        let Surcharges { tiers, regions, region, possible_region, cache_write, hour_cache_write, writes_cache } =
            self.surcharges.clone();
        let all = &mut terms.surcharges;
        all.tiers.extend(tiers);
        all.regions.extend(regions);
        all.region = all.region.max(region);
        all.possible_region = all.possible_region.max(possible_region);
        all.cache_write = all.cache_write.max(cache_write);
        all.hour_cache_write = all.hour_cache_write.max(hour_cache_write);
        all.writes_cache |= writes_cache;
    }
}

/// Every value of this name in the parameters, at any depth of objects.
fn find<'a>(params: &'a Map<String, Value>, name: &str) -> Vec<&'a Value> {
    let nested = params.values().filter_map(Value::as_object).flat_map(|inner| find(inner, name));
    params.get(name).into_iter().chain(nested).collect()
}

fn rules_for(model: &Model) -> impl Iterator<Item = &'static Rule> {
    RULES.iter().filter(|rule| rule.applies_to(model))
}

/// The preset's terms, with every rule that applies to this model.
pub fn terms(model: &Model, usage: ModelUse) -> ProviderTerms {
    let mut terms = model.provider.preset().terms.clone();
    terms.api = model.api.unwrap_or(terms.api);
    rules_for(model).filter(|rule| usage.has_tools || !rule.with_tools).for_each(|rule| rule.add_to(&mut terms, model));
    terms.marks_cache &= usage.converses && cache_pays(model, &terms);
    terms.surcharges.writes_cache |= terms.marks_cache;
    terms
}

/// Whether reading a prefix once saves more than writing it costs.
fn cache_pays(model: &Model, terms: &ProviderTerms) -> bool {
    let rates = &model.price.rates;
    let write = rates.cache_write.max(rates.input.scaled(100 + terms.surcharges.cache_write, 100));
    write - rates.input < rates.input - rates.cached_input
}

/// Why the model's entry must have this key, if it must.
pub fn why_required(model: &Model, key: Requirement) -> Option<&'static str> {
    rules_for(model).find(|rule| rule.requires == Some(key)).map(|rule| rule.because.as_str())
}

/// The key that the entry would need if its `id` were the name that a reply gave, and why. What it lacks
/// under its own name is left to the checklist.
pub fn missing_for_served(model: &Model, served: &str) -> Option<(&'static str, &'static str)> {
    missing_key(&Model { id: served.to_owned(), ..model.clone() }).filter(|_| missing_key(model).is_none())
}

/// The key that the entry lacks for its holds to bound its calls, and why.
pub fn missing_key(model: &Model) -> Option<(&'static str, &'static str)> {
    let keys = [
        ("reasoning_tokens", Requirement::ReasoningTokens, model.reasoning_tokens.is_none()),
        ("price.request", Requirement::RequestPrice, model.price.request.is_none()),
    ];
    keys.into_iter()
        .filter(|(.., is_unset)| *is_unset)
        .find_map(|(key, need, _)| Some((key, why_required(model, need)?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_rule_gives_its_reason_and_valid_globs() {
        for rule in RULES.iter() {
            let mut globs = rule.hosts.iter().chain(&rule.models).chain(&rule.except_models);
            assert!(!rule.because.is_empty() && globs.all(|glob| glob::Pattern::new(glob).is_ok()), "{rule:?}");
        }
    }
}
