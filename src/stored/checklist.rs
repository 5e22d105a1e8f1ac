//! The checklist as it is shown and recorded.

use serde::{Deserialize, Serialize};

use super::PhaseId;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checklist {
    pub phase: PhaseId,
    pub items: Vec<CheckItem>,
    pub heads: Vec<RepoHead>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckItem {
    pub kind: CheckItemKind,
    pub subject: String,
    pub status: CheckStatus,
    /// What was found.
    pub detail: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckItemKind {
    Lock,
    GitHead,
    GitClean,
    Key,
    Catalog,
    Price,
    Params,
    /// Whether the prompts fit a model's context window.
    Window,
    Budget,
    Quota,
    OpenFiles,
    Command,
    Sandbox,
    Mcp,
    Context,
    /// Whether a judge can tell whose answer it grades.
    Blind,
    /// Whether a judge is of its candidate's family.
    Family,
    Headroom,
    /// Whether a phase has enough items for its rules, and a fair sample of them.
    Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Warn,
    Fail,
}

/// A repository's HEAD commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepoHead {
    /// The repository as `git.repo` names it: `.` is the campaign's own.
    pub repo: String,
    pub commit: String,
}

/// An item's kind and subject, awaiting what was found.
#[derive(Clone, Copy)]
pub struct CheckSubject<'a>(CheckItemKind, &'a str);

impl CheckItemKind {
    pub fn about(self, subject: &str) -> CheckSubject<'_> {
        CheckSubject(self, subject)
    }
}

impl CheckSubject<'_> {
    pub fn ok(self, detail: impl Into<String>) -> CheckItem {
        CheckItem { kind: self.0, subject: self.1.into(), status: CheckStatus::Ok, detail: detail.into(), remedy: None }
    }

    pub fn warn(self, detail: impl Into<String>, remedy: impl Into<String>) -> CheckItem {
        self.fail(detail, remedy).at_worst(CheckStatus::Warn)
    }

    pub fn fail(self, detail: impl Into<String>, remedy: impl Into<String>) -> CheckItem {
        CheckItem { status: CheckStatus::Fail, remedy: Some(remedy.into()), ..self.ok(detail) }
    }
}

impl CheckItem {
    #[must_use]
    pub fn at_worst(self, status: CheckStatus) -> Self {
        Self { status: self.status.min(status), ..self }
    }
}

impl Checklist {
    pub fn passes(&self) -> bool {
        self.with(CheckStatus::Fail).next().is_none()
    }

    pub fn with(&self, status: CheckStatus) -> impl Iterator<Item = &CheckItem> {
        self.items.iter().filter(move |item| item.status == status)
    }
}

impl std::fmt::Display for CheckItem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let remedy = self.remedy.as_ref().map(|remedy| format!("; {remedy}")).unwrap_or_default();
        let line = format!("{:<4}  {:<9}  {}: {}{remedy}", self.status, self.kind, self.subject, self.detail);
        f.write_str(&crate::text::visible(&line))
    }
}
