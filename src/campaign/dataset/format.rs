//! Which format a data file has, by its name and the dataset's keys.

use std::io::{self, Read};
use std::path::Path;

use super::compression::Compression;
use super::error::FileError;
use super::source::TextStream;
use crate::digest::Digest;
use crate::stored::Dataset;

pub const PANDAS_ROWS: &str = r#"to_json("items.jsonl", orient="records", lines=True)"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    JsonLines,
    Yaml,
    Delimited(u8),
    Workbook,
    Parquet,
    Texts,
}

/// A file's name without its folder, split into the parts that say what it holds.
pub struct FileName<'a> {
    pub stem: &'a str,
    /// In lower case, and without that of any compression.
    pub extension: String,
    pub compression: Option<Compression>,
}

impl<'a> FileName<'a> {
    pub fn of(path: &'a str) -> Self {
        let split = |name: &'a str| match name.rsplit_once('.') {
            Some((stem, extension)) if !stem.is_empty() => (stem, extension.to_lowercase()),
            _ => (name, String::new()),
        };
        let (stem, extension) = split(path.rsplit('/').next().unwrap_or(path));
        let compression = Compression::of_extension(&extension);
        let (stem, extension) = if compression.is_some() { split(stem) } else { (stem, extension) };
        Self { stem, extension, compression }
    }

    fn is_binary(&self) -> bool {
        matches!(&*self.extension, "xlsx" | "xlsm" | "parquet")
    }
}

/// The hash that pins a data file. As in reading it, a byte-order mark and the kind of line ending make no difference.
pub fn data_digest(name: &Path, content: impl Read) -> io::Result<Digest> {
    let name = name.file_name().unwrap_or_default().to_string_lossy();
    let name = FileName::of(&name);
    match name.is_binary() || name.compression.is_some() {
        true => Digest::of_reader(content),
        false => Digest::of_reader(TextStream::new(content, None)),
    }
}

impl Format {
    /// `is_pattern` says that the file is one of those that a glob or a folder stands for.
    pub fn of(name: &FileName, dataset: &Dataset, is_pattern: bool) -> Result<Self, FileError> {
        let format = match &*name.extension {
            _ if name.is_binary() && name.compression.is_some() => {
                return Err(FileError::new("this format is compressed already", "unpack it first"));
            }
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::JsonLines,
            "csv" => Self::Delimited(b','),
            "tsv" | "tab" => Self::Delimited(b'\t'),
            "xlsx" | "xlsm" => Self::Workbook,
            "parquet" => Self::Parquet,
            "bz2" | "xz" | "zip" | "tar" | "tgz" => {
                return Err(FileError::new("only gzip and Zstandard files of one table are read", "unpack it first"));
            }
            "arrow" | "feather" | "xls" | "ods" => {
                let remedy = format!("save it as .parquet, .csv or .jsonl; in pandas that is `{PANDAS_ROWS}`");
                return Err(FileError::new("this format is not read", remedy));
            }
            // Excel calls its tab-separated export .txt.
            _ if dataset.delimiter.is_some() && dataset.cut_at.is_none() => Self::Delimited(b'\t'),
            _ if is_pattern || dataset.cut_at.is_some() => Self::Texts,
            "yaml" | "yml" => Self::Yaml,
            "md" | "markdown" => Self::Texts,
            _ => {
                let remedy = "use .jsonl, .json, .csv, .tsv, .xlsx, .parquet or .yaml, set `delimiter` for a table, or \
                              give a pattern such as `tasks/*.txt` for text files that are one item each";
                return Err(FileError::new("its extension does not say what format it has", remedy));
            }
        };
        format.check_keys(dataset).map(|()| format)
    }

    fn check_keys(self, dataset: &Dataset) -> Result<(), FileError> {
        let is_table = matches!(self, Self::Delimited(_) | Self::Workbook);
        let texts = "text files that are one item each";
        let keys = [
            ("columns", !dataset.columns.is_empty() && !is_table, "tables without a header"),
            ("within", dataset.within.is_some() && (is_table || self == Self::Texts), "JSON, YAML and Parquet files"),
            ("cut_at", dataset.cut_at.is_some() && self != Self::Texts, texts),
            ("sections", !dataset.sections.is_empty() && self != Self::Texts, texts),
            ("sheet", dataset.sheet.is_some() && !matches!(self, Self::Workbook | Self::Texts), "workbooks"),
        ];
        match keys.into_iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            Some((key, _, formats)) => Err(FileError::new(format!("`{key}` is only for {formats}"), "remove it")),
            None => Ok(()),
        }
    }
}
