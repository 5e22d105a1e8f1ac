//! Reads how long a provider asks a client to wait before retrying.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::Value;

use crate::stored::ResponseMeta;

/// A gateway passes its upstream's headers on under this prefix.
const UPSTREAM: &str = "llm_provider-";
const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// Whether a header of an error can affect the wait.
pub(super) fn is_hint(name: &str) -> bool {
    name.contains("retry") || name.contains("ratelimit") || name == "date"
}

/// The wait that is stated outright, in a header or in the body.
pub(super) fn asked(wire: &ResponseMeta, error: &Value, words: &str) -> Option<Duration> {
    let header = |name: &str| wire.header(name).or_else(|| wire.header(&format!("{UPSTREAM}{name}")));
    let millis = || header("retry-after-ms").or_else(|| header("x-ms-retry-after-ms"))?.trim().parse::<f64>().ok();
    let details = error["details"].as_array().into_iter().flatten();
    millis()
        .and_then(|millis| seconds(millis / 1000.0))
        .or_else(|| span_or_moment(wire, header("retry-after")?))
        .or_else(|| details.filter_map(|detail| span_or_moment(wire, detail["retryDelay"].as_str()?)).max())
        .or_else(|| in_words(words))
}

/// The time until every rate limit that is used up has been reset.
pub(super) fn until_reset(wire: &ResponseMeta) -> Option<Duration> {
    let resets = wire.headers.iter().filter(|(name, _)| name.contains("ratelimit") && name.contains("reset"));
    let used_up = |name: &str| wire.header(&name.replace("reset", "remaining")).is_none_or(|left| left.trim() == "0");
    resets.filter(|(name, _)| used_up(name)).filter_map(|(_, value)| span_or_moment(wire, value)).max()
}

fn seconds(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::from_secs_f64(seconds.min(LONGEST.as_secs_f64())))
}

/// Seconds, a span such as `6m0s`, a date, or Unix time. Dates count from the reply's own `date`.
fn span_or_moment(wire: &ResponseMeta, text: &str) -> Option<Duration> {
    let http_date = |text: &str| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let text = text.trim();
    let moment = match text.parse::<f64>() {
        Ok(millis) if (1e12..1e13).contains(&millis) => Timestamp::from_millisecond(millis as i64).ok()?,
        Ok(unix) if (1e9..1e10).contains(&unix) => Timestamp::from_second(unix as i64).ok()?,
        Ok(count) => return seconds(count),
        Err(_) => match text.parse::<SignedDuration>() {
            Ok(span) => return seconds(span.as_secs_f64()),
            Err(_) => text.parse().ok().or_else(|| http_date(text))?,
        },
    };
    seconds(moment.duration_since(http_date(wire.header("date")?)?).as_secs_f64().max(0.0))
}

fn in_words(words: &str) -> Option<Duration> {
    static SPAN: LazyLock<Regex> = LazyLock::new(|| {
        let unit = "(?:hours?|minutes?|milliseconds?|seconds?|mins?|secs?|ms|h|m|s)";
        let pattern = format!(r"(?-u)(?:again in|again after|retry in|retry after|wait) ((?:[0-9.]+ ?{unit} ?)+)\b");
        Regex::new(&pattern).expect("the pattern is valid")
    });
    let words = words.to_lowercase();
    let span: SignedDuration = SPAN.captures(&words)?[1].trim().parse().ok()?;
    seconds(span.as_secs_f64())
}
