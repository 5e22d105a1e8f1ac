//! The engine's event loop: it gives the dispatcher turns, and brings it results, commands, signals and the time.

mod checks;
mod clock;
mod full_disk;
mod idle;
mod open;
mod refresh;
mod snapshots;

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};

pub use self::checks::connect;
use self::clock::Clock;
use self::snapshots::Snapshots;
use super::amend;
use super::command::Command;
use super::commit_loop::{CommitLoop, CommitOutcome, NextCommit};
use super::committer::{CommitResult, Committer};
use super::dispatch::{Dispatcher, Need, Stop};
use super::error::RunError;
use super::inbox::{CommandReply, CommandRequest, Inbox, OpenRequest};
use super::options::{Exporter, RehearsalServer, StartRehearsal, WhenIdle};
use super::refusal::Refusal;
use super::run_log::{FIRST_PROGRESS, PROGRESS_EVERY, RunLog};
use super::shared_state::{SharedState, locked};
use super::signals::{Signal, Signals};
use super::workers::{WorkerReport, Workers};
use crate::journal::{DiskReserve, OpenFiles};
use crate::record::RecordError;
use crate::stored::{Plan, Preview};
use crate::text;

const TICK: Duration = Duration::from_millis(80);
/// A line of progress reads every step, so in a very large run it comes less often.
const WORK_PER_PROGRESS: u32 = 40;

pub struct Runner {
    dispatcher: Dispatcher,
    commits: CommitLoop,
    clock: Clock,
    workers: Workers,
    reports: UnboundedReceiver<WorkerReport>,
    stops: UnboundedReceiver<Stop>,
    signals: Signals,
    was_signalled: bool,
    shared: Arc<SharedState>,
    when_idle: WhenIdle,
    leaves_batches: bool,
    exporter: Exporter,
    run_log: RunLog,
    inbox: Inbox,
    /// Each is sent once the journal has that many durable events.
    replies: VecDeque<(usize, OpenRequest, CommandReply)>,
    rehearsal: Option<StartRehearsal>,
    rehearsal_server: Option<RehearsalServer>,
    /// The plan that was made while the run was opened, until the first checklist takes it.
    first_plan: Option<(Plan, Vec<Preview>)>,
    /// Whether the campaign was read so recently that a checklist need not read it again.
    just_read: bool,
    open_files: OpenFiles,
    /// Why the run is stopping, to be reported once the calls in flight are recorded.
    fatal: Option<RunError>,
    /// `None` for a run that buys nothing.
    reserve: Option<DiskReserve>,
    has_warned_of_disk: bool,
    has_warned_of_record: bool,
    last_done: idle::LastDone,
    notifications: JoinSet<()>,
    snapshots: Snapshots,
    /// This comes last, so that the run's lock outlives everything else that uses the folder.
    committer: Committer,
}

