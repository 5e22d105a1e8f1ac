//! CSV and TSV.

use std::io::{Cursor, Read};

use super::error::{FileError, MAX_COLUMNS, RowSink};
use super::quotes::RegularQuotes;
use super::source::{RowLimit, TextStream, line_ends};
use super::table::{self, OPENING_BYTES, OPENING_ROWS, TableRow};
use crate::stored::Dataset;

fn parser<R: Read>(reader: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(reader)
}

/// `usual` is the separator that the file's extension suggests.
pub fn read(mut text: TextStream, dataset: &Dataset, usual: u8, sink: RowSink) -> Result<(), FileError> {
    let mut opening = Vec::new();
    text.by_ref().take(OPENING_BYTES as u64).read_to_end(&mut opening)?;
    // Excel's own way of naming the separator.
    let hinted = match opening[..] {
        [b's', b'e', b'p', b'=', delimiter, b'\n', ..] => opening.drain(..5).next_back().map(|_| delimiter),
        _ => None,
    };
    let declared = dataset.delimiter.and_then(|delimiter| u8::try_from(delimiter).ok());
    let delimiter = declared.or(hinted).unwrap_or_else(|| likeliest_delimiter(&opening, usual));

    let gauge = RowLimit::default();
    // With a line end after every row, a row's line follows from where it ends.
    let text = Cursor::new(opening).chain(text).chain(&b"\n"[..]);
    let text = RegularQuotes::new(text, delimiter);
    let mut parser = parser(gauge.watch(text), delimiter);
    let mut raw = csv::ByteRecord::new();
    let mut next = || {
        gauge.start_row();
        let start = parser.position().line();
        let more = parser.read_byte_record(&mut raw).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => FileError::from(error).at(start),
            other => FileError::new(format!("the row cannot be read: {other:?}"), "save the file again").at(start),
        })?;
        if !more {
            return Ok(None);
        }
        let line = parser.position().line() - line_ends(raw.as_slice()) - 1;
        if raw.len() > MAX_COLUMNS {
            return Err(FileError::too_many_columns().at(line));
        }
        let cells = raw.iter().map(|cell| str::from_utf8(cell).map(str::to_owned)).collect::<Result<_, _>>();
        Ok(Some(TableRow { line, cells: cells.map_err(|_| FileError::not_utf8().at(line))? }))
    };
    table::read(std::iter::from_fn(|| next().transpose()).fuse(), dataset, sink)
}

/// The separator that cuts the most rows into the same number of cells.
fn likeliest_delimiter(opening: &[u8], usual: u8) -> u8 {
    let fit = |delimiter| {
        let records = parser(opening, delimiter).into_byte_records().flatten();
        let widths: Vec<_> = records.take(OPENING_ROWS).map(|record| record.len()).collect();
        let (width, rows) = table::usual_width(widths.iter().copied())?;
        let is_regular = rows * 2 > widths.len() || (rows > 1 && widths.last() == Some(&width) && widths.len() < 10);
        (is_regular || delimiter == usual).then_some((rows, width, delimiter == usual, delimiter))
    };
    [b',', b';', b'\t'].into_iter().filter_map(fit).max().map_or(usual, |(.., delimiter)| delimiter)
}
