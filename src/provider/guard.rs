//! Finds the secrets that a campaign could reach, so that they can be redacted.

use std::path::{Path, PathBuf};
use std::{env, fs};

use strum::VariantArray;

use super::keys::{DotEnv, declared};
use crate::secrets;
use crate::stored::{Provider, Spec};

const SECRET_NAME_ENDINGS: [&str; 4] = ["KEY", "TOKEN", "SECRET", "PASSWORD"];
const SHORTEST_FOREIGN_SECRET: usize = 16;

/// Tells [`secrets`] of the campaign's keys, and of whatever else looks like a secret in the environment and in the
/// `.env` files around `folder`. Nothing that it reads is sent, so it suits commands that need no key.
pub fn guard_secrets(spec: &Spec, folder: &Path) {
    let declared = declared(spec);
    let presets = Provider::VARIANTS.iter().filter_map(|provider| provider.preset().key_env.as_deref());
    declared.iter().map(String::as_str).chain(presets).for_each(secrets::withhold);

    let environment = env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let files: Vec<_> = env_files(folder).filter_map(|path| DotEnv::read(&path).ok()).collect();
    for (name, value) in environment.chain(files.iter().flat_map(DotEnv::settings)) {
        if declared.contains(&name) {
            secrets::add(&name, value.trim());
        } else if looks_secret(&name, value.trim()) {
            secrets::add_foreign(&name, value.trim());
        }
    }
}

/// Whether a file is named as one that sets secret variables: `.env`, `.env.local`, `.envrc` or `prod.env`.
pub fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_example = ["example", "sample", "template"].iter().any(|word| name.contains(word));
    (name.starts_with(".env") || name.ends_with(".env")) && !is_example
}

/// Lists the `.env` files in the folder, and above it as far as its repository's root, where programs look for them.
fn env_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let above = folder.ancestors().position(|above| above.join(".git").exists()).unwrap_or_default();
    let entries = folder.ancestors().take(above + 1).flat_map(fs::read_dir).flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| is_env_file(path))
}

/// This test is strict, since a value that is taken for a secret is replaced in answers too.
fn looks_secret(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    SECRET_NAME_ENDINGS.iter().any(|ending| name.ends_with(ending))
        && value.len() >= SHORTEST_FOREIGN_SECRET
        && value.bytes().all(|byte| byte.is_ascii_graphic())
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(|c: char| c.is_ascii_alphabetic())
        && !Path::new(value).exists()
}
