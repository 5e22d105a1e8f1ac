//! Checking a phase against its monitors, `max_missing` and early stopping while it runs.

use std::time::Duration;

use foldhash::HashMap;
use jiff::{SignedDuration, Timestamp};

use super::context::Stop;
use super::gaps::{CALLS_LISTED, GapWatch};
use super::steps::UnitUsage;
use super::time::later;
use super::unit::UnitIndex;
use crate::analysis::{self, EarlyStop};
use crate::condition::seconds;
use crate::engine::event_buffer::EventBuffer;
use crate::engine::monitors::{advice, assess, finding, level_of, value};
use crate::exact::Exact;
use crate::journal::{RunState, StepId};
use crate::stored::{
    AttemptId, Event, Grader, Halt, HaltReason, Level, ModelName, Monitor, MonitorKind, PhasePlan, PhaseWork, Status,
    StepEnd,
};
use crate::text;

const CLOCK_INTERVAL: SignedDuration = SignedDuration::from_millis(250);

pub struct Monitors {
    phase: usize,
    monitors: Vec<(MonitorKind, Monitor)>,
    /// How many calls each model has left, where the plan can tell.
    calls_to_come: HashMap<ModelName, u64>,
    /// When the time limits are next checked, if there are any.
    next_clock_check: Option<Timestamp>,
    units_ended: u64,
    /// Computing agreement reads the whole phase, so it is done at growing intervals.
    next_agreement: u64,
    is_agreement_due: bool,
    gaps: Option<GapWatch>,
    early_stop: Option<EarlyStop>,
    is_early_stop_due: bool,
    is_decided: bool,
}

/// A monitor's new level.
struct LevelChange<'a> {
    kind: MonitorKind,
    subject: Option<&'a str>,
    level: Level,
    message: String,
    calls: Vec<AttemptId>,
}

impl LevelChange<'_> {
    fn record(self, buffer: &mut EventBuffer) {
        let Self { kind, subject, level, message, calls } = self;
        let subject = subject.map(str::to_owned);
        buffer.emit(Event::MonitorChanged { monitor: kind, subject: subject.clone(), level, message: message.clone() });
        if level == Level::Halt {
            buffer.halt(Halt { reason: HaltReason::Monitor(kind), subject, message, calls });
        }
    }
}

impl Monitors {
    pub fn new(state: &RunState, phase: usize, work: &PhaseWork, plan: &PhasePlan, now: Timestamp) -> Self {
        let is_backup = |model| {
            let mut graders = work.graders.iter().map(|grader| &state.spec.graders[grader]);
            graders.any(|grader| matches!(grader, Grader::Judge(judge) if judge.backup.as_ref() == Some(model)))
        };
        let known = plan.models.iter().filter(|(model, _)| plan.open_ended_units == 0 && !is_backup(model));
        let is_timed = work.monitors.keys().any(|kind| matches!(kind, MonitorKind::PhaseTime | MonitorKind::UnitTime));
        let mut this = Self {
            phase,
            monitors: state.monitors(phase).collect(),
            calls_to_come: known.map(|(model, plan)| (model.clone(), plan.total.calls)).collect(),
            next_clock_check: is_timed.then_some(now),
            units_ended: 0,
            next_agreement: 0,
            gaps: GapWatch::new(state, phase, plan),
            early_stop: EarlyStop::new(state, phase),
            is_agreement_due: false,
            is_early_stop_due: false,
            is_decided: false,
        };
        this.count_for_early_stop(state);
        this
    }

    /// Whether no remaining step can change the phase's verdict.
    pub fn is_decided(&self) -> bool {
        self.is_decided
    }

    pub fn can_stop_early(&self) -> bool {
        self.early_stop.is_some()
    }

    pub fn next_wake(&self) -> Option<Timestamp> {
        self.next_clock_check
    }

    fn monitor(&self, kind: MonitorKind) -> Option<&Monitor> {
        self.monitors.iter().find(|(known, _)| *known == kind).map(|(_, monitor)| monitor)
    }

    fn level(&self, state: &RunState, kind: MonitorKind, subject: Option<&str>) -> Level {
        let mut levels = state.phases[self.phase].levels.iter();
        let known = levels.find(|((known, of), _)| *known == kind && of.as_deref() == subject);
        known.map(|(_, (level, _))| *level).unwrap_or_default()
    }

    /// Whether a monitor has a new level to record. A halt stays until a person clears it.
    fn moves_to(&self, state: &RunState, kind: MonitorKind, subject: Option<&str>, level: Level) -> bool {
        let before = self.level(state, kind, subject);
        before != level && before != Level::Halt
    }

