//! Where the record is, and how its database is read and written.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use rusqlite::{Connection, Params, Transaction, TransactionBehavior, params};
use serde::de::DeserializeOwned;

use super::entry::{RunEntry, RunProgress};
use crate::digest::Digest;
use crate::journal::{JournalError, is_locked};
use crate::money::Usd;
use crate::stored::CampaignId;

const FORMAT: u32 = 1;
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS runs (
        run TEXT PRIMARY KEY,
        campaign TEXT NOT NULL,
        -- Null unless the run may yet take something from that pool.
        reserving TEXT,
        entry TEXT NOT NULL
    ) STRICT;
    CREATE INDEX IF NOT EXISTS runs_by_campaign ON runs (campaign);
    CREATE INDEX IF NOT EXISTS runs_by_pool ON runs (reserving) WHERE reserving IS NOT NULL;
    CREATE TABLE IF NOT EXISTS days (
        -- Empty for runs that name no pool.
        pool TEXT NOT NULL,
        day TEXT NOT NULL,
        nano_usd INTEGER NOT NULL,
        PRIMARY KEY (pool, day)
    ) STRICT, WITHOUT ROWID;
";

#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error("a newer holdpoint wrote it")]
    TooNew,
    #[error("this process could not open it when the run started")]
    NotKept,
}

/// The environment variable that moves [`state_folder`].
pub const STATE_VARIABLE: &str = if cfg!(windows) { "APPDATA" } else { "XDG_STATE_HOME" };

/// The folder of everything that holdpoint remembers for this user.
pub fn state_folder() -> io::Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().map_err(io::Error::other)?;
    Ok(folders.state_dir().unwrap_or_else(|| folders.data_dir()).join("holdpoint"))
}

pub struct UserRecord {
    pub(super) connection: Connection,
    folder: PathBuf,
}

