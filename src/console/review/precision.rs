//! How far a person's grades have narrowed the intervals that they correct.
//!
//! Only widths are shown, since the value itself could sway the grades that are still to come.

use std::sync::Arc;

use indexmap::IndexMap;
use ratatui::text::Line;

use crate::analysis;
use crate::console::widgets::{muted, spans, strong};
use crate::journal::{JournalError, Reader, RunState};
use crate::report::wording::part_of;
use crate::stored::HypothesisName;

#[derive(Default)]
pub struct Precision(IndexMap<HypothesisName, Narrowing>);

#[derive(Default)]
struct Narrowing {
    sampled: u64,
    sample_size: u64,
    half_width: Option<f64>,
    /// The first that this review showed.
    first_half_width: Option<f64>,
}

impl Precision {
    pub fn of(state: &RunState) -> Self {
        let mut precision = Self::default();
        if state.spec.hypotheses.values().any(|hypothesis| hypothesis.corrected_by.is_some()) {
            precision.read(state);
        }
        precision
    }

    /// Reads the grades that the run has recorded since, if any hypothesis is corrected by them.
    pub fn update(&mut self, state: &mut Arc<RunState>, reader: &Reader) -> Result<(), JournalError> {
        if !self.0.is_empty() {
            let state = Arc::make_mut(state);
            while reader.follow(state, 256)? > 0 {}
            self.read(state);
        }
        Ok(())
    }

    fn read(&mut self, state: &RunState) {
        let Some(phase) = state.current() else { return };
        for (name, result) in analysis::provisional(state, phase).hypotheses {
            let Some(correction) = result.correction else { continue };
            let own = self.0.entry(name).or_default();
            (own.sampled, own.sample_size) = (correction.sampled, correction.sample_size);
            own.half_width = result.interval.map(|[low, high]| (high.to_f64() - low.to_f64()) / 2.0);
            own.first_half_width = own.first_half_width.or(own.half_width);
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'static>> {
        self.0.iter().map(|(name, own)| {
            let now = own.half_width.map_or("no interval yet".to_owned(), |width| format!("interval ±{width:.3}"));
            let first = own.first_half_width.filter(|first| Some(*first) != own.half_width);
            let first = first.map(|first| format!(", from ±{first:.3}")).unwrap_or_default();
            let items = format!("{first}, on {} items", part_of(own.sampled, own.sample_size));
            spans![format!("  {name}: "), strong(now), muted(items)]
        })
    }
}
