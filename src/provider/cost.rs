//! What a call can cost before it is sent, and what it did cost.

use indexmap::IndexMap;

use super::wire::parsed_body::Service;
use crate::money::{Tokens, Usd};
use crate::stored::{Model, Price, Rates, Usage};

/// The most that any usage within `bound` can cost, in the service tier that requests ask for.
pub fn hold(model: &Model, bound: Tokens) -> Usd {
    hold_in_tier(model, bound, 0)
}

/// As [`hold`], for a provider that has been serving calls in a tier that adds this percentage.
pub fn hold_in_tier(model: &Model, bound: Tokens, tier_surcharge: u64) -> Usd {
    let surcharges = &model.terms().surcharges;
    let cache_write = if surcharges.writes_cache { surcharges.cache_write } else { 0 };
    let (mut input, mut output) = (Usd::ZERO, Usd::ZERO);
    for rates in reachable(&model.price, bound.input).map(|rates| billed(model, rates)) {
        input = input.max(raised(rates.input, cache_write)).max(rates.cached_input).max(rates.cache_write);
        output = output.max(rates.output);
    }
    input = input.max(audio_rate(model).unwrap_or_default());
    let tokens = raised(Usd::for_tokens([(bound.input, input), (bound.output, output)]), tier_surcharge);
    raised(tokens, surcharges.region.max(surcharges.possible_region)) + model.price.request.unwrap_or_default()
}

/// The cost of these tokens with no cache.
pub fn estimate(model: &Model, tokens: Tokens) -> Usd {
    priced(
        model,
        Usage { input: tokens.input, output: tokens.output, ..Usage::default() },
        &Service::default(),
        Some(0),
    )
}

/// `audio` is the part of the input that the reply says was audio. If it does not say, all of it may have been.
pub(super) fn priced(model: &Model, usage: Usage, service: &Service, audio: Option<u64>) -> Usd {
    let surcharges = &model.terms().surcharges;
    let rates = billed(model, reachable(&model.price, usage.input).last().unwrap_or(&model.price.rates));
    let write_rate =
        |percent| if percent == 0 { rates.cache_write } else { raised(rates.input, percent).max(rates.cache_write) };
    let audio_surcharge = audio_rate(model).unwrap_or_default() - rates.input;
    let for_an_hour = service.hour_cache_write.min(usage.cache_write);
    let tokens = Usd::for_tokens([
        (usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_write), rates.input),
        (usage.cached, rates.cached_input),
        (usage.cache_write - for_an_hour, write_rate(surcharges.cache_write)),
        (for_an_hour, write_rate(surcharges.cache_write.max(surcharges.hour_cache_write))),
        (usage.output, rates.output),
        (audio.unwrap_or(usage.input).min(usage.input), audio_surcharge),
    ]);
    let region = surcharge_for(&surcharges.regions, service.region.as_deref()).max(surcharges.region);
    raised(raised(tokens, tier_surcharge(model, service)), region) + model.price.request.unwrap_or_default()
}

pub(super) fn tier_surcharge(model: &Model, service: &Service) -> u64 {
    surcharge_for(&model.terms().surcharges.tiers, service.tier.as_deref())
}

fn audio_rate(model: &Model) -> Option<Usd> {
    model.price.audio_input.map(|rate| if model.batch { rate.scaled(1, 2) } else { rate })
}

fn surcharge_for(percents: &IndexMap<String, u64>, name: Option<&str>) -> u64 {
    name.and_then(|name| percents.get(name).or_else(|| percents.get("*"))).copied().unwrap_or_default()
}

fn raised(amount: Usd, percent: u64) -> Usd {
    if percent == 0 { amount } else { amount.scaled(percent.saturating_add(100), 100) }
}

/// A batch is at half the listed rates.
fn billed(model: &Model, listed: &Rates) -> Rates {
    if !model.batch {
        return *listed;
    }
    let cached = if model.format().facts().batch.discounts_cached_input() { listed.cached_input } else { listed.input };
    let [input, output, cached_input, cache_write] =
        [listed.input, listed.output, cached, listed.cache_write].map(|rate| rate.scaled(1, 2));
    Rates { input, output, cached_input, cache_write }
}

fn reachable(price: &Price, input: u64) -> impl Iterator<Item = &Rates> {
    let steps = price.long_context.iter().filter(move |step| input > step.above_tokens);
    std::iter::once(&price.rates).chain(steps.map(|step| &step.rates))
}
