//! Plays an embedding model with bags of words, so that texts with words in common lie close together.

use serde_json::{Value, json};

use super::answer_text::{keywords, tokens};
use super::random::SeededRandom;
use crate::chat::{ChatRequest, Message};

const DIMENSIONS: usize = 128;

pub(super) fn embeddings(model: &str, request: &ChatRequest) -> Value {
    let data = request.messages.iter().map(Message::text).enumerate().map(|(index, text)| {
        let mut counts = vec![0.01_f64; DIMENSIONS];
        keywords(&text).for_each(|word| counts[SeededRandom::new([word.as_str()]).below(DIMENSIONS)] += 1.0);
        let length = counts.iter().map(|count| count * count).sum::<f64>().sqrt();
        let embedding: Vec<_> = counts.iter().map(|count| (count / length * 1e4).round() / 1e4).collect();
        json!({"object": "embedding", "index": index, "embedding": embedding})
    });
    let used: u64 = request.messages.iter().map(|message| tokens(&message.text()) + 1).sum();
    let usage = json!({"prompt_tokens": used, "total_tokens": used});
    json!({"object": "list", "model": model, "data": data.collect::<Vec<_>>(), "usage": usage})
}
