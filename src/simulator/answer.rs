//! Plays a candidate: one answer, or a turn of a retrieve-or-finish loop.

use std::collections::HashSet;

use super::answer_text::{Quality, REMARKS, keywords, sentences, shared_words};
use super::random::SeededRandom;
use super::request::ReceivedRequest;
use crate::chat::Role;
use crate::exact::Exact;
use crate::stored::{Arm, ModelName, Spec};
use crate::text;

/// The share of good answers where the campaign sets none. Notes in the prompt help, as they do a real model.
const GOOD_UNAIDED: f64 = 0.6;
const GOOD_WITH_NOTES: f64 = 0.85;

pub(super) fn answer(spec: &Spec, name: &ModelName, request: &ReceivedRequest, random: &mut SeededRandom) -> String {
    let steps = loop_steps(spec, name, request);
    let mut asks = request.texts(Role::User);
    let task = if steps.is_some() { asks.next() } else { asks.next_back() }.unwrap_or_default();
    let question = sentences(task).rfind(|sentence| sentence.ends_with('?'));
    let question = question.or_else(|| sentences(task).next_back()).unwrap_or(task);
    let quality = spec.models[name].simulate.quality.as_ref();
    let Some(steps) = steps else { return compose(request, question, quality, random) };
    let taken = request.texts(Role::Assistant).count();
    if taken + 1 < steps as usize && (taken == 0 || taken < 3 && random.chance(0.5)) {
        let words: Vec<_> = keywords(if taken == 0 { question } else { task }).skip(taken * 4).take(8).collect();
        format!("RETRIEVE: {}", if words.is_empty() { "summary".into() } else { words.join(" ") })
    } else {
        format!("FINISH: {}", compose(request, question, quality, random))
    }
}

/// The turns allowed, if the request is a turn of a loop.
fn loop_steps(spec: &Spec, name: &ModelName, request: &ReceivedRequest) -> Option<u32> {
    let steps = spec.arms.values().filter_map(|arm| match arm {
        Arm::Model(arm) if arm.model == *name => Some(arm.agent.as_ref()?.steps),
        _ => None,
    });
    steps.min().filter(|_| request.turns.first().is_some_and(|(_, first)| first.contains("RETRIEVE:")))
}

fn compose(request: &ReceivedRequest, question: &str, quality: Option<&Exact>, random: &mut SeededRandom) -> String {
    let note = best_note(request, question);
    let share = quality.map_or(if note.is_some() { GOOD_WITH_NOTES } else { GOOD_UNAIDED }, Exact::to_f64);
    let quality = match (random.chance(share), random.share()) {
        (true, ..0.5) => Quality::Excellent,
        (true, _) => Quality::Good,
        (false, ..0.6) => Quality::Incomplete,
        (false, ..0.95) => Quality::Wrong,
        (false, _) => Quality::Invented,
    };
    let mut parts = vec![quality.opening().to_owned()];
    let topic: Vec<_> = keywords(question).collect();
    if let [.., before, last] = topic.as_slice() {
        parts.push(format!("It turns on “{}” and “{}”.", text::one_line(before, 40), text::one_line(last, 40)));
    }
    if let Some(note) = note.filter(|_| quality >= Quality::Good) {
        parts.push(format!("The material says: {}", text::one_line(note, 300)));
    }
    if let Some(result) = request.texts(Role::Tool).next_back().filter(|_| quality >= Quality::Good) {
        parts.push(format!("The tool reports: {}", text::one_line(result, 300)));
    }
    let (first, count) = (random.below(REMARKS.len()), 1 + random.below(4));
    parts.extend(REMARKS.iter().cycle().skip(first).take(count).map(|&remark| remark.to_owned()));
    parts.push("(Simulated answer.)".into());
    parts.join(" ")
}

/// The sentence of the prompt that has most in common with the question.
fn best_note<'a>(request: &'a ReceivedRequest, question: &str) -> Option<&'a str> {
    let wanted: HashSet<_> = keywords(question).collect();
    let given = request.turns.iter().filter(|(role, _)| *role != Role::Assistant);
    let notes = given.flat_map(|(_, text)| sentences(text)).filter(|note| *note != question && !note.ends_with('?'));
    let scored = notes.map(|note| (shared_words(&wanted, note), note));
    scored.filter(|(shared, _)| *shared >= 2).max_by_key(|(shared, _)| *shared).map(|(_, note)| note)
}
