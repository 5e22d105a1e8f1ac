//! The state that a campaign requires of each repository: its HEAD, and a clean tree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::git::{GitError, Repository};
use crate::campaign::{Campaign, GitPin, Lock, PinRole};
use crate::journal::{CheckItem, CheckItemKind, Head, RunFolder};
use crate::text;

const OWN_REPOSITORY: &str = ".";

pub struct Anchors {
    folder: PathBuf,
    pins: Vec<GitPin>,
    /// The campaign's own files, which a descendant of `git.head` may change.
    own: HashSet<PathBuf>,
    frozen: HashSet<PathBuf>,
    runs: Vec<PathBuf>,
}

/// The path as git knows it: a link is the link itself, and the file need not exist.
fn located(path: &Path) -> PathBuf {
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return real(path) };
    real(parent).join(name)
}

pub(super) fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

impl Anchors {
    pub fn new(campaign: &Campaign, run_folder: &Path) -> Self {
        let folder = campaign.folder.clone();
        let with_role = |roles: &[PinRole]| -> HashSet<_> {
            let pins = campaign.pins.iter().filter(|pin| roles.contains(&pin.role));
            pins.map(|pin| folder.join(&pin.path)).flat_map(|path| [located(&path), real(&path)]).collect()
        };
        let mut own = with_role(&[PinRole::Campaign, PinRole::Text, PinRole::Data, PinRole::Document]);
        let itself = campaign.file();
        own.extend([Lock::path_for(&itself), Lock::manifest_path_for(&itself)]);
        let mut runs = vec![folder.join("runs"), real(run_folder)];
        runs.retain(|run| !folder.starts_with(run));
        Self { frozen: with_role(&[PinRole::Frozen]), pins: campaign.spec.git.clone(), folder, own, runs }
    }

    pub fn pins(&self) -> &[GitPin] {
        &self.pins
    }

    pub fn repository(&self, repo: &str) -> Option<Repository> {
        Repository::around(&self.folder.join(repo))
    }

    /// The checklist's items, and each HEAD that there is.
    pub fn check(&self) -> (Vec<CheckItem>, Vec<Head>) {
        let (mut items, mut heads) = (Vec::new(), Vec::new());
        let own = self.repository(OWN_REPOSITORY);
        if let Some(own) =
            own.filter(|own| self.pins.iter().all(|pin| self.repository(&pin.repo).as_ref() != Some(own)))
        {
            let about = CheckItemKind::GitHead.about(OWN_REPOSITORY);
            match own.commit("HEAD") {
                Ok(Some(commit)) => {
                    items.push(about.ok(format!("{}, recorded but not binding", short(&commit))));
                    heads.push(Head { repo: OWN_REPOSITORY.into(), commit });
                }
                Ok(None) => {}
                Err(error) => items.push(about.warn(error.to_string(), "mend that to have HEAD recorded")),
            }
        }
        for pin in &self.pins {
            let about = CheckItemKind::GitHead.about(&pin.repo);
            let Some(repository) = self.repository(&pin.repo) else {
                items.push(about.fail("there is no git repository here", "correct `git.repo`, or remove `git`"));
                continue;
            };
            let head = repository.commit("HEAD").and_then(|commit| {
                let Some(commit) = commit else { return Ok(about.fail("there is no commit yet", "make one")) };
                heads.push(Head { repo: pin.repo.clone(), commit: commit.clone() });
                self.check_head(pin, &repository, &commit)
            });
            items.push(head.unwrap_or_else(|error| about.fail(error.to_string(), GIT_REMEDY)));
            if pin.clean {
                items.push(self.check_tree(pin, &repository));
            }
        }
        (items, heads)
    }

