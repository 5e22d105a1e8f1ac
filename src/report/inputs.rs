//! `inputs/`: the pinned files and the selected rows, as the journal keeps them.

use std::io::Write;

use indexmap::IndexMap;

use super::file_name::file_name;
use super::{Records, Written};
use crate::digest::Digest;
use crate::journal::{JournalError, RunState};
use crate::stored::{Event, PinRole, Seq};

pub(super) enum InputFile {
    File(Seq),
    /// A selection, by its `content_sha256` and its number of items, that was recorded before this event.
    Rows {
        content: Digest,
        items: usize,
        before: Seq,
    },
}

/// All that was first registered, then what each amendment changed.
pub(super) fn list(state: &RunState) -> IndexMap<String, InputFile> {
    let mut inputs = IndexMap::new();
    for (number, (seq, registration)) in state.registrations.iter().enumerate() {
        let earlier = number.checked_sub(1).map(|before| &state.registrations[before].1);
        let folder = match number {
            _ if state.is_exploratory() => format!("inputs/try-{}", number + 1),
            0 => "inputs/registered".to_owned(),
            _ => format!("inputs/amendment-{number}"),
        };
        // A gateway's config may hold keys that the campaign never names, which could not be redacted.
        let copied = registration.files.iter().filter(|pin| pin.role != PinRole::Gateway);
        for pin in copied.filter(|pin| earlier.is_none_or(|earlier| !earlier.files.contains(pin))) {
            let path: Vec<_> = pin.path.split('/').filter(|part| !matches!(*part, "" | ".")).map(file_name).collect();
            let archived = state.archive.get(&pin.sha256);
            inputs.extend(archived.map(|seq| (format!("{folder}/files/{}", path.join("/")), InputFile::File(*seq))));
        }
        for (name, selection) in &registration.datasets {
            if earlier.is_none_or(|earlier| earlier.datasets.get(name) != Some(selection)) {
                let rows = InputFile::Rows { content: selection.content_sha256, items: selection.items, before: *seq };
                inputs.insert(format!("{folder}/items/{}.jsonl", file_name(name)), rows);
            }
        }
    }
    inputs
}

pub(super) fn write(run: &Records, input: &InputFile, out: &mut dyn Write) -> Written {
    let (wanted, mut missing, before) = match *input {
        InputFile::File(seq) => return Ok(out.write_all(&run.reader.payload(seq)?)?),
        InputFile::Rows { content, items, before } => (content, items, before),
    };
    // A selection's `Items` events come shortly before whatever puts it in force, so they are sought from there back.
    let mut found = Vec::new();
    let mut earlier = (0..before.index()).rev().map(Seq::after);
    while missing > 0 {
        let seq = earlier.next().ok_or_else(|| JournalError::Damaged("it lacks the rows of a dataset".to_owned()))?;
        if let Event::Items { content, items, .. } = run.reader.event(seq)?
            && content == wanted
        {
            missing = missing.saturating_sub(items.len());
            found.push(seq);
        }
    }
    for seq in found.into_iter().rev() {
        out.write_all(run.reader.payload(seq)?.trim_ascii_end())?;
        out.write_all(b"\n")?;
    }
    Ok(())
}
