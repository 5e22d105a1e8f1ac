//! Disk space set aside while a run is open, so that replies which a full disk keeps out of the journal are not lost.
//!
//! The file starts with the length and hash of what it holds. That is a line for the journal's head and the summary,
//! then a line and a payload for each event.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::PathBuf;

use bytes::Bytes;

use super::{ChainHead, JournalError, Reader, RunFolder, RunLock, Summary, Writer};
use crate::digest::Digest;
use crate::stored::{Model, PendingEvent, Spec};

const LEAST_BYTES: u64 = 4 << 20;
const MOST_BYTES: u64 = 256 << 20;

pub struct DiskReserve {
    file: File,
    path: PathBuf,
    is_used: bool,
}

/// Generous for one reply, which is stored raw and as text. A stream wraps each token in an event.
fn reply_bytes(model: &Model) -> u64 {
    model.max_tokens.saturating_mul(if model.stream { 300 } else { 16 }).saturating_add(64 << 10)
}

/// Leaves at least half of the free space to the journal.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    let disk = rustix::fs::fstatvfs(file)?;
    let bytes = bytes.min(disk.f_bavail.saturating_mul(disk.f_frsize) / 2);
    Ok(rustix::fs::fallocate(file, rustix::fs::FallocateFlags::empty(), 0, bytes)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn allocate(file: &File, bytes: u64) -> io::Result<()> {
    file.set_len(bytes)
}

impl DiskReserve {
    /// Sets aside room for the replies to all the calls that can be in flight.
    pub fn make(folder: &RunFolder, spec: &Spec) -> io::Result<Self> {
        let path = folder.reserve();
        let file = File::create(&path)?;
        let in_flight = spec.models.values().map(|model| reply_bytes(model).saturating_mul(model.concurrency.into()));
        // Some file systems cannot set space aside. Saving may still succeed there.
        let _ = allocate(&file, in_flight.fold(0, u64::saturating_add).clamp(LEAST_BYTES, MOST_BYTES));
        Ok(Self { file, path, is_used: false })
    }

    /// Durably keeps the events that follow `head`, for [`DiskReserve::recover`].
    pub fn save(&mut self, head: ChainHead, records: &[PendingEvent], summary: Option<&Summary>) -> io::Result<()> {
        let mut body = serde_json::to_vec(&(head, summary))?;
        body.push(b'\n');
        for PendingEvent { at, event, payload } in records {
            serde_json::to_writer(&mut body, &(at, event, payload.len()))?;
            body.push(b'\n');
            body.extend_from_slice(payload);
        }
        self.file.rewind()?;
        for part in [&(body.len() as u64).to_be_bytes()[..], &Digest::of(&body).0, &body] {
            self.file.write_all(part)?;
        }
        self.file.sync_all()?;
        self.is_used = true;
        Ok(())
    }

    /// Appends to the journal whatever its last process saved.
    pub fn recover(folder: &RunFolder, lock: RunLock) -> Result<RunLock, JournalError> {
        let path = folder.reserve();
        let Ok(file) = File::open(&path) else { return Ok(lock) };
        let lock = match (read(file).map_err(JournalError::io(&path))?, Reader::open(folder)) {
            (Some(saved), Ok(reader)) if reader.head()? == saved.head => {
                let mut writer = Writer::open(folder, lock)?;
                writer.commit(&saved.records, saved.summary.as_ref())?;
                writer.into_lock()
            }
            (_, Ok(_) | Err(JournalError::NoRun(_))) => lock,
            (_, Err(error)) => return Err(error),
        };
        fs::remove_file(&path).map_err(JournalError::io(&path))?;
        Ok(lock)
    }
}

impl Drop for DiskReserve {
    fn drop(&mut self) {
        if !self.is_used {
            let _ = fs::remove_file(&self.path);
        }
    }
}

struct Saved {
    head: ChainHead,
    summary: Option<Summary>,
    records: Vec<PendingEvent>,
}

/// `None` if nothing was saved whole.
fn read(file: File) -> io::Result<Option<Saved>> {
    let (mut file, mut length, mut hash, mut body) = (BufReader::new(file), [0; 8], [0; 32], Vec::new());
    match file.read_exact(&mut length).and_then(|()| file.read_exact(&mut hash)) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(None),
        header => header?,
    }
    file.take(u64::from_be_bytes(length)).read_to_end(&mut body)?;
    if Digest::of(&body).0 != hash {
        return Ok(None);
    }
    let (mut rest, mut records) = (&body[..], Vec::new());
    let (head, summary) = take_line(&mut rest)?;
    while !rest.is_empty() {
        let (at, event, length): (_, _, usize) = take_line(&mut rest)?;
        let payload = rest.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?;
        records.push(PendingEvent { at, event, payload: Bytes::copy_from_slice(payload) });
    }
    Ok(Some(Saved { head, summary, records }))
}

fn take_line<T: serde::de::DeserializeOwned>(rest: &mut &[u8]) -> io::Result<T> {
    let mut line = String::new();
    rest.read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
