//! Blocks of compressed events. Each commit adds at least one.
//!
//! Consecutive blocks continue the same two deflate streams, so that small commits compress as well as large ones. The
//! blocks between two restarts of the streams are a segment, which is the least that can be read.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use rusqlite::{Connection, OptionalExtension, params};

use super::blobs::{BlobReader, BlobWriter, Encoding};
use super::deflate::{Deflater, Inflater};
use super::{LONGEST_PAYLOAD, column_bytes};
use crate::digest::Digest;
use crate::journal::{ChainHead, JournalError};

/// A longer segment would compress little better, and make each read of one event slower.
const FULL_SEGMENT: usize = 32 << 10;
/// A block is closed once its payloads add up to this, since they are all in memory while its hash is checked.
const FULL_BLOCK_PAYLOADS: usize = 1 << 20;

/// What precedes each event's JSON.
struct Header {
    at_ms: i64,
    encoding: Encoding,
    json_length: u32,
    stored_length: u32,
}

impl Header {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.at_ms.to_be_bytes());
        out.extend_from_slice(&[self.encoding.levels, self.encoding.is_quoted.into()]);
        out.extend_from_slice(&self.json_length.to_be_bytes());
        out.extend_from_slice(&self.stored_length.to_be_bytes());
    }

    /// Also gives the bytes that follow it.
    fn read(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (at_ms, rest) = bytes.split_first_chunk()?;
        let (&[levels, quoted], rest) = rest.split_first_chunk()?;
        let (json_length, rest) = rest.split_first_chunk()?;
        let (stored_length, rest) = rest.split_first_chunk()?;
        let header = Self {
            at_ms: i64::from_be_bytes(*at_ms),
            encoding: Encoding { levels, is_quoted: quoted != 0 },
            json_length: u32::from_be_bytes(*json_length),
            stored_length: u32::from_be_bytes(*stored_length),
        };
        Some((header, rest))
    }
}

/// Appends events. It must be dropped if a transaction that it wrote in is rolled back.
pub struct BlockWriter {
    head: ChainHead,
    /// The first event of the open segment, and how many bytes its closed blocks hold.
    restart: usize,
    segment_bytes: usize,
    /// The open block, and the original length of its payloads.
    events: Vec<u8>,
    payloads: Vec<u8>,
    payload_bytes: usize,
    event_stream: Deflater,
    payload_stream: Deflater,
    blobs: BlobWriter,
    written: usize,
}

impl BlockWriter {
    pub fn after(connection: &Connection, head: ChainHead) -> rusqlite::Result<Self> {
        Ok(Self {
            head,
            restart: head.events + 1,
            segment_bytes: 0,
            events: Vec::new(),
            payloads: Vec::new(),
            payload_bytes: 0,
            event_stream: Deflater::default(),
            payload_stream: Deflater::default(),
            blobs: BlobWriter::new(connection)?,
            written: 0,
        })
    }

    pub fn push(
        &mut self,
        connection: &Connection,
        at_ms: i64,
        json: &[u8],
        payload: &[u8],
    ) -> Result<(), JournalError> {
        if json.len() > LONGEST_PAYLOAD / 2 {
            return Err(JournalError::TooLarge { bytes: json.len() });
        }
        let (encoding, stored) = self.blobs.encode(connection, payload)?;
        self.head = self.head.extended(at_ms, json, payload);
        Header { at_ms, encoding, json_length: json.len() as u32, stored_length: stored.len() as u32 }
            .write(&mut self.events);
        self.events.extend_from_slice(json);
        self.payloads.extend_from_slice(&stored);
        self.payload_bytes += payload.len();
        let segment_bytes = self.segment_bytes + self.events.len() + self.payloads.len();
        if segment_bytes >= FULL_SEGMENT || self.payload_bytes >= FULL_BLOCK_PAYLOADS {
            self.close_block(connection)?;
        }
        Ok(())
    }

    /// Inserts what is left. Gives the new head, and how many bytes were inserted since the last call.
    pub fn finish(&mut self, connection: &Connection) -> rusqlite::Result<(ChainHead, usize)> {
        self.close_block(connection)?;
        Ok((self.head, std::mem::take(&mut self.written) + std::mem::take(&mut self.blobs.written)))
    }

    fn close_block(&mut self, connection: &Connection) -> rusqlite::Result<()> {
        if self.events.is_empty() {
            return Ok(());
        }
        let (events, payloads) = (self.event_stream.part(&self.events), self.payload_stream.part(&self.payloads));
        let row = params![self.head.events as i64, self.restart as i64, self.head.hash.0, events, payloads];
        connection.prepare_cached("INSERT INTO blocks VALUES (?, ?, ?, ?, ?)")?.execute(row)?;
        self.written += events.len() + payloads.len();
        self.segment_bytes += self.events.len() + self.payloads.len();
        self.events.clear();
        self.events.shrink_to(2 * FULL_SEGMENT);
        self.payloads.clear();
        self.payload_bytes = 0;
        if self.segment_bytes >= FULL_SEGMENT {
            self.event_stream.restart();
            self.payload_stream.restart();
            (self.restart, self.segment_bytes) = (self.head.events + 1, 0);
        }
        Ok(())
    }
}

struct Entry {
    at_ms: i64,
    encoding: Encoding,
    json: Range<usize>,
    stored: Range<usize>,
}