    /// Whether `commit` meets the pin's `head`.
    pub fn check_head(&self, pin: &GitPin, repository: &Repository, commit: &str) -> Result<CheckItem, GitError> {
        let (about, now) = (CheckItemKind::GitHead.about(&pin.repo), short(commit));
        let Some(written) = &pin.head else {
            return Ok(about.ok(format!("{now}, which must not move during a phase")));
        };
        if commit.starts_with(written) {
            return Ok(about.ok(format!("{now}, as `git.head` requires")));
        }
        let (then, remedy) = (short(written), "check out that commit, or change `git.head`");
        // A branch or tag with a name like a hash would otherwise stand in for it.
        let Some(wanted) = repository.commit(written)?.filter(|found| found.starts_with(written)) else {
            let detail = format!("HEAD is {now}, and the repository has no commit {then}");
            return Ok(about.fail(detail, "fetch it, which a shallow clone may not have done, or correct `git.head`"));
        };
        if !repository.is_ancestor(&wanted, commit)? {
            return Ok(about.fail(format!("HEAD is {now}, which does not descend from {then}"), remedy));
        }
        let mut changed = repository.changed_between(&wanted, commit)?;
        changed.retain(|path| !self.may_change(pin, repository, &wanted, path));
        if changed.is_empty() {
            return Ok(about.ok(format!("{now}, which differs from {then} only where it may")));
        }
        let detail = format!("HEAD is {now}, which differs from {then} in {}", text::first_few(&changed));
        Ok(about.fail(detail, format!("{remedy} or `git.allow`")))
    }

    fn may_change(&self, pin: &GitPin, repository: &Repository, since: &str, changed: &str) -> bool {
        let path = repository.root().join(changed);
        let allowed = || pin.allow.iter().any(|pattern| self.matches(pattern, &path));
        if self.frozen.contains(&path) {
            // One that came with the campaign has no earlier state to keep.
            return allowed() && repository.has_file(since, changed).is_ok_and(|had| !had);
        }
        self.own.contains(&path) || self.is_in_a_run(repository, &path) || allowed()
    }

    /// A pattern is relative to the campaign, and one that matches a folder matches all that is in it.
    fn matches(&self, pattern: &str, path: &Path) -> bool {
        let (mut base, mut pattern) = (self.folder.as_path(), pattern);
        while let Some((rest, parent)) = pattern.strip_prefix("../").zip(base.parent()) {
            (base, pattern) = (parent, rest);
        }
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let Ok(glob) = glob::Pattern::new(pattern) else { return false };
        let relative = if Path::new(pattern).is_absolute() { Ok(path) } else { path.strip_prefix(base) };
        relative.is_ok_and(|path| pattern == "." || path.ancestors().any(|path| glob.matches_path_with(path, options)))
    }

    fn is_in_a_run(&self, repository: &Repository, path: &Path) -> bool {
        let mut above = path.ancestors().skip(1).take_while(|above| *above != repository.root());
        self.runs.iter().any(|run| path.starts_with(run))
            || above.any(|above| !self.folder.starts_with(above) && RunFolder::at(above).journal().is_file())
    }

    fn check_tree(&self, pin: &GitPin, repository: &Repository) -> CheckItem {
        let about = CheckItemKind::GitClean.about(&pin.repo);
        let mut dirty = match repository.dirty() {
            Ok(dirty) => dirty,
            Err(error) => return about.fail(error.to_string(), GIT_REMEDY),
        };
        dirty.retain(|entry| {
            let path = repository.root().join(&entry.path);
            // Nobody should be told to commit their keys.
            let holds_keys = entry.untracked && path == self.folder.join(".env");
            !holds_keys && !self.is_in_a_run(repository, &path)
        });
        if dirty.is_empty() {
            return about.ok("the tree is clean");
        }
        let paths: Vec<_> = dirty.into_iter().map(|entry| entry.path).collect();
        about.fail(format!("not committed: {}", text::first_few(&paths)), "commit, stash or ignore what has changed")
    }
}

const GIT_REMEDY: &str = "install git 2.31 or later, and see that `git status` works there";
