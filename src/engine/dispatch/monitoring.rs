//! Holding a pass to its monitors.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};

use super::Dispatcher;
use super::lanes::later;
use super::units::Pass;
use crate::analysis;
use crate::condition::seconds;
use crate::engine::monitors::{advice, assess, finding, level_of, value};
use crate::exact::Exact;
use crate::journal::StepId;
use crate::stored::{
    AttemptId, Event, Grader, Halt, HaltReason, Level, ModelName, Monitor, MonitorKind, PhasePlan, PhaseWork, Spec,
    StepEnd,
};
use crate::text;

const LOOK_EVERY: SignedDuration = SignedDuration::from_millis(250);
pub(super) const CULPRITS_KEPT: usize = 50;

pub struct Monitoring {
    monitors: Vec<(MonitorKind, Monitor)>,
    /// The calls that each model has left, where the plan can tell.
    to_come: HashMap<ModelName, u64>,
    /// When the clocks are next looked at, if a monitor needs them.
    next_look: Option<Timestamp>,
    units_ended: u64,
    /// Agreement takes time in step with the phase, so it is read at growing intervals.
    next_agreement: u64,
}

impl Monitoring {
    pub fn new(
        spec: &Spec,
        work: &PhaseWork,
        monitors: Vec<(MonitorKind, Monitor)>,
        plan: &PhasePlan,
        now: Timestamp,
    ) -> Self {
        let is_backup = |model| {
            let mut graders = work.graders.iter().map(|grader| &spec.graders[grader]);
            graders.any(|grader| matches!(grader, Grader::Judge(judge) if judge.backup.as_ref() == Some(model)))
        };
        let known = plan.models.iter().filter(|(model, _)| plan.open_ended_units == 0 && !is_backup(model));
        let timed = work.monitors.keys().any(|kind| matches!(kind, MonitorKind::PhaseTime | MonitorKind::UnitTime));
        Self {
            monitors,
            to_come: known.map(|(model, plan)| (model.clone(), plan.total.calls)).collect(),
            next_look: timed.then_some(now),
            units_ended: 0,
            next_agreement: 0,
        }
    }

    pub fn next_look(&self) -> Option<Timestamp> {
        self.next_look
    }

    pub fn read_agreement_next(&mut self) {
        self.next_agreement = 0;
    }

    fn monitor(&self, kind: MonitorKind) -> Option<&Monitor> {
        self.monitors.iter().find(|(known, _)| *known == kind).map(|(_, monitor)| monitor)
    }
}

impl Dispatcher {
    fn level(&self, pass: &Pass, kind: MonitorKind, subject: Option<&str>) -> Level {
        let mut levels = self.buffer.state.phases[pass.phase].levels.iter();
        let known = levels.find(|((known, of), _)| *known == kind && of.as_deref() == subject);
        known.map(|(_, (level, _))| *level).unwrap_or_default()
    }

    /// Whether a monitor has a new level to record. A halt is latched, so nothing follows it.
    fn moves_to(&self, pass: &Pass, kind: MonitorKind, subject: Option<&str>, level: Level) -> bool {
        let before = self.level(pass, kind, subject);
        before != level && before != Level::Halt
    }

    fn announce(
        &mut self,
        monitor: MonitorKind,
        subject: Option<&str>,
        level: Level,
        message: String,
        calls: Vec<AttemptId>,
    ) {
        let subject = subject.map(str::to_owned);
        self.buffer.emit(Event::MonitorChanged { monitor, subject: subject.clone(), level, message: message.clone() });
        if level == Level::Halt {
            self.halt(Halt { reason: HaltReason::Monitor(monitor), subject, message, calls });
        }
    }

    /// Looks at a model's gauges after one of its calls has settled.
    pub(super) fn watch_model(&mut self, pass: &mut Pass, model: &ModelName, is_final: bool) {
        let to_come = pass.monitoring.to_come.get_mut(model).map(|calls| {
            *calls = calls.saturating_sub(is_final.into());
            *calls
        });
        for (kind, monitor) in &pass.monitoring.monitors {
            let Some(gauge) = self.buffer.state.phases[pass.phase].gauges.get(&(*kind, model.clone())) else {
                continue;
            };
            let level = assess(*kind, monitor, gauge, to_come);
            if self.moves_to(pass, *kind, Some(model), level) {
                let message = finding(
                    *kind,
                    monitor,
                    level,
                    model,
                    &value(*kind, gauge).unwrap_or_default(),
                    gauge.observations,
                    &advice(*kind, model),
                );
                let calls =
                    if level == Level::Halt { self.offending_calls(pass, *kind, monitor, model) } else { Vec::new() };
                self.announce(*kind, Some(model), level, message, calls);
            }
        }
    }

    /// Holds a program to the streaks of a model, after one of its steps has ended.
    pub(super) fn watch_program(&mut self, pass: &Pass, step: StepId, end: &StepEnd) {
        let Some(subject) = self.buffer.state.program_of(step) else { return };
        for (kind, monitor) in pass.monitoring.monitors.iter().filter(|(kind, _)| kind.is_streak()) {
            let streaks = &self.buffer.state.phases[pass.phase].program_streaks;
            let Some(streak) = streaks.get(&(*kind, subject.clone())) else { continue };
            let length = Exact::integer(streak.value);
            let level = level_of(monitor, &length);
            if self.moves_to(pass, *kind, Some(&subject), level) {
                let advice = format!(
                    "The last: {}. Fix it and clear the halt to ask again, or waive the halt",
                    text::one_line(end.cause.as_deref().unwrap_or("-"), 1200).trim_end_matches('.')
                );
                let message = finding(*kind, monitor, level, &subject, &length, 1, &advice);
                self.announce(*kind, Some(&subject), level, message, Vec::new());
            }
        }
    }

