//! A run's folder, and the lock that lets one process have it at a time.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{JournalError, Reader, Summary};
use crate::campaign::CampaignId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunFolder(PathBuf);

/// Released when dropped, and by the OS when the process dies.
#[derive(Debug)]
pub struct RunLock {
    _file: File,
}

/// Tells a folder's lock file from any that later takes its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place(Option<(u64, u64)>);

impl RunFolder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    /// The default folder of a campaign's run, or of its rehearsal.
    pub fn beside(campaign_file: &Path, id: &CampaignId, simulated: bool) -> Self {
        let name = if simulated { format!("{id}.simulated") } else { id.to_string() };
        Self(campaign_file.with_file_name("runs").join(name))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.sqlite")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("run.log")
    }

    pub fn exports(&self) -> PathBuf {
        self.0.join("exports")
    }

    pub fn inbox(&self) -> PathBuf {
        self.0.join("inbox")
    }

    fn lock_file(&self) -> PathBuf {
        self.0.join("run.lock")
    }

    /// Creates the folder if need be, and takes it.
    pub fn lock(&self) -> Result<RunLock, JournalError> {
        fs::create_dir_all(&self.0).map_err(JournalError::io(&self.0))?;
        let path = self.lock_file();
        let file = File::options().create(true).append(true).read(true).open(&path).map_err(JournalError::io(&path))?;
        // `is_in_use` takes the lock for an instant, which must not turn a runner away.
        for _ in 0..25 {
            match file.try_lock() {
                Ok(()) => return Ok(RunLock { _file: file }),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(source)) => return Err(JournalError::Io { path, source }),
            }
        }
        Err(JournalError::InUse(self.0.clone()))
    }

    #[cfg(unix)]
    pub fn place(&self) -> Place {
        use std::os::unix::fs::MetadataExt;
        Place(self.lock_file().metadata().ok().map(|file| (file.dev(), file.ino())))
    }

    /// Windows does not let a folder with an open journal be deleted or moved.
    #[cfg(not(unix))]
    pub fn place(&self) -> Place {
        Place(None)
    }

    pub fn is_in_use(&self) -> bool {
        File::open(self.lock_file()).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Takes the folder for a run. A new one is kept out of git, so that a run never dirties the tree.
    pub fn claim(&self) -> Result<RunLock, JournalError> {
        let (is_new, ignore) = (!self.journal().exists(), self.0.join(".gitignore"));
        // A run owns its folder: it clears `inbox`, writes `exports` and may move the whole of it.
        let mut entries = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        if is_new && entries.any(|entry| ![self.lock_file(), self.journal(), ignore.clone()].contains(&entry)) {
            return Err(JournalError::Occupied(self.0.clone()));
        }
        let lock = self.lock()?;
        if is_new && !ignore.exists() {
            fs::write(&ignore, "*\n").map_err(JournalError::io(&ignore))?;
        }
        Ok(lock)
    }

    /// Moves the run, whole, to a sibling folder, and gives that folder.
    pub fn set_aside(&self) -> Result<Self, JournalError> {
        let lock = self.lock()?;
        // Windows cannot move a folder with an open file in it.
        let _lock = cfg!(unix).then_some(lock);
        let path = dunce::canonicalize(&self.0).map_err(JournalError::io(&self.0))?;
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let sibling = |number: u64| path.with_file_name(format!("{name}.{number}"));
        let sibling = (1..).map(sibling).find(|sibling| !sibling.exists()).unwrap_or_default();
        fs::rename(&path, &sibling).map_err(JournalError::io(&self.0))?;
        Ok(Self(sibling))
    }

    /// The real runs of the campaign in the folders beside this one.
    pub fn runs_beside(&self, id: &CampaignId) -> Vec<Summary> {
        let siblings = fs::read_dir(self.0.join("..")).into_iter().flatten().flatten();
        let others = siblings.filter(|entry| Some(&*entry.file_name()) != self.0.file_name());
        let summaries = others.filter_map(|entry| Reader::open(&Self(entry.path())).ok()?.summary().ok());
        summaries.filter(|run| run.campaign == *id && !run.simulated).collect()
    }
}
