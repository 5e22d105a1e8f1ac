//! Reading a journal, also while another process appends to it.

use std::cell::RefCell;

use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row};

use super::schema::connect_to_read;
use super::version::Cached;
use super::{ChainHead, ItemEntry, JournalError, RunFolder, RunState, Summary};
use crate::digest::Digest;
use crate::stored::{Event, Seq};

pub struct Reader {
    connection: Connection,
    folder: RunFolder,
    /// The rows of the `Items` event that was read last, since items are mostly read in order.
    rows: RefCell<Option<(Seq, Vec<u8>)>>,
}

/// A row whose hash has been checked.
pub struct CheckedEvent<'a> {
    pub seq: Seq,
    pub at: Timestamp,
    pub event: Event,
    pub payload: &'a [u8],
    pub tip: ChainHead,
}

fn bytes<'a>(row: &'a Row<'_>, column: usize) -> Result<&'a [u8], JournalError> {
    row.get_ref(column)?.as_bytes().map_err(|error| JournalError::Damaged(error.to_string()))
}

fn parse(seq: Seq, json: &[u8]) -> Result<Event, JournalError> {
    let event = str::from_utf8(json).map_err(|error| error.to_string());
    let event = event.and_then(|json| serde_json::from_str(json).map_err(|error| error.to_string()));
    event.map_err(|error| JournalError::Damaged(format!("event {seq} cannot be read: {error}")))
}

/// Reads a row of `seq, at_ms, event`, which must be the one after `events` others.
fn decode(row: &Row<'_>, events: usize) -> Result<(Seq, Timestamp, Event), JournalError> {
    let seq = Seq::after(events);
    if row.get::<_, i64>(0)? != i64::from(seq.get()) {
        return Err(JournalError::Damaged(format!("event {seq} is missing")));
    }
    let at = Timestamp::from_millisecond(row.get(1)?).map_err(|error| JournalError::Damaged(error.to_string()))?;
    Ok((seq, at, parse(seq, bytes(row, 2)?)?))
}