    fn offending_calls(&self, pass: &Pass, kind: MonitorKind, monitor: &Monitor, model: &ModelName) -> Vec<AttemptId> {
        use MonitorKind::*;
        let state = &self.buffer.state;
        if !kind.is_latency() && !matches!(kind, AnswerCallUsd | JudgeCallUsd) {
            return state.calls_against(pass.phase, kind, model).map(|(id, _)| id).take(CULPRITS_KEPT).collect();
        }
        let halts = |value: Exact| level_of(monitor, &value) == Level::Halt;
        let in_phase = state.calls.newest_first().take_while(|(_, attempt)| usize::from(attempt.phase) == pass.phase);
        let against = in_phase.filter(|(_, attempt)| {
            let judging = state.grid.key(attempt.step.column).grader.is_some();
            attempt.end.filter(|_| state.calls.model_name(attempt.model) == model).is_some_and(|end| match kind {
                LatencyP50 | LatencyP95 => halts(seconds(std::time::Duration::from_millis(end.latency_ms.into()))),
                _ => judging == (kind == JudgeCallUsd) && halts(attempt.usd.to_exact()),
            })
        });
        against.map(|(id, _)| id).take(CULPRITS_KEPT).collect()
    }

    /// Looks at what one unit has taken so far. The level stands for the phase's worst unit, so it only rises.
    pub(super) fn watch_unit(&mut self, pass: &Pass, index: usize) {
        for kind in [MonitorKind::UnitUsd, MonitorKind::UnitTime] {
            let Some(monitor) = pass.monitoring.monitor(kind) else { continue };
            let (Some(unit), Some((item, track))) = (pass.units.get(&index), pass.scope.unit(index)) else { return };
            let state = &self.buffer.state;
            let value = match kind {
                MonitorKind::UnitUsd => unit.usd.to_exact(),
                _ => seconds(state.phases[pass.phase].running_time(self.buffer.now).saturating_sub(unit.since)),
            };
            let level = level_of(monitor, &value);
            if level > self.level(pass, kind, None) {
                let id = &state.grid.items(&state.grid.key(track.answers).dataset).get(item).info.id;
                let unit = format!("{} in arm {}", text::one_line(id, 80), track.arm);
                let attempts =
                    track.columns().flat_map(|column| state.calls.chain(state.grid.cell(column, item).last_attempt));
                let calls = attempts.map(|(id, _)| id).take(CULPRITS_KEPT).collect();
                self.announce(
                    kind,
                    None,
                    level,
                    finding(kind, monitor, level, &unit, &value, 1, &advice(kind, &unit)),
                    calls,
                );
            }
        }
    }

    /// Looks at the clocks.
    pub(super) fn check_monitors(&mut self, pass: &mut Pass) {
        let Some(next_look) = pass.monitoring.next_look.as_mut().filter(|due| **due <= self.buffer.now) else { return };
        *next_look = later(self.buffer.now, LOOK_EVERY);
        if let Some(oldest) = pass.units.iter().min_by_key(|(_, unit)| unit.since).map(|(index, _)| *index) {
            self.watch_unit(pass, oldest);
        }
        let (kind, (phase, progress)) = (MonitorKind::PhaseTime, self.buffer.state.phase(pass.phase));
        let Some(monitor) = pass.monitoring.monitor(kind) else { return };
        let value = seconds(progress.running_time(self.buffer.now).saturating_sub(progress.time_cleared_at));
        let level = level_of(monitor, &value);
        if self.moves_to(pass, kind, None, level) {
            self.announce(
                kind,
                None,
                level,
                finding(kind, monitor, level, &phase.id, &value, 1, &advice(kind, &phase.id)),
                Vec::new(),
            );
        }
    }

    /// Looks at each panel's agreement after a unit has ended.
    pub(super) fn watch_agreement(&mut self, pass: &mut Pass) {
        let (kind, is_last) = (MonitorKind::Kappa, pass.is_exhausted());
        let monitoring = &mut pass.monitoring;
        monitoring.units_ended += 1;
        if monitoring.monitor(kind).is_none() || (monitoring.units_ended < monitoring.next_agreement && !is_last) {
            return;
        }
        monitoring.next_agreement = monitoring.units_ended + 1 + monitoring.units_ended / 10;
        let Some(monitor) = pass.monitoring.monitor(kind) else { return };
        for reading in analysis::kappa_so_far(&self.buffer.state, pass.phase) {
            let Some(kappa) = reading.value.filter(|_| reading.n >= monitor.after.unwrap_or(1)) else { continue };
            let is_sure = monitor.after.is_some()
                || reading.n == reading.total
                || reading.upper_99.is_some_and(|upper| level_of(monitor, &upper) == Level::Halt);
            let may_halt = is_sure && !self.buffer.state.phases[pass.phase].kappa_cleared;
            let level = level_of(monitor, &kappa).min(if may_halt { Level::Halt } else { Level::Warn });
            if self.moves_to(pass, kind, Some(&reading.panel), level) {
                let message =
                    finding(kind, monitor, level, &reading.panel, &kappa, reading.n, &advice(kind, &reading.panel));
                self.announce(kind, Some(&reading.panel), level, message, Vec::new());
            }
        }
    }
}
