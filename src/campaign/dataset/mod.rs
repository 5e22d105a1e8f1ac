//! Datasets: files of any format, read as a stream into a selection of items.

mod chat;
mod collect;
mod delimited;
mod item;
mod json;
mod select;
mod source;
mod spool;
mod table;
#[cfg(test)]
mod tests;
mod texts;
mod xlsx;

use std::io::{self, Read};
use std::path::Path;

use self::collect::RowCollector;
pub use self::item::Item;
use self::source::{FileError, RowSink, TextStream};
pub use self::spool::{Spool, SpoolSlot, SpoolWriter};
use super::Problems;
use crate::digest::Digest;
use crate::stored::{Dataset, ItemFilter, ItemInfo, Selection};
use crate::text::same_name;

/// The selected items of a dataset, in the order in which they run.
#[derive(Debug)]
pub struct Items {
    infos: Vec<ItemInfo>,
    slots: Vec<SpoolSlot>,
    selection: Selection,
    columns: Vec<String>,
    origins: Origins,
    spool: Spool,
}

#[derive(Clone, Debug)]
enum Origins {
    /// A row is known by its line in this file.
    Rows(String),
    /// Each of these files is one item.
    Files(Vec<String>),
}

impl Origins {
    fn place(&self, origin: u32) -> (&str, Option<u64>) {
        match self {
            Self::Rows(file) => (file, Some(origin.into())),
            Self::Files(files) => (&files[origin as usize], None),
        }
    }

    fn files(&self) -> &[String] {
        match self {
            Self::Rows(file) => std::slice::from_ref(file),
            Self::Files(files) => files,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Json,
    Delimited(u8),
    Workbook,
    Texts,
}

const PANDAS_ROWS: &str = r#"to_json("items.jsonl", orient="records", lines=True)"#;
const WORKBOOKS: [&str; 2] = ["xlsx", "xlsm"];

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The hash that pins a data file. As in reading it, a byte-order mark and the kind of line ending make no difference.
pub fn data_digest(name: &Path, content: impl Read) -> io::Result<Digest> {
    let is_workbook = WORKBOOKS.contains(&extension(name).as_str());
    if is_workbook { Digest::of_reader(content) } else { Digest::of_reader(TextStream::new(content, None)) }
}

impl Format {
    fn of(dataset: &Dataset, files: &[String]) -> Result<Self, FileError> {
        let is_pattern = files != std::slice::from_ref(&dataset.file);
        let format = match extension(Path::new(files.first().unwrap_or(&dataset.file))).as_str() {
            "jsonl" | "ndjson" | "json" => Self::Json,
            "csv" => Self::Delimited(b','),
            "tsv" | "tab" => Self::Delimited(b'\t'),
            workbook if WORKBOOKS.contains(&workbook) => Self::Workbook,
            "gz" | "zst" | "bz2" | "xz" | "zip" => return Err(FileError::new("it is compressed", "unpack it first")),
            "parquet" | "arrow" | "feather" | "xls" | "ods" => {
                let remedy = format!("save it as .csv or .jsonl; in pandas that is `{PANDAS_ROWS}`");
                return Err(FileError::new("this format is not read", remedy));
            }
            _ if is_pattern || dataset.cut_at.is_some() => Self::Texts,
            // Excel calls its tab-separated export .txt.
            _ if dataset.delimiter.is_some() => Self::Delimited(b'\t'),
            "md" | "markdown" => Self::Texts,
            _ => {
                let remedy = "use .jsonl, .json, .csv, .tsv or .xlsx, set `delimiter` for a table, or give a \
                              pattern such as `tasks/*.txt` for text files that are one item each";
                return Err(FileError::new("its extension does not say what format it has", remedy));
            }
        };
        let misplaced =
            |key: &str, formats: &str| Err(FileError::new(format!("`{key}` is only for {formats}"), "remove it"));
        match format {
            Self::Texts | Self::Json if !dataset.columns.is_empty() => misplaced("columns", "tables without a header"),
            _ if format != Self::Json && dataset.within.is_some() => misplaced("within", "JSON files"),
            Self::Texts => Ok(format),
            _ if is_pattern => Err(FileError::new(
                "a pattern makes each file one item of text, so it cannot match files of rows",
                "join them into one file, or declare a dataset for each",
            )),
            _ if dataset.cut_at.is_some() => misplaced("cut_at", "text files that are one item each"),
            _ if !dataset.sections.is_empty() => misplaced("sections", "text files that are one item each"),
            Self::Json | Self::Delimited(_) if dataset.sheet.is_some() => misplaced("sheet", "workbooks"),
            _ => Ok(format),
        }
    }
}

impl Items {
    /// Reads and checks every row of `files`, which are those that the dataset's `file` stands for.
    pub(super) fn read(folder: &Path, dataset: &Dataset, files: Vec<String>) -> Result<Self, Problems> {
        let in_dataset = |fault: FileError| fault.in_file(&dataset.file);
        let format = Format::of(dataset, &files).map_err(in_dataset)?;
        let origins = if format == Format::Texts { Origins::Files(files) } else { Origins::Rows(dataset.file.clone()) };
        let mut collector = RowCollector::new(dataset, &origins).map_err(in_dataset)?;
        let mut problems = Vec::new();
        for (file, number) in origins.files().iter().zip(0..) {
            let sink: RowSink = &mut |row, origin| collector.add(&row, origin);
            let path = folder.join(file);
            let text = || TextStream::open(&path, dataset);
            let read = match format {
                Format::Json => text().and_then(|text| json::read(text, dataset, sink)),
                Format::Delimited(usual) => text().and_then(|text| delimited::read(text, dataset, usual, sink)),
                Format::Workbook => xlsx::read(&path, dataset, sink),
                Format::Texts => texts::read(&path, dataset).and_then(|row| sink(row, number)),
            };
            problems.extend(read.err().map(|fault| fault.in_file(file)));
        }
        if !problems.is_empty() {
            return Err(Problems(problems));
        }
        Ok(collector.finish().map_err(in_dataset)?)
    }

    #[expect(clippy::len_without_is_empty, reason = "a dataset without items is refused")]
    pub fn len(&self) -> usize {
        self.infos.len()
    }

    pub fn infos(&self) -> &[ItemInfo] {
        &self.infos
    }

    /// The positions of the items that a phase takes.
    pub fn positions(&self, narrow: &ItemFilter) -> Vec<usize> {
        narrow.positions(self.infos.iter().map(|info| &info.id))
    }

    pub fn selection(&self) -> Selection {
        self.selection
    }

    /// Every column that any row has, spelt as in the file.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.columns.iter().any(|column| same_name(column, name))
    }

    /// The file that an item came from, and its line unless the item is the whole file.
    pub fn place(&self, position: usize) -> (&str, Option<u64>) {
        self.origins.place(self.slots[position].origin)
    }

    pub fn item(&self, position: usize) -> io::Result<Item> {
        Ok(Item::from_row(&self.row(position)?)?)
    }

    /// The item as one line of JSON, without a line end.
    pub fn row(&self, position: usize) -> io::Result<Vec<u8>> {
        self.spool.row(self.slots[position])
    }
}
