//! What a body says, gathered in one shape whatever its wire format, and whether or not it was streamed.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use crate::chat::{FinishReason, TokenLogprob, ToolCall};
use crate::money::Usd;
use crate::provider::dollars::reported_dollars;
use crate::stored::Usage;
use crate::text::utf8;

/// What OpenAI reports for a token that is too unlikely to measure. It also stands for minus infinity.
const LOWEST_LOGPROB: f64 = -9999.0;

/// A field that servers fill in different ways. It is read apart, so that a surprise in it cannot lose a paid reply.
pub type Lenient<'a> = Option<&'a RawValue>;

#[derive(Debug, Default)]
pub struct ParsedBody {
    pub streamed: bool,
    pub text: String,
    pub reasoning: String,
    pub tool_calls: Vec<ToolCall>,
    call_ids: HashSet<String>,
    /// The format's path, and the turn as it must go back. `None` for plain text.
    pub native: Option<(&'static str, Vec<Box<RawValue>>)>,
    pub logprobs: Vec<TokenLogprob>,
    pub served: Option<String>,
    /// Whether a message, or any part of one, has come.
    pub begun: bool,
    pub finish: Option<FinishReason>,
    /// A stop reason that is not known to mean a whole reply, a limit or a refusal.
    pub abnormal_stop: Option<String>,
    /// Whether a stream's last event has come.
    pub closed: bool,
    pub counts: TokenCounts,
    /// Whether `counts` came with or after the finish, so that they cover the whole call.
    pub counts_are_final: bool,
    pub cost: Option<Usd>,
    pub service: Service,
    /// The JSON of an error that came in place of the reply, or in the midst of it.
    pub error: Option<String>,
}

/// How a reply says that it was served, where that bears on its price.
#[derive(Debug, Default)]
pub struct Service {
    pub tier: Option<String>,
    pub region: Option<String>,
    /// Of the tokens written to the cache, those that were written for an hour.
    pub hour_cache_write: u64,
}

/// Token counts as reported. They are JSON numbers of any kind until `usage` has found them sensible.
#[derive(Clone, Copy, Debug, Default)]
pub struct TokenCounts {
    /// Without the cache tokens, if `cache_is_apart`.
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub total: Option<f64>,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
    pub reasoning: Option<f64>,
    /// The part of the input that was audio.
    pub audio: Option<u64>,
    pub cache_is_apart: bool,
}

impl TokenCounts {
    /// `None` if the counts are missing or senseless.
    pub fn usage(self) -> Option<Usage> {
        let whole = |count: Option<f64>| {
            let count = count.unwrap_or(0.0);
            (count >= 0.0 && count.fract() == 0.0).then_some(count as u64)
        };
        self.input.and(self.output.or(self.total))?;
        let (cached, cache_write, reasoning) = (whole(self.cached)?, whole(self.cache_write)?, whole(self.reasoning)?);
        let cache = cached.saturating_add(cache_write);
        let input = whole(self.input)?.saturating_add(if self.cache_is_apart { cache } else { 0 });
        let completion = whole(self.output)?;
        let mut output = completion.max(whole(self.total)?.saturating_sub(input));
        if reasoning > output {
            output = completion.saturating_add(reasoning);
        }
        let reasoning = reasoning.max(if self.output.is_some() { output - completion } else { 0 });
        (input > 0 && cache <= input).then_some(Usage {
            input,
            output,
            cached,
            cache_write,
            reasoning,
            tier_surcharge: 0,
        })
    }
}

/// The field's text, if it is a string. Half a surrogate pair, as a cut emoji leaves, becomes replacement characters.
pub fn string(field: Lenient<'_>) -> Option<Cow<'_, str>> {
    struct Lossy;

    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            Ok(utf8(bytes).into_owned())
        }
    }

    let json = field?.get();
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if !inner.contains('\\') {
        return Some(Cow::Borrowed(inner));
    }
    serde_json::Deserializer::from_str(json).deserialize_bytes(Lossy).ok().map(Cow::Owned)
}

