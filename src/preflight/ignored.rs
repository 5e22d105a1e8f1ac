//! The files that git ignores, which often hold secrets.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::git_requirements::{located, real};

/// Returns the paths that git ignores, or that link to a file that it ignores. If a repository cannot be asked, all of
/// its files count as ignored.
pub fn ignored<'a>(folder: &Path, paths: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
    let mut by_repository = HashMap::<Repository, Vec<(&str, PathBuf)>>::new();
    for path in paths {
        let file = folder.join(path);
        for file in HashSet::from([located(&file), real(&file)]) {
            if let Some(repository) = file.parent().and_then(Repository::around) {
                by_repository.entry(repository).or_default().push((path, file));
            }
        }
    }
    let mut ignored = HashSet::new();
    for (repository, files) in by_repository {
        let found = repository.ignored(files.iter().map(|(_, file)| file.as_path()));
        let is_ignored = |file| found.as_ref().map_or(true, |found| found.contains(file));
        ignored.extend(files.iter().filter(|(_, file)| is_ignored(file)).map(|(path, _)| *path));
    }
    ignored
}
