//! The items that the page holds: all that have an answer, or a sample of them past a limit.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::analysis::Unit;
use crate::journal::ItemIndex;
use crate::report::findings::Findings;
use crate::report::units::{self, ItemRow, UnitRow};
use crate::stored::{DatasetName, Status};
use crate::text::grouped;

const MOST_UNITS: usize = 200_000;

type IsDisputed<'a> = Box<dyn Fn(Unit) -> bool + 'a>;

pub struct Selection<'a> {
    findings: &'a Findings<'a>,
    /// For each phase with work, its index and whether graders disagree on a unit.
    disputes: Vec<(usize, IsDisputed<'a>)>,
    /// Whether it has each item of each dataset.
    sample: Option<HashMap<&'a DatasetName, Vec<bool>>>,
    /// Says what a sample leaves out.
    pub left_out: Option<String>,
}

/// Picks `wanted` of `all` things, evenly spaced, as they go by.
struct Spread {
    all: usize,
    wanted: usize,
    seen: usize,
    picked: usize,
}

impl Spread {
    fn new(all: usize, wanted: usize) -> Self {
        Self { all, wanted: wanted.min(all), seen: 0, picked: 0 }
    }

    fn picks_next(&mut self) -> bool {
        let picks = self.picked < self.wanted && self.picked * self.all / self.wanted == self.seen;
        self.seen += 1;
        self.picked += usize::from(picks);
        picks
    }
}

fn has_a_gap(unit: &UnitRow) -> bool {
    unit.status.is_missing() || unit.grades.iter().any(|(_, grade)| grade.status.is_missing())
}

impl<'a> Selection<'a> {
    pub fn of(findings: &'a Findings<'a>) -> Self {
        let disputes = findings.graded_phases().map(|(index, grades)| (index, Box::new(grades.disputed()) as _));
        let mut selection = Self { findings, disputes: disputes.collect(), sample: None, left_out: None };
        if findings.graded_phases().map(|(_, grades)| grades.scope.units()).sum::<usize>() > MOST_UNITS {
            selection.take_sample();
        }
        selection
    }

    /// Up to half of the sample is items with a disagreement or a missing step, which are the ones that people look for.
    fn take_sample(&mut self) {
        // For each item that has an answer, whether it is one of those.
        let mut is_notable = IndexMap::<_, Vec<Option<bool>>>::new();
        let (mut all, mut notable, mut units) = (0, 0, 0);
        for item in self.items() {
            let is_one = item.units.iter().any(|unit| has_a_gap(unit) || self.is_disputed(unit));
            let items = is_notable.entry(item.dataset).or_default();
            let index = item.index.0 as usize;
            items.resize(items.len().max(index + 1), None);
            items[index] = Some(is_one);
            (all, notable, units) = (all + 1, notable + usize::from(is_one), units + item.units.len());
        }
        if units <= MOST_UNITS {
            return;
        }
        let kept = (all * MOST_UNITS / units).max(1);
        let mut of_notable = Spread::new(notable, kept.div_ceil(2).max(kept.saturating_sub(all - notable)));
        let mut of_others = Spread::new(all - notable, kept - of_notable.wanted);
        let [most_units, units, kept, all, notable_kept, notable] =
            [MOST_UNITS, units, kept, all, of_notable.wanted, notable].map(|count| grouped(count as u64));
        let mut picks = |is_notable: Option<bool>| {
            is_notable.is_some_and(|is_notable| if is_notable { &mut of_notable } else { &mut of_others }.picks_next())
        };
        let sample =
            is_notable.into_iter().map(|(dataset, items)| (dataset, items.into_iter().map(&mut picks).collect()));
        self.sample = Some(sample.collect());
        self.left_out = Some(format!(
            "The page has room for {most_units} answers, and the run has {units}. It holds {kept} of the {all} answered \
             items, evenly spaced, with {notable_kept} of the {notable} that have a disagreement or a missing step. So \
             counts and means here are not the run's. results.jsonl has every answer."
        ));
    }

    /// An item comes without the units that were not needed, such as those of an arm that a race dropped.
    pub fn items(&self) -> impl Iterator<Item = ItemRow<'a>> {
        let is_kept = |dataset, item: ItemIndex| {
            self.sample
                .as_ref()
                .is_none_or(|sample| sample.get(dataset).and_then(|has| has.get(item.0 as usize)) == Some(&true))
        };
        units::items_where(self.findings.state, self.findings.graded_phases(), is_kept).filter_map(|mut item| {
            item.units.retain(|unit| unit.status != Status::Unneeded);
            item.units.iter().any(|unit| unit.cell.ended.is_some()).then_some(item)
        })
    }

    pub fn is_disputed(&self, unit: &UnitRow) -> bool {
        let in_phase = |(phase, unit): &(usize, Unit)| {
            self.disputes.iter().any(|(index, is_disputed)| index == phase && is_disputed(*unit))
        };
        unit.places.iter().any(in_phase)
    }
}
