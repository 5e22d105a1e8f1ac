//! The state that a campaign requires of each repository: its HEAD, and a clean tree.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::git::{GitError, Repository};
use crate::campaign::Campaign;
use crate::journal::{RunFolder, RunState};
use crate::stored::{CheckItem, CheckItemKind, GitPin, Lock, Pin, PinRole, Question, RepoHead};
use crate::text;

const OWN_REPOSITORY: &str = ".";

/// How the names in a folder of exports start.
const EXPORTS: [&str; 11] = [
    "memo",
    "ping.",
    "report.",
    "summary.",
    "results.",
    "calls.",
    "transcripts.",
    "junit.",
    "receipt.",
    "prompts",
    "inputs",
];

pub struct GitRequirements {
    folder: PathBuf,
    pins: Vec<GitPin>,
    /// The files of the campaign and of those that it supersedes, which a descendant of `git.head` may change.
    own: HashSet<PathBuf>,
    /// The files that a ratified amendment changed. The run has recorded them, so they may be committed or not.
    amended: HashSet<PathBuf>,
    frozen: HashSet<PathBuf>,
    runs: Vec<PathBuf>,
    /// The HEADs in the evidence of the gate that is open or has just been ratified.
    shown: Vec<RepoHead>,
}

/// The path as git knows it: a link is the link itself, and the file need not exist.
pub(super) fn located(path: &Path) -> PathBuf {
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return real(path) };
    real(parent).join(name)
}

pub(super) fn real(path: &Path) -> PathBuf {
    dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

/// Where pinned files are, both as links and as their targets.
fn places<'a>(folder: &Path, pins: impl Iterator<Item = &'a Pin>) -> HashSet<PathBuf> {
    pins.map(|pin| folder.join(&pin.path)).flat_map(|path| [located(&path), real(&path)]).collect()
}

/// A campaign's file, prompts, data, documents, attachments, lock and manifest.
fn own_files(folder: &Path, pins: &[Pin]) -> HashSet<PathBuf> {
    let roles = [PinRole::Campaign, PinRole::Text, PinRole::Data, PinRole::Document, PinRole::Attachment];
    let mut own = places(folder, pins.iter().filter(|pin| roles.contains(&pin.role)));
    for itself in places(folder, pins.iter().filter(|pin| pin.role == PinRole::Campaign)) {
        own.extend([Lock::path_for(&itself), Lock::manifest_path_for(&itself)]);
    }
    own
}

/// The own files of every campaign that this one supersedes, directly or not.
fn superseded_files(campaign: &Campaign) -> HashSet<PathBuf> {
    let (mut files, mut seen) = (HashSet::new(), HashSet::new());
    let mut next = campaign.spec.supersedes.as_ref().map(|lock| real(&campaign.folder.join(lock)));
    while let Some(path) = next.filter(|path| seen.insert(path.clone()))
        && let (Ok(parent), Some(folder)) = (Lock::read(&path), path.parent())
    {
        files.extend(own_files(folder, &parent.registration.files));
        next = parent.registration.spec.supersedes.as_ref().map(|lock| real(&folder.join(lock)));
    }
    files
}

impl GitRequirements {
    /// `state` is the campaign's run, if it has one.
    pub fn new(campaign: &Campaign, run_folder: &Path, state: Option<&RunState>) -> Self {
        let folder = campaign.folder.clone();
        let registered = || state.into_iter().flat_map(|state| &state.registrations).map(|(_, then)| &then.files);
        let mut own = own_files(&folder, &campaign.pins);
        own.extend(superseded_files(campaign));
        own.extend(registered().flat_map(|pins| own_files(&folder, pins)));

        let mut amended = HashSet::new();
        let in_force: HashSet<_> = registered().next_back().into_iter().flatten().map(|pin| &pin.path).collect();
        for (before, after) in registered().zip(registered().skip(1)) {
            let hashes = |pins: &[Pin]| pins.iter().map(|pin| (pin.path.clone(), pin.sha256)).collect::<HashSet<_>>();
            let kept = &hashes(before) & &hashes(after);
            let changed = before.iter().chain(after).filter(|pin| !kept.contains(&(pin.path.clone(), pin.sha256)));
            // Nothing watches a file that is no longer pinned, so only its removal is excused.
            let recorded = changed.filter(|pin| in_force.contains(&pin.path) || !folder.join(&pin.path).exists());
            amended.extend(places(&folder, recorded));
        }

        let gate = state.and_then(|state| state.gate.as_ref().or(state.ratified.as_ref()));
        let shown = match gate.map(|gate| &gate.evidence.question) {
            Some(Question::Phase { heads, .. }) => heads.clone(),
            _ => Vec::new(),
        };
        let frozen = places(&folder, campaign.pins.iter().filter(|pin| pin.role == PinRole::Frozen));
        let mut runs = vec![folder.join("runs"), real(run_folder)];
        runs.retain(|run| !folder.starts_with(run));
        Self { pins: campaign.spec.git.clone(), folder, own, amended, frozen, runs, shown }
    }

    pub fn pins(&self) -> &[GitPin] {
        &self.pins
    }

    pub fn repository(&self, repo: &str) -> Option<Repository> {
        Repository::around(&self.folder.join(repo))
    }

