//! `holdpoint completions` and `holdpoint man`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::CommandFactory;

use super::{Cli, CliResult, Exit};

/// Print a shell's completions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  holdpoint completions bash > ~/.local/share/bash-completion/completions/holdpoint
  holdpoint completions fish > ~/.config/fish/completions/holdpoint.fish")]
pub struct Completions {
    shell: clap_complete::Shell,
}

/// Print the man page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  holdpoint man | man -l -\n  holdpoint man --to ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write the pages to
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

impl Completions {
    pub fn run(self) -> CliResult {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "holdpoint", &mut script);
        let _ = io::stdout().write_all(&script);
        Ok(Exit::Done)
    }
}

impl Man {
    pub fn run(self) -> CliResult {
        match self.to {
            None => drop(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout())),
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .map_err(|error| Exit::BadInput.because(format!("{}: {error}", folder.display())))?,
        }
        Ok(Exit::Done)
    }
}
