//! Spend and latency over a run.

use super::{Series, Style, lines};
use crate::journal::{Attempt, RunState};
use crate::money::Usd;
use crate::stats::percentile;

const MOST_POINTS: usize = 100;
/// Fewer calls than this give too rough a percentile to draw.
const CALLS_A_POINT: usize = 20;
/// A longer spell with no call in flight, such as a night at a gate, is drawn as this long.
const LONGEST_IDLE_MS: i64 = 10_000;

/// When each attempt was sent, in milliseconds from the first, without the long idle spells.
fn clock(attempts: &[Attempt]) -> Vec<i64> {
    let start = attempts.first().map_or(0, |first| first.held_at().as_millisecond());
    let (mut skipped, mut busy_until) = (start, start);
    let place = |attempt: &Attempt| {
        let sent = attempt.held_at().as_millisecond();
        skipped += (sent - busy_until - LONGEST_IDLE_MS).max(0);
        busy_until = busy_until.max(sent + attempt.end.map_or(0, |end| i64::from(end.latency_ms)));
        (sent - skipped).max(0)
    };
    attempts.iter().map(place).collect()
}

/// The unit in which a length of time reads best, and how many milliseconds it is.
fn unit_for(ms: i64) -> (&'static str, f64) {
    match ms {
        ..2_000 => (" ms", 1.0),
        2_000..180_000 => (" s", 1e3),
        180_000..10_800_000 => (" min", 6e4),
        _ => (" h", 3.6e6),
    }
}

pub fn timeline(state: &RunState) -> Option<String> {
    let attempts = state.calls.all();
    if attempts.len() < CALLS_A_POINT {
        return None;
    }
    let clock = clock(attempts);
    let (time_unit, tick_ms) = unit_for(*clock.last()?);
    let slowest = attempts.iter().filter_map(|attempt| attempt.end).map(|end| end.latency_ms).max()?;
    let (latency_unit, latency_ms) = unit_for(slowest.into());

    let (mut spend, mut latency) = (Vec::new(), Vec::new());
    for (colour, name) in state.calls.models.keys().enumerate() {
        let model = state.calls.model_index(name)?;
        let own: Vec<_> = attempts.iter().zip(&clock).filter(|(attempt, _)| attempt.model == model).collect();
        let series = |style, points| Series { name: name.to_string(), colour, style, points };
        let Some(first) = own.first() else { continue };
        let time = |ms: &i64| *ms as f64 / tick_ms;

        let mut total = Usd::ZERO;
        let steps = own.chunks(own.len().div_ceil(MOST_POINTS)).map(|calls| {
            total += calls.iter().filter(|(call, _)| call.end.is_some()).map(|(call, _)| call.usd).sum();
            (time(calls[calls.len() - 1].1), total.to_exact().to_f64())
        });
        spend.push(series(Style::Solid, std::iter::once((time(first.1), 0.0)).chain(steps).collect()));

        for (style, percent) in [(Style::Faint, 95), (Style::Solid, 50)] {
            let count = (own.len() / CALLS_A_POINT).clamp(1, MOST_POINTS / 5);
            let points = (0..count).filter_map(|point| {
                let calls = &own[point * own.len() / count..(point + 1) * own.len() / count];
                let mut latencies: Vec<_> = calls.iter().filter_map(|(call, _)| call.latency_ms()).collect();
                let ms = percentile(&mut latencies, percent)?;
                Some((time(calls[calls.len() / 2].1), f64::from(ms) / latency_ms))
            });
            let points: Vec<_> = points.collect();
            latency.extend((!points.is_empty()).then(|| series(style, points)));
        }
    }
    let spend = lines("Spend so far, by model", &spend, ["", time_unit], ["$", ""]);
    let latency = lines("Latency: median, and p95 dotted", &latency, ["", time_unit], ["", latency_unit]);
    let note = "Time runs from the first call, without the waits at gates and halts.";
    Some(format!(r#"<div class="row wide">{spend}{latency}</div><p class="aside">{note}</p>"#))
}
