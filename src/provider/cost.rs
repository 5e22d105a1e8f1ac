//! What a call can cost before it is sent, and what it did cost.

use indexmap::IndexMap;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::chat::{ChatRequest, ReplyFormat};
use crate::money::{Tokens, Usd};
use crate::stored::{Api, Model, Price, Rates, Usage};

/// For estimates. Holds count a token for each byte.
pub const BYTES_PER_TOKEN: u64 = 3;
/// The role and the delimiters that a chat template puts around each message.
const TOKENS_PER_MESSAGE: u64 = 8;
/// The instructions that a provider adds, unseen, to explain a schema or tools.
pub(super) const HIDDEN_INSTRUCTIONS: u64 = 768;
/// Parameters whose content is shown to the model, and so billed as input.
pub(super) const PROMPTING_PARAMS: [&str; 6] =
    ["tools", "functions", "response_format", "output_config", "documents", "chat_template"];

/// The bytes of a prompt that are billed as input. No token is shorter than a byte.
pub fn prompt_bytes(prompt: &ChatRequest) -> u64 {
    let text: usize = prompt.messages.iter().map(|message| message.text().len()).sum();
    match &prompt.format {
        ReplyFormat::JsonSchema(schema) => (text + schema.to_string().len()) as u64 + HIDDEN_INSTRUCTIONS,
        ReplyFormat::Text | ReplyFormat::JsonObject => text as u64,
    }
}

/// The most tokens that a request of this size can be billed for.
pub fn bound(model: &Model, text_bytes: u64, messages: usize) -> Tokens {
    let terms = model.terms();
    let prompting = model.params.iter().filter(|(name, _)| PROMPTING_PARAMS.contains(&name.as_str()));
    let params: u64 = prompting.map(|(_, value)| value.to_string().len() as u64 + HIDDEN_INSTRUCTIONS).sum();
    Tokens {
        input: text_bytes.saturating_add(terms.allowance + TOKENS_PER_MESSAGE * messages as u64 + params),
        output: model.output_tokens().saturating_add(terms.output_allowance),
    }
}

/// How a reply says that it was served, where that bears on its price.
#[derive(Debug, Default)]
pub(super) struct Service {
    pub tier: Option<String>,
    pub region: Option<String>,
    /// Of the tokens written to the cache, those that were written for an hour.
    pub hour_cache_write: u64,
}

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
    let tokens = raised(Usd::for_tokens([(bound.input, input), (bound.output, output)]), tier_surcharge);
    raised(tokens, surcharges.region.max(surcharges.possible_region)) + model.price.request.unwrap_or_default()
}

/// The cost of these tokens with no cache.
pub fn estimate(model: &Model, tokens: Tokens) -> Usd {
    priced(model, Usage { input: tokens.input, output: tokens.output, ..Usage::default() }, &Service::default())
}

pub(super) fn priced(model: &Model, usage: Usage, service: &Service) -> Usd {
    let surcharges = &model.terms().surcharges;
    let rates = billed(model, reachable(&model.price, usage.input).last().unwrap_or(&model.price.rates));
    let write_rate =
        |percent| if percent == 0 { rates.cache_write } else { raised(rates.input, percent).max(rates.cache_write) };
    let for_an_hour = service.hour_cache_write.min(usage.cache_write);
    let tokens = Usd::for_tokens([
        (usage.input.saturating_sub(usage.cached).saturating_sub(usage.cache_write), rates.input),
        (usage.cached, rates.cached_input),
        (usage.cache_write - for_an_hour, write_rate(surcharges.cache_write)),
        (for_an_hour, write_rate(surcharges.cache_write.max(surcharges.hour_cache_write))),
        (usage.output, rates.output),
    ]);
    let region = surcharge_for(&surcharges.regions, service.region.as_deref()).max(surcharges.region);
    raised(raised(tokens, tier_surcharge(model, service)), region) + model.price.request.unwrap_or_default()
}

pub(super) fn tier_surcharge(model: &Model, service: &Service) -> u64 {
    surcharge_for(&model.terms().surcharges.tiers, service.tier.as_deref())
}

fn surcharge_for(percents: &IndexMap<String, u64>, name: Option<&str>) -> u64 {
    name.and_then(|name| percents.get(name).or_else(|| percents.get("*"))).copied().unwrap_or_default()
}

fn raised(amount: Usd, percent: u64) -> Usd {
    if percent == 0 { amount } else { amount.scaled(percent.saturating_add(100), 100) }
}

/// A batch is at half the listed rates. Only Anthropic is counted on to discount cached input on top of that.
fn billed(model: &Model, listed: &Rates) -> Rates {
    if !model.batch {
        return *listed;
    }
    let cached = if Api::of(model) == Api::Messages { listed.cached_input } else { listed.input };
    let [input, output, cached_input, cache_write] =
        [listed.input, listed.output, cached, listed.cache_write].map(|rate| rate.scaled(1, 2));
    Rates { input, output, cached_input, cache_write }
}

fn reachable(price: &Price, input: u64) -> impl Iterator<Item = &Rates> {
    let steps = price.long_context.iter().filter(move |step| input > step.above_tokens);
    std::iter::once(&price.rates).chain(steps.map(|step| &step.rates))
}

/// `times` an amount of dollars that a provider wrote as a float. Its binary noise is dropped before rounding up.
pub(super) fn reported_dollars(text: &str, times: u64) -> Option<Usd> {
    let text = text.trim().trim_matches('"');
    let dollars: Decimal =
        if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { text.parse() }.ok()?;
    let nanos = dollars.checked_mul(times.into())?.checked_mul(1_000_000_000.into())?.round_dp(3).ceil();
    (!dollars.is_sign_negative()).then(|| Usd::from_nanos(nanos.to_u64().unwrap_or(u64::MAX)))
}
