//! A conversation as the rows that a person reads.

use std::borrow::Cow;

use serde::Serialize;

use super::message::{Message, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RowKind {
    System,
    User,
    Reasoning,
    Assistant,
    Call,
    Result,
    Error,
}

pub struct TranscriptRow<'a> {
    pub kind: RowKind,
    /// The tool's name, for a call or its result. Otherwise it is empty.
    pub tool: &'a str,
    /// Attachments are named on its first lines.
    pub text: Cow<'a, str>,
}

impl Message {
    /// Its reasoning, its text or result, and then each of its calls.
    pub fn rows(&self) -> impl Iterator<Item = TranscriptRow<'_>> {
        let kind = match self.role {
            Role::System => RowKind::System,
            Role::User => RowKind::User,
            Role::Assistant => RowKind::Assistant,
            Role::Tool if self.result().is_some_and(|result| result.is_error) => RowKind::Error,
            Role::Tool => RowKind::Result,
        };
        let named: String = self.media().map(|media| format!("{media}\n")).collect();
        let text = if named.is_empty() { self.text() } else { (named + &self.text()).into() };
        let said = TranscriptRow { kind, tool: self.result().map_or("", |result| &result.name), text };
        let reasoning = TranscriptRow { kind: RowKind::Reasoning, tool: "", text: self.reasoning() };
        let calls = self.tool_calls().map(|call| TranscriptRow {
            kind: RowKind::Call,
            tool: &call.name,
            text: call.arguments.as_str().into(),
        });
        let has_calls = self.tool_calls().next().is_some();
        let said = Some(said).filter(|said| !(has_calls && said.text.trim().is_empty()));
        Some(reasoning).filter(|row| !row.text.is_empty()).into_iter().chain(said).chain(calls)
    }
}
