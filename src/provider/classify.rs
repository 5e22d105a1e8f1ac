//! What an error means. Providers disagree on statuses, so the body decides first and the status second.

use std::time::Duration;

use serde_json::Value;

use super::retry_after;
use crate::chat::{FinishReason, Message, Reply, Role};
use crate::stored::{CallFailure, FailureKind, ResponseMeta};
use crate::text;

/// A person should decide whether a longer wait is worth it.
pub const LONGEST_WAIT: Duration = Duration::from_mins(15);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ErrorCause {
    BadKey,
    NoMoney,
    Quota,
    Forbidden,
    RateLimited,
    Transient,
    Refused,
    Rejected,
}

/// Values of an error's `code`, `type`, `reason` and the like. Numbers are MiniMax's. The first row that matches decides.
const CODES: [(ErrorCause, &[&str]); 7] = [
    (
        ErrorCause::BadKey,
        &[
            "invalid_api_key",
            "api_key_invalid",
            "authentication_error",
            "account_deactivated",
            "access_terminated",
            "no_db_connection",
            "1004",
            "2049",
        ],
    ),
    (
        ErrorCause::NoMoney,
        &[
            "insufficient_quota",
            "credit_balance_exhausted",
            "organization_spend_limit_exceeded",
            "project_spend_limit_exceeded",
            "organization_usage_limit_exceeded",
            "enforced_spend_limit_reached",
            "billing_error",
            "billing_hard_limit_reached",
            "exceeded_current_quota_error",
            "budget_exceeded",
            "arrearage",
            "1008",
        ],
    ),
    (ErrorCause::Quota, &["2056"]),
    (
        ErrorCause::Refused,
        &[
            "refusal",
            "content_filter",
            "content_policy_violation",
            "responsibleaipolicyviolation",
            "invalid_prompt",
            "moderation_blocked",
            "data_inspection_failed",
            "1026",
            "1027",
        ],
    ),
    (ErrorCause::Rejected, &["exceed_context_size_error", "context_length_exceeded", "2013"]),
    (ErrorCause::Transient, &["overloaded_error", "engine_overloaded_error", "1000", "1001", "1024", "1033"]),
    (
        ErrorCause::RateLimited,
        &["rate_limit_error", "rate_limit_exceeded", "rate_limit_reached_error", "1002", "1039", "2045"],
    ),
];

/// Words in a message, for providers without codes and for gateways that keep only the upstream's words.
const PHRASES: [(ErrorCause, &[&str]); 3] = [
    (ErrorCause::BadKey, &["api key not valid", "api_key_invalid", "api key expired", "pass a valid api key"]),
    (
        ErrorCause::NoMoney,
        &[
            "credit balance is too low",
            "prepayment credits",
            "insufficient balance",
            "insufficient credits",
            "insufficient_quota",
            "budget has been exceeded",
            "extra usage",
            "(1008)",
        ],
    ),
    (ErrorCause::Quota, &["usage limit", "(2056)"]),
];

/// How providers word a request that they decline for its content.
const DECLINED: &[&str] = &[
    "contentpolicyviolationerror",
    "requires moderation",
    "was flagged",
    "content management policy",
    "content filtering policy",
    "violates usage guidelines",
    "content exists risk",
    "inappropriate content",
    "considered high risk",
];

/// Alibaba's limit on tokens a minute comes with OpenAI's code and words for an empty account, and one of these.
const THROTTLED: &[&str] = &["error-code#token-limit", "error-code#rate-limit", "increase your quota limit"];

fn says(words: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| words.contains(phrase))
}

/// An error body in any provider's shape, with the status and headers that it came under.
pub(super) struct ProviderError<'a> {
    wire: &'a ResponseMeta,
    body: &'a str,
    /// The object that describes the error, if the body has one.
    error: Value,
}

