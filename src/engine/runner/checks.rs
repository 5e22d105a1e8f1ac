//! The checklist, run on the campaign as it now stands on disk.

use std::time::Instant;

use super::Runner;
use super::clock::Clock;
use super::refresh::Refresh;
use crate::campaign::changes;
use crate::engine::{RehearsalServer, RunError, RunInputs, StartRehearsal, register};
use crate::journal::RunFolder;
use crate::preflight::{self, ChecklistInputs, DriftWatch, Projection};
use crate::provider::Sender;
use crate::stored::{CheckItem, CheckItemKind, CheckStatus, Checklist, PhaseId, Plan};
use crate::text;

const FAULTS_LISTED: usize = 20;

/// The sender for a campaign's calls. In a rehearsal it can reach nothing but the rehearsal's server.
pub async fn connect(
    inputs: &RunInputs,
    rehearsal: Option<StartRehearsal>,
    folder: &RunFolder,
) -> Result<(Sender, Option<RehearsalServer>), RunError> {
    let spec = &inputs.prepared.campaign.spec;
    let server = match rehearsal {
        Some(start) => Some(start(spec.clone(), folder.path().join("simulator")).await?),
        None => None,
    };
    Ok((Sender::new(spec, inputs.keys.clone(), server.as_ref().map(|server| server.url.as_str()))?, server))
}

impl Runner {
    pub(super) async fn check(&mut self, phase: usize) -> Result<(), RunError> {
        let lacks_items = !self.workers.inputs.prepared.campaign.has_items();
        if lacks_items {
            // The plan on record serves while its gate stays open. For anything else the campaign is read again, whole.
            let (state, reader) = (&self.dispatcher.buffer.state, &self.dispatcher.reader);
            let stands = reader.standing_check(state)?.is_some();
            let recorded = state.checked.as_ref().filter(|_| stands);
            self.first_plan = recorded.map(|(_, plan)| (plan.clone(), state.previews.clone()));
            self.just_read &= self.first_plan.is_some();
        }
        let (began, refreshes) = (Instant::now(), lacks_items || self.is_refresh_due(phase));
        if refreshes {
            match self.refresh().await {
                Ok(()) => {}
                Err(fatal @ (RunError::CannotRecord(_) | RunError::Journal(_) | RunError::Export(_))) => {
                    return Err(fatal);
                }
                Err(error) => {
                    let checklist = unreadable(&self.dispatcher.buffer.state.spec.phases[phase].id, error);
                    self.print_warnings(&checklist);
                    self.dispatcher.on_checked(
                        self.workers.inputs.prepared.clone(),
                        checklist,
                        Plan::default(),
                        Vec::new(),
                    );
                    return Ok(());
                }
            }
        }

        let RunInputs { prepared, keys, .. } = self.workers.inputs.clone();
        let (state, reader) = (&self.dispatcher.buffer.state, &self.dispatcher.reader);
        let since = self.last_done.refresh.as_ref().filter(|_| !refreshes);
        let (plan, previews) = match self.first_plan.take() {
            Some(planned) => planned,
            None => {
                let (_doing, run) = (self.run_log.doing("planning"), Projection::as_it_is(state, reader));
                match since {
                    Some(refresh) => refresh.plan_phase(&prepared, &run, phase)?,
                    None => preflight::plan(&prepared, &run)?,
                }
            }
        };
        // The campaign was not read again, so it compares with its lock as it did then.
        let last_checklist = since.and(state.checked.as_ref()).map(|(checklist, _)| checklist);
        let lock = last_checklist.and_then(|last| last.items.iter().find(|item| item.kind == CheckItemKind::Lock));
        if refreshes {
            self.last_done.refresh = Some(Refresh::new(began, &plan));
        }
        let (simulated, run_folder) = (state.simulated, reader.folder().path().to_owned());
        let checking = preflight::checklist(ChecklistInputs {
            prepared: &prepared,
            state: Some(state),
            phase: &state.spec.phases[phase.min(state.spec.phases.len() - 1)],
            plan: &plan,
            keys: &keys,
            sender: &self.workers.sender,
            simulated,
            run_folder: &run_folder,
            lock,
        });
        let checklist = tokio::select! {
            checklist = checking => checklist,
            Some(stop) = self.stops.recv() => {
                self.dispatcher.stop(stop);
                return Ok(());
            }
            signal = self.signals.next() => {
                self.on_signal(signal);
                return Ok(());
            }
        };
        self.print_warnings(&checklist);
        let state = &self.dispatcher.buffer.state;
        // Only a program reads the files again, so a try without one need not halt when the next edit is saved.
        let can_drift = !simulated && (!state.is_exploratory() || state.spec.programs().next().is_some());
        self.workers
            .watch_for_drift(can_drift.then(|| DriftWatch::new(&prepared, &run_folder, state, &checklist.heads)));
        // Nothing is waiting now, so the journal's times can return to the system's.
        self.clock = Clock::start();
        self.dispatcher.buffer.set_time(self.clock.now());
        register::anchor_results(&mut self.dispatcher.buffer, self.dispatcher.reader.folder());
        self.dispatcher.on_checked(prepared, checklist, plan, previews);
        Ok(())
    }

