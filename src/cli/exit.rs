//! Exit codes, which scripts depend on, and the code of each foreseen failure.

use std::fmt::Display;

use crate::campaign::{Problem, Problems};
use crate::console::ConsoleError;
use crate::engine::RunError;
use crate::journal::{JournalError, NextAction, Summary};
use crate::preflight::PreflightError;
use crate::report::ExportError;
use crate::stored::Verdict;

pub const HELP: &str = "\
Exit codes:
  0    done; for run, complete with no verdict other than PASS
  1    unforeseen error
  2    bad usage, campaign or data
  3    checklist failed, campaign drifted, run lost, or verify found a fault
  4    waiting at a gate
  5    halted
  6    a verdict other than PASS, or rejected
  7    another process has the run
  130  interrupted";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Unforeseen = 1,
    BadInput = 2,
    CheckFailed = 3,
    Waiting = 4,
    Halted = 5,
    NotPassed = 6,
    InUse = 7,
    Interrupted = 130,
}

pub type CliResult<T = Exit> = Result<T, CliError>;

#[derive(Debug)]
pub struct CliError {
    pub exit: Exit,
    pub message: String,
}

impl Exit {
    /// The exit code for a run that no process has open.
    pub fn of(run: &Summary) -> Self {
        let passed = run.verdict() <= Some(Verdict::Pass);
        match run.next_action() {
            NextAction::Nothing if passed => Self::Done,
            NextAction::Nothing | NextAction::StartOver | NextAction::Ratify { overrides_verdict: true } => {
                Self::NotPassed
            }
            NextAction::ClearHalt | NextAction::RaiseCap => Self::Halted,
            NextAction::FixChecks => Self::CheckFailed,
            NextAction::Ratify { .. } | NextAction::Review(_) | NextAction::CollectBatches => Self::Waiting,
            NextAction::Run => Self::Interrupted,
        }
    }

    pub fn because(self, message: impl Display) -> CliError {
        CliError { exit: self, message: message.to_string() }
    }
}

impl From<JournalError> for CliError {
    fn from(error: JournalError) -> Self {
        let exit = match error {
            JournalError::NoRun(_) | JournalError::Occupied(_) | JournalError::TooNew { .. } => Exit::BadInput,
            JournalError::InUse(_) => Exit::InUse,
            JournalError::Damaged(_) => Exit::CheckFailed,
            JournalError::Sqlite(_) | JournalError::Io { .. } | JournalError::TooLarge { .. } => Exit::Unforeseen,
        };
        exit.because(error)
    }
}

impl From<ExportError> for CliError {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Journal(error) => error.into(),
            ExportError::Io(_) | ExportError::WouldOverwrite(_) => Exit::BadInput.because(error),
        }
    }
}

impl From<ConsoleError> for CliError {
    fn from(error: ConsoleError) -> Self {
        match error {
            ConsoleError::Journal(error) => error.into(),
            ConsoleError::NoTerminal => Exit::BadInput.because(error),
            ConsoleError::Terminal(_) => Exit::Unforeseen.because(error),
        }
    }
}

impl From<RunError> for CliError {
    fn from(error: RunError) -> Self {
        let exit = match error {
            RunError::Journal(error) => return error.into(),
            RunError::Campaign(_) | RunError::Endpoint(_) | RunError::Rejected | RunError::Refused(_) => Exit::BadInput,
            RunError::Drifted(_) | RunError::Untrusted(_) | RunError::Lost { .. } | RunError::NoPool(_) => {
                Exit::CheckFailed
            }
            RunError::CostlyTry { .. } => Exit::Waiting,
            RunError::CopyInUse => Exit::InUse,
            RunError::Export(_) | RunError::Io(_) | RunError::CannotRecord(_) | RunError::FileGone(_) => {
                Exit::Unforeseen
            }
        };
        exit.because(error)
    }
}

macro_rules! through_run_error {
    ($($error:ty),*) => {$(
        impl From<$error> for CliError {
            fn from(error: $error) -> Self {
                RunError::from(error).into()
            }
        }
    )*};
}
through_run_error!(Problems, PreflightError, std::io::Error, crate::provider::BadEndpoint);

impl From<Problem> for CliError {
    fn from(problem: Problem) -> Self {
        Problems::from(problem).into()
    }
}
