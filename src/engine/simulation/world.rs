//! One seed's run: processes that come and go, the network between them and the provider, and an operator.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::auditor::Auditor;
use super::batches::BatchEngine;
use super::provider::Provider;
use super::random::Dice;
use super::scenario;
use super::user::User;
use crate::engine::committer::Committer;
use crate::engine::dispatch::{BatchOp, BatchOpResult, Dispatcher, Effect, Input, Need, Stop};
use crate::engine::event_buffer::{CommitGroup, EventBuffer};
use crate::engine::history::History;
use crate::engine::{Command, RunInputs, amend, register};
use crate::journal::{FORMAT, Reader, RunFolder, Writer};
use crate::preflight::{self, Projection};
use crate::provider::batch::BatchError;
use crate::provider::{EncodedRequest, Exchange};
use crate::stored::{AttemptId, BatchId, Checklist, Event, HaltReason, Held, ResponseEnd, ResponseMeta, Status, Steer};

const MOST_MOVES: usize = 20_000;
const OPERATOR: &str = "operator";

pub struct World {
    dice: Dice,
    now: Timestamp,
    campaign: Value,
    file: PathBuf,
    folder: RunFolder,
    provider: Provider,
    batches: BatchEngine,
    auditor: Auditor,
    /// Billed above their holds for replies that no process lived to record.
    unrecorded_overruns: BTreeMap<AttemptId, u64>,
    /// The same in events that a backup has replaced, at most.
    overruns_in_lost_events: u64,
    user: User,
    crashes_left: u64,
    runtime: Runtime,
    _scratch: tempfile::TempDir,
}

/// All that a crash loses.
struct Process {
    dispatcher: Dispatcher,
    source: RunInputs,
    /// Taken from the desk, but not yet durable.
    committing: Option<(CommitGroup, Vec<Effect>)>,
    network: BTreeMap<(Timestamp, AttemptId), Exchange>,
    batch_news: BTreeMap<BatchId, Result<BatchOpResult, BatchError>>,
    committer: Committer,
}