impl UserRecord {
    /// Creates the record if there is none. One that is read-only can still be read.
    pub fn open(state_folder: &Path) -> Result<Self, RecordError> {
        let folder = state_folder.join("record");
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&folder)?;
        let record = Self { connection: Connection::open(folder.join("runs.sqlite"))?, folder };
        record.connection.busy_timeout(Duration::from_secs(20))?;
        // A rollback journal, since a write-ahead log does not work in a home folder on a network drive.
        record.connection.execute_batch("PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = NORMAL")?;
        match record.connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            0 => {
                let transaction = record.lock()?;
                transaction.execute_batch(&format!("{TABLES} PRAGMA user_version = {FORMAT};"))?;
                transaction.commit()?;
            }
            FORMAT => {}
            _ => return Err(RecordError::TooNew),
        }
        Ok(record)
    }

    /// `None` if the user has no record, in which case none is made.
    pub fn existing(state_folder: &Path) -> Result<Option<Self>, RecordError> {
        state_folder.join("record").is_dir().then(|| Self::open(state_folder)).transpose()
    }

    pub fn run(&self, run: Digest) -> Result<Option<RunEntry>, RecordError> {
        Ok(self.row(run)?.map(|entry| self.refreshed(entry)))
    }

    /// The oldest first.
    pub fn runs_of(&self, campaign: &CampaignId) -> Result<Vec<RunEntry>, RecordError> {
        Ok(self.rows("campaign = ?", [&**campaign])?.into_iter().map(|entry| self.refreshed(entry)).collect())
    }

    /// Whether a process has the run, in whichever folder.
    pub fn is_live(&self, run: Digest) -> bool {
        is_locked(&self.progress_file(run))
    }

    /// Notes that a run was found in another folder.
    pub fn relocate(&self, run: Digest, folder: &Path) -> Result<(), RecordError> {
        let sql = "UPDATE runs SET entry = json_set(entry, '$.folder', ?) WHERE run = ?";
        self.connection.execute(sql, params![folder.to_string_lossy(), run.to_string()])?;
        Ok(())
    }

    pub(super) fn progress_file(&self, run: Digest) -> PathBuf {
        self.folder.join(run.short(32))
    }

    /// Brings a row up to the run's own file, which is ahead of it while a process has the run and after a kill.
    pub(super) fn refreshed(&self, entry: RunEntry) -> RunEntry {
        match File::open(self.progress_file(entry.run)) {
            Ok(file) => with_progress_in(&file, entry),
            Err(_) => entry,
        }
    }

    /// What a run may take from its pool beyond the spend in its row. A killed run will not use the rest of its slice,
    /// and its own file has every call that left, unless the system has restarted and so may have lost that write.
    pub(super) fn outstanding(&self, row: &RunEntry) -> Usd {
        let was_killed =
            row.ceiling > Usd::ZERO && row.boot.is_some() && row.boot == boot_id() && !self.is_live(row.run);
        let last = was_killed.then(|| progress_in(&File::open(self.progress_file(row.run)).ok()?)).flatten();
        match last.filter(|last| last.version >= row.progress.version) {
            Some(last) => last.standing.committed().usd - row.standing().spent.usd,
            None => row.outstanding(),
        }
    }

    pub(super) fn row(&self, run: Digest) -> Result<Option<RunEntry>, RecordError> {
        Ok(self.rows("run = ?", [run.to_string()])?.pop())
    }

    pub(super) fn rows(&self, condition: &str, values: impl Params) -> Result<Vec<RunEntry>, RecordError> {
        let sql = format!("SELECT entry FROM runs WHERE {condition} ORDER BY rowid");
        let mut select = self.connection.prepare_cached(&sql)?;
        select.query_map(values, |row| row.get::<_, String>(0))?.map(|json| parse(&json?)).collect()
    }

    /// Starts a transaction that keeps every other writer out.
    pub(super) fn lock(&self) -> rusqlite::Result<Transaction<'_>> {
        Transaction::new_unchecked(&self.connection, TransactionBehavior::Immediate)
    }

    /// Writes a run's row, and adds what it has spent since the last to its day. Call it under [`UserRecord::lock`].
    pub(super) fn put(&self, entry: &RunEntry) -> Result<(), RecordError> {
        let before = self.row(entry.run)?;
        if before.as_ref() == Some(entry) {
            return Ok(());
        }
        let pool = entry.pool.as_ref().map(|pool| &*pool.name);
        let more = entry.standing().spent.usd - before.map_or(Usd::ZERO, |before| before.standing().spent.usd);
        if more > Usd::ZERO {
            let sql = "INSERT INTO days VALUES (?1, ?2, ?3)
                       ON CONFLICT DO UPDATE SET nano_usd = nano_usd + min(?3, ?4 - nano_usd)";
            let nanos = i64::try_from(more.nanos()).unwrap_or(i64::MAX);
            self.connection
                .execute(sql, params![pool.unwrap_or_default(), entry.day().to_string(), nanos, i64::MAX])?;
        }
        let json = serde_json::to_string(entry).map_err(io::Error::from)?;
        self.connection.execute(
            "INSERT INTO runs VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET campaign = ?2, reserving = ?3, entry = ?4",
            params![entry.run.to_string(), &*entry.campaign, pool.filter(|_| entry.outstanding() > Usd::ZERO), json],
        )?;
        Ok(())
    }
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, RecordError> {
    serde_json::from_str(json).map_err(|error| RecordError::Damaged(error.to_string()))
}

/// Differs after each restart of the system. Only Linux has it.
pub(super) fn boot_id() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

fn progress_in(file: &File) -> Option<RunProgress> {
    parse(&BufReader::new(file).lines().next()?.ok()?).ok()
}

/// A power cut can leave the file old or torn, and the row then stands.
pub(super) fn with_progress_in(file: &File, entry: RunEntry) -> RunEntry {
    match progress_in(file) {
        Some(progress) if progress.version > entry.progress.version => RunEntry { progress, ..entry },
        _ => entry,
    }
}