/// The events of one segment, as far as it had been written when it was read. Events are numbered from 1.
pub struct Segment {
    first: usize,
    events: Vec<u8>,
    entries: Vec<Entry>,
    /// The head after each block.
    heads: Vec<ChainHead>,
    /// Inflated when first needed, which for the fold is never.
    payloads: OnceLock<Vec<u8>>,
}

impl Segment {
    /// The segment that holds an event. `None` if the journal ends before it.
    pub fn holding(connection: &Connection, seq: usize) -> Result<Option<Self>, JournalError> {
        let mut select =
            connection.prepare_cached("SELECT restart FROM blocks WHERE last >= ? ORDER BY last LIMIT 1")?;
        let Some(first) = select.query_row([seq as i64], |row| row.get::<_, u32>(0)).optional()? else {
            return Ok(None);
        };
        let (events, entries, heads, payloads) = Default::default();
        let mut segment = Self { first: first as usize, events, entries, heads, payloads };
        let mut select = connection
            .prepare_cached("SELECT last, restart, hash, events FROM blocks WHERE last >= ? ORDER BY last")?;
        let (mut rows, mut inflater) = (select.query([first])?, Inflater::default());
        while let Some(row) = rows.next()?
            && row.get::<_, i64>(1)? == i64::from(first)
        {
            let head = ChainHead { events: row.get::<_, u32>(0)? as usize, hash: Digest(row.get(2)?) };
            let next = segment.seqs().end;
            let added = segment.add_block(&mut inflater, column_bytes(row, 3)?);
            if added.is_none() || segment.seqs().end != head.events + 1 {
                return Err(JournalError::Damaged(format!("event {next} is missing, or its block cannot be read")));
            }
            segment.heads.push(head);
        }
        if !segment.seqs().contains(&seq) {
            return Err(JournalError::Damaged(format!("event {seq} is missing")));
        }
        segment.events.shrink_to_fit();
        Ok(Some(segment))
    }

    fn add_block(&mut self, inflater: &mut Inflater, compressed: &[u8]) -> Option<()> {
        let start = self.events.len();
        inflater.part(compressed, &mut self.events, LONGEST_PAYLOAD)?;
        let mut rest = &self.events[start..];
        while !rest.is_empty() {
            let (Header { at_ms, encoding, json_length, stored_length }, after_header) = Header::read(rest)?;
            rest = after_header.get(json_length as usize..)?;
            let json = self.events.len() - after_header.len()..self.events.len() - rest.len();
            let stored = self.stored_length();
            // No segment that the writer makes comes near this.
            let end = stored.checked_add(stored_length as usize).filter(|end| *end <= LONGEST_PAYLOAD)?;
            self.entries.push(Entry { at_ms, encoding, json, stored: stored..end });
        }
        Some(())
    }

    fn stored_length(&self) -> usize {
        self.entries.last().map_or(0, |entry| entry.stored.end)
    }

    pub fn seqs(&self) -> Range<usize> {
        self.first..self.first + self.entries.len()
    }

    /// The memory that it takes once its payloads are inflated.
    pub fn bytes(&self) -> usize {
        self.events.len() + self.stored_length() + size_of_val(&*self.entries) + size_of_val(&*self.heads)
    }

    /// The events of the block that holds one of this segment's events, and the head after them.
    pub fn block_of(&self, seq: usize) -> (Range<usize>, ChainHead) {
        let index = self.heads.partition_point(|head| head.events < seq);
        let first = index.checked_sub(1).map_or(self.first, |before| self.heads[before].events + 1);
        (first..self.heads[index].events + 1, self.heads[index])
    }

    /// The time and JSON of one of this segment's events.
    pub fn event(&self, seq: usize) -> (i64, &[u8]) {
        let entry = &self.entries[seq - self.first];
        (entry.at_ms, &self.events[entry.json.clone()])
    }

    /// The payload of one of this segment's events.
    pub fn payload(
        &self,
        connection: &Connection,
        blobs: &mut BlobReader,
        seq: usize,
    ) -> Result<Cow<'_, [u8]>, JournalError> {
        let payloads = match self.payloads.get() {
            Some(payloads) => payloads,
            None => {
                let payloads = self.read_payloads(connection)?;
                self.payloads.get_or_init(|| payloads)
            }
        };
        let entry = &self.entries[seq - self.first];
        blobs.decode(connection, entry.encoding, &payloads[entry.stored.clone()])
    }

    fn read_payloads(&self, connection: &Connection) -> Result<Vec<u8>, JournalError> {
        let (first, last, length) = (self.first, self.seqs().end - 1, self.stored_length());
        let damaged = || JournalError::Damaged(format!("the payloads of events {first} to {last} cannot be read"));
        let mut select =
            connection.prepare_cached("SELECT payloads FROM blocks WHERE last BETWEEN ? AND ? ORDER BY last")?;
        let mut rows = select.query([first as i64, last as i64])?;
        let (mut payloads, mut inflater) = (Vec::with_capacity(length.min(2 * FULL_SEGMENT) + 1), Inflater::default());
        while let Some(row) = rows.next()? {
            inflater.part(column_bytes(row, 0)?, &mut payloads, length).ok_or_else(damaged)?;
        }
        if payloads.len() == length { Ok(payloads) } else { Err(damaged()) }
    }
}
