//! `holdpoint verify`.

use super::output::{say, say_labelled, while_doing};
use super::target::RunArg;
use super::{CliResult, Exit};
use crate::report::{self, Audit, Differences};
use crate::text::{counted, grouped};

/// Fewer digits could be matched by trying one forged journal after another.
const FEWEST_DIGITS: usize = 16;

/// Check a run's journal and recompute its exports
///
/// It needs only the run folder, runs nothing and sends nothing, and exits 3 if it finds a fault. It shows that the
/// folder agrees with itself. Only --head, with a head that was published earlier, shows that it was not rewritten.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  holdpoint verify runs/my-study\n  holdpoint verify runs/my-study --head 3f9a1c07be52d6e4"
)]
pub struct Args {
    #[command(flatten)]
    run: RunArg,
    /// A head that the journal must have had, as at the foot of a memo: 16 to 64 hex digits
    #[arg(long, value_name = "HASH", value_parser = head)]
    head: Option<String>,
}

fn head(text: &str) -> Result<String, String> {
    let digits = text.trim().trim_matches('`');
    let is_hash = (FEWEST_DIGITS..=64).contains(&digits.len()) && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    is_hash
        .then(|| digits.to_lowercase())
        .ok_or_else(|| format!("give {FEWEST_DIGITS} to 64 hex digits, as at the foot of a memo"))
}

impl Args {
    pub fn run(self) -> CliResult {
        let folder = self.run.folder()?;
        let audit = while_doing("Checking the run", || report::verify(&folder, self.head.as_deref()))?;
        say_labelled(&lines(&audit));
        if audit.fault_count > 0 {
            let first = audit.fault_count > audit.faults.len() as u64;
            let shown =
                if first { format!(", of which the first {} are shown", audit.faults.len()) } else { String::new() };
            return Err(
                Exit::CheckFailed.because(format!("verify found {}{shown}", counted(audit.fault_count, "fault")))
            );
        }
        say(match audit.asked_head {
            Some(_) => "\nNo fault was found, and nothing up to that head has changed.",
            None => "\nNo fault was found. To rule out a journal rewritten whole, check a published head with --head.",
        });
        Ok(Exit::Done)
    }
}

fn lines(audit: &Audit) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    let mut add = |label: &str, line: String| lines.push((label.to_owned(), line));
    if let Some(head) = audit.head {
        let events = |count: usize| counted(count as u64, "event");
        let place = |tip: crate::journal::ChainHead| match head.events - tip.events {
            0 => "the latest head".to_owned(),
            later => format!("event {}, {} before the latest", grouped(tip.events as u64), events(later)),
        };
        add(
            "Journal",
            format!("{}{}", events(head.events), audit.mark.map(|mark| format!(", {mark}")).unwrap_or_default()),
        );
        add("Head", head.hash.to_string());
        audit.asked_head.into_iter().for_each(|tip| add("Given head", format!("is {}", place(tip))));
        add("Calls", format!("{} checked against their requests, raw replies and caps", grouped(audit.calls)));
        let on_trust =
            (audit.steps_on_trust > 0).then(|| format!("; {} taken as recorded", grouped(audit.steps_on_trust)));
        add("Steps", format!("{} recomputed{}", grouped(audit.steps_recomputed), on_trust.unwrap_or_default()));
        add("Gates", format!("{} ratified, {} with a signature", grouped(audit.gates), grouped(audit.signatures)));
        add("Verdicts", format!("{} recomputed", grouped(audit.verdicts)));
        audit
            .exports
            .into_iter()
            .for_each(|(tip, files)| add("Exports", format!("{} checked at {}", counted(files, "file"), place(tip))));
    }
    audit.notes.iter().for_each(|note| add("Note", note.clone()));
    for (kind, Differences { count, first }) in &audit.differences {
        first.iter().for_each(|difference| add("Differs", crate::text::one_line(difference, 400)));
        if let more @ 1.. = count - first.len() as u64 {
            add("Differs", format!("and {}", counted(more, &format!("more {kind}"))));
        }
    }
    audit.faults.iter().for_each(|fault| add("FAULT", crate::text::one_line(fault, 400)));
    lines
}
