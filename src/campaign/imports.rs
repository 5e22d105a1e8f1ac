//! The source files that a program may load, found by name in any language.
//!
//! A source file or a folder is reached when its name, without the extension, is a word of the command or of a source
//! file that was reached. That covers `import`, `require`, `source`, `-m` and their like without parsing any of them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

const SOURCE_EXTENSIONS: &[&str] = &[
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "sh", "bash", "zsh", "ps1", "bat", "cmd", "rb", "pl",
    "pm", "php", "lua", "r", "jl", "go", "rs", "java", "kt", "kts", "scala", "cs", "swift", "c", "h", "cc", "cpp",
    "hpp", "ex", "exs", "hs", "clj", "dart", "awk",
];
/// Files that languages load from a folder without being told to.
const IMPLIED: &[&str] = &["__init__", "__main__", "index", "mod"];
/// Folders that languages are commonly set up to search.
const SEARCHED: &[&str] = &["src", "lib"];
/// Tools that start from a file which the command does not name, each with that file and the words that it implies.
const TOOLS: &[(&[&str], &str, &[&str])] = &[
    (&["make"], "Makefile", &[]),
    (&["npm", "pnpm", "yarn"], "package.json", &[]),
    (&["cargo"], "Cargo.toml", &["main"]),
    (&["go"], "go.mod", &["main"]),
];
/// Folders of installed or built code.
const NOT_OWN: &[&str] = &["node_modules", "__pycache__", "site-packages", "target"];
const MOST_BYTES_READ: u64 = 4 << 20;

#[derive(Default)]
struct Search {
    words: HashSet<String>,
    /// The entries of the folders opened so far, by the word that would reach them.
    unreached: HashMap<String, Vec<PathBuf>>,
    queue: Vec<PathBuf>,
    opened: HashSet<PathBuf>,
}

/// From the command, and from the `pinned` files of its program. `home` bounds the search, which starts in `folder`.
pub(super) fn reached(command: &[String], pinned: &[String], folder: &Path, home: &Path) -> BTreeSet<PathBuf> {
    let (mut search, mut found) = (Search::default(), BTreeSet::new());
    for above in folder.ancestors().take_while(|above| above.starts_with(home)) {
        search.open(above);
    }
    search.hear(&command.join(" "));
    for (tools, file, words) in TOOLS {
        if tools.iter().any(|tool| search.words.contains(*tool)) && folder.join(file).is_file() {
            search.hear(&format!("{} {}", start_of(&folder.join(file), MOST_BYTES_READ), words.join(" ")));
            found.insert(folder.join(file));
        }
    }
    search.queue.extend(pinned.iter().filter_map(|path| dunce::canonicalize(folder.join(path)).ok()));
    if !search.queue.is_empty() || command.iter().any(|argument| folder.join(argument).is_dir()) {
        search.hear(&IMPLIED.join(" "));
    }
    search.hear(&SEARCHED.join(" "));

    while let Some(path) = search.queue.pop() {
        let Some(real) = dunce::canonicalize(&path).ok().filter(|real| real.starts_with(home)) else { continue };
        if real.is_dir() {
            search.open(&path);
        } else if is_source(&real) && found.insert(path) {
            search.hear(&start_of(&real, MOST_BYTES_READ));
            real.parent().into_iter().for_each(|beside| search.open(beside));
        }
    }
    found
}

impl Search {
    fn hear(&mut self, text: &str) {
        for word in text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-')) {
            if !self.words.contains(word) {
                self.words.insert(word.to_owned());
                self.queue.extend(self.unreached.remove(word).into_iter().flatten());
            }
        }
    }

    fn open(&mut self, folder: &Path) {
        let is_new = dunce::canonicalize(folder).is_ok_and(|real| self.opened.insert(real));
        if !is_new || folder.join("pyvenv.cfg").exists() {
            return;
        }
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            match name.split('.').next().filter(|word| !word.is_empty() && !NOT_OWN.contains(word)) {
                // Go compiles a folder's files together.
                Some(word) if self.words.contains(word) || (name.ends_with(".go") && self.words.contains("go")) => {
                    self.queue.push(entry.path())
                }
                Some(word) => self.unreached.entry(word.to_owned()).or_default().push(entry.path()),
                None => {}
            }
        }
    }
}

fn is_source(path: &Path) -> bool {
    path.is_file()
        && match path.extension() {
            Some(extension) => SOURCE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known)),
            None => start_of(path, 2) == "#!",
        }
}

/// Empty if the file cannot be read, which pinning it then reports.
fn start_of(path: &Path, most_bytes: u64) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(most_bytes).read_to_end(&mut bytes));
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn imports_are_followed_in_any_language_and_nothing_else_is_taken() {
        let home = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(home.path()).unwrap();
        for (path, text) in [
            ("study/agent/__init__.py", ""),
            ("study/agent/__main__.py", "from .tools import search\nopen('calls.log', 'a')"),
            ("study/agent/tools.py", "import helpers, requests"),
            ("study/agent/unused.py", ""),
            ("study/helpers.py", ""),
            ("study/calls.log", ""),
            ("study/plots.py", "import helpers"),
            ("study/app.js", "require('../common/my-util'); require('left')"),
            ("study/node_modules/left/index.js", ""),
            ("common/my-util/index.js", ""),
            ("study/start", "#!/bin/sh\n. ./settings.sh"),
            ("study/settings.sh", ""),
            ("study/package.json", r#"{"scripts": {"ask": "node app.js"}}"#),
        ] {
            std::fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
            std::fs::write(home.join(path), text).unwrap();
        }
        let names = |command: &[&str]| {
            let command: Vec<_> = command.iter().map(ToString::to_string).collect();
            let found = reached(&command, &[], &home.join("study"), &home);
            found.iter().map(|path| path.file_name().unwrap().display().to_string()).collect::<Vec<_>>()
        };
        assert_eq!(names(&["python3", "-m", "agent"]), ["__init__.py", "__main__.py", "tools.py", "helpers.py"]);
        assert_eq!(names(&["npm", "run", "ask"]), ["index.js", "app.js", "package.json"]);
        assert_eq!(names(&["sh", "-c", "./start --fast"]), ["settings.sh", "start"]);
        assert_eq!(names(&["echo", "yes"]), [""; 0]);
    }
}
