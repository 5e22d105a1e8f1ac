//! Checks a recorded request against its hold and the registered model.

use super::bound::{attachment_tokens, visible_bytes};
use super::cost::hold_in_tier;
use super::wire::{ParsedRequest, parse_request};
use crate::stored::{Held, Model};

/// Each message completes a sentence about a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HoldFault {
    #[error("sends a request that cannot be read")]
    Unreadable,
    #[error("sends a request for another model than the registered one")]
    OtherModel,
    #[error("sends a request without the registered parameters")]
    OtherParams,
    #[error("holds fewer tokens than its request could be billed for")]
    TooFewTokens,
    #[error("holds an amount that the registered price does not give")]
    OtherAmount,
}

/// `tier_surcharge` is that of the tier which has been serving the model. `metered_image_tokens` is what a program's arm
/// declares for each image, if the call came through the meter.
pub fn audit_hold(
    model: &Model,
    held: &Held,
    body: &[u8],
    tier_surcharge: u64,
    metered_image_tokens: Option<u64>,
) -> Result<(), HoldFault> {
    let ParsedRequest { chat, fields } = parse_request(held.api, body).map_err(|_| HoldFault::Unreadable)?;
    if model.service.is_some() {
        return if held.usd == hold_in_tier(model, held.bound, 0) { Ok(()) } else { Err(HoldFault::OtherAmount) };
    }
    let format = held.api.format();
    let params = format.map_or(std::borrow::Cow::Borrowed(&model.params), |format| format.params(model));
    let is_limited = format.is_none_or(|format| {
        let limit = fields.get(format.limit_field(model)).and_then(|limit| limit.as_u64());
        limit == Some(model.max_tokens) && held.bound.output >= model.output_tokens()
    });
    let attachments = match metered_image_tokens {
        Some(each) => each.saturating_mul(chat.messages.iter().flat_map(|message| message.media()).count() as u64),
        None => attachment_tokens(model, &chat),
    };
    if fields.get("model").is_none_or(|id| *id != *model.id) {
        Err(HoldFault::OtherModel)
    } else if params.iter().any(|(name, value)| !value.is_object() && fields.get(name) != Some(value)) {
        // An object is passed over, since it may have been merged with one that the wire format needs.
        Err(HoldFault::OtherParams)
    } else if !is_limited || held.bound.input < visible_bytes(&chat).saturating_add(attachments) {
        Err(HoldFault::TooFewTokens)
    } else if [0, tier_surcharge].iter().all(|percent| held.usd != hold_in_tier(model, held.bound, *percent)) {
        // A batch is in no tier.
        Err(HoldFault::OtherAmount)
    } else {
        Ok(())
    }
}
