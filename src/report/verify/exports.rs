//! Recomputing the exports at the head that their receipt names.

use std::fs;
use std::io::{self, ErrorKind};

use super::audit::Audit;
use super::compare::FileComparisons;
use super::earlier_exports;
use crate::journal::{Reader, RunState, is_earlier_release};
use crate::report::folder::waiting_in;
use crate::report::receipt::{self, ReceiptHeader};
use crate::report::wording::listed;
use crate::report::{ExportError, ExportSet, export_files};

const REMEDY: &str = "`holdpoint export` writes them afresh";

/// `state` is the run at the receipt's head, if the chain ever had that head.
pub fn check(
    reader: &Reader,
    stamp: io::Result<ReceiptHeader>,
    state: Option<&RunState>,
    audit: &mut Audit,
) -> Result<(), ExportError> {
    let folder = reader.folder().exports();
    let names = fs::read_dir(&folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name().to_string_lossy().into_owned());
    let mut present: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    present.sort();
    let (stamp, state) = match (stamp, state) {
        (Ok(stamp), Some(state)) => (stamp, state),
        (Ok(stamp), None) => {
            let (events, hash) = (stamp.head.events, stamp.head.hash.short(16));
            audit.fault(format_args!(
                "the exports were made at head {hash}, event {events}, which this journal does not have"
            ));
            return Ok(());
        }
        (Err(_), _) if present.is_empty() => {
            audit.notes.push("There are no exports to check.".to_owned());
            return Ok(());
        }
        (Err(why), _) => {
            audit.fault(format_args!(
                "the exports cannot be checked without exports/{}: {why}; {REMEDY}",
                receipt::FILE
            ));
            return Ok(());
        }
    };

    if is_earlier_release(&stamp.exported_by) && state.versions.are_all_earlier() {
        return earlier_exports::check(reader, &stamp, state, audit);
    }
    let waiting = waiting_in(&folder);
    let set = waiting.iter().map(|waiting| ExportSet::found_in(waiting)).fold(ExportSet::found_in(&folder), Ord::max);
    let comparisons = FileComparisons::default();
    let compare = |name: &str| {
        let newer = waiting.as_ref().map(|waiting| waiting.join(name)).filter(|path| path.exists());
        Ok(comparisons.writer(name, &newer.unwrap_or_else(|| folder.join(name))))
    };
    let expected = export_files::render(state, reader, set, &stamp.exported_by, &compare)?;
    if let Some(waiting) = &waiting {
        audit.notes.push(format!(
            "An export was cut off. The files that wait in {} were checked, and not the ones that they replace in exports/.",
            waiting.display()
        ));
    }
    let mut checked = 0;
    for name in &expected {
        match comparisons.take(name) {
            Ok(true) => checked += 1,
            Ok(false) => audit.fault(format_args!("exports/{name} is not what the journal gives")),
            // The bulky files of a full export may be left out when a run is passed on.
            Err(why) if why.kind() == ErrorKind::NotFound && ExportSet::of(name) > ExportSet::Automatic => {}
            Err(why) => audit.fault(format_args!("exports/{name} cannot be read: {why}")),
        }
    }
    audit.exports = Some((stamp.head, checked));
    present.retain(|name| !expected.iter().any(|expected| expected.split('/').next() == Some(name)));
    if !present.is_empty() {
        audit.notes.push(format!("Not made by holdpoint, so not checked: {} in exports/.", listed(present, 5)));
    }
    Ok(())
}
