//! `holdpoint schema`.

use super::output::say_json;
use super::{CliResult, Exit};
use crate::campaign::Campaign;

/// Print the JSON Schema of campaign files, for an editor to complete and check them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  holdpoint schema > campaign.schema.json\n\n\
                        Then start the campaign with:\n  # yaml-language-server: $schema=campaign.schema.json")]
pub struct Args {}

impl Args {
    pub fn run(self) -> CliResult {
        say_json(&Campaign::schema());
        Ok(Exit::Done)
    }
}
