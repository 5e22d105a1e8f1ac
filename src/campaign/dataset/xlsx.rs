//! Excel workbooks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use super::error::{FileError, MAX_COLUMNS, MAX_ROW_MB, RowSink};
use super::table::{self, TableRow};
use crate::stored::Dataset;
use crate::text::same_name;

/// Sheets are read as a stream. The other parts, the text of all cells among them, are held in memory.
const MAX_SHEET_MB: u64 = 1024;
const MAX_PART_MB: u64 = 256;

/// Cells that are enough to tell a table from a page of notes.
const GLANCE: usize = 1000;

type Workbook = Xlsx<BufReader<File>>;

impl From<XlsxError> for FileError {
    fn from(error: XlsxError) -> Self {
        Self::new(format!("the workbook cannot be read: {error}"), "save it again as .xlsx or CSV, with no password")
    }
}

pub fn read(path: &Path, dataset: &Dataset, sink: RowSink) -> Result<(), FileError> {
    let file = File::open(path)?;
    check_unpacked_size(&file)?;
    let mut workbook = Workbook::new(BufReader::new(file))?;
    let Some(sheet) = choose_sheet(&mut workbook, dataset.sheet.as_deref())? else { return Ok(()) };
    let mut merged = Merged::new(&workbook.merge_cells_by_sheet_name(&sheet)?);
    let mut reader = workbook.worksheet_cells_reader(&sheet)?;
    let formats = reader.styles().iter().map(|style| style.number_format.as_ref().map(|f| f.format_code.clone()));
    let formats: Vec<String> = formats.map(Option::unwrap_or_default).collect();
    let mut cells = std::iter::from_fn(|| reader.next_cell_with_style_id().transpose()).fuse();
    let (mut current, mut row_bytes) = (None::<TableRow>, 0);
    let mut next = || {
        while let Some((cell, style)) = cells.next().transpose()? {
            let (row, column) = cell.get_position();
            let text = cell_text(cell.get_value(), formats.get(style).map_or("", String::as_str));
            let line = u64::from(row) + 1;
            if text.is_empty() {
                continue;
            }
            let finished = current.take_if(|record| record.line != line);
            row_bytes = text.len() + if finished.is_some() { 0 } else { row_bytes };
            if row_bytes > MAX_ROW_MB << 20 {
                return Err(FileError::from(io::Error::from(io::ErrorKind::FileTooLarge)).at(line));
            }
            if column as usize >= MAX_COLUMNS {
                return Err(FileError::too_many_columns().at(line));
            }
            // A sheet stores no empty cells, so a row that fills only its first is not a broken line.
            let record = current.get_or_insert_with(|| merged.fill(TableRow { line, cells: vec![String::new(); 2] }));
            merged.note((row, column), &text);
            put(record, column, text);
            if finished.is_some() {
                return Ok(finished);
            }
        }
        Ok(current.take())
    };
    table::read(std::iter::from_fn(|| next().transpose()), dataset, sink)
}

fn put(record: &mut TableRow, column: u32, text: String) {
    let column = column as usize;
    record.cells.resize(record.cells.len().max(column + 1), String::new());
    record.cells[column] = text;
}

fn check_unpacked_size(file: &File) -> Result<(), FileError> {
    let mut archive = zip::ZipArchive::new(BufReader::new(file)).map_err(XlsxError::Zip)?;
    for index in 0..archive.len() {
        let part = archive.by_index_raw(index).map_err(XlsxError::Zip)?;
        let limit = if part.name_raw().starts_with(b"xl/worksheets/") { MAX_SHEET_MB } else { MAX_PART_MB };
        if part.size() > limit << 20 {
            return Err(FileError::new(
                format!("a part of the workbook unpacks to more than {limit} MB"),
                "save it as CSV",
            ));
        }
    }
    Ok(())
}

/// Cells merged down a column, as a category often is: their one value belongs to each row that they span.
struct Merged {
    /// The last line, by the position of the first cell.
    spans: HashMap<(u32, u32), u64>,
    /// Column, last line and value.
    open: Vec<(u32, u64, String)>,
}

impl Merged {
    fn new(regions: &[Dimensions]) -> Self {
        Self {
            spans: regions.iter().map(|region| (region.start, u64::from(region.end.0) + 1)).collect(),
            open: Vec::new(),
        }
    }

    fn note(&mut self, position: (u32, u32), text: &str) {
        self.open.extend(self.spans.get(&position).map(|last_line| (position.1, *last_line, text.to_owned())));
    }

    fn fill(&mut self, mut record: TableRow) -> TableRow {
        self.open.retain(|(_, last_line, _)| record.line <= *last_line);
        self.open.iter().for_each(|(column, _, text)| put(&mut record, *column, text.clone()));
        record
    }
}

/// The sheet that is named, else the only visible one that holds a table, or failing that anything.
fn choose_sheet(workbook: &mut Workbook, wanted: Option<&str>) -> Result<Option<String>, FileError> {
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let choose_from = |names: &[String]| format!("set the dataset's `sheet` to one of: {}", names.join(", "));
    if let Some(wanted) = wanted {
        let names: Vec<_> = sheets.into_iter().map(|sheet| sheet.name).collect();
        let found = names.iter().find(|name| same_name(name, wanted)).cloned();
        return found
            .map(Some)
            .ok_or_else(|| FileError::new(format!("there is no sheet `{wanted}`"), choose_from(&names)));
    }
    let (mut tables, mut lists) = (Vec::new(), Vec::new());
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        let (mut cells, mut columns) = (workbook.worksheet_cells_reader(&sheet.name)?, Vec::new());
        while let Some(cell) = cells.next_cell()?.filter(|_| columns.len() < GLANCE) {
            columns.extend((*cell.get_value() != DataRef::Empty).then_some(cell.get_position().1));
        }
        columns.dedup();
        match columns.len() {
            0 => {}
            1 => lists.push(sheet.name),
            _ => tables.push(sheet.name),
        }
    }
    let mut filled = if tables.is_empty() { lists } else { tables };
    match filled.len() {
        0 | 1 => Ok(filled.pop()),
        sheets => Err(FileError::new(format!("the workbook has {sheets} sheets with data"), choose_from(&filled))),
    }
}

/// A number in full. Of its format, only what changes its meaning is kept: leading zeros and a percent sign.
fn number_text(number: f64, format: &str) -> String {
    // Excel keeps 15 digits, so its 0.1 + 0.2 is 0.3.
    let rounded =
        |number: f64| if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) };
    if format.ends_with('%') && !format.ends_with("\\%") {
        return format!("{}%", rounded(number * 100.0));
    }
    let digits = if format.bytes().all(|byte| byte == b'0') { format.len().min(255) } else { 0 };
    format!("{:0digits$}", rounded(number))
}

fn cell_text(value: &DataRef, format: &str) -> String {
    match value {
        DataRef::Empty => String::new(),
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number_text(*number, format),
        DataRef::SharedString(text) => text.replace("\r\n", "\n"),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.replace("\r\n", "\n"),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::DateTime(moment) => moment_text(moment),
        DataRef::Error(error) => error.to_string(),
    }
}

fn moment_text(moment: &ExcelDateTime) -> String {
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
        let sign = if moment.as_f64() < 0.0 { "-" } else { "" };
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    match moment.to_ymd_hms_milli() {
        (year, month, day, 0, 0, 0, _) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, _) => {
            format!("{year:04}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
        }
    }
}
