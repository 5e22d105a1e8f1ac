//! Turns providers into models.

use serde_json::{Map, Value, json};

use super::files::{ConfigFolder, Unsupported, entries, is_program};
use super::names;
use super::omissions::Omissions;

/// promptfoo's prefix, and the preset that reaches the same service.
const PRESETS: [(&str, &str); 15] = [
    ("openai", "openai"),
    ("anthropic", "anthropic"),
    ("google", "gemini"),
    ("openrouter", "openrouter"),
    ("deepseek", "deepseek"),
    ("groq", "groq"),
    ("togetherai", "together"),
    ("fireworks", "fireworks"),
    ("xai", "xai"),
    ("mistral", "mistral"),
    ("ollama", "ollama"),
    ("litellm", "litellm"),
    ("alibaba", "dashscope"),
    ("moonshot", "moonshot"),
    ("minimax", "minimax"),
];
const NOT_CHAT: [&str; 12] = [
    "embedding",
    "embeddings",
    "image",
    "video",
    "audio",
    "realtime",
    "assistant",
    "moderation",
    "transcription",
    "agents",
    "live",
    "claude-agent-sdk",
];
const PARAMS: [&str; 12] = [
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "stop",
    "stop_sequences",
    "presence_penalty",
    "frequency_penalty",
    "response_format",
    "reasoning_effort",
    "verbosity",
    "thinking",
];
const OUTPUT_LIMITS: [&str; 5] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "num_predict"];
const CONNECTION: [&str; 5] = ["apiBaseUrl", "apiHost", "apiKeyEnvar", "headers", "omitDefaults"];
const DEFAULT_MAX_TOKENS: u64 = 1024;
/// promptfoo sends no limit to a reasoning model, but a hold needs one, with room for the reasoning.
const REASONING_MAX_TOKENS: u64 = 16_384;

pub struct Models<'a> {
    folder: &'a ConfigFolder,
    pub by_name: Map<String, Value>,
    /// Each provider that has been read and its model's name, so that a judge is declared once.
    known: Vec<(Value, String)>,
}

impl<'a> Models<'a> {
    pub fn new(folder: &'a ConfigFolder) -> Self {
        Self { folder, by_name: Map::new(), known: Vec::new() }
    }

    /// Adds the config's providers, and gives the names of those that became models.
    pub fn add_all(&mut self, providers: &Value, omissions: &mut Omissions) -> Vec<String> {
        let mut names = Vec::new();
        for (index, provider) in entries(providers).iter().enumerate() {
            let place = format!("provider {}", index + 1);
            let loaded = self.folder.resolve(provider).unwrap_or_else(|_| provider.clone());
            for name in entries(&loaded).iter().filter_map(|provider| self.add(provider, &place, omissions)) {
                if !names.contains(&name) {
                    names.push(name);
                }
            }
        }
        names
    }

    pub fn add(&mut self, provider: &Value, place: &str, omissions: &mut Omissions) -> Option<String> {
        if let Some((_, name)) = self.known.iter().find(|(known, _)| known == provider) {
            return Some(name.clone());
        }
        let (id, options) = match provider {
            Value::String(id) => (id.as_str(), &Value::Null),
            Value::Object(keys) if keys.len() == 1 && !keys.contains_key("id") => {
                keys.iter().next().map(|(id, options)| (id.as_str(), options))?
            }
            other => (other["id"].as_str().unwrap_or("a provider with no id"), other),
        };
        match self.model(id, options, place, omissions) {
            Ok(model) => {
                let label =
                    options["label"].as_str().or_else(|| model["id"].as_str()?.rsplit('/').next()).unwrap_or(id);
                let name = names::unique(label, |name| self.by_name.contains_key(name));
                self.by_name.insert(name.clone(), model);
                self.known.push((provider.clone(), name.clone()));
                Some(name)
            }
            Err(reason) => {
                omissions.add(place, without_secrets(id), reason.0);
                None
            }
        }
    }