    /// Comes at the start of each turn.
    pub fn on_turn(&mut self, buffer: &mut EventBuffer, oldest_unit: impl FnOnce() -> Option<(UnitIndex, UnitUsage)>) {
        if self.next_clock_check.is_some_and(|due| due <= buffer.now) {
            self.next_clock_check = Some(later(buffer.now, CLOCK_INTERVAL));
            oldest_unit().into_iter().for_each(|(unit, usage)| self.check_unit(buffer, unit, usage));
            self.check_phase_time(buffer);
        }
    }

    /// `is_final` says that the call will not be tried again.
    pub fn on_settled(&mut self, buffer: &mut EventBuffer, model: &ModelName, is_final: bool) {
        let to_come = self.calls_to_come.get_mut(model).map(|calls| {
            *calls = calls.saturating_sub(is_final.into());
            *calls
        });
        for &(kind, ref monitor) in &self.monitors {
            let state = &buffer.state;
            let Some(count) = state.phases[self.phase].gauges.get(&(kind, model.clone())) else { continue };
            let level = assess(kind, monitor, count, to_come);
            if self.moves_to(state, kind, Some(model), level) {
                let value = value(kind, count).unwrap_or_default();
                let message = finding(kind, monitor, level, model, &value, count.observations, &advice(kind, model));
                let calls =
                    if level == Level::Halt { self.offending_calls(state, kind, monitor, model) } else { Vec::new() };
                LevelChange { kind, subject: Some(model), level, message, calls }.record(buffer);
            }
        }
    }

    pub fn on_step_ended(&mut self, status: Status) {
        self.gaps.iter_mut().for_each(|gaps| gaps.on_step_ended(status));
    }

    /// The monitors of streaks apply to programs as they do to models.
    pub fn on_program_ended(&self, buffer: &mut EventBuffer, step: StepId, end: &StepEnd) {
        let Some(subject) = buffer.state.program_of(step) else { return };
        for &(kind, ref monitor) in self.monitors.iter().filter(|(kind, _)| kind.is_streak()) {
            let streaks = &buffer.state.phases[self.phase].program_streaks;
            let Some(streak) = streaks.get(&(kind, subject.clone())) else { continue };
            let length = Exact::integer(streak.value);
            let level = level_of(monitor, &length);
            if self.moves_to(&buffer.state, kind, Some(&subject), level) {
                let advice = format!(
                    "The last: {}. Fix it and clear the halt to ask again, or waive the halt",
                    text::one_line(end.cause.as_deref().unwrap_or("-"), 1200).trim_end_matches('.')
                );
                let message = finding(kind, monitor, level, &subject, &length, 1, &advice);
                LevelChange { kind, subject: Some(&subject), level, message, calls: Vec::new() }.record(buffer);
            }
        }
    }

    pub fn on_unit_ended(&mut self, buffer: &mut EventBuffer, unit: UnitIndex, usage: UnitUsage, is_last: bool) {
        self.check_unit(buffer, unit, usage);
        self.count_for_agreement(is_last);
        self.count_for_early_stop(&buffer.state);
    }

    /// Batches have ended units that were not reported one by one.
    pub fn on_batches_collected(&mut self, state: &RunState) {
        self.count_for_early_stop(state);
        self.count_for_agreement(true);
    }

    /// Whether a statistic that reads the whole phase is due. No call should leave before it has been computed.
    pub fn has_statistics_due(&self, may_go_on: bool) -> bool {
        self.is_agreement_due
            || self.is_early_stop_due
            || (may_go_on && self.gaps.as_ref().is_some_and(GapWatch::is_due))
    }

    /// This is for a long turn.
    pub fn compute_statistics(&mut self, buffer: &mut EventBuffer, stop: Stop) {
        if std::mem::take(&mut self.is_agreement_due) {
            self.check_agreement(buffer);
        }
        if std::mem::take(&mut self.is_early_stop_due) {
            self.is_decided |= self.early_stop.as_mut().is_some_and(|early_stop| early_stop.look(&buffer.state));
        }
        let may_go_on = stop == Stop::No && !self.is_decided && buffer.state.open_phase() == Some(self.phase);
        let gaps = self.gaps.as_mut().filter(|gaps| may_go_on && gaps.is_due());
        gaps.and_then(|gaps| gaps.check(&buffer.state)).into_iter().for_each(|halt| buffer.halt(halt));
    }