/// Meanwhile this thread goes on reading replies, which wait for the dispatcher in the workers' channel.
async fn take_long_turn(mut dispatcher: Dispatcher) -> Result<(Dispatcher, Need), RunError> {
    let turn = tokio::task::spawn_blocking(move || dispatcher.take_long_turn().map(|need| (dispatcher, need)));
    turn.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

impl Runner {
    /// Says whether a signal ended the run.
    pub async fn run(mut self) -> Result<bool, RunError> {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut progress_at = Instant::now() + FIRST_PROGRESS;
        let mut need = Need::Work;
        loop {
            self.dispatcher.buffer.set_time(self.clock.now());
            if need == Need::LongTurn {
                (self.dispatcher, need) = take_long_turn(self.dispatcher).await?;
            } else {
                need = self.dispatcher.take_turn()?;
            }
            self.note_need(need);
            let mut delay = None;
            match self.commits.after_turn(&mut self.dispatcher, need, &mut self.workers, Instant::now())? {
                NextCommit::Submit(group) => self.committer.submit(*group),
                NextCommit::Skipped => continue,
                NextCommit::After(wait) => delay = Some(wait),
                NextCommit::NotNeeded => {}
            }
            self.report_durable();
            if need == Need::LongTurn {
                continue;
            }
            if self.commits.is_idle() {
                match need {
                    Need::Work if self.leaves_batches && self.dispatcher.only_awaits_batches() => {
                        self.dispatcher.stop(Stop::AfterCallsInFlight);
                        continue;
                    }
                    Need::Work => {}
                    Need::DriftCheck => {
                        let drift = self.workers.look_for_drift().await?;
                        self.dispatcher.on_drift_checked(drift);
                        continue;
                    }
                    Need::Checklist(phase) => {
                        self.check(phase).await?;
                        continue;
                    }
                    _ if self.is_leaving(need) => return self.leave().await,
                    _ => self.export_and_notify()?,
                }
            }

            let now = self.dispatcher.buffer.now;
            let wake = self.dispatcher.next_wake().map(|at| at.duration_since(now).unsigned_abs());
            let wake = wake.into_iter().chain(delay).min();
            tokio::select! {
                biased;
                Some(stop) = self.stops.recv() => self.dispatcher.stop(stop),
                signal = self.signals.next() => self.on_signal(signal),
                _ = ticks.tick() => {
                    self.check_folder();
                    self.retry_commit()?;
                    self.read_inbox().await?;
                    if need == Need::Work && Instant::now() >= progress_at {
                        let began = Instant::now();
                        self.run_log.progress(&self.dispatcher.buffer.state, self.dispatcher.buffer.now);
                        self.snapshots.offer(&self.dispatcher.buffer.state);
                        progress_at = Instant::now() + PROGRESS_EVERY.max(began.elapsed() * WORK_PER_PROGRESS);
                    }
                }
                result = self.committer.committed(), if self.commits.awaits_result() => self.on_committed(result)?,
                Some(report) = self.reports.recv() => {
                    self.dispatcher.buffer.set_time(self.clock.now());
                    for report in std::iter::once(report).chain(std::iter::from_fn(|| self.reports.try_recv().ok())) {
                        self.workers.relay(report, &mut self.dispatcher)?;
                    }
                }
                () = async { sleep(wake.unwrap_or_default()).await }, if wake.is_some() => {}
            }
        }
    }

    fn on_signal(&mut self, signal: Signal) {
        let is_second = matches!(signal, Signal::Interrupt) && self.dispatcher.stopping() > Stop::No;
        let in_flight = self.dispatcher.buffer.state.calls.in_flight.len() as u64;
        if !is_second && in_flight > 0 {
            let calls = text::counted(in_flight, "call");
            self.run_log.say(format!(
                "stopping after {calls} in flight; interrupt again to abandon them, with their holds spent"
            ));
        }
        self.was_signalled = true;
        self.dispatcher.stop(if is_second { Stop::Now } else { Stop::AfterCallsInFlight });
    }

    /// Stops if the journal was deleted or moved, since the next `run` could not find the replies that it bought.
    fn check_folder(&mut self) {
        if let Some(file) = self.open_files.missing().map(ToOwned::to_owned) {
            self.fatal.get_or_insert(RunError::FileGone(file));
            self.dispatcher.stop(Stop::AfterCallsInFlight);
        }
    }

    fn warn_of_record(&mut self, error: &RecordError) {
        if !std::mem::replace(&mut self.has_warned_of_record, true) {
            self.run_log.say(format!("your record of runs cannot be kept, so only this folder knows the run: {error}"));
        }
    }

    fn on_committed(&mut self, result: CommitResult) -> Result<(), RunError> {
        let was_failing = self.commits.failing_since().is_some();
        self.check_folder();
        match self.commits.on_committed(&mut self.dispatcher, result, &mut self.workers, Instant::now())? {
            CommitOutcome::Durable => {}
            CommitOutcome::RecordFailed(error) if self.dispatcher.buffer.state.spec.pool.is_some() => {
                self.fatal.get_or_insert(RunError::NoPool(error));
            }
            CommitOutcome::RecordFailed(error) => self.warn_of_record(&error),
            CommitOutcome::Failed(_) if was_failing => {}
            CommitOutcome::Failed(cause) => {
                let problem = format!("{cause}; nothing is sent until it can be written");
                self.run_log.say(problem.clone());
                *locked(&self.shared.problem) = Some(problem);
            }
        }
        if was_failing && self.commits.is_idle() {
            *locked(&self.shared.problem) = None;
        }
        Ok(())
    }

    /// Writes the log's lines and replies to commands, as far as their events are durable.
    fn report_durable(&mut self) {
        let durable = self.commits.durable();
        self.run_log.catch_up_with_units(&self.dispatcher.buffer.state, &mut self.dispatcher.ended_units, durable);
        self.snapshots.on_durable(durable.events, self.dispatcher.reader.folder());
        while let Some((_, request, reply)) = self.replies.pop_front_if(|(events, ..)| *events <= durable.events) {
            self.inbox.reply(request, &reply);
        }
    }

    async fn read_inbox(&mut self) -> Result<(), RunError> {
        while self.fatal.is_none()
            && let Some((opened, request)) = self.inbox.take()
        {
            self.dispatcher.buffer.set_time(self.clock.now());
            let result = match request {
                Ok(CommandRequest { command: Command::Amend { reason }, by, campaign }) => {
                    self.propose(campaign, &reason, by).await
                }
                request => {
                    request.and_then(|request| self.dispatcher.command(request.command, request.by)).map_err(Into::into)
                }
            };
            if let Err(RunError::CannotRecord(_)) = result {
                return result;
            }
            self.replies.push_back((self.dispatcher.buffer.state.events, opened, result.into()));
        }
        Ok(())
    }

    async fn propose(&mut self, campaign: Option<PathBuf>, reason: &str, by: String) -> Result<(), RunError> {
        if self.dispatcher.is_busy() || self.commits.failing_since().is_some() {
            return Err(Refusal::AmendmentDuringCalls.into());
        }
        if self.commits.awaits_result() {
            let update = self.committer.committed().await.map_err(|failed| RunError::CannotRecord(failed.error))?;
            self.on_committed(Ok(update))?;
        }
        let Dispatcher { buffer, reader, .. } = &mut self.dispatcher;
        self.committer.flush(buffer).await?;
        let campaign = campaign.unwrap_or_else(|| self.workers.inputs.prepared.campaign.file());
        amend::propose((buffer, &mut self.committer, reader), &campaign, reason, by).await
    }
}
