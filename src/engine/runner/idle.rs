//! What happens when a run has nothing to send: exports, notifications, and releasing it.

use super::Runner;
use super::refresh::Refresh;
use crate::analysis;
use crate::engine::dispatch::{Need, Stop};
use crate::engine::shared_state::locked;
use crate::engine::{OutputLine, RunError, RunInputs, WhenIdle};
use crate::journal::{NextAction, RunStage, RunState, Summary};
use crate::steps::run_program;
use crate::stored::Event;
use crate::text;

/// How far the run had come when each thing was last done.
#[derive(Default)]
pub struct LastDone {
    /// Lines of the log, at the last export. Every stop adds one, and single grades do not.
    exported_lines: usize,
    phases_ended: Option<usize>,
    /// `None` once the run has waited for a person.
    pub refresh: Option<Refresh>,
    has_provisional: bool,
    notified: Option<(RunStage, Option<String>)>,
}

fn phases_ended(state: &RunState) -> usize {
    state.phases.iter().filter(|phase| phase.result.is_some()).count()
}

impl Runner {
    /// Comes before the commit that records the need, so that `status` gives the values that the run stopped on.
    pub(super) fn note_need(&mut self, need: Need) {
        let buffer = &mut self.dispatcher.buffer;
        self.last_done.phases_ended.get_or_insert_with(|| phases_ended(&buffer.state));
        if matches!(need, Need::Work | Need::LongTurn | Need::DriftCheck) {
            (self.last_done.has_provisional, self.last_done.notified, buffer.provisional) = (false, None, None);
            return;
        }
        self.workers.watch_for_drift(None);
        if matches!(need, Need::Person | Need::Nothing) {
            (self.just_read, self.first_plan, self.last_done.refresh) = (false, None, None);
            if !std::mem::replace(&mut self.last_done.has_provisional, true) {
                let under_way = buffer.state.current().filter(|phase| buffer.state.phases[*phase].started_at.is_some());
                buffer.provisional = under_way.map(|phase| analysis::provisional(&buffer.state, phase));
            }
        }
    }

    pub(super) fn is_leaving(&self, need: Need) -> bool {
        let state = &self.dispatcher.buffer.state;
        match self.when_idle {
            _ if self.dispatcher.stopping() > Stop::No => true,
            WhenIdle::Exit => true,
            WhenIdle::WaitForPerson => need == Need::Nothing || state.next_action() == NextAction::FixChecks,
            WhenIdle::StayUntilStopped => false,
        }
    }

    pub(super) fn export_and_notify(&mut self) -> Result<(), RunError> {
        self.snapshots.write_now(&self.dispatcher.buffer.state, &self.dispatcher.reader);
        if self.last_done.exported_lines != self.dispatcher.buffer.state.log.len() {
            self.export()?;
            self.notify();
        }
        while self.notifications.try_join_next().is_some() {}
        Ok(())
    }

    pub(super) async fn leave(mut self) -> Result<bool, RunError> {
        let buffer = &mut self.dispatcher.buffer;
        buffer.emit(Event::Stopped { interrupted: buffer.state.stage(false) == RunStage::Interrupted });
        self.committer.flush(buffer).await?;
        self.run_log.catch_up(&buffer.state.log);
        if let Some(error) = self.fatal.take() {
            return Err(error);
        }
        let has_reviews = buffer
            .state
            .grid
            .columns()
            .any(|(_, key)| key.grader.as_ref().is_some_and(|grader| grader.reviewed_rubric().is_some()));
        if has_reviews || buffer.state.review_awaited.is_some() {
            self.last_done.exported_lines = 0;
        }
        self.export_and_notify()?;
        while self.notifications.join_next().await.is_some() {}
        Ok(self.was_signalled)
    }

    pub(super) fn export_ended_phases(&mut self) -> Result<(), RunError> {
        if self.last_done.phases_ended < Some(phases_ended(&self.dispatcher.buffer.state)) {
            self.export()
        } else {
            Ok(())
        }
    }

    fn export(&mut self) -> Result<(), RunError> {
        let (state, reader) = (&self.dispatcher.buffer.state, &self.dispatcher.reader);
        (self.last_done.exported_lines, self.last_done.phases_ended) = (state.log.len(), Some(phases_ended(state)));
        let _doing = self.run_log.doing("writing the exports");
        (self.exporter)(state, reader).map_err(RunError::Export)
    }

    /// Runs the campaign's `notify` command once for each gate, halt or end, with the status on its input.
    fn notify(&mut self) {
        let (state, RunInputs { prepared, .. }) = (&self.dispatcher.buffer.state, self.workers.inputs.clone());
        let summary = Summary::of(state, self.dispatcher.buffer.provisional.as_ref()).without_process();
        let occasion = Some((summary.state, summary.gate.as_ref().map(|gate| gate.phrase.clone())));
        let Some(program) = prepared.spec().notify.clone().filter(|_| self.last_done.notified != occasion) else {
            return;
        };
        self.last_done.notified = occasion;
        let simulated = if state.simulated { " (SIMULATED)" } else { "" };
        let detail = summary.halt.as_ref().map(|halt| format!(": {}", halt.message)).unwrap_or_default();
        let message = text::one_line(&format!("{}{simulated} is {}{detail}", summary.campaign, summary.state), 1000);
        let env =
            [("HOLDPOINT_STATE".to_owned(), summary.state.to_string()), ("HOLDPOINT_MESSAGE".to_owned(), message)];
        let (status, shared) = (serde_json::to_vec(&summary).unwrap_or_default(), self.shared.clone());
        let output_lines = self.run_log.output_lines();
        self.notifications.spawn(async move {
            if let Err(failure) = run_program(&program, &prepared.campaign.folder, status, &env).await {
                let problem = text::one_line(&format!("notify failed: {failure}"), 300);
                let _ = output_lines.map(|output_lines| output_lines.send(OutputLine::Line(problem.clone())));
                *locked(&shared.problem) = Some(problem);
            }
        });
    }
}
