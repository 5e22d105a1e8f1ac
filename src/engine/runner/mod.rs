//! The loop around the dispatcher: it commits what was decided, then acts on it, and brings back what came of that.

mod checks;
mod clock;
mod full_disk;
mod idle;
mod open;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep};

pub use self::checks::connect;
use self::clock::Clock;
use super::committer::{Committer, RecordUpdate, Uncommitted};
use super::dispatch::{Dispatcher, Effect, Need, Stop};
use super::handle::{SharedState, locked};
use super::inbox::{CommandReply, CommandRequest, Inbox, OpenRequest};
use super::refusal::Refusal;
use super::run_log::RunLog;
use super::signals::{Signal, Signals};
use super::workers::{WorkerReport, Workers};
use super::{Command, RunError, WhenIdle, amend};
use crate::journal::{DiskReserve, OpenFiles};
use crate::record::RecordError;
use crate::simulator::Simulator;
use crate::stored::{Plan, Preview};
use crate::text;

const TICK: Duration = Duration::from_millis(80);
const PROGRESS_EVERY: Duration = Duration::from_secs(5);
/// The longest that a commit waits for more to share it.
const GATHERING: Duration = Duration::from_millis(2);

pub struct Runner {
    dispatcher: Dispatcher,
    clock: Clock,
    workers: Workers,
    reports: UnboundedReceiver<WorkerReport>,
    stops: UnboundedReceiver<Stop>,
    signals: Signals,
    signalled: bool,
    shared: Arc<SharedState>,
    linger: WhenIdle,
    leaves_batches: bool,
    run_log: RunLog,
    inbox: Inbox,
    simulator: Option<Simulator>,
    /// The plan that was made on the way in, until the first checklist takes it.
    first_plan: Option<(Plan, Vec<Preview>)>,
    /// Whether the campaign was read so recently that a checklist need not read it again.
    just_read: bool,
    /// Answers to requests whose events are still on the desk.
    answers: Vec<(OpenRequest, CommandReply)>,
    under_way: Option<Commit>,
    /// Until when the next commit waits for a program's next call.
    gathering_until: Option<Instant>,
    committed_at: Instant,
    place: OpenFiles,
    /// Why the run is stopping, to be reported once the calls in flight are recorded.
    fatal: Option<RunError>,
    /// `None` for a run that buys nothing.
    reserve: Option<DiskReserve>,
    /// Whether it has been said that the run cannot leave a full disk, and that its record is not being kept.
    waits_for_room: bool,
    is_unrecorded: bool,
    rested: idle::LastDone,
    notifications: JoinSet<()>,
    /// Last, so that the run's lock outlives everything else that uses the folder.
    committer: Committer,
}

/// A group of events on its way to the disk, and all that waits for it.
struct Commit {
    effects: Vec<Effect>,
    answers: Vec<(OpenRequest, CommandReply)>,
    log_lines: usize,
    failed: Option<Box<Uncommitted>>,
    failing_since: Option<Instant>,
}

