//! `holdpoint import`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::output::{say, say_json, word};
use super::shipped::CAMPAIGN_FILE;
use super::{CliResult, Exit};
use crate::promptfoo::{self, Imported, Omission, ROWS_FILE};
use crate::text;

const TO_CONFIRM: &str =
    "Set `cap_usd`, `try_usd` and each model's `price` (dollars per million tokens), and check its `max_tokens`.";

/// Write a campaign from a promptfoo config
///
/// It lists whatever it cannot carry over, never replaces a file, and leaves prices and the cap for you to set.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  holdpoint import promptfooconfig.yaml\n  holdpoint import promptfooconfig.yaml my-study"
)]
pub struct Args {
    /// The promptfoo config, in YAML or JSON
    config: PathBuf,
    /// Where to write the campaign [default: the current folder]
    dir: Option<PathBuf>,
    /// Print what was written and what was not carried over as JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> CliResult {
        let Imported { campaign, rows, omissions } = promptfoo::import(&self.config)
            .map_err(|reason| Exit::BadInput.because(format!("{}: {reason}", self.config.display())))?;
        let yaml = serde_saphyr::to_string(&campaign).map_err(|error| Exit::BadInput.because(error))?;
        let listed = listing(&omissions);
        let comments: String =
            [TO_CONFIRM.to_owned()].iter().chain(&listed).map(|line| format!("# {line}\n")).collect();

        let folder = self.dir.unwrap_or_default();
        let (campaign_path, rows_path) = (folder.join(CAMPAIGN_FILE), folder.join(ROWS_FILE));
        if let Some(taken) = [&campaign_path, &rows_path].into_iter().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Exit::BadInput.because(format!("this would replace {}; name another folder", taken.display())));
        }
        let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
        fs::create_dir_all(&folder)
            .and_then(|()| create(&rows_path, &lines))
            .and_then(|()| create(&campaign_path, &format!("{comments}\n{yaml}")))
            .map_err(|error| Exit::BadInput.because(format!("cannot write {}: {error}", campaign_path.display())))?;

        if self.json {
            say_json(
                &json!({"campaign": campaign_path.to_string_lossy(), "rows": rows.len(), "not_carried_over": omissions}),
            );
            return Ok(Exit::Done);
        }
        let count =
            |section: &str, noun| text::counted(campaign[section].as_object().map_or(0, |it| it.len() as u64), noun);
        let path = word(&campaign_path);
        say(format_args!(
            "Wrote {path} with {} and {}, and {} with {}.",
            count("models", "model"),
            count("graders", "grader"),
            word(&rows_path),
            text::counted(rows.len() as u64, "row"),
        ));
        listed.iter().for_each(say);
        say(format_args!("\n{TO_CONFIRM}\nThen: holdpoint plan {path}"));
        Ok(Exit::Done)
    }
}

fn listing(omissions: &[Omission]) -> Vec<String> {
    let heading = (!omissions.is_empty()).then(|| "Not carried over as it was:".to_owned());
    let line =
        |Omission { name, places, instead }: &Omission| format!("  {name} ({}): {instead}", text::first_few(places));
    heading.into_iter().chain(omissions.iter().map(line)).collect()
}

fn create(path: &Path, content: &str) -> io::Result<()> {
    File::create_new(path)?.write_all(content.as_bytes())
}
