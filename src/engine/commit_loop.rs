//! Commit before send: the dispatcher's effects are carried out only once the events before them are durable.
//!
//! This does no I/O and reads no clock, so the runner and the simulation drive the same code.

use std::time::{Duration, Instant};

use super::committer::{CommitResult, Uncommitted};
use super::dispatch::{BatchOp, BatchOpResult, Dispatcher, Effect, Input, Need, Stop};
use super::error::RunError;
use super::event_buffer::{CommitGroup, EventBuffer};
use crate::provider::Exchange;
use crate::record::RecordError;
use crate::stored::{AttemptId, ResponseEnd, ResponseMeta};

/// The longest that a commit waits for more events to share it.
const LONGEST_DELAY: Duration = Duration::from_millis(2);

/// Carries out effects, and later reports what came of them as [`Input`]s.
pub trait Executor {
    fn execute(&mut self, effect: Effect);
    fn calls_in_flight(&self) -> usize;
}

pub struct CommitLoop {
    under_way: Option<Commit>,
    durable: Position,
    committed_at: Instant,
    /// Until when the next commit waits for what an immediate effect leads to.
    delayed_until: Option<Instant>,
}

/// A point in a run's journal.
#[derive(Clone, Copy)]
pub struct Position {
    pub events: usize,
    pub log_lines: usize,
}

/// A group of events on its way to the disk, and the effects that wait for it.
struct Commit {
    effects: Vec<Effect>,
    end: Position,
    /// The group, from a failure until it is submitted again.
    failed: Option<Box<Uncommitted>>,
    failing_since: Option<Instant>,
}

/// What the caller has to do after a turn of the dispatcher.
pub enum NextCommit {
    /// Hand this to the committer, and its result to [`CommitLoop::on_committed`].
    Submit(Box<CommitGroup>),
    /// Effects were carried out with no commit, so give the dispatcher another turn.
    Skipped,
    /// Take another turn after this long at the latest.
    After(Duration),
    NotNeeded,
}

pub enum CommitOutcome {
    Durable,
    /// The events are durable, but the user's record could not note them. A run with a pool is stopping.
    RecordFailed(RecordError),
    /// Nothing was written. Nothing is sent until the group of [`CommitLoop::take_failed`] is committed.
    Failed(String),
}

impl Position {
    fn of(buffer: &EventBuffer) -> Self {
        Self { events: buffer.state.events, log_lines: buffer.state.log.len() }
    }
}

fn unsent(attempt: AttemptId) -> Input {
    let wire = ResponseMeta { ending: ResponseEnd::Unsent, ..ResponseMeta::default() };
    Input::Exchange(attempt, Exchange { wire, ..Exchange::default() })
}

impl CommitLoop {
    /// All of the buffer's events must be durable.
    pub fn new(buffer: &EventBuffer, now: Instant) -> Self {
        Self { under_way: None, durable: Position::of(buffer), committed_at: now, delayed_until: None }
    }

    pub fn is_idle(&self) -> bool {
        self.under_way.is_none()
    }

    /// Whether the committer has a group.
    pub fn awaits_result(&self) -> bool {
        self.under_way.as_ref().is_some_and(|commit| commit.failed.is_none())
    }

    pub fn failing_since(&self) -> Option<Instant> {
        self.under_way.as_ref()?.failing_since
    }

    /// How far the journal is durable.
    pub fn durable(&self) -> Position {
        self.durable
    }

    /// Follows each turn of the dispatcher, which gave `need`.
    pub fn after_turn(
        &mut self,
        dispatcher: &mut Dispatcher,
        need: Need,
        executor: &mut impl Executor,
        now: Instant,
    ) -> Result<NextCommit, RunError> {
        // No money rests on a program's reply being durable before it is read. Its hold is durable, and whatever comes
        // of the reply is committed with it or after it.
        for effect in dispatcher.take_immediate_effects() {
            executor.execute(effect);
            self.delayed_until.get_or_insert(now + LONGEST_DELAY);
        }
        let delay = self.delay(dispatcher, executor.calls_in_flight(), now);
        let delay = delay.filter(|_| need == Need::Work && !dispatcher.buffer.is_full());
        if !self.is_idle() {
            return Ok(NextCommit::NotNeeded);
        }
        if dispatcher.buffer.is_clear() {
            self.durable = Position::of(&dispatcher.buffer);
        }
        if !dispatcher.has_output() {
            return Ok(NextCommit::NotNeeded);
        }
        if let Some(delay) = delay {
            return Ok(NextCommit::After(delay));
        }
        self.delayed_until = None;
        let effects = dispatcher.take_effects();
        if !dispatcher.needs_commit() {
            carry_out(effects, dispatcher, executor)?;
            return Ok(NextCommit::Skipped);
        }
        let end = Position::of(&dispatcher.buffer);
        self.under_way = Some(Commit { effects, end, failed: None, failing_since: None });
        Ok(NextCommit::Submit(Box::new(dispatcher.take_group())))
    }