    /// Brings the exports and the campaign up to date.
    async fn refresh(&mut self) -> Result<(), RunError> {
        self.export_ended_phases()?;
        if !std::mem::take(&mut self.just_read) {
            self.reread().await?;
        }
        Ok(())
    }

    /// Hours may have passed at a gate, and an amendment may have been ratified.
    async fn reread(&mut self) -> Result<(), RunError> {
        let _doing = self.run_log.doing("reading the campaign and its data");
        let buffer = &mut self.dispatcher.buffer;
        let (path, simulated) = (self.workers.inputs.prepared.campaign.file(), buffer.state.simulated);
        let inputs = RunInputs::reread(&path, buffer.state.registration(), simulated).await?;
        let drift = changes(buffer.state.registration(), &inputs.prepared.registration());
        self.first_plan = None;
        if !drift.is_empty() {
            if !buffer.state.is_untouched() || inputs.prepared.spec().id != buffer.state.spec.id {
                return Err(RunError::Drifted(drift));
            }
            self.first_plan = Some(preflight::plan(&inputs.prepared, &Projection::new(&inputs.prepared, None)?)?);
            register::register(buffer, &mut self.committer, &inputs, simulated).await?;
        }
        register::anchor(buffer, &inputs);
        // A rehearsal's server counts calls, so it is kept for as long as it plays the same campaign.
        if !simulated || inputs.prepared.spec() != self.workers.inputs.prepared.spec() {
            (self.workers.sender, self.rehearsal_server) =
                connect(&inputs, self.rehearsal, self.dispatcher.reader.folder()).await?;
        }
        self.workers.inputs = inputs;
        Ok(())
    }

    fn print_warnings(&self, checklist: &Checklist) {
        checklist.with(CheckStatus::Warn).for_each(|item| self.run_log.say(format!("  {item}")));
    }
}

/// The checklist of a campaign that cannot be checked, because it no longer loads or is no longer the registered one.
fn unreadable(phase: &PhaseId, error: RunError) -> Checklist {
    let (details, remedy): (Vec<String>, _) = match error {
        RunError::Drifted(changes) => (
            changes.iter().map(ToString::to_string).collect(),
            Some("undo the change, or propose it with `holdpoint amend`"),
        ),
        RunError::Campaign(problems) => (problems.0.iter().map(ToString::to_string).collect(), None),
        other => (vec![text::one_line(&other.to_string(), 1000)], None),
    };
    let items = details.into_iter().take(FAULTS_LISTED).map(|detail| CheckItem {
        kind: CheckItemKind::Lock,
        subject: "campaign".to_owned(),
        status: CheckStatus::Fail,
        detail,
        remedy: remedy.map(str::to_owned),
    });
    Checklist { phase: phase.clone(), items: items.collect(), heads: Vec::new() }
}
