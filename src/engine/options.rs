//! What the engine's caller chooses, and what it provides.

use std::any::Any;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};

use futures_util::future::LocalBoxFuture;

use crate::campaign::Campaign;
use crate::journal::{Reader, RunFolder, RunState};
use crate::money::Usd;
use crate::stored::{Spec, Status};

/// Writes a run's exports into its folder.
pub type Exporter = fn(&RunState, &Reader) -> io::Result<()>;

/// Starts a server that plays a campaign's models, and that keeps its batches in the given folder.
pub type StartRehearsal = fn(Arc<Spec>, PathBuf) -> LocalBoxFuture<'static, io::Result<RehearsalServer>>;

pub struct RehearsalServer {
    pub url: String,
    /// The server stops when this is dropped.
    pub _running: Box<dyn Any>,
}

pub struct RunOptions {
    /// The user must already trust it.
    pub campaign: Campaign,
    pub folder: RunFolder,
    /// The run as last read, which spares reading it again.
    pub known: Option<RunState>,
    /// `None` for a real run.
    pub rehearsal: Option<StartRehearsal>,
    /// `None` for a registered run. For a try, `campaign` comes from [`Campaign::into_try`].
    pub trial: Option<TryOptions>,
    /// Whether to set the folder's run aside and start another.
    pub start_over: bool,
    /// The statuses whose steps are asked for again.
    pub retry: Vec<Status>,
    pub when_idle: WhenIdle,
    pub batches: WithBatches,
    pub exporter: Exporter,
    pub output_lines: Option<mpsc::Sender<OutputLine>>,
}

#[derive(Clone, Copy)]
pub struct TryOptions {
    /// A try whose estimate is over a tenth of what is left goes ahead only up to this. `None` lets any go ahead.
    pub agreed_usd: Option<Usd>,
}

/// What the process does with a run that has nothing to send.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WhenIdle {
    Exit,
    /// It stays while a person has something to decide or to grade.
    WaitForPerson,
    StayUntilStopped,
}

/// What the process does about batches that are with a provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WithBatches {
    Wait,
    Leave,
    Cancel,
}

/// Text for a plain run to print. It is safe for a terminal.
pub enum OutputLine {
    Line(String),
    Progress(String),
}
