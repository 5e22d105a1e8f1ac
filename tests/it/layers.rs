//! The rules that the engine and the journal keep, beyond the order of the layers.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

type Module = Vec<String>;

/// The code of each module in the engine and the journal, without its tests.
fn modules() -> BTreeMap<Module, String> {
    let src = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = glob::Pattern::escape(src.to_str().unwrap());
    let paths = ["engine", "journal"].map(|folder| glob::glob(&format!("{root}/{folder}/**/*.rs")).unwrap());
    let read = paths.into_iter().flatten().map(Result::unwrap).map(|path| {
        let name = path.strip_prefix(&src).unwrap().with_extension("");
        let module = name.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|part| part != "mod");
        let code = std::fs::read_to_string(&path).unwrap();
        (module.collect::<Module>(), code.split("mod tests {").next().unwrap().to_owned())
    });
    read.filter(|(module, _)| !module.iter().any(|part| part == "tests" || part == "simulation")).collect()
}

struct Import {
    is_public: bool,
    from: Module,
    name: String,
}

fn imports(modules: &BTreeMap<Module, String>) -> BTreeMap<&Module, Vec<Import>> {
    let statement = Regex::new(r"(?m)^(pub )?use ((?:\w+::)+)(\{[^}]*\}|\w+)").unwrap();
    let of = |module: &Module, code: &str| {
        let mut imports = Vec::new();
        for found in statement.captures_iter(code) {
            let mut from = module.clone();
            for part in found[2].split_terminator("::") {
                match part {
                    "crate" => from.clear(),
                    "super" => drop(from.pop()),
                    "self" => {}
                    name => from.push(name.to_owned()),
                }
            }
            for name in found[3].split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty()) {
                imports.push(Import { is_public: found.get(1).is_some(), from: from.clone(), name: name.to_owned() });
            }
        }
        imports
    };
    modules.iter().map(|(module, code)| (module, of(module, code))).collect()
}

/// The module that defines what is imported, if it is in the engine or the journal.
fn origin<'a>(all: &BTreeMap<&'a Module, Vec<Import>>, Import { from, name, .. }: &Import) -> Option<&'a Module> {
    if let Some((module, _)) = all.get_key_value(&[from.clone(), vec![name.clone()]].concat()) {
        return Some(module);
    }
    let (module, its_own) = all.get_key_value(from)?;
    its_own.iter().find(|own| own.is_public && own.name == *name).map_or(Some(module), |own| origin(all, own))
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let modules = modules();
    let all = imports(&modules);
    let mut uses = BTreeMap::<&Module, BTreeSet<&Module>>::new();
    for (module, imports) in &all {
        let origins = imports.iter().filter(|import| !import.is_public).filter_map(|import| origin(&all, import));
        uses.insert(module, origins.filter(|used| used != module).collect());
    }
    assert!(uses.values().flatten().count() > 100, "the imports were not found");
    for module in modules.keys() {
        let (mut reached, mut next) = (BTreeSet::new(), vec![module]);
        while let Some(user) = next.pop() {
            assert!(!uses[user].contains(module), "{module:?} leads to {user:?}, which imports it");
            next.extend(uses[user].iter().copied().filter(|used| reached.insert(*used)));
        }
    }
}

#[test]
fn errors_are_typed_and_the_command_line_stays_outside() {
    let untyped = Regex::new(r"Result<[^;{=]*, String>").unwrap();
    for (module, code) in modules() {
        assert!(!untyped.is_match(&code), "{module:?} has an error that is only a string");
        assert!(!code.contains("clap"), "{module:?} uses the command line's parser");
        assert!(
            !code.contains("PreflightError") || module == ["engine", "error"],
            "{module:?} fails as preflight does"
        );
    }
}
