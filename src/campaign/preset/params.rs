//! The request parameters that no hold can bound.

use serde_json::Value;

use crate::stored::Provider;

/// Why a request with this parameter could cost more than its hold, if it could.
pub fn voids_hold(provider: Provider, param: &str, value: &Value) -> Option<String> {
    let is_one_of = |words: &[&str]| value.as_str().is_some_and(|word| words.contains(&word));
    let why = match param {
        "n" | "best_of" | "n_cmpl" | "candidate_count" | "candidateCount" | "num_return_sequences"
            if value.as_u64() != Some(1) =>
        {
            "it buys more than one reply"
        }
        "model"
        | "models"
        | "route"
        | "preset"
        | "deployment_id"
        | "fallbacks"
        | "context_window_fallbacks"
        | "content_policy_fallbacks"
        | "disable_fallbacks"
        | "api_base"
        | "base_url"
        | "api_key"
        | "custom_llm_provider" => "it can send the call to another model, at another price",
        "max_tokens"
        | "max_completion_tokens"
        | "max_output_tokens"
        | "maxOutputTokens"
        | "max_new_tokens"
        | "max_tokens_to_sample"
        | "n_predict"
        | "num_predict" => "it sets an output limit beside the model's own",
        "messages"
        | "system"
        | "prompt"
        | "input"
        | "contents"
        | "cached_content"
        | "instructions"
        | "previous_response_id"
        | "conversation" => "it sends text that is not in the prompt",
        "background" if *value != Value::Bool(false) => "it ends the call before its reply and usage are known",
        "stream" | "stream_options" => "it can hide the usage that a call is settled by; the model's `stream` sets it",
        "service_tier" if !is_one_of(&["default", "flex", "standard", "standard_only", "on_demand"]) => {
            "it can select a more expensive service tier"
        }
        "speed" if !is_one_of(&["standard"]) => "it can select a more expensive service tier",
        "num_retries" | "max_retries" | "retry_policy" if value.as_u64() != Some(0) => {
            "it has a gateway repeat the call without a hold"
        }
        "web_search_options" | "search_parameters" | "enable_search" | "plugins" | "mcp_servers" | "container"
            if *value != Value::Bool(false) =>
        {
            "it runs tools that are billed apart from tokens"
        }
        "tools" if value.as_array().is_some_and(|tools| tools.iter().any(is_hosted_tool)) => {
            "it runs tools that are billed apart from tokens"
        }
        "audio" | "prediction" => "it adds output that is billed beyond the limit or at another price",
        "modalities" if *value != serde_json::json!(["text"]) => "it adds output that is billed at another price",
        "provider"
            if provider.preset().terms.routes_by_price && (!value.is_object() || value.get("max_price").is_some()) =>
        {
            "it replaces the limit that keeps the router to hosts within `price`"
        }
        "extra_body" | "options" | "google" | "generation_config" | "generationConfig" => {
            let mut inner = value.as_object()?.iter();
            return inner.find_map(|(name, value)| Some(format!("{} (`{name}`)", voids_hold(provider, name, value)?)));
        }
        _ => return None,
    };
    Some(why.to_owned())
}

fn is_hosted_tool(tool: &Value) -> bool {
    tool.get("type").is_some_and(|kind| kind != "function" && kind != "custom")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn parameters_that_void_a_hold_are_told_from_those_that_do_not() {
        let voiding = json!({
            "n": 4, "model": "larger", "max_completion_tokens": 9000, "service_tier": "auto",
            "extra_body": {"options": {"num_predict": -1}}, "tools": [{"type": "web_search_20250305"}],
            "provider": {"max_price": {"prompt": 99}},
        });
        let harmless = json!({
            "n": 1, "temperature": 0, "service_tier": "flex", "tools": [{"type": "function"}],
            "provider": {"order": ["a"]}, "reasoning": {"max_tokens": 100}, "extra_body": {"top_k": 3},
        });
        for (params, voids) in [(voiding, true), (harmless, false)] {
            for (name, value) in params.as_object().unwrap() {
                assert_eq!(voids_hold(Provider::Openrouter, name, value).is_some(), voids, "{name}");
            }
        }
    }
}
