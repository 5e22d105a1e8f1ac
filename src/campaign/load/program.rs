//! The user's own programs, and lists of files to pin.

use std::time::Duration;

use indexmap::IndexSet;

use super::from_yaml::{Field, Many, table};
use super::key_path::KeyPath;
use super::scalars::{FilePath, Word};
use crate::stored::{PinRole, Program};

/// An arm's program makes many calls, and the others none.
pub const ARM_TIMEOUT: Duration = Duration::from_secs(30 * 60);
pub const TIMEOUT: Duration = Duration::from_secs(5 * 60);

table! {
    struct ProgramKeys {
        /// The program and its arguments. It runs without a shell, in the campaign's folder.
        command: Vec<String> = "list the program and its arguments",
        /// More files that it depends on, to pin: paths, folders or globs.
        files: Many<FilePath>,
        /// Its deadline. Default: 5m.
        timeout: Duration,
    }

    struct NamedProgramKeys {
        /// What the checklist calls it.
        name: Word = "say what it is for",
        /// The program and its arguments. It runs without a shell, in the campaign's folder.
        command: Vec<String> = "list the program and its arguments",
        /// More files that it depends on, to pin: paths, folders or globs.
        files: Many<FilePath>,
        /// Its deadline. Default: 5m.
        timeout: Duration,
    }
}

impl ProgramKeys {
    pub fn resolve(&self) -> Option<Program> {
        program(&self.command, &self.files, self.timeout.value().unwrap_or(TIMEOUT))
    }
}

impl NamedProgramKeys {
    pub fn resolve(&self) -> Option<(String, Program)> {
        let program = program(&self.command, &self.files, self.timeout.value().unwrap_or(TIMEOUT));
        self.name.value().zip(program)
    }
}

pub fn program(command: &Field<Vec<String>>, files: &Field<Many<FilePath>>, timeout: Duration) -> Option<Program> {
    let listed = pin_all(files, PinRole::Program);
    let arguments = command.get()?;
    if arguments.first().is_none_or(|program| program.trim().is_empty()) {
        return command.fail("there is no program to run", "list the program and its arguments");
    }
    let named = command.files().named_in(arguments);
    let named = named.into_iter().filter_map(|path| pin(path, PinRole::Program, command));
    let files: IndexSet<_> = named.chain(listed).collect();
    Some(Program { command: arguments.clone(), files: files.into_iter().collect(), timeout })
}

/// Reads an arm's or a grader's program. Its results depend on the source files that it imports, so those are pinned
/// too.
pub fn with_imports(command: &Field<Vec<String>>, files: &Field<Many<FilePath>>, timeout: Duration) -> Option<Program> {
    let mut program = program(command, files, timeout)?;
    let imported = command.files().imported_by(&program.command, &program.files);
    program.files.extend(imported.into_iter().filter_map(|path| pin(path, PinRole::Program, command)));
    Some(program)
}

/// Pins every file that these paths, folders and globs stand for.
pub fn pin_all(field: &Field<Many<FilePath>>, role: PinRole) -> Vec<String> {
    let mut pinned = IndexSet::new();
    for (index, FilePath(written)) in field.items().iter().enumerate() {
        let place = if field.items().len() > 1 { field.position(index) } else { KeyPath::clone(field) };
        let found = place.files().expand_as_registered(written, role);
        pinned.extend(place.readable(written, found).into_iter().flatten().filter_map(|path| pin(path, role, &place)));
    }
    pinned.into_iter().collect()
}

fn pin(path: String, role: PinRole, place: &KeyPath) -> Option<String> {
    let pinned = place.files().pin(&path, role);
    place.readable(&path, pinned).map(|()| path)
}