pub fn parse<'a, T: Deserialize<'a>>(field: Lenient<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

/// A string's text, or any other value's JSON. Servers give a call's arguments in both ways.
pub fn text_or_json(field: Lenient<'_>) -> Cow<'_, str> {
    string(field).unwrap_or_else(|| field.map_or("", RawValue::get).into())
}

/// The last of a stream's parts that a fragment belongs to. Only recent ones are searched, which keeps reading linear.
pub fn open_part<T>(parts: &[T], belongs: impl Fn(&T) -> bool) -> Option<usize> {
    const MOST_OPEN: usize = 256;
    (0..parts.len()).rev().take(MOST_OPEN).find(|&at| belongs(&parts[at]))
}

/// The cost that a reply's usage states. With the user's own upstream key, a router's `cost` is only its fee, and the
/// upstream bills the rest.
pub fn reported_cost(usage: Lenient) -> Option<Usd> {
    #[derive(Deserialize)]
    struct Charges<'a> {
        #[serde(borrow)]
        cost: Lenient<'a>,
        /// xAI's cost, in tenths of a nano-dollar.
        cost_in_usd_ticks: Option<u64>,
        is_byok: Option<bool>,
        #[serde(borrow)]
        cost_details: Option<Upstream<'a>>,
    }

    #[derive(Deserialize)]
    struct Upstream<'a> {
        #[serde(borrow)]
        upstream_inference_cost: Lenient<'a>,
    }

    let charges: Charges = parse(usage.filter(|usage| usage.get().contains("cost")))?;
    let dollars = |field: Lenient| reported_dollars(field?.get(), 1);
    let upstream = charges.cost_details.filter(|_| charges.is_byok == Some(true));
    let ticks = charges.cost_in_usd_ticks.map(|ticks| Usd::from_nanos(ticks.div_ceil(10)));
    [dollars(charges.cost).max(ticks), upstream.and_then(|details| dollars(details.upstream_inference_cost))]
        .into_iter()
        .flatten()
        .reduce(|fee, upstream| fee + upstream)
}

/// A block of text or of reasoning.
#[derive(Deserialize)]
pub struct ContentBlock<'a> {
    #[serde(borrow)]
    pub text: Lenient<'a>,
    #[serde(borrow)]
    pub thinking: Lenient<'a>,
}

#[derive(Deserialize)]
struct ReportedLogprob<'a> {
    #[serde(borrow)]
    token: Lenient<'a>,
    logprob: Option<f64>,
    #[serde(borrow)]
    top_logprobs: Option<Vec<ReportedLogprob<'a>>>,
}

impl From<ReportedLogprob<'_>> for TokenLogprob {
    fn from(reported: ReportedLogprob) -> Self {
        Self {
            token: string(reported.token).unwrap_or_default().into_owned(),
            logprob: reported.logprob.unwrap_or(LOWEST_LOGPROB),
            top_logprobs: reported.top_logprobs.into_iter().flatten().map(Self::from).collect(),
        }
    }
}

impl ParsedBody {
    /// Gives the call an id if the server left it out or used it twice, since its result is matched by that.
    pub fn add_call(&mut self, mut call: ToolCall) -> &ToolCall {
        let number = self.tool_calls.len();
        while call.id.is_empty() || !self.call_ids.insert(call.id.clone()) {
            call.id = format!("{}call{number:05}", call.id);
        }
        self.tool_calls.push(call);
        &self.tool_calls[number]
    }

    pub fn add_logprobs(&mut self, list: Lenient) {
        self.logprobs.extend(parse::<Vec<ReportedLogprob>>(list).into_iter().flatten().map(TokenLogprob::from));
    }