impl Runner {
    /// Says whether a signal ended the run.
    pub async fn run(mut self) -> Result<bool, RunError> {
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut progress_at = Instant::now();
        loop {
            self.dispatcher.buffer.set_time(self.clock.now());
            let began = Instant::now();
            let need = self.dispatcher.advance()?;
            self.workers.note_turn(began);
            self.note_need(need);
            let gathering = self.deliver(need).or_else(|| self.group_commit_delay(need));
            let has_output = self.dispatcher.has_output() || !self.answers.is_empty();
            if self.under_way.is_none() && gathering.is_none() && has_output {
                self.begin_commit();
            }
            if self.under_way.is_none() {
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
                    _ => self.rest()?,
                }
            }

            let wake =
                self.dispatcher.next_wake().map(|at| at.duration_since(self.dispatcher.buffer.now).unsigned_abs());
            let wake = wake.into_iter().chain(gathering).min();
            let is_committing = self.under_way.as_ref().is_some_and(|commit| commit.failed.is_none());
            tokio::select! {
                biased;
                Some(stop) = self.stops.recv() => self.dispatcher.stop(stop),
                signal = self.signals.next() => self.take_signal(signal),
                _ = ticks.tick() => {
                    self.mind_folder();
                    self.retry_commit()?;
                    self.read_inbox().await?;
                    if need == Need::Work && progress_at.elapsed() >= PROGRESS_EVERY {
                        self.run_log.progress(&self.dispatcher.buffer.state, self.dispatcher.buffer.now);
                        progress_at = Instant::now();
                    }
                }
                result = self.committer.committed(), if is_committing => self.end_commit(result),
                Some(report) = self.reports.recv() => {
                    self.dispatcher.buffer.set_time(self.clock.now());
                    for report in std::iter::once(report).chain(std::iter::from_fn(|| self.reports.try_recv().ok())) {
                        let began = Instant::now();
                        self.workers.relay(report, &mut self.dispatcher)?;
                        self.workers.note_turn(began);
                    }
                }
                () = async { sleep(wake.unwrap_or_default()).await }, if wake.is_some() => {}
            }
        }
    }

    fn take_signal(&mut self, signal: Signal) {
        let again = matches!(signal, Signal::Interrupt) && self.dispatcher.stopping() > Stop::No;
        let in_flight = self.dispatcher.buffer.state.calls.in_flight.len() as u64;
        if !again && in_flight > 0 {
            let calls = text::counted(in_flight, "call");
            self.run_log.say(format!(
                "stopping after {calls} in flight; interrupt again to abandon them, with their holds spent"
            ));
        }
        self.signalled = true;
        self.dispatcher.stop(if again { Stop::Now } else { Stop::AfterCallsInFlight });
    }

    /// Hands programs their replies, and says how much longer the next commit should wait. No money rests on a reply
    /// being durable before it is read: its hold is, and whatever comes of it is committed with it or after it.
    fn deliver(&mut self, need: Need) -> Option<Duration> {
        for delivery in self.dispatcher.take_deliveries() {
            self.workers.act(delivery, false);
            self.gathering_until.get_or_insert_with(|| Instant::now() + GATHERING);
        }
        let left = self.gathering_until?.checked_duration_since(Instant::now());
        let left = left.filter(|_| need == Need::Work && self.dispatcher.effect_count() == 0);
        self.gathering_until = self.gathering_until.filter(|_| left.is_some());
        left
    }

    /// A sync costs much the same for one hold as for thirty. So while commits follow close on one another, the next
    /// waits until it has a third of the calls, and the provider is kept busy with the rest.
    fn group_commit_delay(&self, need: Need) -> Option<Duration> {
        let is_few = self.dispatcher.has_output() && 2 * self.dispatcher.effect_count() < self.workers.call_count();
        GATHERING
            .checked_sub(self.committed_at.elapsed())
            .filter(|_| is_few && need == Need::Work && self.under_way.is_none())
    }

    /// Replies bought for a journal that was deleted or moved would be where the next `run` cannot find them.
    fn mind_folder(&mut self) {
        if let Some(file) = self.place.missing().map(ToOwned::to_owned) {
            self.stop_for(RunError::FileGone(file));
        }
    }

    fn stop_for(&mut self, error: RunError) {
        self.fatal.get_or_insert(error);
        self.dispatcher.stop(Stop::AfterCallsInFlight);
    }

    fn warn_of_record(&mut self, error: &RecordError) {
        if !std::mem::replace(&mut self.is_unrecorded, true) {
            self.run_log.say(format!("your record of runs cannot be kept, so only this folder knows the run: {error}"));
        }
    }

    fn begin_commit(&mut self) {
        let (effects, answers) = (self.dispatcher.take_effects(), std::mem::take(&mut self.answers));
        let log_lines = self.dispatcher.buffer.state.log.len();
        self.under_way = Some(Commit { effects, answers, log_lines, failed: None, failing_since: None });
        if self.dispatcher.needs_commit() {
            self.committer.submit(self.dispatcher.take_group());
        } else {
            self.end_commit(Ok(Ok(None)));
        }
    }

    fn end_commit(&mut self, result: Result<RecordUpdate, Box<Uncommitted>>) {
        let Some(mut commit) = self.under_way.take() else { return };
        match result {
            Ok(Ok(None)) => {}
            Ok(Ok(Some(grant))) => self.dispatcher.on_grant(grant),
            Ok(Err(error)) if self.dispatcher.buffer.state.spec.pool.is_some() => {
                self.stop_for(RunError::NoPool(error))
            }
            Ok(Err(error)) => self.warn_of_record(&error),
            Err(failed) => {
                if commit.failing_since.is_none() {
                    let trouble = format!("{}; nothing is sent until it can be written", failed.error);
                    self.run_log.say(trouble.clone());
                    *locked(&self.shared.trouble) = Some(trouble);
                }
                commit.failing_since.get_or_insert_with(Instant::now);
                self.under_way = Some(Commit { failed: Some(failed), ..commit });
                return;
            }
        }
        if commit.failing_since.is_some() {
            *locked(&self.shared.trouble) = None;
        }
        self.committed_at = Instant::now();
        self.mind_folder();
        let may_send = self.dispatcher.may_send();
        commit.effects.into_iter().for_each(|effect| self.workers.act(effect, may_send));
        self.run_log.catch_up(&self.dispatcher.buffer.state.log[..commit.log_lines]);
        commit.answers.into_iter().for_each(|(request, answer)| self.inbox.reply(request, &answer));
    }

    async fn read_inbox(&mut self) -> Result<(), RunError> {
        while self.fatal.is_none()
            && let Some((opened, request)) = self.inbox.take()
        {
            self.dispatcher.buffer.set_time(self.clock.now());
            let answer = match request {
                Ok(CommandRequest { command: Command::Amend { reason }, by, campaign }) => {
                    match self.propose(campaign, &reason, by).await {
                        Err(fatal @ RunError::CannotRecord(_)) => return Err(fatal),
                        proposed => proposed.into(),
                    }
                }
                Ok(CommandRequest { command, by, .. }) => self.dispatcher.command(command, by).into(),
                Err(unreadable) => Err(unreadable).into(),
            };
            self.answers.push((opened, answer));
        }
        Ok(())
    }

    async fn propose(
        &mut self,
        campaign: Option<std::path::PathBuf>,
        reason: &str,
        by: String,
    ) -> Result<(), RunError> {
        if self.dispatcher.is_busy() || self.under_way.as_ref().is_some_and(|commit| commit.failed.is_some()) {
            return Err(Refusal::AmendmentDuringCalls.into());
        }
        if self.under_way.is_some() {
            let result = self.committer.committed().await.map_err(|failed| RunError::CannotRecord(failed.error));
            self.end_commit(Ok(result?));
        }
        let Dispatcher { buffer, reader, .. } = &mut self.dispatcher;
        self.committer.flush(buffer).await?;
        let campaign = campaign.unwrap_or_else(|| self.workers.source.study.campaign.file());
        amend::propose((buffer, &mut self.committer, reader), &campaign, reason, by).await
    }
}
