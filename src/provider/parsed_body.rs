//! What a body says, gathered in one shape whatever its wire format, and whether or not it was streamed.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::value::RawValue;

use super::cost::Service;
use crate::chat::FinishReason;
use crate::money::Usd;
use crate::stored::Usage;
use crate::text::utf8;

/// A field that servers fill in different ways. It is read apart, so that a surprise in it cannot lose a paid reply.
pub(super) type Lenient<'a> = Option<&'a RawValue>;

#[derive(Debug, Default)]
pub(super) struct ParsedBody {
    pub streamed: bool,
    pub text: String,
    pub reasoning: String,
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

/// Token counts as reported. They are JSON numbers of any kind until `usage` has found them sensible.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct TokenCounts {
    /// Without the cache tokens, if `cache_is_apart`.
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub total: Option<f64>,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
    pub reasoning: Option<f64>,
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
pub(super) fn string(field: Lenient<'_>) -> Option<Cow<'_, str>> {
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

pub(super) fn parsed<'a, T: serde::Deserialize<'a>>(field: Lenient<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

/// A content block of either format.
#[derive(serde::Deserialize)]
pub(super) struct ContentBlock<'a> {
    #[serde(borrow)]
    text: Lenient<'a>,
    #[serde(borrow)]
    thinking: Lenient<'a>,
}

impl ParsedBody {
    /// Adds a message's content: a string, or a list of blocks.
    pub fn add_content(&mut self, content: Lenient) {
        match string(content) {
            Some(text) => self.text.push_str(&text),
            None => parsed::<Vec<ContentBlock>>(content).iter().flatten().for_each(|block| self.add_block(block)),
        }
    }

    pub fn add_block(&mut self, block: &ContentBlock) {
        self.text.push_str(&string(block.text).unwrap_or_default());
        match string(block.thinking) {
            Some(thinking) => self.reasoning.push_str(&thinking),
            // Mistral gives a list of text blocks.
            None => {
                let parts = parsed::<Vec<ContentBlock>>(block.thinking).unwrap_or_default();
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
