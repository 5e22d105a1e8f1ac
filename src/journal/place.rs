//! Noticing that a file of an open run has been deleted, moved or replaced.

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::RunFolder;

/// Commits can follow each other much faster than this.
const CHECK_EVERY: Duration = Duration::from_millis(5);

/// The files that a run's process keeps open, as they were when it took them.
pub struct Place {
    files: Vec<(PathBuf, (u64, u64))>,
    journal: PathBuf,
    /// A journal only grows, so one that shrinks has been written over.
    journal_bytes: u64,
    checked_at: Instant,
}

#[cfg(unix)]
fn identity(file: &Metadata) -> (u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (file.dev(), file.ino())
}

/// Windows does not let an open journal be deleted or moved.
#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, u64) {
    (0, 0)
}

impl Place {
    pub fn of(folder: &RunFolder) -> Self {
        let journal = folder.journal();
        let [log, index] = ["sqlite-wal", "sqlite-shm"].map(|extension| journal.with_extension(extension));
        let paths = [folder.lock_file(), journal.clone(), log, index, folder.reserve()];
        let files = paths.into_iter().filter_map(|path| path.metadata().ok().map(|file| (path, identity(&file))));
        let journal_bytes = journal.metadata().map_or(0, |file| file.len());
        Self { files: files.collect(), journal, journal_bytes, checked_at: Instant::now() }
    }

    /// A file that is no longer the one that the process has open.
    pub fn missing(&mut self) -> Option<&Path> {
        if self.checked_at.elapsed() < CHECK_EVERY {
            return None;
        }
        self.checked_at = Instant::now();
        let mut is_same = |path: &Path, known| {
            path.metadata().is_ok_and(|file| {
                let has_shrunk =
                    path == self.journal && std::mem::replace(&mut self.journal_bytes, file.len()) > file.len();
                identity(&file) == known && !has_shrunk
            })
        };
        self.files.iter().find(|(path, known)| !is_same(path, *known)).map(|(path, _)| &**path)
    }
}
