//! Errors in each provider's documented shape.

use crate::stored::FailureKind::*;
use serde_json::json;

use super::*;
use crate::stored::CallFailure;

fn failure(status: u16, headers: &[(&str, &str)], body: impl ToString) -> CallFailure {
    chat(&exchange(status, headers, body)).result.unwrap_err()
}

fn gemini_quota(id: &str) -> Value {
    let details = json!([{"violations": [{"quotaId": id}]}, {"retryDelay": "59s"}]);
    let message = "You exceeded your current quota, please check your plan and billing details.";
    json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}])
}

#[test]
fn the_body_decides_before_the_status() {
    let error = |fields: Value| json!({"error": fields});
    let says = |words: &str| json!({"error": {"message": words}});
    let alibaba = |words: &str| json!({"error": {"code": "insufficient_quota", "message": words}});
    let minimax = |code: u32| json!({"choices": null, "base_resp": {"status_code": code, "status_msg": "no"}});
    let cases = [
        (429, error(json!({"code": "credit_balance_exhausted"})), Blocked),
        (429, error(json!({"type": "insufficient_quota"})), Blocked),
        (429, says("litellm.RateLimitError: OpenAIException - You exceeded your current quota"), Blocked),
        (429, says("Rate limit reached on requests per min. Add a payment method at /billing"), RateLimited),
        (429, says("Rate limit reached on requests per day (RPD)"), Blocked),
        (429, error(json!({"code": "rate_limit_exceeded", "message": "Request too large for gpt"})), Rejected),
        (400, error(json!({"type": "invalid_request_error", "message": "Your credit balance is too low"})), Blocked),
        (400, says("You have reached your specified API usage limits"), Blocked),
        (
            429,
            error(json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}})),
            Blocked,
        ),
        (529, error(json!({"type": "overloaded_error"})), Transient),
        (400, json!([{"error": {"code": 400, "details": [{"reason": "API_KEY_INVALID"}]}}]), Blocked),
        (429, json!([says("Your prepayment credits are depleted")]), Blocked),
        (429, gemini_quota("GenerateRequestsPerDayPerProject"), Blocked),
        (429, gemini_quota("GenerateRequestsPerMinutePerProject"), RateLimited),
        (429, says("Quota exceeded for metric: requests, limit: 0, model: pro"), Blocked),
        (402, error(json!({"metadata": {"limit_source": "openrouter_in_flight_budget"}})), Blocked),
        (403, error(json!({"metadata": {"limit_source": "guardrail"}})), Blocked),
        (429, error(json!({"type": "exceeded_current_quota_error"})), Blocked),
        (429, error(json!({"type": "engine_overloaded_error"})), Transient),
        (429, error(json!({"type": "rate_limit_reached_error", "message": "reached TPD rate limit"})), Blocked),
        (200, minimax(1008), Blocked),
        (200, minimax(2056), Blocked),
        (200, minimax(1002), RateLimited),
        (200, minimax(1024), Transient),
        (200, minimax(2013), Rejected),
        (500, error(json!({"type": "api_error", "message": "insufficient balance (1008)"})), Blocked),
        (429, json!({"error": "you have reached your weekly usage limit"}), Blocked),
        (422, error(json!({"type": "budget_exceeded", "code": "422"})), Blocked),
        (422, says("bad temperature"), Rejected),
        (422, json!({"detail": [{"msg": "too long", "input": "Why does it say insufficient balance?"}]}), Rejected),
        (400, says("the prompt has 1008 tokens too many"), Rejected),
        (200, error(json!({"code": 402, "message": "no"})), Blocked),
        (
            200,
            json!({"choices": [{"finish_reason": "error", "error": {"code": 429}, "message": {"content": "Pa"}}]}),
            RateLimited,
        ),
        (200, json!({"choices": [{"finish_reason": "error", "message": {"content": "Part"}}]}), Transient),
        (200, json!({"choices": []}), Transient),
        (200, json!("<html>"), Transient),
        (429, alibaba("You exceeded your current quota. See https://help.example/error-code#token-limit"), RateLimited),
        (429, alibaba("Allocated quota exceeded, please increase your quota limit."), RateLimited),
        (429, alibaba("Free allocated quota exceeded. See https://help.example/error-code#token-limit"), Blocked),
        (403, says("Your account was flagged for review"), Blocked),
        (403, error(json!({"code": "access_terminated", "message": "Your content was flagged too often"})), Blocked),
        (404, says("No endpoints found matching your data policy"), Rejected),
        (498, says("flex capacity exceeded"), Transient),
        (408, json!(null), Transient),
        (501, json!(null), Rejected),
        (307, json!(null), Rejected),
    ];
    for (status, body, kind) in cases {
        assert_eq!(failure(status, &[], &body).kind, kind, "{status} {body}");
    }
    let in_flight = error(json!({"metadata": {"limit_source": "openrouter_in_flight_budget"}}));
    assert_eq!(failure(402, &[("retry-after", "3")], in_flight).kind, RateLimited);
    assert_eq!(failure(500, &[("x-should-retry", "false")], "").kind, Rejected);
}

