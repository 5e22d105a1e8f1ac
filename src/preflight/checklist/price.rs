//! Whether a declared price can be believed. The cap is only as good as the prices.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::campaign::preset;
use crate::money::Usd;
use crate::provider::{BYTES_PER_TOKEN, CatalogModel};
use crate::stored::{CheckItem, CheckItemKind, Model, ModelName, Price, PriceStep, Provider, Rates};
use crate::text;

/// Per million tokens. A price per token or per thousand falls below the first.
const LOWEST: Usd = Usd::from_nanos(5_000_000);
const HIGHEST: Usd = Usd::from_nanos(1_000_000_000_000);
const STALE_AFTER_DAYS: i32 = 90;

fn stated(rates: &Rates) -> String {
    format!("${} in, ${} out per million tokens", rates.input.decimal(), rates.output.decimal())
}

/// `longest_input` is the estimated tokens of the longest planned prompt.
pub fn check(
    name: &ModelName,
    model: &Model,
    listed: Option<&CatalogModel>,
    longest_input: u64,
    now: Timestamp,
) -> CheckItem {
    let (about, price) = (CheckItemKind::Price.about(name), &model.price);
    let is_free = price.rates == Rates::default() && price.request.is_none();
    let declared = if is_free { "free".into() } else { stated(&price.rates) };
    let checked = price.checked.map(|date| format!(", checked {date}")).unwrap_or_default();
    let fee = price.request.map(|fee| format!(" and ${} a call", fee.decimal())).unwrap_or_default();
    let declared = declared + &fee;
    let omitted = listed.and_then(|listed| omitted_charge(price, listed, longest_input));
    match omitted.or_else(|| doubt(model, listed.and_then(|listed| listed.price), is_free, now)) {
        Some(doubt) => about.warn(format!("{declared}{checked}: {doubt}"), "look it up, and set `price` and `checked`"),
        None => about.ok(format!("{declared}{checked}")),
    }
}

/// A fee, or a price step within reach of the prompts, that the provider lists and `price` does not cover.
fn omitted_charge(price: &Price, listed: &CatalogModel, longest_input: u64) -> Option<String> {
    if let Some(fee) = listed.request_fee.filter(|fee| Some(*fee) > price.request) {
        return Some(format!(
            "the provider lists a fee of ${} a call, which belongs in `price.request`",
            fee.decimal()
        ));
    }
    let within_reach = |step: &&PriceStep| step.above_tokens < longest_input.saturating_mul(BYTES_PER_TOKEN);
    let step = listed.long_context.iter().filter(within_reach).find(|step| {
        let own = price.long_context.iter().rfind(|own| own.above_tokens <= step.above_tokens);
        let own = own.map_or(&price.rates, |own| &own.rates);
        step.rates.input > own.input || step.rates.output > own.output
    })?;
    Some(format!("above {} tokens the provider lists {}", text::grouped(step.above_tokens), stated(&step.rates)))
}

fn doubt(model: &Model, published: Option<Rates>, is_free: bool, now: Timestamp) -> Option<String> {
    let Rates { input, output, .. } = model.price.rates;
    if let Some(published) = published {
        if published.input > input || published.output > output {
            return Some(format!("the provider lists {}", stated(&published)));
        }
        if (published.input, published.output) == (input, output) {
            return None;
        }
    }
    let is_hosted = model.provider != Provider::Compatible
        && model.provider.preset().key_env.is_some()
        && !preset::is_loopback(&model.base_url);
    let today = TimeZone::UTC.to_datetime(now).date();
    let age = model.price.checked.and_then(|checked| today.since(checked).ok()).map_or(0, |span| span.get_days());
    let doubt = match () {
        () if is_free => return is_hosted.then(|| "the cap cannot bound a hosted model that is not".into()),
        () if [input, output].iter().any(|rate| *rate > Usd::ZERO && *rate < LOWEST) => {
            "that is so low that it may be a price per token or per thousand".into()
        }
        () if input.max(output) > HIGHEST => "that is above any known price".into(),
        () if input > output && output > Usd::ZERO => "input costs more than output, so they may be swapped".into(),
        () if age > STALE_AFTER_DAYS => format!("that is more than {STALE_AFTER_DAYS} days ago"),
        () if age < -1 => "that is in the future".into(),
        () => return None,
    };
    Some(doubt)
}
