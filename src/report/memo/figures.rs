//! The figures that a memo leads with.

use std::cmp::Reverse;

use super::Point;
use crate::analysis::ArmScores;
use crate::money::Usd;
use crate::report::claim::Claim;
use crate::report::findings::PhaseFindings;
use crate::report::wording::{self, figure, listed, part_of, percent};
use crate::stored::{EarlyStopSaving, GraderName, Measure, MissingShare, Verdict};
use crate::text::{counted, grouped};

pub struct KeyFigure {
    /// What it is about and how that came out, in a few words.
    pub lead: String,
    pub point: Point,
    pub verdict: Option<Verdict>,
    pub weight: Weight,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// It only gives the background to another, and is the first to go.
    Background,
    Informing,
    Deciding,
}

impl KeyFigure {
    pub fn in_full(&self) -> String {
        format!("{}. {}", self.lead, self.point.in_full())
    }
}

/// Deciding figures come first, the worst among them first, and then those of the latest phase.
pub fn of(phases: &[&PhaseFindings], name_phases: bool) -> Vec<KeyFigure> {
    let mut figures = Vec::new();
    for (age, phase) in phases.iter().rev().enumerate() {
        let place = if name_phases { format!(" in {}", phase.result.id) } else { String::new() };
        figures.extend(too_many_missing(&phase.result.too_many_missing, &place));
        figures.extend(phase.claims().map(|claim| hypothesis(claim, &place, age > 0)));
        figures.extend(phase.result.saved.map(|saved| stopped_early(saved, &place)));
        figures.extend(leaders(phase, &place));
        figures.extend(means(phase, &place));
        figures.extend(kappas(phase, &place));
        figures.extend(agreement(phase, &place));
        figures.extend(duels(phase, &place));
    }
    figures.sort_by_key(|figure| Reverse((figure.weight, figure.verdict)));
    figures
}

fn hypothesis(claim: Claim, place: &str, is_earlier: bool) -> KeyFigure {
    let found =
        [Some(claim.finding()), claim.caveat(), claim.addendum()].into_iter().flatten().collect::<Vec<_>>().join(" ");
    let rule = match claim.hypothesis.measure {
        Measure::Delta { on_items: Some(items), .. } if claim.result.value.is_some() => format!("It needed {items}."),
        _ => format!("The rule: {}.", claim.hypothesis.rule_in_words()),
    };
    let lead = if claim.result.race.is_some() { "With" } else { "At" };
    let differs = claim.addendum().filter(|_| claim.result.correction.is_some()).map(|alone| format!(" {alone}"));
    let brief = format!("{lead} {}{}", claim.brief(), differs.unwrap_or_default());
    let verdict = claim.result.verdict.max(claim.result.registered);
    // What decides nothing, or passed in an earlier phase, is the first to be put briefly.
    let is_minor = claim.hypothesis.advisory || is_earlier && verdict == Some(Verdict::Pass);
    KeyFigure {
        lead: format!("{}{place}: {}", claim.name, claim.outcome()),
        point: Point::new([format!("{found} {rule}"), if is_minor { brief.clone() } else { found }, brief]),
        verdict,
        weight: if claim.hypothesis.advisory { Weight::Informing } else { Weight::Deciding },
    }
}

fn too_many_missing(shares: &[MissingShare], place: &str) -> Option<KeyFigure> {
    let short = format!("{} are missing.", wording::missing_share(shares.first()?));
    let (named, others) = shares.split_at(shares.len().min(2));
    let others = match others.len() {
        0 => String::new(),
        count => format!(" The report names {} over that limit.", counted(count as u64, "other share")),
    };
    let named = listed(named.iter().map(wording::missing_share), 2);
    let long = format!("{named} are missing: more than `max_missing` allows.{others}");
    Some(KeyFigure {
        lead: format!("INCONCLUSIVE at best{place}"),
        point: Point::new([long, short]),
        verdict: Some(Verdict::Inconclusive),
        weight: Weight::Deciding,
    })
}

