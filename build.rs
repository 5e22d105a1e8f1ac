//! Lists the campaigns that the binary carries, for `holdpoint init` and `holdpoint demo`.
//!
//! A campaign's folder may also hold runs and a `.env` of keys, and neither may reach the binary.

use std::path::Path;
use std::{env, fs, io};

/// Adds the files at or under `path`, and says whether none was left out.
fn collect(path: &Path, files: &mut Vec<String>) -> io::Result<bool> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.starts_with('.') || matches!(&*name, "runs" | "__pycache__") {
        return Ok(false);
    }
    let mut whole = true;
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            whole &= collect(&entry?.path(), files)?;
        }
    } else {
        files.push(path.to_string_lossy().replace('\\', "/"));
    }
    // Watching a folder that holds runs would rebuild after every run.
    if whole {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    Ok(whole)
}

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for folder in ["assets/starter", "assets/library", "campaigns"] {
        collect(Path::new(folder), &mut files)?;
    }
    files.sort();
    let entry = |file| format!("({file:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {file:?}))),\n");
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("cargo did not set OUT_DIR"))?;
    fs::write(Path::new(&out).join("shipped.rs"), format!("&[\n{}]\n", files.iter().map(entry).collect::<String>()))
}
