//! OpenAI's embeddings format.

use base64::Engine;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::blocks::text_of;
use super::chat;
use super::format::{ReplyReader, UnreadableRequest};
use super::parsed_body::ParsedBody;
use crate::chat::{ChatRequest, Message, Role};
use crate::stored::Model;

pub const PATH: &str = "/embeddings";

#[derive(Deserialize)]
struct Embeddings {
    data: Vec<Embedding>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadEmbeddings {
    #[error("the reply holds no embeddings: {0}")]
    Unreadable(#[from] serde_json::Error),
    #[error("the reply's embeddings are empty or of different lengths")]
    Uneven,
}

/// The vectors of an embeddings reply, in the order of the texts that were sent.
pub fn read_embeddings(body: &[u8]) -> Result<Vec<Vec<f32>>, BadEmbeddings> {
    let Embeddings { mut data } = serde_json::from_slice(body)?;
    data.sort_by_key(|entry| entry.index);
    let length = data.first().map_or(0, |first| first.embedding.len());
    if length == 0 || data.iter().any(|entry| entry.embedding.len() != length) {
        return Err(BadEmbeddings::Uneven);
    }
    Ok(data.into_iter().map(|entry| entry.embedding).collect())
}

pub fn read_request(fields: &Map<String, Value>) -> Result<ChatRequest, UnreadableRequest> {
    let input = fields.get("input").ok_or(UnreadableRequest::NotAList("input"))?;
    let texts = input.as_array().map_or(std::slice::from_ref(input), Vec::as_slice);
    Ok(ChatRequest::new(texts.iter().map(|text| Message::new(Role::User, text_of(text))).collect()))
}

/// The reply with its vectors as base64, for a client that asked for that.
pub fn in_base64(body: &[u8]) -> Option<String> {
    let mut reply: Value = serde_json::from_slice(body).ok()?;
    for entry in reply.get_mut("data")?.as_array_mut()? {
        let vector = entry.get_mut("embedding")?;
        let numbers = vector.as_array()?.iter().filter_map(Value::as_f64);
        let bytes: Vec<u8> = numbers.flat_map(|number| (number as f32).to_le_bytes()).collect();
        *vector = base64::engine::general_purpose::STANDARD.encode(bytes).into();
    }
    Some(reply.to_string())
}

/// The model, usage and errors are written as in a chat reply, with no output count.
#[derive(Default)]
pub struct Reader(chat::Reader);

impl ReplyReader for Reader {
    fn read(&mut self, json: &str, parsed: &mut ParsedBody) -> serde_json::Result<()> {
        self.0.read(json, parsed)?;
        parsed.begun = read_embeddings(json.as_bytes()).is_ok();
        parsed.counts.input = parsed.counts.input.or(parsed.counts.total);
        parsed.counts.output = Some(0.0);
        Ok(())
    }

    fn finish(&mut self, _: &Model, _: &mut ParsedBody) {}
}
