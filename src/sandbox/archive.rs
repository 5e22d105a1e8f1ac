//! Folders as tar archives, which are only ever unpacked inside a sandbox.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::time::SystemTime;

use tar::{Archive, Builder, EntryType, Header};
use tempfile::NamedTempFile;

const BLOCK: u64 = 512;

pub(super) fn pack(files: &[(String, String)], links: &[(String, String)]) -> io::Result<Vec<u8>> {
    // Newer than what was built from an earlier file of the name.
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_secs());
    let header = |kind, size: usize| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(size as u64);
        header.set_mode(0o755);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(now);
        header
    };
    let mut archive = Builder::new(Vec::new());
    for (name, text) in files {
        archive.append_data(&mut header(EntryType::Regular, text.len()), name, text.as_bytes())?;
    }
    for (name, target) in links {
        archive.append_link(&mut header(EntryType::Symlink, 0), name, target)?;
    }
    archive.into_inner()
}

/// Where the last entry ends. `None` if the archive is damaged or has no end mark.
fn end_of_entries(mut file: &File) -> Option<u64> {
    file.rewind().ok()?;
    let (mut archive, mut end) = (Archive::new(file), 0);
    for entry in archive.entries_with_seek().ok()?.raw(true) {
        let entry = entry.ok()?;
        end = entry.raw_file_position().checked_add(entry.size())?.checked_next_multiple_of(BLOCK)?;
    }
    (end < file.metadata().ok()?.len()).then_some(end)
}

/// Keeps an archive without its end mark, so that more files can follow it. A damaged one is not kept.
pub(super) fn keep(archive: NamedTempFile, path: &Path) -> io::Result<()> {
    let Some(end) = end_of_entries(archive.as_file()) else { return Ok(()) };
    archive.as_file().set_len(end)?;
    archive.as_file().sync_all()?;
    archive.persist(path)?;
    #[cfg(unix)]
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())?;
    Ok(())
}
