//! Putting a set of exports in a folder, so that a reader never meets half a file or files from two heads.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use super::receipt::Stamp;
use super::{ExportError, Extent, catalog};
use crate::journal::{PROGRAM, Reader, RunFolder, RunState, Tip};

const STAGING: &str = ".partial";

pub struct Exported {
    pub head: Tip,
    /// Relative to their folder, with `/` between the parts.
    pub files: Vec<String>,
}

/// Writes the exports of `state` into `to`. Those of a larger extent are refreshed too if they are there.
pub fn export(state: &RunState, reader: &Reader, to: &Path, extent: Extent) -> Result<Exported, ExportError> {
    replace(state, reader, to, extent).map_err(|error| match error {
        ExportError::Io(error) => io::Error::new(error.kind(), format!("{}: {error}", to.display())).into(),
        other => other,
    })
}

fn replace(state: &RunState, reader: &Reader, to: &Path, extent: Extent) -> Result<Exported, ExportError> {
    fs::create_dir_all(to)?;
    let _turn = take_turn(reader.folder());
    let stamp = Stamp::read(to).ok();
    let is_ours =
        stamp.is_some() || dunce::canonicalize(to).ok() == dunce::canonicalize(reader.folder().exports()).ok();
    let extent = if is_ours { extent.max(Extent::found_in(to)) } else { extent };

    // An exporter that had to wait must not take the folder back in time.
    let ahead =
        stamp.filter(|stamp| stamp.run == state.run).and_then(|stamp| stamp.head.events.checked_sub(state.events));
    let mut later = None;
    if let Some(ahead @ 1..) = ahead {
        reader.follow(later.insert(state.clone()), ahead)?;
    }

    let staging = Staging::new(to)?;
    let open = |name: &str| -> Result<Box<dyn Write>, ExportError> {
        if !is_ours && to.join(name).exists() {
            return Err(ExportError::WouldOverwrite(to.join(name)));
        }
        Ok(Box::new(File::create(with_parent(&staging.0.join(name))?)?))
    };
    let state = later.as_ref().unwrap_or(state);
    let written = catalog::render(state, reader, extent, PROGRAM, &open)?;
    for name in written.keys() {
        fs::rename(staging.0.join(name), with_parent(&to.join(name))?)?;
    }
    Ok(Exported { head: reader.tip(state)?, files: written.into_keys().collect() })
}

/// Waits until no other process is writing or checking this run's exports. A read-only run folder has no such process.
pub(super) fn take_turn(folder: &RunFolder) -> Option<File> {
    let file = File::options().create(true).append(true).read(true).open(folder.path().join("export.lock")).ok()?;
    file.lock().ok().map(|()| file)
}

fn with_parent(path: &Path) -> io::Result<&Path> {
    path.parent().map(fs::create_dir_all).transpose().map(|_| path)
}

/// Where the files are written before any is moved into place. Removed when dropped, or by the next exporter.
struct Staging(std::path::PathBuf);

impl Staging {
    fn new(to: &Path) -> io::Result<Self> {
        drop(Self(to.join(STAGING)));
        fs::create_dir(to.join(STAGING)).map(|()| Self(to.join(STAGING)))
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
