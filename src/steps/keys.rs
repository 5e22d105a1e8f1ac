//! The hashes by which steps and calls are found again. Changing one makes existing runs buy their replies again.

use std::collections::BTreeMap;

use crate::digest::Digest;
use crate::stored::{Model, Pin, Program, Rubric};

/// Hashes what decides a model's replies. Prices, limits, keys and streaming do not.
pub(super) fn model_shape(model: &Model) -> Digest {
    let mut params = model.params.clone();
    params.sort_keys();
    let shape = Digest::of_json(&(model.provider, &model.base_url, &model.id, model.max_tokens, params));
    let shape = model.api.map_or(shape, |api| Digest::of_json(&(shape, api)));
    // A header can choose a gateway's upstream or a beta feature.
    let texts: BTreeMap<_, _> = model.headers.iter().filter(|(_, header)| header.variable().is_none()).collect();
    if texts.is_empty() { shape } else { Digest::of_json(&(shape, texts)) }
}

/// Hashes a program's command and the files that it depends on.
pub(super) fn program_shape(program: &Program, pins: &[Pin]) -> Digest {
    let files: Vec<_> = pins.iter().filter(|pin| program.files.contains(&pin.path)).map(|pin| pin.sha256).collect();
    Digest::of_json(&(&program.command, files))
}

/// The key of a grade that a person gives.
pub fn person_key(rubric: &Rubric) -> Digest {
    Digest::of_json(&(&rubric.marks, &rubric.dimensions))
}
