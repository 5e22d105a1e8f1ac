//! Reads a reply's body, which is JSON or a stream of server-sent events that may stop anywhere.

use super::format::ReplyReader;
use super::parsed_body::ParsedBody;
use super::repair::repair;
use crate::stored::Model;

pub fn is_stream(body: impl AsRef<[u8]>) -> bool {
    let body = body.as_ref().trim_ascii_start();
    ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| body.starts_with(field.as_bytes()))
}

/// Skips the comments with which some gateways keep a connection open before a reply that is not streamed.
pub fn after_comments(body: &str) -> &str {
    let mut rest = body;
    while let Some((_, after)) = rest.strip_prefix(':').and_then(|comment| comment.split_once('\n')) {
        rest = after.trim_start();
    }
    if rest.starts_with('{') { rest } else { body }
}

pub struct BodyReader {
    format: Box<dyn ReplyReader>,
    pub parsed: ParsedBody,
    /// Whether an event could not be read, so that text may be missing.
    pub damaged: bool,
    /// The lines so far of an event whose JSON spans several.
    data: String,
}

impl BodyReader {
    pub fn new(format: Box<dyn ReplyReader>) -> Self {
        Self { format, parsed: ParsedBody::default(), damaged: false, data: String::new() }
    }

    /// What a body says, and whether that is a whole reply.
    pub fn read_all(mut self, model: &Model, body: &str) -> (ParsedBody, bool) {
        if !is_stream(body) {
            let was_read = body.starts_with('{') && self.read_json(body);
            self.parsed.counts_are_final = true;
            self.format.finish(model, &mut self.parsed);
            let is_whole = was_read && self.parsed.begun;
            return (self.parsed, is_whole);
        }
        self.read_lines(body);
        // No blank line need follow the last event. One that was cut short is passed over.
        self.end_event();
        self.format.finish(model, &mut self.parsed);
        let parsed = self.parsed;
        // Without a finish reason, only a proper close with sensible usage shows that no text was lost.
        let is_finished = parsed.finish.is_some() || (parsed.counts_are_final && parsed.counts.usage().is_some());
        (parsed, is_finished && !self.damaged)
    }

    /// Adds whole lines of a stream.
    pub fn read_lines(&mut self, lines: &str) {
        self.parsed.streamed = true;
        for line in lines.lines().flat_map(|line| line.split('\r')) {
            if line.is_empty() {
                self.damaged |= !self.end_event();
            } else if let Some(data) = line.strip_prefix("data:").map(str::trim) {
                if data == "[DONE]" {
                    self.parsed.closed = true;
                } else if !self.data.is_empty() || (data.starts_with('{') && !self.read_json(data)) {
                    self.data.push_str(data);
                }
            }
        }
    }

    /// Returns whether the event, if there is one, could be read.
    fn end_event(&mut self) -> bool {
        let data = std::mem::take(&mut self.data);
        data.is_empty() || self.read_json(&data)
    }

    fn read_json(&mut self, json: &str) -> bool {
        let mut read = |json: &str| self.format.read(json, &mut self.parsed).is_ok();
        read(json) || repair(json).is_some_and(|repaired| read(&repaired))
    }
}
