//! The exports. Each is a pure function of the journal up to one event: no clock, path or process enters it.

mod answer_details;
mod blockers;
mod calls;
mod chart;
mod claim;
pub mod comparison;
mod current;
mod custom;
mod document;
mod export_files;
mod file_name;
mod findings;
mod folder;
mod hashed_file;
mod inputs;
mod json_lines;
mod junit;
mod junit_items;
mod manifest;
mod memo;
mod page;
mod ping;
mod receipt;
mod results;
mod results_table;
mod run_status;
mod sections;
mod summary;
mod table_files;
mod units;
mod verify;
pub mod wording;

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;

pub use self::custom::CustomExports;
pub use self::export_files::ExportSet;
use self::findings::Findings;
pub use self::folder::{Exported, export};
use self::json_lines::json_line;
pub use self::manifest::manifest;
pub use self::memo::memo;
pub use self::ping::commit_message;
pub use self::verify::verify;
pub use self::verify::{Audit, Differences, Recomputed};
use crate::journal::{ChainHead, JournalError, Reader, RunState};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error("the exports cannot be written: {0}")]
    Io(#[from] io::Error),
    #[error("{} exists and is not from an earlier export; move it, or export to another folder", .0.display())]
    WouldOverwrite(PathBuf),
}

/// Writes the exports that a run keeps in its own folder, unless they are current.
pub fn export_to_run_folder(state: &RunState, reader: &Reader) -> io::Result<()> {
    if current::are_current(state, reader).map_err(io::Error::other)? {
        return Ok(());
    }
    export(state, reader, &reader.folder().exports(), ExportSet::Automatic).map(drop).map_err(io::Error::other)
}

type Written = Result<(), ExportError>;

/// What the files that list units, calls and inputs are made from.
struct Records<'a> {
    state: &'a RunState,
    reader: &'a Reader,
}

/// What the other exports are made from.
struct Run<'a> {
    state: &'a RunState,
    reader: &'a Reader,
    head: ChainHead,
    /// The version of holdpoint that they name.
    program: &'a str,
    findings: &'a Findings<'a>,
}

fn json_document(out: &mut dyn Write, value: &impl Serialize) -> Written {
    serde_json::to_writer_pretty(&mut *out, value).map_err(io::Error::from)?;
    Ok(out.write_all(b"\n")?)
}
