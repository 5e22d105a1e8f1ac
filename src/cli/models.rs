//! `holdpoint models`.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use strum::VariantArray;

use super::output::{say, say_json};
use super::{CliResult, Exit};
use crate::campaign::preset::{self, Requirement};
use crate::engine::block_on;
use crate::provider::{CatalogModel, KeyStatus, Keys, NoCatalog, Probe, Sender};
use crate::stored::{ConnectionError, Model, ModelName, Provider, Rates, Spec};
use crate::text;

const SUGGESTED_MAX_TOKENS: u64 = 4096;
/// Stands for a figure that the catalog does not give. No campaign loads with it.
const UNKNOWN: &str = "FILL_IN";

/// List a provider's models as campaign entries, with any prices that it publishes
///
/// It makes no paid call. The key comes from the environment, or from .env in the current folder.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint models openrouter qwen\n  \
                        holdpoint models compatible --base-url http://127.0.0.1:8080/v1")]
pub struct Args {
    /// The preset
    #[arg(value_parser = providers())]
    provider: Provider,
    /// Show only the ids that hold this text, in any case
    filter: Option<String>,
    #[command(flatten)]
    server: ServerArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ServerArgs {
    /// The server's address with its version, in place of the preset's
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The variable that holds the key, in place of the preset's, or `none`
    #[arg(long, value_name = "NAME")]
    key_env: Option<String>,
}

fn providers() -> impl TypedValueParser<Value = Provider> {
    let names = Provider::VARIANTS.iter().map(<&str>::from);
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Provider>())
}

impl Args {
    pub fn run(self) -> CliResult {
        let model = self.server.endpoint(self.provider)?;
        let Probe { key, catalog, .. } = probe(&model)?;
        let catalog = catalog.map_err(|why| {
            let remedy = match (&key, &model.key_env) {
                (KeyStatus::Missing, Some(variable)) => format!("set {variable}"),
                (KeyStatus::Refused(_), Some(variable)) => format!("check {variable}"),
                (KeyStatus::Refused(_), None) => "name the key's variable with --key-env".into(),
                _ if let NoCatalog::Unreachable(_, obstacle) = why
                    && obstacle != ConnectionError::NoServer =>
                {
                    obstacle.remedy().into()
                }
                _ => "check the address, and that the server is up".into(),
            };
            Exit::CheckFailed.because(format!("{}: {why}; {remedy}", model.base_url))
        })?;
        let filter = self.filter.as_deref().unwrap_or_default().to_lowercase();
        let mut shown: Vec<_> =
            catalog.models.iter().filter(|listed| listed.id.to_lowercase().contains(&filter)).collect();
        shown.sort_by(|a, b| a.id.cmp(&b.id));
        let mut entries = IndexMap::new();
        for listed in shown {
            let name = name_for(&listed.id, &entries);
            entries.insert(name, self.server.entry(&model, listed));
        }
        if self.json {
            say_json(&entries);
        } else {
            describe(&model, &entries, catalog.models.len());
        }
        Ok(Exit::Done)
    }
}

impl ServerArgs {
    /// One model's entry as a line of YAML, and what is left for the user to do about it.
    pub fn look_up(&self, provider: Provider, id: &str) -> CliResult<(String, Vec<String>)> {
        let mut model = Model { id: id.to_owned(), ..self.endpoint(provider)? };
        let (mut listed, mut notes) = (CatalogModel::default(), Vec::new());
        match &probe(&model)?.catalog {
            Ok(catalog) if let Some(found) = catalog.find(id) => listed = found.clone(),
            Ok(_) => notes.push(format!("The catalog does not list `{id}`; see `holdpoint models {provider}`.")),
            Err(why) => notes.push(format!("The catalog at {} was not read: {why}.", model.base_url)),
        }
        let mut entry = self.entry(&model, &CatalogModel { id: id.to_owned(), ..listed });
        let cautions = preset::cautions(&model).len();
        model.params.insert("temperature".into(), 0.into());
        if preset::cautions(&model).len() == cautions {
            entry["params"] = json!({"temperature": 0});
        } else {
            notes.push("This model may not take `temperature: 0`, so it has its own default.".into());
        }
        if entry["price"] == UNKNOWN {
            notes.push(format!(
                "No price was found. Replace `price: {UNKNOWN}` with {{input: …, output: …}} in dollars per million \
                 tokens, or with free."
            ));
        }
        if entry["reasoning_tokens"] == UNKNOWN {
            notes.push("Set `reasoning_tokens` to the most reasoning to hold for one call.".into());
        }
        Ok((flow(&entry), notes))
    }

    fn endpoint(&self, provider: Provider) -> CliResult<Model> {
        let preset = provider.preset();
        let Some(base_url) = self.base_url.as_ref().or(preset.base_url.as_ref()) else {
            return Err(Exit::BadInput.because(format!("`{provider}` has no address of its own; give --base-url")));
        };
        let key_env = self.key_env.clone().or_else(|| preset.key_env.clone()).filter(|name| name != "none");
        Ok(Model::at(provider, base_url.trim_end_matches('/'), key_env))
    }

