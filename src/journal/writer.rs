//! Appending to the journal, one durable transaction for each group of events.

use rusqlite::{Connection, OptionalExtension, Row, TransactionBehavior};

use super::checkpoint::Checkpointer;
use super::schema::{connect_to_write, migrate};
use super::store::BlockWriter;
use super::version::Cached;
use super::{ChainHead, JournalError, RunFolder, RunLock, Summary};
use crate::digest::Digest;
use crate::stored::PendingEvent;

/// Each commit also puts in the log the pages that it rewrites: the last of the blocks, and the summary.
const REWRITTEN_BYTES: usize = 32 << 10;

pub struct Writer {
    /// Dropped first, since the last connection to close tidies the log away.
    checkpointer: Checkpointer,
    connection: Connection,
    tip: ChainHead,
    /// `None` after a commit that failed, since it may refer to rows that were rolled back.
    blocks: Option<BlockWriter>,
    /// Dropped last, so that the journal is closed before another process can take it.
    lock: RunLock,
}

impl Writer {
    /// Opens the folder's journal, creating it if there is none.
    pub fn open(folder: &RunFolder, lock: RunLock) -> Result<Self, JournalError> {
        let (connection, format) = connect_to_write(&folder.journal(), true)?;
        migrate(&connection, format)?;
        let head = |sql| {
            let read = |row: &Row| Ok(ChainHead { events: row.get::<_, u32>(0)? as usize, hash: Digest(row.get(1)?) });
            connection.query_row(sql, [], read).optional()
        };
        let tip = head("SELECT last, hash FROM blocks ORDER BY last DESC LIMIT 1")?
            .or(head("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")?)
            .unwrap_or_default();
        Ok(Self { checkpointer: Checkpointer::of(folder.journal()), connection, tip, blocks: None, lock })
    }

    pub fn head(&self) -> ChainHead {
        self.tip
    }

    /// Closes the journal, and keeps the folder.
    pub fn into_lock(self) -> RunLock {
        self.lock
    }

    /// Makes the records durable together, or none of them.
    pub fn commit(&mut self, records: &[PendingEvent], summary: Option<&Summary>) -> Result<(), JournalError> {
        // An immediate transaction waits for its turn. One that reads first would fail instead.
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut blocks = self.blocks.take().map_or_else(|| BlockWriter::after(&transaction, self.tip), Ok)?;
        let mut json = Vec::new();
        for PendingEvent { at, event, payload } in records {
            json.clear();
            serde_json::to_writer(&mut json, event).expect("events have text keys");
            blocks.push(&transaction, at.as_millisecond(), &json, payload)?;
        }
        let (tip, bytes) = blocks.finish(&transaction)?;
        if let Some(summary) = summary {
            let json = serde_json::to_string(&Cached::of(summary)).expect("a summary has text keys");
            transaction.prepare_cached("INSERT OR REPLACE INTO summary VALUES (1, ?)")?.execute([json])?;
        } else {
            transaction.prepare_cached("DELETE FROM summary")?.execute([])?;
        }
        transaction.commit()?;
        (self.tip, self.blocks) = (tip, Some(blocks));
        self.checkpointer.note(bytes + REWRITTEN_BYTES);
        Ok(())
    }
}