impl<'a> ProviderError<'a> {
    pub fn read(wire: &'a ResponseMeta, body: &'a str) -> Self {
        let mut json: Value = serde_json::from_str(body).unwrap_or_default();
        if let Some(first) = json.get_mut(0) {
            json = first.take();
        }
        let places = ["/error", "/detail/error", "/base_resp", "/detail"];
        let inner = places.iter().find_map(|place| json.pointer_mut(place).map(Value::take).filter(|v| !v.is_null()));
        let error = match inner {
            Some(Value::String(words)) => serde_json::json!({"message": words, "code": json["code"]}),
            Some(error) => error,
            None => json,
        };
        Self { wire, body, error }
    }

    fn words(&self) -> Option<&str> {
        ["message", "status_msg", "msg"].iter().find_map(|name| self.error[name].as_str())
    }

    pub fn is_error(&self) -> bool {
        self.words().is_some()
    }

    fn codes(&self) -> Vec<String> {
        let places = [
            "/code",
            "/type",
            "/status",
            "/status_code",
            "/details/error_code",
            "/innererror/code",
            "/metadata/error_type",
            "/metadata/provider_code",
        ];
        let reasons = self.error["details"].as_array().into_iter().flatten().map(|detail| &detail["reason"]);
        let values = places.iter().filter_map(|place| self.error.pointer(place)).chain(reasons);
        values.map(|code| code.as_str().map_or_else(|| code.to_string(), str::to_lowercase)).collect()
    }

    /// The HTTP status, or under a success the one that the error gives as its code.
    fn status(&self, codes: &[String]) -> Option<u16> {
        let inner = || codes.iter().filter_map(|code| code.parse().ok()).find(|code| (400..600).contains(code));
        let named = || codes.iter().any(|code| code == "invalid_request_error").then_some(400);
        self.wire.status.filter(|status| *status >= 300).or_else(inner).or_else(named)
    }

    pub fn cause(&self) -> ErrorCause {
        let codes = self.codes();
        let status = self.status(&codes);
        let words = format!("{} {}", self.words().unwrap_or(self.body), self.error["details"]).to_lowercase();
        // A validation error quotes the request, and a prompt may be about anything, an empty account included.
        let quotation = ["'input':", "\"input\":", "input_value="].iter().filter_map(|mark| words.find(mark)).min();
        let words = &words[..quotation.unwrap_or(words.len())];
        let metadata = &self.error["metadata"];
        if metadata["limit_source"] == "openrouter_in_flight_budget" && self.wire.header("retry-after").is_some() {
            return ErrorCause::RateLimited;
        }
        if status.is_none_or(|status| status == 429) && says(words, THROTTLED) && !words.contains("free ") {
            return ErrorCause::RateLimited;
        }
        let by_code = CODES.iter().find(|(_, known)| codes.iter().any(|code| known.contains(&code.as_str())));
        let by_words = PHRASES.iter().find(|(_, known)| says(words, known));
        let cause = match (by_code.map(|row| row.0), by_words.map(|row| row.0), status) {
            (
                Some(cause @ (ErrorCause::BadKey | ErrorCause::NoMoney | ErrorCause::Refused | ErrorCause::Rejected)),
                ..,
            )
            | (_, Some(cause), _)
            | (Some(cause), ..) => cause,
            (.., Some(401)) => ErrorCause::BadKey,
            (.., Some(402)) => ErrorCause::NoMoney,
            (.., Some(403)) if !metadata["limit_source"].is_null() => ErrorCause::NoMoney,
            (.., Some(403)) if metadata["reasons"].is_array() => ErrorCause::Refused,
            (.., Some(400 | 403 | 422 | 451 | 500 | 502) | None) if self.is_declined(&codes, words) => {
                ErrorCause::Refused
            }
            (.., Some(403 | 407)) => ErrorCause::Forbidden,
            (.., Some(429)) => ErrorCause::RateLimited,
            (.., Some(408 | 409 | 425 | 498..=500 | 502..=504 | 506..) | None) => ErrorCause::Transient,
            _ => ErrorCause::Rejected,
        };
        match (cause, self.wire.header("x-should-retry")) {
            (ErrorCause::RateLimited, _) => self.kind_of_limit(words),
            (ErrorCause::Transient, Some("false")) => ErrorCause::Rejected,
            (ErrorCause::Rejected, Some("true")) => ErrorCause::Transient,
            _ => cause,
        }
    }

