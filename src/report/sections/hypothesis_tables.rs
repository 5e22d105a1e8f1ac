//! A race's standings, and a corrected figure beside the figures that it was made from.

use crate::exact::Exact;
use crate::report::claim::Claim;
use crate::report::document::{Document, DocumentTable, TableCell};
use crate::report::wording::{figure, p_value};
use crate::stored::{Correction, RaceResult};
use crate::text::grouped;

/// `entered` items are in the race.
pub fn standings(race: &RaceResult, entered: u64, doc: &mut Document) {
    let mut table = DocumentTable::new(["Arm", "Standing", "Mean while racing", "Items", "Best on new items?"]);
    for entry in &race.arms {
        let standing = match entry.dropped_after {
            Some(items) => format!("dropped after item {}", grouped(items)),
            None if race.winner().is_some() => "winner".to_owned(),
            None => if race.is_over { "shortlist" } else { "racing" }.to_owned(),
        };
        let is_partial = entry.dropped_after.unwrap_or(entered) < race.of_items;
        let on_new_items = if entry.is_beaten_on_new_items { "ruled out" } else { "not ruled out" };
        table.row([
            TableCell::text(&entry.arm),
            TableCell::Text(standing),
            TableCell::Figure(figure(entry.mean.as_ref()) + if is_partial { " (partial)" } else { "" }),
            TableCell::count(entry.n),
            TableCell::Text(format!("{on_new_items} ({})", p_value(entry.p_on_new_items))),
        ]);
    }
    doc.table(table);
    doc.aside("A partial mean is over the items on which the arm raced. A drop tends to follow bad luck, so do not rank by it.");
}

pub fn correction(claim: Claim, correction: &Correction, doc: &mut Document) {
    let Claim { hypothesis, result, .. } = claim;
    let Some(better) = &hypothesis.corrected_by else { return };
    let mut table = DocumentTable::new(["Figure", "Value", "95% interval", "Items"]);
    let mut row = |name: String, value: &Option<Exact>, interval: &Option<[Exact; 2]>, n| {
        table.row([
            TableCell::Text(name),
            value.as_ref().map(|value| TableCell::Figure(hypothesis.shown(value, 4))).into(),
            interval.as_ref().map(|ends| TableCell::Figure(claim.span(ends))).into(),
            TableCell::count(n),
        ])
    };
    let Correction { sampled, sample_value, sample_interval, uncorrected_value, uncorrected_interval, .. } = correction;
    row("Corrected".to_owned(), &result.value, &result.interval, result.n);
    row(format!("Uncorrected, by {} alone", hypothesis.grader()), uncorrected_value, uncorrected_interval, result.n);
    row(format!("The sample, by {better} alone"), sample_value, sample_interval, *sampled);
    doc.table(table);
}
