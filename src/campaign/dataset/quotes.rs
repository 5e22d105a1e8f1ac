//! Quotation marks in a table, made regular before its parser, which would drop stray ones or join rows at them.

use std::io::{self, Read};

use super::error::{FileError, MAX_ROW_MB};
use super::source::line_ends;

const CHUNK_BYTES: usize = 1 << 16;

pub struct RegularQuotes<R> {
    text: R,
    delimiter: u8,
    input: Vec<u8>,
    /// How much of `input` has been passed on.
    done: usize,
    at_cell_start: bool,
    line: u64,
    output: io::Cursor<Vec<u8>>,
}

impl<R: Read> RegularQuotes<R> {
    /// The text must end with a line break.
    pub fn new(text: R, delimiter: u8) -> Self {
        Self { text, delimiter, input: Vec::new(), done: 0, at_cell_start: true, line: 1, output: Default::default() }
    }

    /// The offset from `done` of the first byte at or after `from` that is wanted, reading as far as a row can go.
    fn find(&mut self, mut from: usize, is_wanted: impl Fn(u8) -> bool) -> io::Result<Option<usize>> {
        loop {
            let pending = &self.input[self.done..];
            if let Some(found) = pending[from..].iter().position(|byte| is_wanted(*byte)) {
                return Ok(Some(from + found));
            }
            from = pending.len();
            if from > MAX_ROW_MB << 20 || !self.read_more()? {
                return Ok(None);
            }
        }
    }

    fn read_more(&mut self) -> io::Result<bool> {
        self.input.drain(..std::mem::take(&mut self.done));
        Ok(self.text.by_ref().take(CHUNK_BYTES as u64).read_to_end(&mut self.input)? > 0)
    }

    fn ends_cell(&self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n'
    }

    /// Passes on `length` bytes, and skips `skipped` more.
    fn pass(&mut self, length: usize, skipped: usize) {
        let passed = &self.input[self.done..][..length];
        self.at_cell_start = passed.last().is_some_and(|last| self.ends_cell(*last));
        self.line += line_ends(passed);
        self.output.get_mut().extend_from_slice(passed);
        self.done += length + skipped;
    }

    /// Passes on the cell that opens with the quotation mark at `done`.
    fn quoted_cell(&mut self) -> io::Result<()> {
        let (mut from, is_tsv) = (1, self.delimiter == b'\t');
        let stray = loop {
            let Some(closing) = self.find(from, |byte| byte == b'"')? else { break "never closes" };
            let delimiter = self.delimiter;
            let is_padding = |byte| byte == b' ' && !is_tsv && byte != delimiter;
            let Some(next) = self.find(closing + 1, |byte| !is_padding(byte))? else { break "never closes" };
            match self.input[self.done + next] {
                b'"' if next == closing + 1 => from = next + 1,
                byte if self.ends_cell(byte) => {
                    self.pass(closing + 1, next - closing - 1);
                    return Ok(());
                }
                _ => break "closes before its cell ends",
            }
        };
        let end = if is_tsv { self.find(0, |byte| byte == b'\t' || byte == b'\n')? } else { None };
        let Some(end) = end else {
            let remedy = "put quotation marks around the whole cell, and double those inside it";
            let error = FileError::new(format!("a quotation mark opens here and {stray}"), remedy);
            return Err(io::Error::other(error.at(self.line)));
        };
        // Most programs write a TSV without quoting, so there a mark that does not enclose its cell is text.
        let doubled = self.input[self.done..][..end]
            .iter()
            .flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == b'"')));
        self.output.get_mut().extend([b'"'].into_iter().chain(doubled).chain([b'"']));
        (self.done, self.at_cell_start) = (self.done + end, false);
        Ok(())
    }
}

impl<R: Read> Read for RegularQuotes<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.output.position() == self.output.get_ref().len() as u64 {
            self.output.get_mut().clear();
            self.output.set_position(0);
            while self.output.get_ref().len() < CHUNK_BYTES && (self.done < self.input.len() || self.read_more()?) {
                let pending = &self.input[self.done..];
                if self.at_cell_start && pending[0] == b'"' {
                    self.quoted_cell()?;
                } else {
                    self.pass(memchr::memchr(b'"', &pending[1..]).map_or(pending.len(), |at| at + 1), 0);
                }
            }
        }
        self.output.read(buffer)
    }
}
