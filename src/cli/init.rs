//! `holdpoint init`.

use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;

use super::models::ServerArgs;
use super::output::{say, say_table, word};
use super::shipped::{CAMPAIGN_FILE, Shipped};
use super::{CliResult, Exit};
use crate::campaign::Campaign;
use crate::preflight::git::Repository;
use crate::stored::Provider;
use crate::text;

const SCHEMA_FILE: &str = "campaign.schema.json";
/// A comment line of a shipped campaign that holds this is a pin that awaits the user's own commit.
const HEAD_MARK: &str = "<HEAD>";
/// How the line that `--model` replaces starts, in the starter and in each benchmark.
const CANDIDATE: &str = "  candidate: ";

/// Write a small working campaign, a public benchmark or a copy of a shipped study
///
/// It never replaces a file. In a git repository, a shipped study's `git.head` is set to your HEAD.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint init my-study\n  holdpoint init --from local-model\n  \
                        holdpoint init --from gsm8k --model ollama/qwen3")]
#[command(mut_arg("base_url", |arg| arg.requires("model")), mut_arg("key_env", |arg| arg.requires("model")))]
pub struct Args {
    /// Where to write it [default: the current folder, or with --from a folder of that name]
    dir: Option<PathBuf>,
    /// Copy this benchmark or study
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(names()))]
    from: Option<String>,
    /// The model to test, in the starter or a benchmark. Its price is looked up in the provider's catalog
    #[arg(long, value_name = "PROVIDER/ID", value_parser = provider_and_id)]
    model: Option<(Provider, String)>,
    #[command(flatten)]
    server: ServerArgs,
}

fn names() -> impl Iterator<Item = &'static str> {
    Shipped::benchmarks().into_iter().chain(Shipped::studies())
}

fn provider_and_id(written: &str) -> Result<(Provider, String), String> {
    let (provider, id) = written
        .split_once('/')
        .filter(|(_, id)| !id.trim().is_empty())
        .ok_or("write a provider, a slash and its id for the model, such as ollama/llama3.2")?;
    let unknown = |_| format!("`{provider}` is not a provider; `holdpoint models --help` lists them");
    Ok((provider.parse().map_err(unknown)?, id.to_owned()))
}

impl Args {
    pub fn run(self) -> CliResult {
        let mut files = self.from.as_deref().map_or_else(starter, Shipped::named);
        let is_benchmark = self.from.as_deref().is_some_and(|name| Shipped::benchmarks().contains(name));
        if let (Some(study), Some(_), false) = (&self.from, &self.model, is_benchmark) {
            let message = format!("`{study}` is a study with models of its own; leave out --model, and edit the copy");
            return Err(Exit::BadInput.because(message));
        }
        let folder = self.dir.or(self.from.as_ref().map(PathBuf::from)).unwrap_or_default();
        let taken = files.0.keys().map(|name| folder.join(name)).filter(|path| path.symlink_metadata().is_ok());
        let taken: Vec<_> = taken.map(|path| path.display().to_string()).collect();
        if !taken.is_empty() {
            let message = format!("this would replace {}; name another folder", text::first_few(&taken));
            return Err(Exit::BadInput.because(message));
        }
        let mut notes = Vec::from_iter(pin_head(&mut files, &folder));
        if let Some((provider, id)) = &self.model {
            let (entry, left) = self.server.look_up(*provider, id)?;
            set_candidate(&mut files, &entry);
            notes.extend(left);
        }
        files.write_into(&folder).map_err(|error| {
            Exit::BadInput.because(format!("cannot write in {}: {error}", Path::new(".").join(&folder).display()))
        })?;

        let campaign = word(&folder.join(CAMPAIGN_FILE));
        match files.0.len() as u64 - 1 {
            0 => say(format_args!("Wrote {campaign}.")),
            more => say(format_args!("Wrote {campaign} and {}.", text::counted(more, "more file"))),
        }
        notes.iter().for_each(say);
        if self.from.is_none() {
            list("Public benchmarks", Shipped::benchmarks());
            list("Whole studies", Shipped::studies());
        }
        say("\nNext:");
        let fetch = is_benchmark.then_some(("fetch", "", "download its data, and check it by its hash"));
        let steps = fetch.into_iter().chain([
            ("run", " --simulate", "rehearse it, with no key and no cost"),
            ("plan", "", "see its calls and cost, once it has your models and data"),
            ("try", "", "run a few items, and see what each edit changes"),
            ("freeze", "", "pre-register it"),
            ("run", "", "run it for real"),
        ]);
        let rows = steps.map(|(verb, flag, why)| vec![format!("  holdpoint {verb} {campaign}{flag}"), why.into()]);
        say_table(&rows.collect::<Vec<_>>(), 2);
        Ok(Exit::Done)
    }
}

fn list(heading: &str, names: impl IntoIterator<Item = &'static str>) {
    say(format_args!("\n{heading}, for `holdpoint init --from NAME`:"));
    let row = |name| vec![format!("  {name}"), Shipped::named(name).title().unwrap_or_default().to_owned()];
    say_table(&names.into_iter().map(row).collect::<Vec<_>>(), 2);
}

fn set_candidate(files: &mut Shipped, entry: &str) {
    let Some(campaign) = files.0.get_mut(CAMPAIGN_FILE) else { return };
    let filled = |line: &str| match line.starts_with(CANDIDATE) {
        true => format!("{CANDIDATE}{entry}\n"),
        false => line.to_owned(),
    };
    *campaign = String::from_utf8_lossy(campaign).split_inclusive('\n').map(filled).collect::<String>().into_bytes();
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
