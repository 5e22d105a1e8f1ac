//! Server-sent events, read a line at a time from a stream that may stop anywhere.

use super::parsed_body::ParsedBody;
use super::repair::repair;
use super::{chat, embeddings, messages};
use crate::stored::Api;

/// Adds one JSON document in the format of `api`.
pub(super) fn read_json(api: Api, json: &str, received: &mut ParsedBody) -> serde_json::Result<()> {
    read_exact(api, json, received).or_else(|error| read_exact(api, &repair(json).ok_or(error)?, received))
}

fn read_exact(api: Api, json: &str, received: &mut ParsedBody) -> serde_json::Result<()> {
    match api {
        Api::Chat => chat::read(json, received),
        Api::Messages => messages::read(json, received),
        Api::Embeddings => embeddings::read(json, received),
    }
}

pub(super) fn is_stream(body: impl AsRef<[u8]>) -> bool {
    let body = body.as_ref().trim_ascii_start();
    ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| body.starts_with(field.as_bytes()))
}

/// Skips the comments with which some gateways keep a connection open before a reply that is not streamed.
pub(super) fn after_comments(body: &str) -> &str {
    let mut rest = body;
    while let Some((_, after)) = rest.strip_prefix(':').and_then(|comment| comment.split_once('\n')) {
        rest = after.trim_start();
    }
    if rest.starts_with('{') { rest } else { body }
}

#[derive(Default)]
pub(super) struct SseReader {
    pub received: ParsedBody,
    /// Whether an event could not be read, so that text may be missing.
    pub damaged: bool,
    /// The lines so far of an event whose JSON spans several.
    data: String,
}

impl SseReader {
    pub fn read(&mut self, api: Api, lines: &str) {
        self.received.streamed = true;
        for line in lines.lines().flat_map(|line| line.split('\r')) {
            if line.is_empty() {
                self.end_event(api);
            } else if let Some(data) = line.strip_prefix("data:").map(str::trim) {
                if data == "[DONE]" {
                    self.received.closed = true;
                } else if !self.data.is_empty()
                    || (data.starts_with('{') && read_json(api, data, &mut self.received).is_err())
                {
                    self.data.push_str(data);
                }
            }
        }
    }

    /// Takes a last event that no blank line follows. One that was cut short is passed over.
    pub fn end(&mut self, api: Api) {
        if !self.data.is_empty() {
            drop(read_json(api, &std::mem::take(&mut self.data), &mut self.received));
        }
    }

    fn end_event(&mut self, api: Api) {
        if !self.data.is_empty() {
            self.damaged |= read_json(api, &std::mem::take(&mut self.data), &mut self.received).is_err();
        }
    }
}