fn stopped_early(EarlyStopSaving { units, of_units, usd }: EarlyStopSaving, place: &str) -> KeyFigure {
    let usd = usd.filter(|usd| *usd > Usd::ZERO).map(|usd| format!(", about {usd}")).unwrap_or_default();
    let saved = format!("That saved {} units{usd}.", part_of(units, of_units));
    let point = Point::new([format!("As registered, the phase ended once its verdict was settled. {saved}"), saved]);
    KeyFigure { lead: format!("Stopped early{place}"), point, verdict: None, weight: Weight::Deciding }
}

/// The best arm of a sweep, unless a race names it.
fn leaders(phase: &PhaseFindings, place: &str) -> Option<KeyFigure> {
    let is_sweep =
        phase.result.hypotheses.is_empty() || phase.leaderboards().iter().any(|board| !board.effects.is_empty());
    let is_raced = phase.claims().any(|claim| claim.result.race.is_some());
    let board = phase.leaderboards().first().filter(|board| board.is_worth_showing() && is_sweep && !is_raced)?;
    let (best, tied) = (&board.arms[0], board.arms.iter().filter(|arm| arm.tied_with_best).count() as u64);
    let short = format!("`{}` at {:.4} by `{}`, for {}.", best.arm, best.mean, board.grader, best.usd);
    let others = match tied {
        0 => "It is clearly ahead of every other arm.".to_owned(),
        _ => format!("{} cannot be told from it.", counted(tied, "other arm")),
    };
    let lead = format!(
        "Best of {}{}{place}",
        counted(board.arms.len() as u64, "arm"),
        if phase.has_ended() { "" } else { " so far" }
    );
    Some(KeyFigure {
        lead,
        point: Point::new([format!("{short} {others}"), short]),
        verdict: None,
        weight: Weight::Informing,
    })
}

/// Each arm's mean: behind a difference, or as all that a phase without hypotheses has to show.
fn means(phase: &PhaseFindings, place: &str) -> Vec<KeyFigure> {
    let Some(phase_grades) = &phase.phase_grades else { return Vec::new() };
    let tests_nothing = phase.result.hypotheses.is_empty();
    let is_compared = |name| {
        phase
            .claims()
            .any(|claim| matches!(claim.hypothesis.measure, Measure::Delta { .. }) && claim.hypothesis.grader() == name)
    };
    let by = |name: &GraderName| {
        let mut scores: Vec<_> =
            phase.scores().iter().filter(|scores| scores.grader == *name && scores.overall.n > 0).collect();
        // Only the first few are named, and the best must be among them.
        scores.sort_by_key(|scores| (scores.overall.partial, Reverse(&scores.overall.mean)));
        let n = scores.first()?.overall.n;
        let shared_n =
            scores.iter().all(|scores| scores.overall.n == n).then(|| format!(", on {}", counted(n, "item")));
        let one = |ArmScores { arm, overall, .. }: &&ArmScores| match shared_n {
            Some(_) => format!("`{arm}` {}{}", figure(overall.mean.as_ref()), overall.mark()),
            None => {
                format!("`{arm}` {}{} ({})", figure(overall.mean.as_ref()), overall.mark(), counted(overall.n, "item"))
            }
        };
        let versus = phase_grades.state.spec.versus(name).map(|arm| format!(" against `{arm}`")).unwrap_or_default();
        let worded = |most| {
            format!(
                "By `{name}`{versus}: {}{}.",
                listed(scores.iter().map(one), most),
                shared_n.as_deref().unwrap_or_default()
            )
        };
        Some(KeyFigure {
            lead: format!("Mean scores{}{place}", if phase.has_ended() { "" } else { " so far" }),
            point: Point::new([8, 6, 2].map(worded)),
            verdict: None,
            weight: if tests_nothing { Weight::Informing } else { Weight::Background },
        })
    };
    phase_grades.work.named_graders.iter().filter(|name| tests_nothing || is_compared(*name)).filter_map(by).collect()
}

