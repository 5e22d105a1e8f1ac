//! Bars, trends and intervals, drawn with whole cells so that every font shows them.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::console::theme::{MUTED, Sign};

/// One row of cells that stands for the numbers from `low` to `high`.
pub struct ScaleBar {
    cells: Vec<Sign>,
    low: f64,
    high: f64,
}

impl ScaleBar {
    pub fn new(width: usize, (low, high): (f64, f64), ground: &'static str) -> Self {
        Self { cells: vec![Sign(ground, MUTED); width], low, high }
    }

    fn position(&self, value: f64) -> f64 {
        let share = if self.high > self.low { (value - self.low) / (self.high - self.low) } else { 0.0 };
        share.clamp(0.0, 1.0) * self.cells.len() as f64
    }

    /// The cell that a value falls in.
    pub fn cell(&self, value: f64) -> usize {
        (self.position(value) as usize).min(self.cells.len().saturating_sub(1))
    }

    /// Fills from the left. Anything above nothing shows, and only the whole fills it.
    pub fn fill(&mut self, value: f64, sign: Sign) -> &mut Self {
        let cells = (self.position(value) as usize).max(usize::from(value > self.low));
        self.cells.iter_mut().take(cells).for_each(|cell| *cell = sign);
        self
    }

    pub fn span(&mut self, from: f64, to: f64, sign: Sign) -> &mut Self {
        let (from, to) = (self.cell(from), self.cell(to));
        self.cells.iter_mut().take(to + 1).skip(from).for_each(|cell| *cell = sign);
        self
    }

    pub fn mark(&mut self, value: f64, sign: Sign) -> &mut Self {
        self.span(value, value, sign)
    }

    pub fn line(&self) -> Line<'static> {
        self.cells.chunk_by(|a, b| a == b).map(|run| Span::styled(run[0].0.repeat(run.len()), run[0].1)).collect()
    }
}

/// A small chart of values from nothing up to `top`, oldest first.
pub fn sparkline(values: &[f64], top: f64, style: Style) -> Span<'static> {
    const BARS: [char; 7] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇'];
    let bar = |value: &f64| BARS[((value / top * 6.0).ceil() as usize).min(6)];
    Span::styled(values.iter().map(bar).collect::<String>(), style)
}
