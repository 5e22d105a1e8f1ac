//! Amounts of money as providers report them.

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::money::Usd;

/// `times` an amount of dollars that a provider wrote as a float. Its binary noise is dropped before rounding up.
pub(super) fn reported_dollars(text: &str, times: u64) -> Option<Usd> {
    let text = text.trim().trim_matches('"');
    let dollars: Decimal =
        if text.contains(['e', 'E']) { Decimal::from_scientific(text) } else { text.parse() }.ok()?;
    let nanos = dollars.checked_mul(times.into())?.checked_mul(1_000_000_000.into())?.round_dp(3).ceil();
    (!dollars.is_sign_negative()).then(|| Usd::from_nanos(nanos.to_u64().unwrap_or(u64::MAX)))
}
