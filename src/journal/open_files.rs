//! Noticing that a file of an open run has been deleted, moved, replaced or written over.

use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::RunFolder;

/// Commits can follow each other much faster than this.
const CHECK_EVERY: Duration = Duration::from_millis(10);

/// The files that a run's process keeps open.
pub struct OpenFiles {
    files: Vec<OpenFile>,
    checked_at: Instant,
}

struct OpenFile {
    path: PathBuf,
    role: Role,
    last_seen: Metadata,
}

/// Decides what shows that a file has been written over in place.
#[derive(Clone, Copy)]
enum Role {
    /// The run never writes to it.
    Lock,
    /// It only grows.
    Journal,
    /// Cutting it short leaves a hole in place of its header.
    Log,
    Other,
}

#[cfg(unix)]
fn is_same_file(one: &Metadata, other: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (one.dev(), one.ino()) == (other.dev(), other.ino())
}

/// Windows does not let an open journal be deleted or moved.
#[cfg(not(unix))]
fn is_same_file(_: &Metadata, _: &Metadata) -> bool {
    true
}

/// Never call this on the journal or its index: closing any handle of those would drop SQLite's locks on them.
fn starts_with_hole(path: &Path) -> bool {
    let mut start = [0; 4];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0; 4]
}

impl OpenFile {
    fn is_intact(&mut self) -> bool {
        let Ok(now) = self.path.metadata() else { return false };
        let before = std::mem::replace(&mut self.last_seen, now.clone());
        is_same_file(&before, &now)
            && match self.role {
                Role::Lock => before.modified().ok() == now.modified().ok(),
                Role::Journal => before.len() <= now.len(),
                Role::Log => !starts_with_hole(&self.path),
                Role::Other => true,
            }
    }
}

impl OpenFiles {
    pub fn of(folder: &RunFolder) -> Self {
        let files = [
            (folder.lock_file(), Role::Lock),
            (folder.journal(), Role::Journal),
            (folder.journal().with_extension("sqlite-wal"), Role::Log),
            (folder.journal().with_extension("sqlite-shm"), Role::Other),
            (folder.reserve(), Role::Other),
        ];
        let open = |(path, role): (PathBuf, Role)| Some(OpenFile { last_seen: path.metadata().ok()?, path, role });
        Self { files: files.into_iter().filter_map(open).collect(), checked_at: Instant::now() }
    }

    /// A file that is no longer the one that the process opened.
    pub fn missing(&mut self) -> Option<&Path> {
        if self.checked_at.elapsed() < CHECK_EVERY {
            return None;
        }
        self.checked_at = Instant::now();
        let index = self.files.iter_mut().position(|file| !file.is_intact())?;
        Some(&self.files[index].path)
    }
}
