//! Reads OpenAI's embeddings format.

use serde::Deserialize;

use super::chat;
use super::parsed_body::ParsedBody;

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

/// The vectors of an embeddings reply, in the order of the texts that were sent.
pub fn read_embeddings(body: &[u8]) -> Result<Vec<Vec<f32>>, String> {
    let Embeddings { mut data } =
        serde_json::from_slice(body).map_err(|error| format!("the reply holds no embeddings: {error}"))?;
    data.sort_by_key(|entry| entry.index);
    let length = data.first().map_or(0, |first| first.embedding.len());
    if length == 0 || data.iter().any(|entry| entry.embedding.len() != length) {
        return Err("the reply's embeddings are empty or of different lengths".into());
    }
    Ok(data.into_iter().map(|entry| entry.embedding).collect())
}

/// The model, usage and errors are written as in a chat reply, with no output count.
pub(super) fn read(json: &str, received: &mut ParsedBody) -> serde_json::Result<()> {
    chat::read(json, received)?;
    received.begun = read_embeddings(json.as_bytes()).is_ok();
    received.counts.input = received.counts.input.or(received.counts.total);
    received.counts.output = Some(0.0);
    Ok(())
}
