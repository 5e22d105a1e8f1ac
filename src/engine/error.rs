//! Why a run could not start or go on.

use crate::campaign::{Change, Problems};
use crate::journal::JournalError;
use crate::preflight::PreflightError;
use crate::provider::BadEndpoint;
use crate::report::ExportError;
use crate::text;

const CHANGES_SHOWN: usize = 20;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error(transparent)]
    Campaign(#[from] Problems),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(transparent)]
    Endpoint(#[from] BadEndpoint),
    #[error(transparent)]
    Export(#[from] ExportError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(
        "the campaign is no longer the one that this run registered:\n{}\n\
         Undo the change, propose it with `holdpoint amend --reason TEXT` and ratify it, or start over with `run --new`.",
        list(.0)
    )]
    Drifted(Vec<Change>),
    #[error("this campaign needs your trust, since it:\n{}\nIf you trust it, give --trust. The answer is kept until this list changes.", list(.0))]
    Untrusted(Vec<String>),
    #[error("this run was rejected; start another with `run --new`")]
    Rejected,
    /// A request that does not fit the run as it stands.
    #[error("{0}")]
    Refused(String),
    #[error("{0}; nothing more was sent, and all that was recorded is kept. Free some disk space and run again")]
    CannotRecord(JournalError),
    #[error(
        "{} or its run.lock was deleted or moved during the run, so nothing more was sent. Put it back and run again; \
         if it is lost, so is the record of what the run spent",
        .0.display()
    )]
    FolderGone(std::path::PathBuf),
}

fn list(items: &[impl ToString]) -> String {
    let shown = items.iter().take(CHANGES_SHOWN).map(|item| format!("  {}", text::visible(&item.to_string())));
    let more = (items.len() > CHANGES_SHOWN).then(|| format!("  and {} more", items.len() - CHANGES_SHOWN));
    shown.chain(more).collect::<Vec<_>>().join("\n")
}

impl From<PreflightError> for RunError {
    fn from(error: PreflightError) -> Self {
        match error {
            PreflightError::Campaign(problems) => problems.into(),
            PreflightError::Journal(error) => error.into(),
            PreflightError::Io(error) => error.into(),
        }
    }
}