enum Fate {
    GoesOn,
    Ends,
    Complete,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut dice = Dice::new(seed);
        // The crashes are of the process and not of the machine, so a disk in memory loses nothing and is quicker.
        let scratch = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let (file, mut campaign) = (scratch.path().join("sim.yaml"), scenario::campaign(&mut dice));
        let user = User::new(seed, scratch.path(), &mut campaign);
        fs::write(scratch.path().join("items.jsonl"), scenario::items(&mut dice)).unwrap();
        fs::write(&file, campaign.to_string()).unwrap();
        Self {
            now: Timestamp::from_second(1_800_000_000).unwrap(),
            folder: RunFolder::at(scratch.path().join("run")),
            provider: Provider::new(&mut dice),
            batches: BatchEngine::default(),
            auditor: Auditor::default(),
            unrecorded_overruns: BTreeMap::new(),
            overruns_in_lost_events: 0,
            user,
            crashes_left: dice.below(6),
            runtime: tokio::runtime::Builder::new_current_thread().build().unwrap(),
            _scratch: scratch,
            campaign,
            file,
            dice,
        }
    }

    /// Plays until the run is complete, and gives the hazards that it met.
    pub fn play(mut self) -> BTreeSet<String> {
        let mut process = self.start();
        for _ in 0..MOST_MOVES {
            match self.step(&mut process) {
                Fate::GoesOn => {}
                Fate::Ends => {
                    self.user.kill(|| drop(process));
                    self.meddle();
                    process = self.start();
                }
                Fate::Complete => {
                    self.close_books(&process);
                    let state = &process.dispatcher.buffer.state;
                    let (_, scope) = state.work(1).unwrap();
                    assert!(
                        scope
                            .items
                            .iter()
                            .all(|item| scope.tracks.iter().all(|track| state.grid.unit_has_ended(track, *item)))
                    );
                    self.auditor.met.insert("complete".to_owned());
                    assert!(state.batches.open.is_empty());
                    return &self.auditor.met | &self.batches.met;
                }
            }
        }
        panic!("the run made no headway: {:#?}", process.dispatcher.buffer.state.log.last());
    }

    fn meddle(&mut self) {
        if self.user.meddle(&self.folder, &mut self.campaign) {
            fs::write(&self.file, self.campaign.to_string()).unwrap();
            self.auditor.start_over();
            self.overruns_in_lost_events += std::mem::take(&mut self.unrecorded_overruns).values().sum::<u64>();
        }
    }

    fn read_campaign(&self) -> RunInputs {
        self.runtime.block_on(RunInputs::prepare(RunInputs::load(&self.file, None).unwrap(), false)).unwrap()
    }

    fn start(&mut self) -> Process {
        let source = self.read_campaign();
        let mut committer = Committer::new(Writer::open(&self.folder, self.folder.lock().unwrap()).unwrap());
        let state = Reader::open(&self.folder).and_then(|reader| reader.fold()).unwrap_or_default();
        let mut buffer = EventBuffer::open(state, self.now);
        if buffer.state.events == 0 {
            // The run's id seeds the back-off, so it must come from the seed too.
            buffer.emit(Event::Created {
                format: FORMAT,
                program: String::new(),
                run: Default::default(),
                simulated: false,
            });
            self.runtime.block_on(register::register(&mut buffer, &mut committer, &source, false)).unwrap();
        }
        let campaign = (&*self.file, &source.study.registration());
        let mut history = History::read(Some(Ok(self.user.state_folder.clone())), &self.folder, campaign).unwrap();
        self.runtime.block_on(history.resume(&mut buffer, &mut committer)).unwrap();
        if self.dice.one_in(8) {
            buffer.emit(Event::Retried {
                status: self.dice.pick(&[Status::Malformed, Status::Failed]),
                by: OPERATOR.to_owned(),
            });
        }
        self.runtime.block_on(committer.flush(&mut buffer)).unwrap();
        let dispatcher = Dispatcher::new(buffer, Reader::open(&self.folder).unwrap(), source.study.clone());
        let process = Process {
            dispatcher,
            source,
            committing: None,
            network: BTreeMap::new(),
            batch_news: BTreeMap::new(),
            committer,
        };
        self.close_books(&process);
        process
    }

    /// For a moment when everything is durable and nothing is in flight.
    fn close_books(&mut self, process: &Process) {
        let state = &process.dispatcher.buffer.state;
        assert!(process.dispatcher.reader.fold().unwrap() == *state, "a replay differs from the live state");
        self.auditor.catch_up(&self.folder.journal());
        let is_lost = |id: AttemptId| {
            state.calls.get(id).and_then(|call| call.end).is_none_or(|end| end.ending == ResponseEnd::Abandoned)
        };
        let lost = self.unrecorded_overruns.iter().filter(|(id, _)| is_lost(**id)).map(|(_, nanos)| nanos);
        let lost = self.overruns_in_lost_events + lost.sum::<u64>();
        self.user.check_record(state, self.now);
        self.auditor.close_books(self.provider.bill_nanos, state.ledger.committed().usd.nanos(), lost);
    }

    fn crashes(&mut self) -> bool {
        let crashes = self.crashes_left > 0 && self.dice.one_in(40);
        self.crashes_left -= u64::from(crashes);
        self.auditor.met.extend(crashes.then(|| "crash".to_owned()));
        crashes
    }

    fn step(&mut self, process: &mut Process) -> Fate {
        let dispatcher = &mut process.dispatcher;
        dispatcher.buffer.set_time(self.now);
        let need = dispatcher.advance().unwrap();
        if process.committing.is_none() && dispatcher.has_output() {
            process.committing = Some((dispatcher.take_group(), dispatcher.take_effects()));
        }
        let is_granted = self.user.move_rival(dispatcher.buffer.state.registration(), self.now);
        self.auditor.rival_nanos = self.user.rival_usd().nanos();
        // An amendment that is not yet durable has raised the cap for the rival, but not for the auditor.
        if is_granted && process.committing.is_none() {
            self.auditor.check_pool();
        }
        if self.crashes() {
            return Fate::Ends;
        }
        if need == Need::Work && self.dice.one_in(30) {
            self.steer(process);
            return Fate::GoesOn;
        }
        if (process.committing.is_none() || self.dice.one_in(3))
            && (process.network.is_empty() || self.dice.one_in(2))
            && let Some((batch, news)) = process.batch_news.pop_first()
        {
            process.dispatcher.handle(Input::Batch(batch, Box::new(news))).unwrap();
            return Fate::GoesOn;
        }
        let arrival = process.network.keys().next().map(|(at, _)| *at);
        if process.committing.is_some() && (arrival.is_none() || !self.dice.one_in(3)) {
            return self.commit(process);
        }
        let dispatcher = &mut process.dispatcher;
        match (need, arrival, dispatcher.next_wake()) {
            (Need::Work, Some(arrival), wake) if wake.is_none_or(|wake| arrival <= wake) => {
                let ((_, attempt), exchange) = process.network.pop_first().unwrap();
                self.now = self.now.max(arrival);
                dispatcher.buffer.set_time(self.now);
                dispatcher.handle(Input::Exchange(attempt, exchange)).unwrap();
            }
            // The clocks' monitors ask to be woken often, and a real timer may be late too.
            (Need::Work, _, Some(wake)) => self.now = wake + SignedDuration::from_millis(self.dice.pick(&[1, 2_000])),
            (Need::Work, ..) => {
                assert!(dispatcher.buffer.state.paused, "the run has stalled");
                let steer = self.dice.pick(&[Steer::Resume, Steer::OneCall]);
                dispatcher.command(Command::Steer(steer), OPERATOR.to_owned()).unwrap();
            }
            (Need::Checklist(phase), ..) => {
                if **dispatcher.buffer.state.registration() != process.source.study.registration() {
                    process.source = self.read_campaign();
                }
                let (study, state) = (&process.source.study, &dispatcher.buffer.state);
                let (plan, previews) =
                    preflight::plan(study, &Projection::as_it_is(state, &dispatcher.reader)).unwrap();
                let checklist = Checklist { phase: state.spec.phases[phase].id.clone(), ..Checklist::default() };
                dispatcher.on_checked(study.clone(), checklist, plan, previews);
            }
            (Need::DriftCheck, ..) => dispatcher.on_drift_checked(None),
            (Need::Person, ..) => self.decide(process),
            (Need::Nothing, ..) => {
                return if dispatcher.buffer.state.current().is_none() { Fate::Complete } else { Fate::Ends };
            }
        }
        Fate::GoesOn
    }

    fn commit(&mut self, process: &mut Process) -> Fate {
        let (group, effects) = process.committing.take().unwrap();
        process.committer.submit(group);
        let noted = self.runtime.block_on(process.committer.committed()).ok().expect("the commit succeeds");
        noted.unwrap().into_iter().for_each(|grant| process.dispatcher.on_grant(grant));
        self.auditor.catch_up(&self.folder.journal());
        let ended =
            |ending| Exchange { wire: ResponseMeta { ending, ..ResponseMeta::default() }, ..Exchange::default() };
        for effect in effects {
            if self.crashes() {
                return Fate::Ends;
            }
            match effect {
                Effect::Send { attempt, request, .. } if process.dispatcher.may_send() => {
                    self.auditor.check_request(attempt.get());
                    let (before, hold) =
                        (self.provider.bill_nanos, process.dispatcher.buffer.state.calls.in_flight[&attempt]);
                    let exchange = self.provider.serve(&mut self.dice, &request);
                    self.unrecorded_overruns
                        .insert(attempt, (self.provider.bill_nanos - before).saturating_sub(hold.usd.nanos()));
                    process.network.insert(
                        (self.now + SignedDuration::from_millis(exchange.wire.latency_ms.into()), attempt),
                        exchange,
                    );
                }
                Effect::Send { attempt, .. } => {
                    drop(process.network.insert((self.now, attempt), ended(ResponseEnd::Unsent)))
                }
                Effect::Abandon(attempt) => {
                    if process
                        .network
                        .extract_if(.., |(_, id), sent| *id == attempt && sent.wire.ending != ResponseEnd::Unsent)
                        .count()
                        > 0
                    {
                        process.network.insert((self.now, attempt), ended(ResponseEnd::Abandoned));
                    }
                }
                Effect::Batch { batch, tag, operation, .. } => {
                    let news = self.run_errand(&process.dispatcher, tag, *operation);
                    process.batch_news.insert(batch, news);
                }
                _ => panic!("these campaigns run no programs"),
            }
        }
        Fate::GoesOn
    }

    fn run_errand(
        &mut self,
        dispatcher: &Dispatcher,
        tag: String,
        operation: BatchOp,
    ) -> Result<BatchOpResult, BatchError> {
        let held = |seq| match dispatcher.reader.event(seq).unwrap() {
            Event::Held(held) => held,
            other => panic!("a batch holds {other:?}"),
        };
        if let BatchOp::Submit { calls, .. } = &operation {
            if !dispatcher.may_send() {
                return Ok(BatchOpResult::Withheld);
            }
            calls.iter().for_each(|call| self.auditor.check_request(held(*call).attempt.get()));
        }
        self.batches.serve((&mut self.dice, self.provider.faulty, self.now), tag, operation, |dice, seq| {
            let (Held { attempt, api, bound, usd, .. }, before) = (held(seq), self.provider.bill_nanos);
            let body = dispatcher.reader.payload(seq).unwrap().into();
            let result = self.provider.serve(dice, &EncodedRequest { api, body, bound });
            let half = (self.provider.bill_nanos - before) / 2;
            self.provider.bill_nanos -= half;
            self.unrecorded_overruns.insert(attempt, half.saturating_sub(usd.nanos()));
            (attempt, result)
        })
    }

    fn steer(&mut self, process: &mut Process) {
        let dispatcher = &mut process.dispatcher;
        let steer = match (self.dice.below(8), dispatcher.buffer.state.calls.in_flight.keys().next()) {
            (0, _) => return dispatcher.stop(self.dice.pick(&[Stop::AfterCallsInFlight, Stop::Now])),
            (1 | 2, Some(attempt)) => Steer::Cancel(*attempt),
            (3 | 4, _) => Steer::Concurrency(self.dice.pick(&[Some(1), None])),
            _ => Steer::Pause,
        };
        dispatcher.command(Command::Steer(steer), OPERATOR.to_owned()).unwrap();
    }

    fn decide(&mut self, process: &mut Process) {
        self.close_books(process);
        self.now += SignedDuration::from_mins(self.dice.pick(&[1, 600]));
        let Dispatcher { buffer, reader, .. } = &mut process.dispatcher;
        buffer.set_time(self.now);
        let state = &buffer.state;
        // A provider that first answered under another name never goes back to it.
        let is_renamed = state.calls.models.values().any(|usage| usage.accepted.contains("another"));
        let is_for = |reason| state.halts.iter().any(|halt| halt.reason == reason);
        if state.proposal.is_none()
            && state.batches.open.is_empty()
            && (is_for(HaltReason::BudgetCap) || (is_renamed && is_for(HaltReason::ModelMismatch)))
        {
            scenario::amend(&mut self.dice, &mut self.campaign);
            for model in self.campaign["models"].as_object_mut().unwrap().values_mut().filter(|_| is_renamed) {
                // Only a change of pattern takes in the names that have been seen since the last.
                model["serves"] = if model["serves"] == "*" { "?*" } else { "*" }.into();
            }
            fs::write(&self.file, self.campaign.to_string()).unwrap();
            let proposing =
                amend::propose((buffer, &mut process.committer, reader), &self.file, "more room", OPERATOR.to_owned());
            self.runtime.block_on(proposing).unwrap();
            self.runtime.block_on(process.committer.flush(buffer)).unwrap();
            self.auditor.met.insert("amendment".to_owned());
            return;
        }
        // An operator who clears halt after halt mends the provider in the end.
        self.provider.faulty += 1;
        let ratify = Command::Ratify {
            gate: state.awaiting().unwrap().sha256,
            reason: Some("go on".to_owned()),
            signature: None,
            waive: state.awaiting().unwrap().can_be_waived() && self.dice.one_in(3),
        };
        process.dispatcher.command(ratify, OPERATOR.to_owned()).unwrap();
    }
}