    fn entry(&self, model: &Model, listed: &CatalogModel) -> Value {
        let limits = [listed.max_output, listed.context.map(|context| context.div_ceil(4))];
        let named = Model { id: listed.id.clone(), ..model.clone() };
        let mut entry = json!({
            "provider": model.provider,
            "id": listed.id,
            "base_url": self.base_url.as_ref().map(|_| &model.base_url),
            "key_env": self.key_env,
            "price": price(model, listed),
            "max_tokens": limits.into_iter().flatten().fold(SUGGESTED_MAX_TOKENS, u64::min),
            "reasoning_tokens": preset::why_required(&named, Requirement::ReasoningTokens).map(|_| UNKNOWN),
            "context": listed.context,
        });
        entry.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        entry
    }
}

fn probe(model: &Model) -> CliResult<Probe> {
    let name = ModelName::from(model.provider.to_string().as_str());
    let spec = Spec { models: [(name.clone(), model.clone())].into(), ..Spec::default() };
    let sender = Sender::new(&spec, Keys::read(&spec, Path::new(""))?.into(), None)?;
    Ok(block_on(async { Ok(sender.probe(&name).await) })?)
}

fn price(model: &Model, listed: &CatalogModel) -> Value {
    let Some(rates) = listed.price else {
        // Of Ollama's own models, only those that it forwards to its cloud have a caution.
        let is_own = model.provider == Provider::Ollama && preset::is_loopback(&model.base_url);
        let is_forwarded = !preset::cautions(&Model { id: listed.id.clone(), ..model.clone() }).is_empty();
        return if is_own && !is_forwarded { "free" } else { UNKNOWN }.into();
    };
    if rates == Rates::default() && listed.request_fee.is_none() {
        return "free".into();
    }
    let mut price = amounts(Map::new(), rates);
    let steps = listed
        .long_context
        .iter()
        .map(|step| amounts(Map::from_iter([("above_tokens".to_owned(), step.above_tokens.into())]), step.rates));
    if !listed.long_context.is_empty() {
        price.insert("long_context".into(), steps.collect());
    }
    price.extend(listed.request_fee.map(|fee| ("request".to_owned(), fee.to_exact().to_json())));
    price.insert("checked".into(), jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).date().to_string().into());
    price.into()
}

fn amounts(mut fields: Map<String, Value>, rates: Rates) -> Map<String, Value> {
    let cache = [("cached_input", rates.cached_input), ("cache_write", rates.cache_write)];
    let stated = cache.into_iter().filter(|(_, rate)| *rate != rates.input);
    let all = [("input", rates.input), ("output", rates.output)].into_iter().chain(stated);
    fields.extend(all.map(|(name, rate)| (name.to_owned(), rate.to_exact().to_json())));
    fields
}

/// A campaign's name for a model: the last part of its id, in the characters that a name may have.
fn name_for(id: &str, taken: &IndexMap<String, Value>) -> String {
    let last = id.trim_end_matches(":latest").rsplit('/').next().unwrap_or_default().to_lowercase();
    let words = last.split(|c: char| !c.is_ascii_alphanumeric() && c != '.').filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("-");
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert(0, 'm');
    }
    name.truncate(48);
    let numbered = (1..).map(|count| if count == 1 { name.clone() } else { format!("{name}-{count}") });
    numbered.into_iter().find(|name| !taken.contains_key(name)).unwrap_or_default()
}

fn describe(model: &Model, entries: &IndexMap<String, Value>, total: usize) {
    say(format_args!("# {} of {} at {}", entries.len(), text::counted(total as u64, "model"), model.base_url));
    if entries.values().any(|entry| entry["price"] == UNKNOWN) {
        say(format_args!(
            "# Replace {UNKNOWN} with {{input: …, output: …}} in dollars per million tokens, or with free."
        ));
    }
    if entries.values().any(|entry| entry["reasoning_tokens"] == UNKNOWN) {
        say("# `reasoning_tokens` is the most reasoning to hold for one call, since `max_tokens` does not limit it.");
    }
    if !entries.is_empty() {
        say("models:");
    }
    entries.iter().for_each(|(name, entry)| say(format_args!("  {name}: {}", flow(entry))));
}

/// YAML on one line. Text is quoted unless it can only be read as that text.
fn flow(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
            && !["true", "false", "null"].contains(&text.to_lowercase().as_str())
    };
    match value {
        Value::Object(fields) => {
            let fields: Vec<_> = fields.iter().map(|(name, value)| format!("{name}: {}", flow(value))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        Value::Array(values) => format!("[{}]", values.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::String(text) if is_plain(text) => text.clone(),
        other => other.to_string(),
    }
}
