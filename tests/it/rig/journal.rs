//! Reading what a run folder holds, since its journal is compressed.

use std::fs;
use std::path::Path;

use holdpoint::journal::{JournalError, Reader, RunFolder};

/// An event as the chain hashes it.
pub struct JournalRow {
    pub at_ms: i64,
    pub event: String,
    pub payload: Vec<u8>,
}

pub fn journal_rows(run: &Path) -> Vec<JournalRow> {
    let mut rows = Vec::new();
    let reader = match Reader::open(&RunFolder::at(run)) {
        Err(JournalError::NoRun(_)) => return rows,
        opened => opened.unwrap(),
    };
    let walked = reader.walk(|entry| -> Result<(), JournalError> {
        let event = serde_json::to_string(&entry.event).unwrap();
        rows.push(JournalRow { at_ms: entry.at.as_millisecond(), event, payload: entry.payload.to_vec() });
        Ok(())
    });
    walked.unwrap();
    rows
}

/// All the text that can be got out of a file. Use it to look for what must not be stored.
pub fn readable(file: &Path) -> String {
    let mut bytes = fs::read(file).unwrap();
    if file.ends_with("journal.sqlite") {
        for row in journal_rows(file.parent().unwrap()) {
            bytes.extend(row.event.bytes().chain(row.payload));
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
