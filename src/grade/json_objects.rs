//! Finding JSON objects in text, in time linear in its length.

use std::fmt;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

/// An object's members as written: a repeated key stays repeated, and a number keeps its digits.
pub(super) struct Members<'a>(pub Vec<(String, &'a RawValue)>);

impl<'a> Members<'a> {
    /// `None` unless the whole text is one object.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

/// Where the outermost well-formed objects lie.
pub(super) fn spans(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut from = 0;
    std::iter::from_fn(move || {
        loop {
            let start = from + bytes[from..].iter().position(|&byte| byte == b'{')?;
            let mut unread = &bytes[start..];
            let parsed = IgnoredAny::deserialize(&mut serde_json::Deserializer::from_reader(&mut unread));
            from = bytes.len() - unread.len();
            if parsed.is_ok() {
                return Some(start..from);
            }
            // A stray quote may have swallowed the start of a real object. Going back to the last brace alone
            // finds it and reads no byte more than twice.
            // A brace that follows a key opens a part of the broken object, not an object of its own.
            if let Some(brace) = bytes[start + 1..from].iter().rposition(|&byte| byte == b'{')
                && !bytes[start..=start + brace].trim_ascii_end().ends_with(b"\":")
            {
                from = start + 1 + brace;
            }
        }
    })
}

/// The text with the strings of its objects made valid: a bad escape and a raw control character become text.
pub(super) fn with_valid_strings(text: &str) -> String {
    let (mut valid, mut depth, mut in_string) = (String::with_capacity(text.len()), 0_usize, false);
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let rest = chars.as_str();
        match c {
            '\\' if in_string && is_escape(rest) => valid.extend([c].into_iter().chain(chars.next())),
            '\\' if in_string => valid.push_str("\\\\"),
            '\n' if in_string => valid.push_str("\\n"),
            ..' ' if in_string => valid.push(' '),
            _ => {
                valid.push(c);
                match c {
                    '"' if depth > 0 => in_string = !in_string,
                    '{' if !in_string && (depth > 0 || rest.trim_start().starts_with('"')) => depth += 1,
                    '}' if !in_string => depth = depth.saturating_sub(1),
                    _ => {}
                }
            }
        }
    }
    valid
}

/// Whether a backslash before this is one of JSON's escapes. Those for `b` and `f` are more likely LaTeX.
fn is_escape(rest: &str) -> bool {
    let is_code = |digits: &str| digits.get(..4).is_some_and(|code| code.bytes().all(|byte| byte.is_ascii_hexdigit()));
    rest.starts_with(['"', '\\', '/', 'n', 'r', 't']) || rest.strip_prefix('u').is_some_and(is_code)
}

/// The inside of a text that is one fenced block, or else the text. Trimmed either way.
pub(super) fn unfenced(text: &str) -> &str {
    let text = text.trim();
    match text.strip_prefix("```").and_then(|rest| rest.strip_suffix("```")) {
        Some(inside) if !inside.contains("\n```") => {
            let untagged = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric());
            let tagged = untagged.starts_with(['\r', '\n']) && !untagged.trim().is_empty();
            if tagged { untagged.trim() } else { inside.trim() }
        }
        _ => text,
    }
}
