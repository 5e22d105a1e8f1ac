//! The campaigns that the binary carries.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

pub const CAMPAIGN_FILE: &str = "campaign.yaml";

const STUDIES: &str = "campaigns/";
const LIBRARY: &str = "assets/library/";

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/shipped.rs"));

/// A campaign's files, by their paths in its folder.
pub struct Shipped(pub IndexMap<&'static str, Vec<u8>>);

impl Shipped {
    /// Public benchmarks, whose data is downloaded.
    pub fn benchmarks() -> IndexSet<&'static str> {
        Self::names_in(LIBRARY)
    }

    /// Whole studies, with their data.
    pub fn studies() -> IndexSet<&'static str> {
        Self::names_in(STUDIES)
    }

    fn names_in(folder: &str) -> IndexSet<&'static str> {
        let in_folders = FILES.iter().filter_map(|(path, _)| path.strip_prefix(folder)?.split_once('/'));
        in_folders.filter(|(_, file)| *file == CAMPAIGN_FILE).map(|(name, _)| name).collect()
    }

    pub fn named(name: &str) -> Self {
        let folder = if Self::benchmarks().contains(name) { LIBRARY } else { STUDIES };
        Self::under(&format!("{folder}{name}/"))
    }

    pub fn title(&self) -> Option<&str> {
        let source = str::from_utf8(self.0.get(CAMPAIGN_FILE)?).ok()?;
        source.lines().find_map(|line| line.strip_prefix("title: ")).map(|title| title.trim_matches('"'))
    }

    pub fn starter() -> Self {
        Self::under("assets/starter/")
    }

    fn under(folder: &str) -> Self {
        Self(FILES.iter().filter_map(|(path, bytes)| Some((path.strip_prefix(folder)?, bytes.to_vec()))).collect())
    }

    /// Replaces no file.
    pub fn write_into(&self, folder: &Path) -> io::Result<()> {
        for (name, bytes) in &self.0 {
            let path = folder.join(name);
            path.parent().map(fs::create_dir_all).transpose()?;
            let mut options = File::options();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, if bytes.starts_with(b"#!") { 0o777 } else { 0o666 });
            options.write(true).create_new(true).open(path)?.write_all(bytes)?;
        }
        Ok(())
    }
}
