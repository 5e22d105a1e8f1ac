//! Watching a streamed reply as it comes.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::wire::sse::BodyReader;
use crate::secrets;
use crate::stored::Api;
use crate::text::utf8;

const TAIL_BYTES: usize = 2048;

/// The end of what a model has streamed so far, reasoning included. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct LiveText(Arc<Mutex<String>>);

impl LiveText {
    pub fn tail(&self) -> String {
        self.lock().clone()
    }

    fn lock(&self) -> MutexGuard<'_, String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn push(&self, text: &str) {
        let mut tail = self.lock();
        tail.push_str(text);
        let scrubbed = secrets::redact_text(&tail);
        *tail = scrubbed[scrubbed.ceil_char_boundary(scrubbed.len().saturating_sub(TAIL_BYTES))..].to_owned();
    }
}

/// Follows a growing body for its first token, and for its text if someone is watching.
pub(super) struct StreamFollower {
    live: Option<LiveText>,
    stream: BodyReader,
    /// The length of the whole lines that have been read.
    read: usize,
    saw_token: bool,
}

impl StreamFollower {
    pub fn new(api: Api, live: Option<LiveText>) -> Self {
        Self { live, stream: BodyReader::new(api.reply_reader()), read: 0, saw_token: false }
    }

    /// Takes the body after its last `added` bytes came. Returns whether any token has come yet.
    pub fn follow(&mut self, body: &[u8], added: usize) -> bool {
        let start = body.len() - added;
        let wanted = !self.saw_token || self.live.is_some();
        if let Some(last_break) = memchr::memrchr(b'\n', &body[start..]).filter(|_| wanted) {
            let end = start + last_break + 1;
            self.stream.read_lines(&utf8(&body[self.read..end]));
            self.read = end;
            let parsed = &mut self.stream.parsed;
            let new = std::mem::take(&mut parsed.reasoning) + &std::mem::take(&mut parsed.text);
            self.saw_token |= !new.is_empty();
            self.live.iter().for_each(|live| live.push(&new));
        }
        self.saw_token
    }
}