/// The pairs behind a least κ.
fn kappas(phase: &PhaseFindings, place: &str) -> Option<KeyFigure> {
    let panels = phase.claims().filter(|claim| matches!(claim.hypothesis.measure, Measure::Kappa { .. }));
    let panels = panels.filter_map(|claim| phase.phase_grades.as_ref()?.grader(claim.hypothesis.grader())?.panel);
    let members: Vec<_> = panels.flat_map(|panel| &panel.members).collect();
    if members.len() < 3 {
        return None;
    }
    let pairs =
        phase.comparisons().agreements.iter().filter(|pair| pair.graders.iter().all(|name| members.contains(&name)));
    let pairs: Vec<_> = pairs.collect();
    let n = pairs.first()?.overall.n;
    // A pair can share more units than the whole panel does, so its κ can differ from the one that was tested.
    let over = match pairs.iter().all(|pair| pair.overall.n == n) {
        true => format!("on {}", counted(n, "unit")),
        false => "each on all the units that those two graded".to_owned(),
    };
    let each = pairs
        .iter()
        .map(|pair| format!("`{}`/`{}` {}", pair.graders[0], pair.graders[1], figure(pair.overall.kappa.as_ref())));
    let point = Point::new([format!("{}, {over}.", listed(each, 6))]);
    Some(KeyFigure { lead: format!("Each κ{place}"), point, verdict: None, weight: Weight::Background })
}

/// How often graders give the same grade, in a phase that has no hypothesis to lead with.
fn agreement(phase: &PhaseFindings, place: &str) -> Option<KeyFigure> {
    phase.result.hypotheses.is_empty().then_some(())?;
    let pairs = phase.comparisons().agreements.iter().filter_map(|pair| {
        let ([a, b], overall) = (&pair.graders, &pair.overall);
        let (same, kappa) = (percent(overall.agreement.as_ref()?), figure(overall.kappa.as_ref()));
        Some(format!("`{a}`/`{b}` {same} (κ {kappa}, {})", counted(overall.n, "unit")))
    });
    let pairs: Vec<_> = pairs.collect();
    (!pairs.is_empty()).then(|| KeyFigure {
        lead: format!("Exact agreement{place}"),
        point: Point::new([6, 3, 1].map(|most| listed(&pairs, most) + ".")),
        verdict: None,
        weight: Weight::Informing,
    })
}

/// The wins and losses behind each pairwise judge's scores, and whether it held to them when the order was swapped.
fn duels(phase: &PhaseFindings, place: &str) -> Vec<KeyFigure> {
    let Some(phase_grades) = &phase.phase_grades else { return Vec::new() };
    let duel = |name: &GraderName| {
        let versus = phase_grades.state.spec.versus(name)?;
        let records = phase.scores().iter().filter(|scores| scores.grader == *name && scores.overall.n > 0);
        let records = records.map(|ArmScores { arm, labels, .. }| {
            let counts: Vec<_> = labels.iter().map(|(label, count)| format!("{label} {}", grouped(*count))).collect();
            format!("`{arm}` ({})", counts.join(", "))
        });
        let records = Some(listed(records, 3)).filter(|records| !records.is_empty())?;
        let bias = phase.comparisons().position_bias.iter().find(|bias| bias.grader == *name);
        let steady =
            bias.map(|bias| format!(" It ruled alike in both orders on {}.", part_of(bias.consistent, bias.n)));
        Some(KeyFigure {
            lead: format!("Against {versus}{place}"),
            point: Point::new([format!("By `{name}`: {records}.{}", steady.unwrap_or_default())]),
            verdict: None,
            weight: Weight::Background,
        })
    };
    phase_grades.work.named_graders.iter().filter_map(duel).collect()
}