    /// OpenAI has a code for each of its policies, and a router may keep only the upstream's words.
    fn is_declined(&self, codes: &[String], words: &str) -> bool {
        let upstream = self.error["metadata"]["raw"].as_str().unwrap_or_default().to_lowercase();
        let is_about_account = words.contains("account") && !words.contains("content") && !words.contains("prompt");
        codes.iter().any(|code| code.ends_with("_policy") || code.ends_with("_policy_violation"))
            || (says(words, DECLINED) && !is_about_account)
            || says(&upstream, DECLINED)
    }

    /// Tells the limits that a short wait lifts from those that it does not.
    fn kind_of_limit(&self, words: &str) -> ErrorCause {
        let has_word = |wanted: &str| words.split(|c: char| !c.is_alphanumeric()).any(|word| word == wanted);
        let says = |phrases: &[&str]| says(words, phrases);
        let no_access = words.split("limit: 0").skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
        if says(&["perday", "per day", "per-day", "per_day", "daily"])
            || has_word("tpd")
            || has_word("rpd")
            || no_access
        {
            ErrorCause::Quota
        } else if says(&["request too large"]) {
            ErrorCause::Rejected
        } else if says(&["exceeded your current quota"])
            && !says(&["minute", "gemini", "google"])
            && self.wait(ErrorCause::RateLimited).is_none()
        {
            // OpenAI's words for an empty account, as a gateway passes them on. Gemini says the same of a rate limit.
            ErrorCause::NoMoney
        } else {
            ErrorCause::RateLimited
        }
    }

    fn wait(&self, cause: ErrorCause) -> Option<Duration> {
        let asked = retry_after::asked(self.wire, &self.error, self.words().unwrap_or(self.body));
        asked.or_else(|| (cause == ErrorCause::RateLimited).then(|| retry_after::until_reset(self.wire)).flatten())
    }

    /// The status and the provider's own words.
    pub fn summary(&self) -> String {
        let status = self.wire.status.unwrap_or_default();
        if (300..400).contains(&status) {
            let target = text::one_line(self.wire.header("location").unwrap_or("elsewhere"), 120);
            return format!("HTTP {status} redirects to {target}, and redirects are not followed; correct `base_url`");
        }
        let upstream = self.error["metadata"]["raw"].as_str().unwrap_or_default();
        match text::one_line(&format!("{} {upstream}", self.words().unwrap_or(self.body)), 300) {
            words if words.is_empty() => format!("HTTP {status}"),
            words if status < 300 => format!("error inside HTTP {status}: {words}"),
            words => format!("HTTP {status}: {words}"),
        }
    }

    pub fn outcome(&self) -> Result<Reply, CallFailure> {
        let (cause, said) = (self.cause(), self.summary());
        let wait = self.wait(cause);
        let (kind, message) = match (cause, wait) {
            (ErrorCause::Refused, _) => {
                return Ok(Reply {
                    message: Message::new(Role::Assistant, said),
                    finish: FinishReason::Refused,
                    ..Reply::default()
                });
            }
            (ErrorCause::BadKey, _) => (FailureKind::Blocked, format!("the key was refused ({said})")),
            (ErrorCause::NoMoney, _) => (FailureKind::Blocked, format!("out of money ({said})")),
            (ErrorCause::Quota, _) => (FailureKind::Blocked, format!("a quota is used up ({said})")),
            (ErrorCause::Forbidden, _) => (FailureKind::Blocked, format!("access was refused ({said})")),
            (ErrorCause::Rejected, _) => (FailureKind::Rejected, said),
            (_, Some(wait)) if wait > LONGEST_WAIT => {
                (FailureKind::Blocked, format!("asked to wait {} ({said})", text::duration(wait)))
            }
            (ErrorCause::RateLimited, _) => (FailureKind::RateLimited, said),
            (ErrorCause::Transient, _) => (FailureKind::Transient, said),
        };
        Err(CallFailure { kind, message, wait })
    }
}