    /// The checklist's items, and each HEAD that there is.
    pub fn check(&self) -> (Vec<CheckItem>, Vec<RepoHead>) {
        let (mut items, mut heads) = (Vec::new(), Vec::new());
        let own = self.repository(OWN_REPOSITORY);
        if let Some(own) =
            own.filter(|own| self.pins.iter().all(|pin| self.repository(&pin.repo).as_ref() != Some(own)))
        {
            let about = CheckItemKind::GitHead.about(OWN_REPOSITORY);
            match own.commit("HEAD") {
                Ok(Some(commit)) => {
                    items.push(about.ok(format!("{}, recorded but not binding", short(&commit))));
                    heads.push(self.head(OWN_REPOSITORY, &own, &commit));
                }
                Ok(None) => {}
                Err(error) => items.push(about.warn(error.to_string(), "fix that to have HEAD recorded")),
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
                heads.push(self.head(&pin.repo, &repository, &commit));
                self.check_head(pin, &repository, &commit)
            });
            items.push(head.unwrap_or_else(|error| about.fail(error.to_string(), GIT_REMEDY)));
            if pin.clean {
                items.push(self.check_tree(pin, &repository));
            }
        }
        (items, heads)
    }

    /// A commit of exports leaves the HEAD that a gate has shown, so that its phrase and any signature stay good.
    fn head(&self, repo: &str, repository: &Repository, commit: &str) -> RepoHead {
        let stands =
            |shown: &&RepoHead| shown.repo == repo && self.adds_only_exports(repository, &shown.commit, commit);
        self.shown.iter().find(stands).cloned().unwrap_or_else(|| RepoHead { repo: repo.into(), commit: commit.into() })
    }

    /// Whether `to` differs from `from` in run folders and exports, and in nothing else.
    pub fn adds_only_exports(&self, repository: &Repository, from: &str, to: &str) -> bool {
        let is_output = |path: &String| self.is_output(repository, &repository.root().join(path));
        let only_outputs = |changed: Vec<String>| !changed.is_empty() && changed.iter().all(is_output);
        from != to && repository.changed_between(from, to).is_ok_and(only_outputs)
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
        let then = short(written);
        // The commit that a campaign names in its own repository is older than the campaign.
        let holds_campaign = self.folder.starts_with(repository.root());
        // A branch or tag with a name like a hash would otherwise stand in for it.
        let Some(wanted) = repository.commit(written)?.filter(|found| found.starts_with(written)) else {
            let detail = format!("HEAD is {now}, and the repository has no commit {then}");
            return Ok(about.fail(detail, "fetch it, which a shallow clone may not have done, or correct `git.head`"));
        };
        if !repository.is_ancestor(&wanted, commit)? {
            let wanted = if holds_campaign { "the branch on which the campaign was committed" } else { then };
            let remedy = format!("check out {wanted}, or change `git.head`");
            return Ok(about.fail(format!("HEAD is {now}, which does not descend from {then}"), remedy));
        }
        let mut changed = repository.changed_between(&wanted, commit)?;
        changed.retain(|path| !self.may_change(pin, repository, &wanted, path));
        if changed.is_empty() {
            return Ok(about.ok(format!("{now}, which differs from {then} only where it may")));
        }
        let detail = format!("HEAD is {now}, which differs from {then} in {}", text::first_few(&changed));
        let undo =
            if holds_campaign { "undo that difference in a new commit".into() } else { format!("check out {then}") };
        Ok(about.fail(detail, format!("{undo}, or change `git.head` or `git.allow`")))
    }

    fn may_change(&self, pin: &GitPin, repository: &Repository, since: &str, changed: &str) -> bool {
        let path = repository.root().join(changed);
        let allowed = || pin.allow.iter().any(|pattern| self.matches(pattern, &path));
        if self.amended.contains(&path) {
            return true;
        }
        if self.frozen.contains(&path) {
            // One that came with the campaign has no earlier state to keep.
            return allowed() && repository.has_file(since, changed).is_ok_and(|had| !had);
        }
        self.own.contains(&path) || self.is_output(repository, &path) || allowed()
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

    /// Whether a path is in a run folder, or is one of the exports that were written to another folder.
    fn is_output(&self, repository: &Repository, path: &Path) -> bool {
        let is_run = |folder: &Path| !self.folder.starts_with(folder) && RunFolder::at(folder).journal().is_file();
        let is_export = |entry: &Path| {
            let name = entry.file_name().unwrap_or_default().to_string_lossy();
            EXPORTS.iter().any(|start| name.starts_with(start))
                && ["receipt.json", "ping.txt"].iter().all(|beside| entry.with_file_name(beside).is_file())
        };
        let mut entries = path.ancestors().take_while(|entry| *entry != repository.root());
        self.runs.iter().any(|run| path.starts_with(run)) || entries.any(|entry| is_run(entry) || is_export(entry))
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
            !holds_keys && !self.is_output(repository, &path)
        });
        let is_amended = |path: &String| self.amended.contains(&repository.root().join(path));
        let (amended, paths): (Vec<_>, Vec<_>) = dirty.into_iter().map(|entry| entry.path).partition(is_amended);
        if paths.is_empty() {
            let except = format!(" but for {}, as amended", text::first_few(&amended));
            return about.ok(format!("the tree is clean{}", if amended.is_empty() { "" } else { &except }));
        }
        about.fail(format!("not committed: {}", text::first_few(&paths)), "commit, stash or ignore what has changed")
    }
}

const GIT_REMEDY: &str = "install git 2.31 or later, and see that `git status` works there";
