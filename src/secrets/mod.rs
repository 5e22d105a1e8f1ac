//! Every secret that this process knows, and the means of keeping them out of text and child processes.
//!
//! There is one set for the whole process, so a secret that becomes known during a run is covered everywhere at once.
//! It is applied where events are recorded and where requests leave. Replies and the output of programs are also
//! redacted as they arrive, because a secret can no longer be found once its text has been parsed or shortened.

mod set;

use std::borrow::Cow;
use std::ffi::OsStr;
use std::ops::Range;
use std::process::Command;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::set::{Owner, Secrets};

pub const REDACTED: &[u8] = b"[redacted]";

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(RwLock::default);

fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

fn known_mut() -> RwLockWriteGuard<'static, Secrets> {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner)
}

/// Adds a key, token or header value that holdpoint itself sends. `name` stands for it in messages.
pub fn add(name: &str, value: &str) {
    // Of a header's `Bearer TOKEN`, the token may also turn up alone.
    for value in std::iter::once(value).chain(value.split_once(' ').map(|(_, token)| token)) {
        known_mut().add(name, value, Owner::Holdpoint);
    }
}

/// Adds another program's secret. It is redacted too, but child processes still inherit it.
pub fn add_foreign(name: &str, value: &str) {
    known_mut().add(name, value, Owner::Other);
}

/// Keeps an environment variable from child processes, whatever its value.
pub fn withhold(variable: &str) {
    known_mut().withhold(variable);
}

/// The only way to start a child process. It inherits no withheld variable, and no copy of a key in another.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    for variable in known().withheld(std::env::vars_os()) {
        command.env_remove(variable);
    }
    command
}

/// The name of a secret that the text holds.
pub fn found_in(text: &[u8]) -> Option<String> {
    known().found_in(text).map(str::to_owned)
}

/// Where the text holds secrets, in order and without overlap.
pub fn spans(text: &[u8]) -> Vec<Range<usize>> {
    known().spans(text)
}

/// Replaces every secret but those, such as `ollama` or `1234`, that an answer may hold by chance. The result is never longer.
pub fn redact(text: &[u8]) -> Cow<'_, [u8]> {
    replace(text, &spans(text))
}

/// Redacts like [`redact`], and also replaces short keys where they stand as words, which is safe in an error message.
pub fn redact_error(text: &[u8]) -> Cow<'_, [u8]> {
    replace(text, &known().spans_in_error(text))
}

pub fn redact_bytes(text: Bytes) -> Bytes {
    match redact(&text) {
        Cow::Borrowed(_) => text,
        Cow::Owned(redacted) => redacted.into(),
    }
}

pub fn redact_text(text: &str) -> Cow<'_, str> {
    match redact(text.as_bytes()) {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(redacted) => String::from_utf8_lossy(&redacted).into_owned().into(),
    }
}

/// Redacts every text field of a value.
pub fn redact_fields<T: Serialize + DeserializeOwned>(value: T) -> T {
    match redact(&serde_json::to_vec(&value).unwrap_or_default()) {
        Cow::Borrowed(_) => value,
        // It fails only if the match was not text, as when a variable's value is the hash of a pinned file.
        Cow::Owned(json) => serde_json::from_str(&String::from_utf8_lossy(&json)).unwrap_or(value),
    }
}

fn replace<'a>(text: &'a [u8], spans: &[Range<usize>]) -> Cow<'a, [u8]> {
    if spans.is_empty() {
        return text.into();
    }
    let (mut redacted, mut from) = (Vec::with_capacity(text.len()), 0);
    for span in spans {
        redacted.extend(text[from..span.start].iter().chain(REDACTED));
        from = span.end;
    }
    redacted.extend(&text[from..]);
    redacted.into()
}
