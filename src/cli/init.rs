//! `holdpoint init`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use super::output::{say, say_table, word};
use super::shipped::{CAMPAIGN_FILE, Shipped};
use super::{CliResult, Exit};
use crate::campaign::Campaign;
use crate::preflight::git::Repository;
use crate::text;

const SCHEMA_FILE: &str = "campaign.schema.json";
/// A comment line of a shipped campaign that holds this is a pin that awaits the user's own commit.
const HEAD_MARK: &str = "<HEAD>";

/// Write a small working campaign, or a copy of a shipped one
///
/// It never replaces a file. In a git repository, a shipped study's `git.head` is set to your HEAD.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint init my-study\n  holdpoint init --from local-model")]
pub struct Args {
    /// Where to write it [default: the current folder, or with --from a folder of that name]
    dir: Option<PathBuf>,
    /// Copy this shipped campaign
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Shipped::names()))]
    from: Option<String>,
}

impl Args {
    pub fn run(self) -> CliResult {
        let mut files = self.from.as_deref().map_or_else(starter, Shipped::named);
        let folder = self.dir.or(self.from.map(PathBuf::from)).unwrap_or_default();
        let taken = files.0.keys().map(|name| folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
        let taken: Vec<_> = taken.map(|path| path.display().to_string()).collect();
        if !taken.is_empty() {
            let message = format!("this would replace {}; name another folder", text::first_few(&taken));
            return Err(Exit::BadInput.because(message));
        }
        let pinned = pin_head(&mut files, &folder);
        files.write_into(&folder).map_err(|error| {
            Exit::BadInput.because(format!("cannot write in {}: {error}", Path::new(".").join(&folder).display()))
        })?;

        let campaign = word(&folder.join(CAMPAIGN_FILE));
        say(format_args!("Wrote {campaign} and {}.", text::counted(files.0.len() as u64 - 1, "more file")));
        pinned.iter().for_each(say);
        say("\nNext:");
        let steps = [
            ("run", " --simulate", "rehearse it, with no key and no cost"),
            ("plan", "", "see its calls and cost, once it has your models and data"),
            ("try", "", "run a few items, and see what each edit changes"),
            ("freeze", "", "pre-register it"),
            ("run", "", "run it for real"),
        ];
        say_table(&steps.map(|(verb, flag, why)| vec![format!("  holdpoint {verb} {campaign}{flag}"), why.into()]), 2);
        Ok(Exit::Done)
    }
}

fn starter() -> Shipped {
    let mut files = Shipped::starter();
    files.0.insert(SCHEMA_FILE, format!("{:#}\n", Campaign::schema()).into_bytes());
    files
}

/// Turns on the pins that await a commit. If there are any, says what became of them.
fn pin_head(files: &mut Shipped, folder: &Path) -> Option<String> {
    let campaign = files.0.get_mut(CAMPAIGN_FILE)?;
    let source = str::from_utf8(campaign).ok().filter(|source| source.contains(HEAD_MARK))?;
    let repository = Path::new(".").join(folder).ancestors().find_map(Repository::around);
    let Some(head) = repository.and_then(|repository| repository.commit("HEAD").ok().flatten()) else {
        return Some("There is no git commit here to pin, so its `git` line is left as a comment.".to_owned());
    };
    let filled = |line: &str| match line.contains(HEAD_MARK) {
        true => line.replacen("# ", "", 1).replace(HEAD_MARK, &head),
        false => line.to_owned(),
    };
    *campaign = source.split_inclusive('\n').map(filled).collect::<String>().into_bytes();
    Some(format!("Its `git.head` is {head}. Commit the new files before you run it."))
}
