//! How events and their payloads are laid out in the journal's tables. docs/run-folder.md describes the format.
//!
//! Events are compressed together in `blocks`. A large payload is cut into chunks, each of which is stored once in
//! `blobs`, and its block holds only references. The hash chain is over the original bytes, so none of this affects it.

mod blobs;
mod blocks;
mod cache;
mod chunks;
mod deflate;
#[cfg(test)]
mod tests;

use rusqlite::Row;

pub(super) use self::blobs::BlobReader;
pub(super) use self::blocks::{BlockWriter, Segment};
pub(super) use self::cache::Cache;
use super::schema::{JournalError, LONGEST_PAYLOAD};

pub(super) fn column_bytes<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], JournalError> {
    row.get_ref(column)?.as_bytes().map_err(|error| JournalError::Damaged(error.to_string()))
}
