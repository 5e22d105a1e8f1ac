//! The flat table of results as a CSV and as a Parquet file.

use std::io::{self, Write};
use std::sync::Arc;

use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::results::graded_phases;
use super::results_table::{ColumnKind, ResultsTable};
use super::{Records, Written};
use crate::text;

/// A row group is held in memory until it is written.
const ROW_GROUP_BYTES: usize = 4 << 20;

/// Outside text for a cell. What a spreadsheet would run as a formula gets a leading apostrophe. One that splits the
/// file at another separator ignores its quoting, so a cell could also start after any such separator or line break.
fn inert(text: &str) -> String {
    let mut cell = String::from(if text.starts_with(['\t', '\n']) { "'" } else { "" });
    let (text, mut from) = (text::visible(text), 0);
    cell.reserve(text.len());
    let is_separator = |byte: u8| (byte == b';') | (byte == b'|') | (byte == b'\t') | (byte == b'\n');
    let ends = text::byte_positions(text.as_bytes(), is_separator).map(|at| at + 1).chain([text.len()]);
    for part in ends.map(|end| &text[std::mem::replace(&mut from, end)..end]) {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        cell.extend(start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']).then_some('\''));
        cell += part;
    }
    cell
}

pub(super) fn csv(run: &Records, out: &mut dyn Write) -> Written {
    let phases = graded_phases(run.state);
    let table = ResultsTable::of(run, &phases)?;
    // Without a byte-order mark, Excel reads the file in a legacy encoding.
    out.write_all("\u{feff}".as_bytes())?;
    let mut file = csv::Writer::from_writer(out);
    file.write_record(table.columns.iter().map(|(name, _)| inert(name))).map_err(io::Error::from)?;
    table.each_row(|row| {
        let cells = row.into_iter().zip(&table.columns);
        let cells = cells.map(|(cell, (_, kind))| if *kind == ColumnKind::Text { inert(&cell) } else { cell });
        Ok(file.write_record(cells).map_err(io::Error::from)?)
    })?;
    Ok(file.flush()?)
}

/// Text is exactly as it was recorded, and an empty cell is null.
pub(super) fn parquet(run: &Records, out: &mut dyn Write) -> Written {
    let phases = graded_phases(run.state);
    let table = ResultsTable::of(run, &phases)?;
    let properties =
        WriterProperties::builder().set_compression(Compression::SNAPPY).set_created_by("holdpoint".into());
    let writer = schema(&table.columns)
        .and_then(|schema| SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties.build())));
    let mut writer = writer.map_err(io::Error::other)?;
    let (mut rows, mut bytes) = (Vec::new(), 0);
    table.each_row(|row| {
        bytes += row.iter().map(|cell| cell.len() + size_of::<String>()).sum::<usize>();
        rows.push(row);
        if bytes >= ROW_GROUP_BYTES {
            write_group(&mut writer, std::mem::take(&mut rows)).map_err(io::Error::other)?;
            // The writer counts its own offsets, so what it has written can be passed on.
            writer.flush()?;
            out.write_all(&std::mem::take(writer.inner_mut()))?;
            bytes = 0;
        }
        Ok(())
    })?;
    let rest = write_group(&mut writer, rows).and_then(|()| writer.into_inner()).map_err(io::Error::other)?;
    Ok(out.write_all(&rest)?)
}

fn schema(columns: &[(String, ColumnKind)]) -> Result<Arc<Type>, ParquetError> {
    let field = |(name, kind): &(String, ColumnKind)| {
        let (physical, logical) = match kind {
            ColumnKind::Text => (PhysicalType::BYTE_ARRAY, Some(LogicalType::String)),
            ColumnKind::Whole => (PhysicalType::INT64, None),
            ColumnKind::Number => (PhysicalType::DOUBLE, None),
        };
        let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    };
    let fields = columns.iter().map(field).collect::<Result<_, _>>()?;
    Type::group_type_builder("results").with_fields(fields).build().map(Arc::new)
}

fn write_group(writer: &mut SerializedFileWriter<Vec<u8>>, mut rows: Vec<Vec<String>>) -> Result<(), ParquetError> {
    if rows.is_empty() {
        return Ok(());
    }
    let mut group = writer.next_row_group()?;
    for index in 0.. {
        let Some(mut column) = group.next_column()? else { break };
        let is_present: Vec<i16> = rows.iter().map(|row| i16::from(!row[index].is_empty())).collect();
        let cells = rows.iter_mut().map(|row| std::mem::take(&mut row[index])).filter(|cell| !cell.is_empty());
        let levels = Some(&is_present[..]);
        match column.untyped() {
            ColumnWriter::ByteArrayColumnWriter(typed) => typed.write_batch(
                &cells.map(|cell| ByteArray::from(cell.into_bytes())).collect::<Vec<_>>(),
                levels,
                None,
            ),
            ColumnWriter::Int64ColumnWriter(typed) => {
                typed.write_batch(&cells.flat_map(|cell| cell.parse()).collect::<Vec<i64>>(), levels, None)
            }
            ColumnWriter::DoubleColumnWriter(typed) => {
                typed.write_batch(&cells.flat_map(|cell| cell.parse()).collect::<Vec<f64>>(), levels, None)
            }
            _ => unreachable!("the schema has only these types"),
        }?;
        column.close()?;
    }
    group.close().map(drop)
}
