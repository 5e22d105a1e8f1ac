//! Runs what a model wrote, with no network, no keys and none of the user's files, and within limits.
//!
//! Every command starts in new namespaces, in a folder that is in memory and of a fixed size. Files go in and out of it
//! as archives, so holdpoint never follows a path that a model made. Nothing here runs a command outside a sandbox.

mod archive;
mod bubblewrap;
mod container;
mod folders;
mod fresh;
mod host;
mod job;
mod memory;
mod session;
mod warm;

use std::path::Path;

use tokio::sync::Semaphore;

use self::folders::Folders;
use self::host::Host;
pub use self::job::FolderHistory;
pub use self::job::{End, Job, Outcome, SandboxError};
use self::warm::WarmInterpreters;
use crate::stored::StepName;

/// Runs jobs for one run. Dropping it ends the interpreters that it keeps ready.
pub struct Sandboxes {
    host: Host,
    folders: Folders,
    /// More commands than cores would make one's `timeout` depend on the others.
    places: Semaphore,
    interpreters: WarmInterpreters,
}

impl Sandboxes {
    pub fn new(campaign_folder: &Path, run_folder: &Path) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // One more than that keeps the cores busy while a sandbox is being taken down.
        let places = Semaphore::new(cores + 1);
        Self {
            host: Host::new(campaign_folder, run_folder),
            folders: Folders::new(run_folder),
            places,
            interpreters: WarmInterpreters::default(),
        }
    }

    /// Dropping the future ends the command and every process that it started.
    pub async fn run(&self, job: &Job, unit: &StepName) -> Result<Outcome, SandboxError> {
        let _turn = self.folders.wait_for_turn(unit).await;
        let job = &self.folders.locate(job, unit)?;
        let _place = self.places.acquire().await;
        let view = self.host.view(job)?;
        match self.interpreters.run(job, &view).await {
            Some(outcome) => outcome,
            None => fresh::run(job, &view).await,
        }
    }

    /// Removes the folder of a unit that has ended, if it saved one.
    pub fn remove_folder(&self, unit: &StepName) {
        self.folders.remove(unit);
    }

    /// Starts the job's sandbox and looks for its program there, without running that.
    pub async fn probe(&self, job: &Job) -> Result<(), SandboxError> {
        fresh::probe(job, &self.host.view(job)?).await
    }
}