    fn model(&self, id: &str, options: &Value, place: &str, omissions: &mut Omissions) -> Result<Value, Unsupported> {
        let (prefix, rest) = id.split_once(':').unwrap_or((id, ""));
        let (kind, after_kind) = rest.split_once(':').unwrap_or((rest, ""));
        let preset = PRESETS.iter().find(|(theirs, _)| *theirs == prefix).map(|(_, ours)| *ours);
        let preset =
            preset.filter(|_| !NOT_CHAT.contains(&kind) && !id.contains("{{")).ok_or_else(|| nearest_to(id, prefix))?;
        let config = &options["config"];
        let name = if matches!(kind, "chat" | "messages" | "responses" | "completion") { after_kind } else { rest };
        let name = Some(name).filter(|name| !name.is_empty()).or(config["model"].as_str());
        let name = name.ok_or_else(|| Unsupported::because("it names no model; add one under `models`"))?;
        if kind == "completion" {
            omissions.add(place, id, "the model is called through the chat API, since there is no completions format");
        }

        let mut model = json!({"provider": preset, "id": name});
        if preset == "openai" && matches!(kind, "chat" | "responses") {
            model["api"] = kind.into();
        }
        connect(&mut model, config, place, omissions)?;
        model["price"] = if preset == "ollama" { json!("free") } else { json!({"input": null, "output": null}) };
        let reasons = ["o1", "o3", "o4", "gpt-5", "gpt-6"].iter().any(|family| name.starts_with(family));
        let limit = OUTPUT_LIMITS.iter().find_map(|key| config[*key].as_u64());
        model["max_tokens"] = limit.unwrap_or(if reasons { REASONING_MAX_TOKENS } else { DEFAULT_MAX_TOKENS }).into();

        let mut params = Map::new();
        let has_default_temperature = matches!(preset, "openai" | "anthropic") && !reasons;
        if has_default_temperature && config["omitDefaults"] != true && config["thinking"].is_null() {
            params.insert("temperature".into(), 0.into());
        }
        for key in PARAMS.into_iter().filter(|key| !config[*key].is_null()) {
            match self.folder.resolve(&config[key]) {
                _ if reasons && key == "temperature" => {
                    omissions.add(place, key, "promptfoo does not send it to this model either")
                }
                Ok(value) if is_fixed(&value) => drop(params.insert(key.into(), value)),
                Ok(_) => {
                    omissions.add(place, key, "it holds a template or a file; write its value in the model's `params`")
                }
                Err(reason) => omissions.add(place, key, reason.0),
            }
        }
        if !params.is_empty() {
            model["params"] = params.into();
        }
        omissions.add_other_keys(place, options, &["id", "label", "config"]);
        omissions.add_other_keys(
            place,
            config,
            &[&PARAMS[..], &OUTPUT_LIMITS[..], &CONNECTION[..], &["model"][..]].concat(),
        );
        Ok(model)
    }
}

fn is_fixed(value: &Value) -> bool {
    match value {
        Value::String(text) => !text.contains("{{") && !text.starts_with("file://"),
        Value::Array(values) => values.iter().all(is_fixed),
        Value::Object(values) => values.values().all(is_fixed),
        _ => true,
    }
}

/// Sets the address, and the names of the variables that hold the key and any headers.
fn connect(model: &mut Value, config: &Value, place: &str, omissions: &mut Omissions) -> Result<(), Unsupported> {
    let host = config["apiHost"].as_str().map(|host| format!("https://{host}/v1"));
    if let Some(address) = host.as_deref().or(config["apiBaseUrl"].as_str()) {
        // Without its address, the model would be called at the preset's host, which the user did not choose.
        if address.contains(['@', '?', '{']) {
            return Err(Unsupported::because("its address may hold a secret; add the model with a plain `base_url`"));
        }
        let address = address.trim_end_matches('/');
        let lacks_version = model["provider"] == "anthropic" && !address.ends_with("/v1");
        model["base_url"] = format!("{address}{}", if lacks_version { "/v1" } else { "" }).into();
    }
    if let Some(variable) = config["apiKeyEnvar"].as_str() {
        model["key_env"] = variable.into();
    }
    for header in config["headers"].as_object().into_iter().flat_map(Map::keys) {
        let instead = "its value may be a secret; add it to the model's `headers`, as text or as `{env: NAME}`";
        omissions.add(place, &format!("header {header}"), instead);
    }
    Ok(())
}

/// An address or a command line may hold a key, so only its kind is shown.
fn without_secrets(id: &str) -> &str {
    match id.split_once(':') {
        Some((kind, _)) if kind == "exec" || (kind != "file" && id.contains("://")) => kind,
        _ => id,
    }
}

fn nearest_to(id: &str, prefix: &str) -> Unsupported {
    Unsupported::because(match prefix {
        "http" | "https" | "webhook" => "write an `http` arm",
        "echo" => "put the text in a column, and use a `column` arm",
        "azure" | "azureopenai" | "bedrock" | "vertex" => "add a model with that `provider` and your own `base_url`",
        _ if is_program(id) || prefix == "python" => "write a `command` arm that calls it",
        _ => "add a `compatible` model if it has an OpenAI-style chat API, or else a `command` arm",
    })
}