impl Reader {
    pub fn open(folder: &RunFolder) -> Result<Self, JournalError> {
        let no_run = || JournalError::NoRun(folder.path().to_owned());
        if !folder.journal().is_file() {
            return Err(no_run());
        }
        let (connection, format) = connect_to_read(&folder.journal())?;
        connection.pragma_update(None, "query_only", true)?;
        let reader = Self { connection, folder: folder.clone(), rows: RefCell::default() };
        if format == 0 || reader.events()? == 0 { Err(no_run()) } else { Ok(reader) }
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    /// How many events there are now.
    pub fn events(&self) -> Result<usize, JournalError> {
        let mut last = self.connection.prepare_cached("SELECT coalesce(max(seq), 0) FROM events")?;
        Ok(last.query_row([], |row| row.get::<_, u32>(0))? as usize)
    }

    pub fn fold(&self) -> Result<RunState, JournalError> {
        self.fold_on(RunState::default())
    }

    /// Goes on from a state that was read earlier.
    pub fn fold_on(&self, mut state: RunState) -> Result<RunState, JournalError> {
        self.follow(&mut state, usize::MAX)?;
        if state.registrations.is_empty() {
            return Err(JournalError::NoRun(self.folder.path().to_owned()));
        }
        Ok(state)
    }

    /// Applies up to `limit` events that `state` has not seen, and says how many there were.
    pub fn follow(&self, state: &mut RunState, limit: usize) -> Result<usize, JournalError> {
        let before = state.events;
        let mut select = self
            .connection
            .prepare_cached("SELECT seq, at_ms, event FROM events WHERE seq > ? ORDER BY seq LIMIT ?")?;
        let mut rows = select.query([before as i64, i64::try_from(limit).unwrap_or(-1)])?;
        while let Some(row) = rows.next()? {
            let (_, at, event) = decode(row, state.events)?;
            state.apply(at, &event)?;
        }
        Ok(state.events - before)
    }

    /// Visits every row in order, checking the hash chain, and gives its head.
    pub fn walk<E: From<JournalError>>(
        &self,
        mut visit: impl FnMut(CheckedEvent<'_>) -> Result<(), E>,
    ) -> Result<ChainHead, E> {
        let sql = "SELECT seq, at_ms, event, hash, payload FROM events ORDER BY seq";
        let mut select = self.connection.prepare(sql).map_err(JournalError::from)?;
        let mut rows = select.query([]).map_err(JournalError::from)?;
        let mut tip = ChainHead::default();
        while let Some(row) = rows.next().map_err(JournalError::from)? {
            let (seq, at, event) = decode(row, tip.events)?;
            let payload = bytes(row, 4)?;
            tip = tip.extended(at.as_millisecond(), bytes(row, 2)?, payload);
            if bytes(row, 3)? != tip.hash.0 {
                return Err(JournalError::Damaged(format!("event {seq} does not match its hash")).into());
            }
            visit(CheckedEvent { seq, at, event, payload, tip })?;
        }
        Ok(tip)
    }

    /// The chain's head as it stood at `state`.
    pub fn tip(&self, state: &RunState) -> Result<ChainHead, JournalError> {
        self.tip_after(state.events)
    }

    pub fn head(&self) -> Result<ChainHead, JournalError> {
        self.tip_after(self.events()?)
    }

    /// Whether the chain once had this head.
    pub fn has(&self, head: ChainHead) -> Result<bool, JournalError> {
        Ok((1..=self.events()?).contains(&head.events) && self.tip_after(head.events)? == head)
    }

    /// The run's id.
    pub fn run(&self) -> Result<Digest, JournalError> {
        match self.event(Seq::after(0))? {
            Event::Created { run, .. } => Ok(run),
            _ => Err(JournalError::Damaged("event 1 is out of order".to_owned())),
        }
    }

    fn tip_after(&self, events: usize) -> Result<ChainHead, JournalError> {
        let last = Seq::after(events.saturating_sub(1));
        let hash = self.select("SELECT hash FROM events WHERE seq = ?", last, |row| Ok(bytes(row, 0)?.try_into()))?;
        let hash = hash.map_err(|_| JournalError::Damaged("a hash has the wrong length".to_owned()))?;
        Ok(ChainHead { events, hash: Digest(hash) })
    }

    pub fn event(&self, seq: Seq) -> Result<Event, JournalError> {
        self.select("SELECT event FROM events WHERE seq = ?", seq, |row| parse(seq, bytes(row, 0)?))
    }

    /// An event with its payload.
    pub fn record(&self, seq: Seq) -> Result<(Event, Vec<u8>), JournalError> {
        let read = |row: &Row| Ok((parse(seq, bytes(row, 0)?)?, bytes(row, 1)?.to_vec()));
        self.select("SELECT event, payload FROM events WHERE seq = ?", seq, read)
    }

    pub fn payload(&self, seq: Seq) -> Result<Vec<u8>, JournalError> {
        self.select("SELECT payload FROM events WHERE seq = ?", seq, |row| Ok(bytes(row, 0)?.to_vec()))
    }

    /// The payload of a `StepEnded`.
    pub fn text(&self, seq: Seq) -> Result<String, JournalError> {
        String::from_utf8(self.payload(seq)?)
            .map_err(|_| JournalError::Damaged(format!("event {seq} does not hold text")))
    }

    /// An item's row, as one line of JSON.
    pub fn row(&self, item: &ItemEntry) -> Result<Vec<u8>, JournalError> {
        let (seq, line) = item.row;
        let mut cached = self.rows.borrow_mut();
        let rows = match &mut *cached {
            Some((cached, rows)) if *cached == seq => rows,
            other => &mut other.insert((seq, self.payload(seq)?)).1,
        };
        let mut start = 0;
        let mut lines = memchr::memchr_iter(b'\n', rows).map(|end| &rows[std::mem::replace(&mut start, end + 1)..end]);
        lines.nth(line as usize).map(Vec::from).ok_or_else(|| JournalError::Damaged(format!("event {seq} lacks a row")))
    }

    /// The summary stored with the last commit, as it stands now.
    pub fn summary(&self) -> Result<Summary, JournalError> {
        let live = self.folder.is_in_use();
        let json: Option<String> =
            self.connection.query_row("SELECT json FROM summary", [], |row| row.get(0)).optional()?;
        // It is only a cache, so one that another version wrote is worked out again.
        let summary = match json.and_then(|json| Cached::read(&json)) {
            Some(summary) => summary,
            None => Summary::of(&self.fold()?, None),
        };
        Ok(if live { summary } else { summary.without_process() })
    }

    /// Keeps one read transaction open while `read` runs, which makes many small reads much faster.
    pub fn in_one_snapshot<T>(&self, read: impl FnOnce() -> T) -> T {
        let _snapshot = self.connection.unchecked_transaction();
        read()
    }

    fn select<T>(
        &self,
        sql: &str,
        seq: Seq,
        read: impl FnOnce(&Row) -> Result<T, JournalError>,
    ) -> Result<T, JournalError> {
        let mut select = self.connection.prepare_cached(sql)?;
        let mut rows = select.query([seq.get()])?;
        read(rows.next()?.ok_or_else(|| JournalError::Damaged(format!("event {seq} is missing")))?)
    }
}
