//! A file as a stream of text.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::Encoding;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::compression::Compression;
use super::error::{FileError, MAX_ROW_MB};
use crate::stored::Dataset;

/// A file as UTF-8 in which every line ends with `\n`.
pub struct TextStream<R = Box<dyn Read>> {
    decoded: DecodeReaderBytes<R, Vec<u8>>,
    after_return: bool,
}

impl TextStream {
    pub fn open(path: &Path, compression: Option<Compression>, dataset: &Dataset) -> Result<Self, FileError> {
        let named = dataset.encoding.as_deref().map(|label| {
            let known = Encoding::for_label_no_replacement(label.as_bytes());
            known.ok_or_else(|| {
                FileError::new(
                    format!("`{label}` is not an encoding"),
                    "use a name such as `windows-1252` or `shift_jis`",
                )
            })
        });
        let file = File::open(path)?;
        let bytes = match compression {
            Some(compression) => compression.unpack(file)?,
            None => Box::new(file),
        };
        Ok(Self::new(bytes, named.transpose()?))
    }
}

impl<R: Read> TextStream<R> {
    pub fn new(bytes: R, encoding: Option<&'static Encoding>) -> Self {
        // UTF-8 passes through undecoded, so that a bad byte is refused rather than replaced.
        let encoding = encoding.filter(|encoding| *encoding != encoding_rs::UTF_8);
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(encoding.is_none());
        Self { decoded: decoder.build(bytes), after_return: false }
    }
}

impl<R: Read> Read for TextStream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.decoded.read(buffer)?;
            if read == 0 || !(self.after_return || buffer[..read].contains(&b'\r')) {
                return Ok(read);
            }
            let mut kept = 0;
            for index in 0..read {
                let byte = buffer[index];
                if !(self.after_return && byte == b'\n') {
                    buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                    kept += 1;
                }
                self.after_return = byte == b'\r';
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}

/// Follows a parser that owns its reader, and stops it in a row that is too large.
#[derive(Default)]
pub struct RowLimit {
    row_bytes: Cell<usize>,
    line_ends: Cell<u64>,
}

pub struct LimitedReader<'a, R>(R, &'a RowLimit);

impl RowLimit {
    pub fn watch<R>(&self, reader: R) -> LimitedReader<'_, R> {
        LimitedReader(reader, self)
    }

    pub fn start_row(&self) {
        self.row_bytes.set(0);
    }

    /// The line of the last byte read.
    pub fn line(&self) -> u64 {
        self.line_ends.get() + 1
    }
}

impl<R: Read> Read for LimitedReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self(reader, gauge) = self;
        if gauge.row_bytes.get() > MAX_ROW_MB << 20 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let read = reader.read(buffer)?;
        gauge.row_bytes.update(|bytes| bytes + read);
        gauge.line_ends.update(|ends| ends + line_ends(&buffer[..read]));
        Ok(read)
    }
}

pub fn line_ends(bytes: &[u8]) -> u64 {
    bytes.iter().filter(|byte| **byte == b'\n').count() as u64
}
