//! The source files that a program may load, found by name in any language.
//!
//! A source file or a folder is reached when its name, without the extension, is a word of the command or of a source
//! file in its language that was reached. That covers `import`, `require`, `source`, `-m` and their like without
//! parsing any of them. A file in another language is reached only by its whole name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The extensions of files that can import one another, and the programs that run them.
const LANGUAGES: &[(&str, &str)] = &[
    ("py", "python py pypy uv poetry pipenv pytest"),
    ("js mjs cjs jsx ts mts cts tsx", "node npm npx pnpm yarn deno bun tsx ts-node"),
    ("rb", "ruby bundle"),
    ("pl pm", "perl"),
    ("php", "php"),
    ("lua", "lua luajit"),
    ("r", "Rscript"),
    ("jl", "julia"),
    ("go", "go"),
    ("rs", "cargo"),
    ("java kt kts scala clj", "java kotlin scala clojure"),
    ("cs", "dotnet"),
    ("swift", "swift"),
    ("c h cc cpp hpp", "cc gcc clang"),
    ("ex exs", "elixir mix"),
    ("hs", "runghc cabal"),
    ("dart", "dart"),
    ("awk", "awk"),
    (SHELLS, ""),
];
const SHELLS: &str = "sh bash zsh ps1 bat cmd";
/// Files that languages load from a folder without being told to.
const IMPLIED: &str = "__init__ __main__ index mod";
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

/// The extensions of one of [`LANGUAGES`]. `None` for a folder or a whole name, which any language can reach.
type Language = Option<&'static str>;

#[derive(Default)]
struct Search {
    /// Each with the languages of the files that have it.
    words: HashMap<String, HashSet<Language>>,
    /// The entries of the folders opened so far, by the word that would reach them.
    unreached: HashMap<String, Vec<(PathBuf, Language)>>,
    queue: Vec<PathBuf>,
    opened: HashSet<PathBuf>,
}

/// The script in a command such as `python3 -u stock.py`, whether or not it exists.
pub(super) fn script_of(command: &[String]) -> Option<&str> {
    let (program, arguments) = command.split_first()?;
    let program = Path::new(program).file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let lists = |words: &str, word: &str| words.split(' ').any(|own| own == word);
    let runs =
        |(extensions, programs): &&(&str, &str)| lists(if *extensions == SHELLS { SHELLS } else { programs }, program);
    let (extensions, _) = LANGUAGES.iter().find(runs)?;
    let first = arguments.iter().find(|argument| !argument.starts_with('-') && *argument != "run")?;
    let (_, extension) = first.rsplit_once('.')?;
    (lists(extensions, extension) && !first.contains(char::is_whitespace)).then_some(first)
}

/// Finds the files that the command and its program's `pinned` files refer to. The search starts in `folder` and stays
/// within `home`.
pub(super) fn reached(command: &[String], pinned: &[String], folder: &Path, home: &Path) -> BTreeSet<PathBuf> {
    let (mut search, mut found) = (Search::default(), BTreeSet::new());
    for above in folder.ancestors().take_while(|above| above.starts_with(home)) {
        search.open(above);
    }
    search.hear_commands(&command.join(" "));
    for (tools, file, words) in TOOLS {
        if tools.iter().any(|tool| search.words.contains_key(*tool)) && folder.join(file).is_file() {
            let text = start_of(&folder.join(file), MOST_BYTES_READ);
            search.hear_commands(&format!("{} {text} {}", tools.join(" "), words.join(" ")));
            found.insert(folder.join(file));
        }
    }
    search.queue.extend(pinned.iter().filter_map(|path| dunce::canonicalize(folder.join(path)).ok()));
    search.add_words(&SEARCHED.join(" "), Some(SHELLS));

    while let Some(path) = search.queue.pop() {
        let Some(real) = dunce::canonicalize(&path).ok().filter(|real| real.starts_with(home)) else { continue };
        if real.is_dir() {
            search.open(&path);
        } else if is_source(&real) && found.insert(path) {
            let text = start_of(&real, MOST_BYTES_READ);
            match language_of(&real) {
                None | Some(SHELLS) => search.hear_commands(&text),
                language => [&text, IMPLIED].into_iter().for_each(|text| search.add_words(text, language)),
            }
            real.parent().into_iter().for_each(|beside| search.open(beside));
        }
    }
    found
}

impl Search {
    /// A command or a script speaks for each language whose program it names, with or without a version.
    fn hear_commands(&mut self, text: &str) {
        self.add_words(text, Some(SHELLS));
        let words = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-'));
        let words: HashSet<_> = words.map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
        for (language, programs) in LANGUAGES {
            if programs.split_whitespace().any(|program| words.contains(program)) {
                [text, IMPLIED].into_iter().for_each(|text| self.add_words(text, Some(language)));
            }
        }
    }

    fn add_words(&mut self, text: &str, language: Language) {
        let names = text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '.'));
        for word in names.flat_map(|name| name.split('.').chain([name])) {
            if self.words.entry(word.to_owned()).or_default().insert(language)
                && let Some(entries) = self.unreached.get_mut(word)
            {
                self.queue.extend(entries.extract_if(.., |(_, own)| agree(*own, language)).map(|(path, _)| path));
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
            let Some(stem) = name.split('.').next().filter(|stem| !stem.is_empty() && !NOT_OWN.contains(stem)) else {
                continue;
            };
            let (path, language) = (entry.path(), language_of(name.as_ref()));
            // Go compiles a folder's files together.
            let stem = if language == Some("go") { "go" } else { stem };
            for (word, own) in [(stem, language), (&name, None)] {
                match self.words.get(word).is_some_and(|heard| heard.iter().any(|heard| agree(own, *heard))) {
                    true => self.queue.push(path.clone()),
                    false => self.unreached.entry(word.to_owned()).or_default().push((path.clone(), own)),
                }
            }
        }
    }
}

fn agree(own: Language, heard: Language) -> bool {
    own.is_none() || own == heard
}

fn has_extension(path: &Path, among: &str) -> bool {
    path.extension().is_some_and(|own| among.split(' ').any(|known| own.eq_ignore_ascii_case(known)))
}

fn language_of(path: &Path) -> Language {
    LANGUAGES.iter().map(|(extensions, _)| *extensions).find(|extensions| has_extension(path, extensions))
}

fn is_source(path: &Path) -> bool {
    let is_script = || path.extension().is_none() && start_of(path, 2) == "#!";
    path.is_file() && (language_of(path).is_some() || is_script())
}

/// Returns nothing if the file cannot be read. Pinning it reports that error.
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
            ("src/search.rs", ""),
            ("src/agent.rs", ""),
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