    pub fn add_block(&mut self, block: &ContentBlock) {
        self.text.push_str(&string(block.text).unwrap_or_default());
        match string(block.thinking) {
            Some(thinking) => self.reasoning.push_str(&thinking),
            // Mistral gives a list of text blocks.
            None => {
                let parts = parse::<Vec<ContentBlock>>(block.thinking).unwrap_or_default();
                self.reasoning.extend(parts.iter().filter_map(|part| string(part.text)));
            }
        }
    }

    pub fn note_model(&mut self, model: Lenient) {
        if self.served.is_none() {
            self.served = string(model).filter(|name| !name.is_empty()).map(Cow::into_owned);
        }
    }

    pub fn note_service(&mut self, tier: Lenient, region: Lenient) {
        for (kept, named) in [(&mut self.service.tier, tier), (&mut self.service.region, region)] {
            if let Some(name) = string(named).filter(|name| !name.is_empty() && kept.as_deref() != Some(name)) {
                *kept = Some(name.to_ascii_lowercase());
            }
        }
    }

    pub fn note_error(&mut self, error: Lenient) {
        if let Some(error) = error.map(RawValue::get).filter(|error| !matches!(*error, "\"\"" | "{}" | "false")) {
            self.error = Some(format!(r#"{{"error":{error}}}"#));
        }
    }

    /// Takes a finish reason or stop reason, in any provider's words.
    pub fn note_finish(&mut self, reason: Lenient) {
        let Some(reason) = string(reason).filter(|reason| !reason.is_empty()) else { return };
        let word = first_word(&reason);
        let finish = match StopReason::of(&word) {
            StopReason::Normal(finish) => finish,
            StopReason::ServerError => {
                self.error.get_or_insert_with(|| format!(r#"{{"error":"the reply finished with `{word}`"}}"#));
                FinishReason::Stop
            }
            StopReason::Abnormal | StopReason::Unknown => {
                self.abnormal_stop = Some(reason.into_owned());
                FinishReason::Stop
            }
        };
        // A closing chunk that says `stop` does not undo a refusal or a limit.
        if self.finish.is_none() || finish != FinishReason::Stop {
            self.finish = Some(finish);
        }
    }

    /// Takes the upstream's own reason, where a router may have turned one that it does not know into `stop`.
    pub fn note_native_finish(&mut self, reason: Lenient) {
        let stop = string(reason).map(|reason| StopReason::of(&first_word(&reason)));
        if matches!(stop, Some(StopReason::Abnormal | StopReason::Normal(FinishReason::Refused))) {
            self.note_finish(reason);
        }
    }
}

/// Gemini adds details after a colon.
fn first_word(reason: &str) -> String {
    reason.split(':').next().unwrap_or_default().trim().to_ascii_lowercase()
}

enum StopReason {
    Normal(FinishReason),
    /// The server failed, and may not the next time.
    ServerError,
    Abnormal,
    Unknown,
}

impl StopReason {
    fn of(word: &str) -> Self {
        match word {
            "stop" | "end_turn" | "stop_sequence" | "eos" | "eos_token" | "end" | "complete" | "completed" => {
                Self::Normal(FinishReason::Stop)
            }
            "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => {
                Self::Normal(FinishReason::Length)
            }
            "content_filter"
            | "content_filtered"
            | "refusal"
            | "safety"
            | "image_safety"
            | "recitation"
            | "blocklist"
            | "spii"
            | "prohibited_content"
            | "image_prohibited_content"
            | "model_armor"
            | "sensitive"
            | "guardrail_intervened" => Self::Normal(FinishReason::Refused),
            "tool_calls" | "function_call" | "tool_use" => Self::Normal(FinishReason::ToolCall),
            "error" | "abort" | "network_error" | "insufficient_system_resource" => Self::ServerError,
            "schema_enforcement_failed"
            | "pause_turn"
            | "continuation"
            | "other"
            | "language"
            | "malformed_response"
            | "malformed_function_call"
            | "unexpected_tool_call" => Self::Abnormal,
            _ => Self::Unknown,
        }
    }
}
