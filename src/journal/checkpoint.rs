//! Copying the write-ahead log into the journal on a thread of its own, so that no commit waits for that.

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use super::schema::connect_to_write;

const EVERY_BYTES: usize = 1200 << 10;

/// The writer's own checkpoints still bound the log, and do the work if this fails. They find little left to copy.
pub(super) struct Checkpointer {
    journal: PathBuf,
    written: usize,
    /// Started when first needed, which in a small run is never.
    thread: Option<(SyncSender<()>, JoinHandle<()>)>,
}

impl Checkpointer {
    pub fn of(journal: PathBuf) -> Self {
        Self { journal, written: 0, thread: None }
    }

    pub fn note(&mut self, bytes: usize) {
        self.written += bytes;
        if self.written < EVERY_BYTES {
            return;
        }
        self.written = 0;
        let (nudge, _) = self.thread.get_or_insert_with(|| {
            let ((nudge, nudges), journal) = (sync_channel(1), self.journal.clone());
            let copy = move || {
                let Ok((connection, _)) = connect_to_write(&journal, false) else { return };
                for () in nudges {
                    // SQLite syncs the journal only after a pass that no commit overtook, and the second is short.
                    let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE); PRAGMA wal_checkpoint(PASSIVE)");
                }
            };
            (nudge, thread::spawn(copy))
        });
        let _ = nudge.try_send(());
    }
}

impl Drop for Checkpointer {
    fn drop(&mut self) {
        if let Some((nudge, thread)) = self.thread.take() {
            drop(nudge);
            let _ = thread.join();
        }
    }
}