    /// A sync costs much the same for one hold as for thirty. So a commit waits for the calls that are about to come
    /// from a program or from the worker. And while commits follow close on one another, it waits until it has a third of the calls,
    /// and the provider is kept busy with the rest.
    fn delay(&mut self, dispatcher: &Dispatcher, calls_in_flight: usize, now: Instant) -> Option<Duration> {
        let effects = dispatcher.effect_count();
        self.delayed_until = self.delayed_until.filter(|until| *until > now && effects == 0);
        let for_more_calls = Some(self.committed_at + LONGEST_DELAY).filter(|_| 2 * effects < calls_in_flight);
        self.delayed_until.or(for_more_calls).filter(|until| *until > now).map(|until| until - now)
    }

    pub fn on_committed(
        &mut self,
        dispatcher: &mut Dispatcher,
        result: CommitResult,
        executor: &mut impl Executor,
        now: Instant,
    ) -> Result<CommitOutcome, RunError> {
        let commit = self.under_way.take().expect("a result answers a submitted group");
        let outcome = match result {
            Ok(Ok(grant)) => {
                grant.into_iter().for_each(|grant| dispatcher.on_grant(grant));
                CommitOutcome::Durable
            }
            Ok(Err(error)) => {
                if dispatcher.buffer.state.spec.pool.is_some() {
                    dispatcher.stop(Stop::AfterCallsInFlight);
                }
                CommitOutcome::RecordFailed(error)
            }
            Err(failed) => {
                let (cause, failing_since) = (failed.error.to_string(), commit.failing_since.or(Some(now)));
                self.under_way = Some(Commit { failed: Some(failed), failing_since, ..commit });
                return Ok(CommitOutcome::Failed(cause));
            }
        };
        (self.durable, self.committed_at) = (commit.end, now);
        carry_out(commit.effects, dispatcher, executor)?;
        Ok(outcome)
    }

    /// The group whose commit failed, which the caller must submit again.
    pub fn take_failed(&mut self) -> Option<Box<Uncommitted>> {
        self.under_way.as_mut()?.failed.take()
    }

    /// For a process that wants to leave while commits fail. Stops the run, releases the holds whose calls never left,
    /// and adds every later event to the failed group.
    pub fn give_up_sending(&mut self, dispatcher: &mut Dispatcher, group: &mut CommitGroup) -> Result<(), RunError> {
        let Some(commit) = &mut self.under_way else { return Ok(()) };
        dispatcher.stop(Stop::AfterCallsInFlight);
        commit.effects.extend(dispatcher.take_effects());
        for effect in &commit.effects {
            if let Effect::Send { attempt, .. } = effect {
                dispatcher.handle(unsent(*attempt))?;
            }
        }
        group.extend(dispatcher.buffer.take());
        Ok(())
    }
}

/// A stop or a halt may have come while the effects waited. What would spend money is then withheld.
fn carry_out(effects: Vec<Effect>, dispatcher: &mut Dispatcher, executor: &mut impl Executor) -> Result<(), RunError> {
    let may_send = dispatcher.may_send();
    for effect in effects {
        match effect {
            Effect::Send { attempt, .. } if !may_send => dispatcher.handle(unsent(attempt))?,
            Effect::Batch { batch, operation, .. } if !may_send && matches!(*operation, BatchOp::Submit { .. }) => {
                dispatcher.handle(Input::Batch(batch, Box::new(Ok(BatchOpResult::Withheld))))?
            }
            Effect::RunTool { call, .. } if !may_send => dispatcher.handle(Input::ToolEnded(call, None))?,
            effect => executor.execute(effect),
        }
    }
    Ok(())
}
