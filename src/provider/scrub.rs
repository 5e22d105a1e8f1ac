//! Takes secrets out of what a server sent, before anything reads it.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use indexmap::IndexMap;
use memchr::memmem;
use regex::bytes::Regex;

use super::call::Exchange;
use super::wire::sse::is_stream;
use crate::secrets::{self, REDACTED};

/// A field in which a stream sends its text a piece at a time.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "content|reasoning|reasoning_content|refusal|arguments|text|thinking|partial_json|summary|token|delta";
    Regex::new(&format!(r#"(?-u)"(?:{names})"[ \t]*:[ \t]*"(?:[^"\\\n]|\\.)*""#)).expect("the pattern is fixed")
});

/// Inside a JSON string the quotes would be escaped, so this finds only a field.
fn holds_error(body: &[u8]) -> bool {
    const FIELD: &[u8] = b"\"error\":";
    memmem::find_iter(body, FIELD).any(|at| !body[at + FIELD.len()..].trim_ascii_start().starts_with(b"null"))
}

/// Where the pieces of each of a stream's texts lie.
fn pieces(stream: &[u8]) -> Vec<Vec<Range<usize>>> {
    let mut texts = IndexMap::<_, Vec<_>>::new();
    for field in PIECE.find_iter(stream) {
        let Some(opening) = memchr::memchr_iter(b'"', field.as_bytes()).nth(2) else { continue };
        texts.entry(&field.as_bytes()[..opening]).or_default().push(field.start() + opening + 1..field.end() - 1);
    }
    texts.into_values().collect()
}

impl Exchange {
    /// A step and `verify` both read the reply as this leaves it, so they agree on it.
    pub(super) fn redacted(mut self) -> Self {
        for text in self.wire.headers.iter_mut().map(|(_, value)| value).chain(&mut self.wire.error) {
            if let Cow::Owned(redacted) = secrets::redact_text(text) {
                *text = redacted;
            }
        }
        let is_error = self.wire.status.is_some_and(|status| status >= 300) || holds_error(&self.body);
        if let Cow::Owned(body) = if is_error { secrets::redact_error(&self.body) } else { secrets::redact(&self.body) }
        {
            self.body = body.into();
        }
        if is_stream(&self.body)
            && let Some(body) = redact_pieces(&self.body)
        {
            self.body = body.into();
        }
        self
    }
}

/// For a stream, which sends a key a few characters to an event. Every event stays, without its part of the key.
/// `None` if it holds no key.
fn redact_pieces(stream: &[u8]) -> Option<Vec<u8>> {
    let mut cuts = Vec::new();
    for pieces in pieces(stream) {
        let text = pieces.iter().map(|piece| &stream[piece.clone()]).collect::<Vec<_>>().concat();
        let (mut places, mut passed) = (pieces.into_iter().flatten(), 0);
        for key in secrets::spans(&text) {
            let own = places.by_ref().skip(key.start - passed).take(key.len());
            cuts.extend(own.enumerate().map(|(earlier, at)| (at, if earlier == 0 { REDACTED } else { b"" })));
            passed = key.end;
        }
    }
    if cuts.is_empty() {
        return None;
    }
    cuts.sort_unstable();
    let (mut redacted, mut from) = (Vec::with_capacity(stream.len()), 0);
    for (at, replacement) in cuts {
        redacted.extend(stream[from..at].iter().chain(replacement));
        from = at + 1;
    }
    redacted.extend(&stream[from..]);
    Some(redacted)
}
