//! Takes a key out of text, however it is escaped there.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use indexmap::IndexMap;
use memchr::memmem;
use regex::bytes::{NoExpand, Regex};
use secrecy::{ExposeSecret, SecretString};

pub const REDACTED: &[u8] = b"[redacted]";

/// A field in which a stream sends its text a piece at a time.
static PIECE: LazyLock<Regex> = LazyLock::new(|| {
    let names = "content|reasoning|reasoning_content|refusal|arguments|text|thinking|partial_json|summary|token";
    Regex::new(&format!(r#"(?-u)"(?:{names})"[ \t]*:[ \t]*"(?:[^"\\\n]|\\.)*""#)).expect("the pattern is fixed")
});

/// Where the pieces of each of a stream's texts lie.
fn pieces(stream: &[u8]) -> Vec<Vec<Range<usize>>> {
    let mut texts = IndexMap::<_, Vec<_>>::new();
    for field in PIECE.find_iter(stream) {
        let Some(opening) = memchr::memchr_iter(b'"', field.as_bytes()).nth(2) else { continue };
        texts.entry(&field.as_bytes()[..opening]).or_default().push(field.start() + opening + 1..field.end() - 1);
    }
    texts.into_values().collect()
}

/// A key of printable ASCII.
pub(super) struct Secret {
    value: SecretString,
    /// Whether it could be an ordinary word or number, as the key of a local server often is.
    is_common: bool,
    /// Whether JSON or a URL might escape some of its characters.
    is_escapable: bool,
    /// Compiled only once there is something to scrub.
    spellings: OnceLock<Option<Regex>>,
}

impl Secret {
    pub fn new(value: &str) -> Self {
        let is_mixed =
            value.contains(|c: char| c.is_ascii_digit()) && value.contains(|c: char| c.is_ascii_alphabetic());
        Self {
            is_common: value.len() < if is_mixed { 10 } else { 16 },
            is_escapable: value.contains(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c)),
            value: value.into(),
            spellings: OnceLock::new(),
        }
    }

    pub fn expose(&self) -> &str {
        self.value.expose_secret()
    }

    pub fn is_common(&self) -> bool {
        self.is_common
    }

    pub fn scrub<'a>(&self, text: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        if !self.may_be_in(&text) {
            return text;
        }
        let Some(spellings) = self.spellings.get_or_init(|| self.compile()) else { return REDACTED.into() };
        match spellings.replace_all(&text, NoExpand(REDACTED)) {
            Cow::Owned(scrubbed) => scrubbed.into(),
            Cow::Borrowed(_) => text,
        }
    }

    /// For a stream, which sends a key a few characters to an event. Every event stays, without its part of the key.
    pub fn scrub_pieces<'a>(&self, stream: Cow<'a, [u8]>) -> Cow<'a, [u8]> {
        let mut cuts = Vec::new();
        for pieces in pieces(&stream) {
            let text = pieces.iter().map(|piece| &stream[piece.clone()]).collect::<Vec<_>>().concat();
            if !self.may_be_in(&text) {
                continue;
            }
            let Some(spellings) = self.spellings.get_or_init(|| self.compile()) else { return REDACTED.into() };
            let (mut places, mut passed) = (pieces.into_iter().flatten(), 0);
            for key in spellings.find_iter(&text) {
                let own = places.by_ref().skip(key.start() - passed).take(key.len());
                cuts.extend(own.enumerate().map(|(earlier, at)| (at, if earlier == 0 { REDACTED } else { b"" })));
                passed = key.end();
            }
        }
        if cuts.is_empty() {
            return stream;
        }
        cuts.sort_unstable();
        let (mut scrubbed, mut from) = (Vec::with_capacity(stream.len()), 0);
        for (at, replacement) in cuts {
            scrubbed.extend(stream[from..at].iter().chain(replacement));
            from = at + 1;
        }
        scrubbed.extend(&stream[from..]);
        scrubbed.into()
    }

    fn may_be_in(&self, text: &[u8]) -> bool {
        let escapes_ascii = |at: usize| matches!(text.get(at + 4), Some(b'2'..=b'7'));
        self.is_escapable
            || memmem::find(text, self.expose().as_bytes()).is_some()
            || memmem::find_iter(text, b"\\u00").any(escapes_ascii)
    }

    /// Each character as itself, percent-encoded, or escaped by any number of layers of JSON.
    fn compile(&self) -> Option<Regex> {
        let spelt = |byte: u8| {
            let slashes = if b"/\"\\".contains(&byte) { r"\\*" } else { "" };
            format!(r"(?:{slashes}\x{byte:02x}|(?i:\\+u00{byte:02x}|%{byte:02x}))")
        };
        let key: String = self.expose().bytes().map(spelt).collect();
        let (start, end) = if self.is_common { (r"\b{start-half}", r"\b{end-half}") } else { ("", "") };
        Regex::new(&format!("(?-u){start}{key}{end}")).ok()
    }
}
