//! Appending to the journal, one durable transaction for each group of events.

use rusqlite::{Connection, OptionalExtension, params};

use super::checkpoint::Checkpointer;
use super::schema::{connect_to_write, migrate};
use super::version::Cached;
use super::{ChainHead, JournalError, RunFolder, RunLock, Summary};
use crate::digest::Digest;
use crate::stored::PendingEvent;

pub struct Writer {
    /// Dropped first, since the last connection to close tidies the log away.
    checkpointer: Checkpointer,
    connection: Connection,
    tip: ChainHead,
    /// Dropped last, so that the journal is closed before another process can take it.
    lock: RunLock,
}

impl Writer {
    /// Opens the folder's journal, creating it if there is none.
    pub fn open(folder: &RunFolder, lock: RunLock) -> Result<Self, JournalError> {
        let (connection, format) = connect_to_write(&folder.journal(), true)?;
        migrate(&connection, format)?;
        let tip = connection
            .query_row("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1", [], |row| {
                Ok(ChainHead { events: row.get::<_, u32>(0)? as usize, hash: Digest(row.get(1)?) })
            })
            .optional()?;
        Ok(Self { checkpointer: Checkpointer::of(folder.journal()), connection, tip: tip.unwrap_or_default(), lock })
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
        let transaction = self.connection.transaction()?;
        let mut insert = transaction.prepare_cached("INSERT INTO events VALUES (?, ?, ?, ?, ?)")?;
        let (mut tip, mut json, mut bytes) = (self.tip, Vec::new(), 0);
        for PendingEvent { at, event, payload } in records {
            json.clear();
            serde_json::to_writer(&mut json, event).expect("events have text keys");
            tip = tip.extended(at.as_millisecond(), &json, payload);
            bytes += json.len() + payload.len();
            let json = str::from_utf8(&json).expect("JSON is text");
            insert.execute(params![tip.events as i64, at.as_millisecond(), json, tip.hash.0, &payload[..]])?;
        }
        drop(insert);
        if let Some(summary) = summary {
            let json = serde_json::to_string(&Cached::of(summary)).expect("a summary has text keys");
            transaction.prepare_cached("INSERT OR REPLACE INTO summary VALUES (1, ?)")?.execute([json])?;
        }
        transaction.commit()?;
        self.tip = tip;
        self.checkpointer.note(bytes);
        Ok(())
    }
}
