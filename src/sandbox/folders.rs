//! Units' folders between commands: archives in the run folder, one for each command that changed one.
//!
//! An archive is named by the commands that led to it. A command that a crash cut short therefore runs again on the
//! folder as it was before, and a unit that is asked for again never sees what an earlier attempt left.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

use super::job::{Job, SandboxError};
use crate::digest::Digest;
use crate::stored::StepName;

pub(super) struct Folders {
    root: PathBuf,
    turns: Mutex<HashMap<PathBuf, Weak<tokio::sync::Mutex<()>>>>,
}

impl Folders {
    pub fn new(run_folder: &Path) -> Self {
        Self { root: run_folder.join("sandboxes"), turns: Mutex::default() }
    }

    fn of(&self, StepName { dataset, item, arm, repeat, grader: _ }: &StepName) -> PathBuf {
        self.root.join(Digest::of_json(&(dataset, item, arm, repeat)).short(32))
    }

    /// A unit's commands run one at a time, in the order in which they ask.
    pub async fn wait_for_turn(&self, unit: &StepName) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock().unwrap_or_else(PoisonError::into_inner);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let known = turns.entry(self.of(unit)).or_default();
            let turn = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&turn);
            turn
        };
        turn.lock_owned().await
    }

    /// The job with the archives that it starts from and saves to. Those that nothing can need again are removed.
    pub fn locate(&self, job: &Job, unit: &StepName) -> Result<Job, SandboxError> {
        let (history, folder, mut job) = (&job.history, self.of(unit), job.clone());
        let path = |version: &Digest| folder.join(format!("{}.tar", version.short(32)));
        let existing = |versions: &[Digest]| versions.iter().map(path).filter(|path| path.exists()).collect::<Vec<_>>();
        job.saved = existing(&history.versions).pop();
        job.save_to = history.next.as_ref().map(path);
        match job.saved {
            None if history.was_saved => return Err(SandboxError::FolderGone),
            None => drop(job.files.splice(..0, std::mem::take(&mut job.starting_files))),
            Some(_) => {}
        }
        let outdated = existing(&history.versions[..history.recorded]).into_iter().rev().skip(1);
        for archive in outdated.chain(existing(history.next.as_slice())) {
            fs::remove_file(archive)?;
        }
        Ok(job)
    }

    pub fn remove(&self, unit: &StepName) {
        let _ = fs::remove_dir_all(self.of(unit));
    }
}

impl Drop for Folders {
    /// Leaves no trace in the run folder once every unit's is gone.
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.root);
    }
}
