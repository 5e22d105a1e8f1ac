//! The memo: verdict, deciding figures, operations, cost, caveats and the decision asked for, in at most 250 words.

mod caveats;
mod content;
mod figures;

pub(super) use self::content::MemoContent;
pub(super) use self::figures::{KeyFigure, Weight};
use super::document::markdown;
use super::findings::{Findings, PhaseFindings};
use super::wording::{capitalised, clipped, sentence};
use crate::journal::{ChainHead, RunState};
use crate::text::{counted, grouped};

const MOST_WORDS: usize = 250;

/// The run's memo, without the journal's head.
pub fn memo(state: &RunState) -> String {
    of_run(&Findings::of(state), None)
}

pub(super) fn of_run(findings: &Findings, head: Option<ChainHead>) -> String {
    fitted(&MemoContent::of_run(findings), head)
}

pub(super) fn of_phase(findings: &Findings, phase: &PhaseFindings, head: ChainHead) -> String {
    fitted(&MemoContent::of_phase(findings, phase), Some(head))
}

/// Something to say, in ever fewer words.
pub(super) struct Point(Vec<String>);

impl Point {
    fn new(wordings: impl IntoIterator<Item = String>) -> Self {
        Self(wordings.into_iter().collect())
    }

    pub fn in_full(&self) -> &str {
        self.shortened(0)
    }

    pub fn shortened(&self, times: usize) -> &str {
        self.0.get(times).or(self.0.last()).map_or("", String::as_str)
    }
}

/// How many times each part is shortened, and how many figures and caveats are kept.
#[derive(Clone, Copy)]
struct Length {
    background: bool,
    figures: usize,
    caveats: usize,
    rest: usize,
    figures_kept: usize,
    caveats_kept: usize,
}

/// The fullest memo that fits. Wording gives way first, then the least telling figures, and caveats last.
fn fitted(account: &MemoContent, head: Option<ChainHead>) -> String {
    let (figures_kept, caveats_kept) = (account.figures.len().min(MOST_WORDS / 5), account.caveats.len());
    let fullest = Length { background: true, figures: 0, caveats: 0, rest: 0, figures_kept, caveats_kept };
    let plain = Length { background: false, rest: 1, ..fullest };
    let tersest = Length { figures: 2, caveats: 1, ..plain };
    let wordings = [
        fullest,
        Length { rest: 1, ..fullest },
        plain,
        Length { caveats: 1, ..plain },
        Length { figures: 1, caveats: 1, rest: 1, ..fullest },
        Length { figures: 1, caveats: 1, ..plain },
        tersest,
    ];
    let fewer_figures = (1..figures_kept).rev().map(|figures_kept| Length { figures_kept, ..tersest });
    let fewer_caveats = (0..caveats_kept).rev().map(|caveats_kept| Length { figures_kept: 1, caveats_kept, ..tersest });
    let mut memo = String::new();
    for length in wordings.into_iter().chain(fewer_figures).chain(fewer_caveats) {
        memo = compose(account, length, head);
        if memo.split_whitespace().count() <= MOST_WORDS {
            break;
        }
    }
    memo
}

/// The first `kept`, and where to find the rest.
fn first(mut all: impl Iterator<Item = impl FnOnce() -> String>, kept: usize, noun: &str) -> Vec<String> {
    let mut first: Vec<_> = all.by_ref().take(kept).map(|render| render()).collect();
    let more = all.count() as u64;
    first.extend((more > 0).then(|| format!("`report.md` has {}.", counted(more, noun))));
    first
}

fn compose(account: &MemoContent, length: Length, head: Option<ChainHead>) -> String {
    let figures = account.figures.iter().filter(|figure| length.background || figure.weight > Weight::Background);
    let figures = figures.map(|KeyFigure { lead, point, .. }| {
        move || format!("**{}.** {}", markdown::literal(lead), markdown::prose(point.shortened(length.figures)))
    });
    let figures = first(figures, length.figures_kept, "more result");
    let figures: Vec<_> = figures.iter().map(|figure| format!("- {figure}")).collect();
    let caveats = account.caveats.iter().map(|caveat| move || caveat.shortened(length.caveats).to_owned());
    let caveats = first(caveats, length.caveats_kept, "more caveat").join(" ");
    let labelled =
        |label: &str, text: &str| (!text.is_empty()).then(|| format!("**{label}.** {}", markdown::prose(text)));
    let title =
        account.title.map(|title| sentence(&capitalised(&clipped(title, if length.rest == 0 { 40 } else { 15 }))));
    let opening = title.into_iter().chain([account.standing.shortened(length.rest).to_owned()]).collect::<Vec<_>>();
    let parts = [
        Some(format!("# {}", markdown::literal(&account.heading()))),
        Some(markdown::prose(&opening.join(" "))),
        (!figures.is_empty()).then(|| figures.join("\n")),
        labelled("Operations", account.operations.shortened(length.rest)),
        labelled("Cost and time", account.cost.shortened(length.rest)),
        labelled("Caveats", &caveats),
        labelled("Decision", &account.decision),
        head.map(|head| format!("Journal head at event {}: `{}`", grouped(head.events as u64), head.hash)),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n") + "\n"
}
