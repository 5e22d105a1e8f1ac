//! Why a run could not start or go on.

use super::refusal::Refusal;
use crate::campaign::Problems;
use crate::journal::JournalError;
use crate::money::Usd;
use crate::preflight::PreflightError;
use crate::provider::BadEndpoint;
use crate::record::{RecordError, STATE_VARIABLE};
use crate::stored::{Change, LostRun};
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
    Export(std::io::Error),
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
    #[error("this would make {} for about {estimate}, and {left} of try_usd is left", text::counted(*.calls, "call"))]
    CostlyTry { calls: u64, estimate: Usd, left: Usd },
    #[error("this run was rejected; start another with `run --new`")]
    Rejected,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}; nothing more was sent, and all that was recorded is kept. Free some disk space and run again")]
    CannotRecord(JournalError),
    #[error(
        "{} was deleted, moved or replaced during the run, so nothing more was sent. Put it back if you can, and run again",
        .0.display()
    )]
    FileGone(std::path::PathBuf),
    #[error(
        "this campaign has been run before, and that run is no longer in {}. It had spent {} and {}.\n\
         Put its folder back or name it with --dir. To pay for the campaign again, use `run --new`; the memo will name the lost run.",
        text::visible(.folder), .run.usd, .run.findings
    )]
    Lost { folder: String, run: Box<LostRun> },
    #[error("another process has this run, in a folder that is a copy of this one or has been moved or deleted")]
    CopyInUse,
    #[error(
        "the campaign names a pool, which is kept in your record of runs, and that cannot be used: {0}. Nothing more was \
         sent. Check the folder `holdpoint` in {STATE_VARIABLE}, or set that variable to a folder of yours"
    )]
    NoPool(RecordError),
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
