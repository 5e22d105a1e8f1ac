//! What a body says, gathered in one shape whatever its wire format, and whether or not it was streamed.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::Visitor;
use serde_json::value::RawValue;

use super::call::{Finish, Usage};
use crate::money::Usd;
use crate::text::utf8;

/// A field that servers fill in different ways. It is read apart, so that a surprise in it cannot lose a paid reply.
pub(super) type Loose<'a> = Option<&'a RawValue>;

#[derive(Debug, Default)]
pub(super) struct Received {
    pub streamed: bool,
    pub text: String,
    pub reasoning: String,
    pub served: Option<String>,
    /// Whether a message, or any part of one, has come.
    pub begun: bool,
    pub finish: Option<Finish>,
    /// Whether a stream's last event has come.
    pub closed: bool,
    pub counts: Counts,
    /// Whether `counts` came with or after the finish, so that they cover the whole call.
    pub counts_are_final: bool,
    pub cost: Option<Usd>,
    /// The JSON of an error that came in place of the reply, or in the midst of it.
    pub error: Option<String>,
}

/// Token counts as reported. They are JSON numbers of any kind until `usage` has found them sensible.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    /// Without the cache tokens, if `cache_is_apart`.
    pub input: Option<f64>,
    pub output: Option<f64>,
    pub total: Option<f64>,
    pub cached: Option<f64>,
    pub cache_write: Option<f64>,
    pub reasoning: Option<f64>,
    pub cache_is_apart: bool,
}

impl Counts {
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
        (input > 0 && cache <= input).then_some(Usage { input, output, cached, cache_write, reasoning })
    }
}

/// The field's text, if it is a string. Half a surrogate pair, as a cut emoji leaves, becomes replacement characters.
pub(super) fn string(field: Loose<'_>) -> Option<Cow<'_, str>> {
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

pub(super) fn parsed<'a, T: serde::Deserialize<'a>>(field: Loose<'a>) -> Option<T> {
    serde_json::from_str(field?.get()).ok()
}

/// A content block of either format.
#[derive(serde::Deserialize)]
pub(super) struct Block<'a> {
    #[serde(borrow)]
    text: Loose<'a>,
    #[serde(borrow)]
    thinking: Loose<'a>,
}

impl Received {
    /// Adds a message's content: a string, or a list of blocks.
    pub fn add_content(&mut self, content: Loose) {
        match string(content) {
            Some(text) => self.text.push_str(&text),
            None => parsed::<Vec<Block>>(content).iter().flatten().for_each(|block| self.add_block(block)),
        }
    }

    pub fn add_block(&mut self, block: &Block) {
        self.text.push_str(&string(block.text).unwrap_or_default());
        self.reasoning.push_str(&string(block.thinking).unwrap_or_default());
    }

    pub fn note_model(&mut self, model: Loose) {
        if self.served.is_none() {
            self.served = string(model).filter(|name| !name.is_empty()).map(Cow::into_owned);
        }
    }

    pub fn note_error(&mut self, error: Loose) {
        if let Some(error) = error.map(RawValue::get).filter(|error| !matches!(*error, "\"\"" | "{}" | "false")) {
            self.error = Some(format!(r#"{{"error":{error}}}"#));
        }
    }

    /// Takes a finish reason or stop reason, in any provider's words.
    pub fn note_finish(&mut self, reason: Loose) {
        let Some(reason) = string(reason).filter(|reason| !reason.is_empty()) else { return };
        let word = reason.split(':').next().unwrap_or_default().to_ascii_lowercase();
        let finish = match word.as_str() {
            "length" | "max_tokens" | "model_length" | "model_context_window_exceeded" => Finish::Length,
            "content_filter"
            | "refusal"
            | "safety"
            | "recitation"
            | "blocklist"
            | "spii"
            | "prohibited_content"
            | "sensitive"
            | "guardrail_intervened" => Finish::Refused,
            "tool_calls" | "function_call" | "tool_use" | "pause_turn" => Finish::ToolCall,
            "error" | "abort" | "network_error" | "insufficient_system_resource" => {
                self.error.get_or_insert_with(|| format!(r#"{{"error":"the reply finished with `{word}`"}}"#));
                Finish::Stop
            }
            _ => Finish::Stop,
        };
        // A closing chunk that says `stop` does not undo a refusal or a limit.
        if self.finish.is_none() || finish != Finish::Stop {
            self.finish = Some(finish);
        }
    }
}
