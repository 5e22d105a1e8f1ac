//! A race: who is left, who was dropped when, and what that saved.

use ratatui::text::{Line, Span};

use crate::console::theme::{ACCENT, GOOD, MUTED, Sign};
use crate::console::widgets::{Column, ScaleBar, Table, muted, spans, strong};
use crate::stored::RaceResult;
use crate::text;

pub fn saving(race: &RaceResult) -> Line<'static> {
    // The money comes first, so that a narrow panel cuts the units.
    let units = format!("{} of {}", text::grouped(race.units_saved), text::counted(race.of_units, "unit"));
    spans![muted("saved about "), strong(race.usd_saved.to_string()), muted(", "), units]
}

/// A row for each arm, with a bar as long as the part of the phase that it raced for. `entered` items are in the race.
pub fn standings(race: &RaceResult, entered: u64) -> Table {
    let columns =
        [Column::left("arm"), Column::left("").optional(2), Column::left(""), Column::right("mean").optional(1)];
    let mut table = Table::new(columns);
    for entry in &race.arms {
        let (standing, style) = match entry.dropped_after {
            Some(items) => (format!("dropped at {}", text::grouped(items)), MUTED),
            None if race.winner().is_some() => ("winner".to_owned(), GOOD),
            None => (if race.is_over { "shortlist" } else { "racing" }.to_owned(), ACCENT),
        };
        let raced = entry.dropped_after.unwrap_or(entered);
        let mut bar = ScaleBar::new(20, (0.0, race.of_items as f64), "·");
        let partial = if raced < race.of_items { " (partial)" } else { "" };
        table.row([
            text::one_line(&entry.arm, 32).into(),
            bar.fill(raced as f64, Sign("━", style)).line(),
            Span::styled(standing, style).into(),
            entry.mean.as_ref().map(|mean| spans![strong(mean.fixed(3)), muted(partial)]).unwrap_or_default(),
        ]);
    }
    table
}