#[test]
fn a_filter_is_a_refusal_under_any_status() {
    let cases = [
        (400, json!({"error": {"code": "content_filter"}})),
        (403, json!({"error": {"code": 403, "metadata": {"reasons": ["violence"]}}})),
        (403, json!({"error": {"code": 403, "metadata": {"error_type": "refusal"}}})),
        (400, json!({"error": {"type": "invalid_request_error", "code": "invalid_prompt"}})),
        (400, json!({"error": {"type": "invalid_request_error", "code": "bio_policy"}})),
        (200, json!({"error": {"code": "cyber_policy"}})),
        (403, json!({"error": "Content violates usage guidelines."})),
        (400, json!({"error": {"message": "Output blocked by content filtering policy"}})),
        (400, json!({"error": {"message": "litellm.ContentPolicyViolationError: no", "code": "400"}})),
        (502, json!({"error": {"message": "Provider returned error", "metadata": {"raw": "Content Exists Risk"}}})),
        (200, json!({"choices": [{"finish_reason": "stop", "native_finish_reason": "SAFETY"}]})),
        (200, json!({"base_resp": {"status_code": 1027}})),
        (200, json!({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]})),
        (200, json!({"choices": [{"finish_reason": "RECITATION"}]})),
        (200, json!({"choices": [{"finish_reason": "stop", "message": {"content": null, "refusal": "No."}}]})),
    ];
    for (status, body) in cases {
        assert_eq!(chat(&exchange(status, &[], &body)).result.unwrap().finish, FinishReason::Refused, "{body}");
    }
}

#[test]
fn a_reply_that_did_not_end_normally_is_a_paid_failure() {
    let usage = json!({"prompt_tokens": 5, "completion_tokens": 2});
    let stopped = |reason: &str, native: &str| {
        let choice = json!({"finish_reason": reason, "native_finish_reason": native, "delta": {"content": "It is"}});
        json!({"choices": [choice], "usage": usage})
    };
    for reason in ["OTHER", "function_call_filter: MALFORMED_FUNCTION_CALL", "pause_turn", "never_seen_before"] {
        for body in [stopped(reason, "").to_string(), events(&[stopped(reason, ""), stopped("stop", "")])] {
            let DecodedResponse { result, bill } = chat(&exchange(200, &[], body));
            assert!(result.is_err_and(|failure| failure.kind == Rejected && failure.message.contains(reason)));
            assert!(matches!(bill, Bill::Known { .. }));
        }
    }
    assert_eq!(failure(200, &[], stopped("stop", "MALFORMED_RESPONSE")).kind, Rejected);
    for (reason, native) in [("STOP", ""), ("eos", ""), ("stop", "never_seen_before")] {
        assert!(chat(&exchange(200, &[], stopped(reason, native))).result.is_ok(), "{reason}");
    }
}

#[test]
fn every_form_of_wait_is_read() {
    const NOW: (&str, &str) = ("date", "Sat, 02 Jan 2027 06:00:00 GMT");
    let by_headers = |headers: &[(&str, &str)]| failure(429, headers, "").wait.map(|wait| wait.as_millis());
    assert_eq!(by_headers(&[("retry-after", "9"), ("retry-after-ms", "250")]), Some(250));
    assert_eq!(by_headers(&[("retry-after", "1.5")]), Some(1500));
    assert_eq!(by_headers(&[NOW, ("retry-after", "Sat, 02 Jan 2027 06:00:30 GMT")]), Some(30_000));
    assert_eq!(by_headers(&[NOW, ("retry-after", "Sat, 02 Jan 2027 05:00:00 GMT")]), Some(0));
    assert_eq!(by_headers(&[NOW, ("anthropic-ratelimit-tokens-reset", "2027-01-02T06:00:07Z")]), Some(7000));
    assert_eq!(by_headers(&[NOW, ("x-ratelimit-reset", "1798869612000")]), Some(12_000));
    let limits = [
        ("x-ratelimit-remaining-requests", "0"),
        ("x-ratelimit-reset-requests", "6m0s"),
        ("x-ratelimit-remaining-tokens", "900"),
        ("x-ratelimit-reset-tokens", "3h"),
    ];
    assert_eq!(by_headers(&limits), Some(360_000));
    for senseless in ["-4", "NaN", "soon", ""] {
        assert_eq!(by_headers(&[("retry-after", senseless)]), None);
    }
    let by_body = |body: Value| failure(429, &[], body).wait.map(|wait| wait.as_millis());
    assert_eq!(by_body(gemini_quota("PerMinute")), Some(59_000));
    let phrasings =
        [("Please try again in 1m2.5s.", 62_500), ("try again after 3 seconds", 3000), ("Retry in 20ms", 20)];
    for (words, millis) in phrasings {
        assert_eq!(by_body(json!({"error": {"message": words}})), Some(millis), "{words}");
    }
}

#[test]
fn a_wait_of_over_fifteen_minutes_needs_a_person() {
    let kinds = [(429, "900"), (429, "901"), (503, "1e99")]
        .map(|(status, wait)| failure(status, &[("retry-after", wait)], "").kind);
    assert_eq!(kinds, [RateLimited, Blocked, Blocked]);
}

#[test]
fn a_message_is_one_short_harmless_line() {
    let message = failure(400, &[], format!("bad\n\x1b[2J{}", "x".repeat(9000))).message;
    assert!(message.starts_with("HTTP 400: bad \\u{1b}[2J") && message.len() < 400, "{message}");
}