    /// Checks what one unit has taken so far. The level is that of the phase's worst unit, so it only rises.
    pub fn check_unit(&self, buffer: &mut EventBuffer, unit: UnitIndex, usage: UnitUsage) {
        for kind in [MonitorKind::UnitUsd, MonitorKind::UnitTime] {
            let (state, Some(monitor)) = (&buffer.state, self.monitor(kind)) else { continue };
            let Some((item, track)) = state.work(self.phase).and_then(|(_, scope)| unit.look_up(scope)) else { return };
            let value = match kind {
                MonitorKind::UnitUsd => usage.usd.to_exact(),
                _ => seconds(state.phases[self.phase].running_time(buffer.now).saturating_sub(usage.since)),
            };
            let level = level_of(monitor, &value);
            if level > self.level(state, kind, None) {
                let id = &state.grid.item_of(StepId { column: track.answers, item }).info.id;
                let name = format!("{} in arm {}", text::one_line(id, 80), track.arm);
                let attempts =
                    track.columns().flat_map(|column| state.calls.chain(state.grid.cell(column, item).last_attempt));
                let calls = attempts.map(|(id, _)| id).take(CALLS_LISTED).collect();
                let message = finding(kind, monitor, level, &name, &value, 1, &advice(kind, &name));
                LevelChange { kind, subject: None, level, message, calls }.record(buffer);
            }
        }
    }

    fn check_phase_time(&self, buffer: &mut EventBuffer) {
        let (kind, (phase, progress)) = (MonitorKind::PhaseTime, buffer.state.phase(self.phase));
        let Some(monitor) = self.monitor(kind) else { return };
        let value = seconds(progress.running_time(buffer.now).saturating_sub(progress.time_cleared_at));
        let level = level_of(monitor, &value);
        if self.moves_to(&buffer.state, kind, None, level) {
            let message = finding(kind, monitor, level, &phase.id, &value, 1, &advice(kind, &phase.id));
            LevelChange { kind, subject: None, level, message, calls: Vec::new() }.record(buffer);
        }
    }

    fn count_for_early_stop(&mut self, state: &RunState) {
        self.is_early_stop_due |= self.early_stop.as_mut().is_some_and(|early_stop| early_stop.count_unit(state));
    }

    fn count_for_agreement(&mut self, is_needed_now: bool) {
        self.units_ended += 1;
        if self.monitor(MonitorKind::Kappa).is_some() && (self.units_ended >= self.next_agreement || is_needed_now) {
            self.next_agreement = self.units_ended + 1 + self.units_ended / 10;
            self.is_agreement_due = true;
        }
    }

    fn check_agreement(&self, buffer: &mut EventBuffer) {
        let kind = MonitorKind::Kappa;
        let Some(monitor) = self.monitor(kind) else { return };
        for reading in analysis::kappa_so_far(&buffer.state, self.phase) {
            let Some(kappa) = reading.value.filter(|_| reading.n >= monitor.after.unwrap_or(1)) else { continue };
            let is_sure = monitor.after.is_some()
                || reading.n == reading.total
                || reading.upper_99.is_some_and(|upper| level_of(monitor, &upper) == Level::Halt);
            let may_halt = is_sure && !buffer.state.phases[self.phase].kappa_cleared;
            let level = level_of(monitor, &kappa).min(if may_halt { Level::Halt } else { Level::Warn });
            let panel = &reading.panel;
            if self.moves_to(&buffer.state, kind, Some(panel), level) {
                let message = finding(kind, monitor, level, panel, &kappa, reading.n, &advice(kind, panel));
                LevelChange { kind, subject: Some(panel), level, message, calls: Vec::new() }.record(buffer);
            }
        }
    }

    fn offending_calls(
        &self,
        state: &RunState,
        kind: MonitorKind,
        monitor: &Monitor,
        model: &ModelName,
    ) -> Vec<AttemptId> {
        use MonitorKind::*;
        if !kind.is_latency() && !matches!(kind, AnswerCallUsd | JudgeCallUsd) {
            return state.calls_against(self.phase, kind, model).map(|(id, _)| id).take(CALLS_LISTED).collect();
        }
        let halts = |value: Exact| level_of(monitor, &value) == Level::Halt;
        let in_phase = state.calls.newest_first().take_while(|(_, attempt)| usize::from(attempt.phase) == self.phase);
        let offending = in_phase.filter(|(_, attempt)| {
            let is_judging = state.grid.key(attempt.step.column).grader.is_some();
            attempt.end.filter(|_| state.calls.model_name(attempt.model) == model).is_some_and(|end| match kind {
                LatencyP50 | LatencyP95 => halts(seconds(Duration::from_millis(end.latency_ms.into()))),
                _ => is_judging == (kind == JudgeCallUsd) && halts(attempt.usd.to_exact()),
            })
        });
        offending.map(|(id, _)| id).take(CALLS_LISTED).collect()
    }
}
