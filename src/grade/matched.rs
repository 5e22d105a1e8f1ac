//! Reads a judge's verdict with a rubric's `extract` pattern.

use serde_json::Map;

use super::reading::{JudgeReply, MOST_VERDICTS, Malformed, Quotable};
use super::reply_format::ReplyShape;
use crate::stored::ExtractPattern;

pub(super) fn read(
    text: &str,
    pattern: &ExtractPattern,
    answers: &Quotable,
    shape: &ReplyShape,
    was_cut: bool,
) -> Result<JudgeReply, Malformed> {
    let (mut verdict, mut last) = (None, None);
    for (index, found) in pattern.matches(text).enumerate() {
        if index == MOST_VERDICTS {
            return Err(Malformed::TooMany);
        }
        if was_cut && found.group.end() == text.len() && shape.might_go_on(found.group.as_str()) {
            return Err(Malformed::Unfinished);
        }
        // As with JSON, a reply that is nothing but a verdict is the judge's own.
        let is_whole_reply = found.whole.as_str().trim() == text.trim();
        if is_whole_reply || !answers.contain(found.whole.as_str()) {
            let mark = shape.required_mark(found.group.as_str())?;
            if verdict.as_ref().is_some_and(|earlier| *earlier != mark) {
                return Err(Malformed::Disagreement);
            }
            verdict = Some(mark);
        }
        last = Some(found);
    }
    let last = last.ok_or(Malformed::NoMatch)?;
    let opening = text[last.whole.start()..last.group.start()].trim();
    if was_cut && !opening.is_empty() && text[last.whole.end()..].contains(opening) {
        return Err(Malformed::Unfinished);
    }
    let reason = Some(text.trim()).filter(|reply| *reply != last.whole.as_str().trim());
    let extra = Map::from_iter(reason.map(|reason| ("reason".to_owned(), reason.into())));
    Ok(JudgeReply { marks: vec![verdict.ok_or(Malformed::OnlyQuoted)?], extra })
}
