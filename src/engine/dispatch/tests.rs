//! Each part of the dispatcher on its own. The simulation tests them together.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::allowance::Allowance;
use super::batches::BatchManager;
use super::call::{PendingCall, Priority};
use super::call_queue::CallQueue;
use super::lane::LaneIndex;
use super::monitors::Monitors;
use super::rate_limiter::{CoolDown, RateLimiter};
use super::retry::{Circumstances, FailedAttempt, RetryPolicy};
use super::scheduler::Scheduler;
use crate::chat::{ChatRequest, Message, Role};
use crate::digest::Digest;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::RunState;
use crate::journal::fixture::*;
use crate::money::Usd;
use crate::provider;
use crate::record::PoolGrant;
use crate::stored::*;

fn with(pointer: &str, key: &str, value: Value) -> RunState {
    let mut campaign = campaign();
    campaign.pointer_mut(pointer).unwrap()[key] = value;
    started(&campaign)
}

fn call(state: &RunState, model: &str) -> PendingCall {
    let (model, step) = (ModelName::from(model), state.grid.find(&answer_of(0)).unwrap());
    let request = provider::encode(&state.spec.models[&model], &ChatRequest::new(vec![Message::new(Role::User, "?")]));
    PendingCall { sent_at: NOW, ..PendingCall::new(&state.spec, step, &model, request, Digest::default()) }
}

fn seconds_on(seconds: i64) -> Timestamp {
    NOW + SignedDuration::from_secs(seconds)
}

/// Sends calls until the lane is closed, and counts them.
fn fill(limiter: &mut RateLimiter, call: &PendingCall, ceiling: Option<u32>) -> usize {
    std::iter::from_fn(|| limiter.is_open(call.lane, call.sent_at, ceiling).then(|| limiter.on_sent(call))).count()
}

/// A limiter whose models have each replied once.
fn warm_limiter(state: &RunState) -> RateLimiter {
    let mut limiter = RateLimiter::new(state, NOW);
    for call in ["writer", "judge"].map(|model| call(state, model)) {
        limiter.on_sent(&call);
        limiter.on_ended(&call, true);
    }
    limiter
}

#[test]
fn the_limiter_sends_one_call_alone_until_its_model_has_replied() {
    let state = started(&campaign());
    let (mut limiter, call) = (RateLimiter::new(&state, NOW), call(&state, "writer"));
    assert_eq!(fill(&mut limiter, &call, None), 1);
    limiter.on_ended(&call, false);
    assert_eq!(fill(&mut limiter, &call, None), 1);
    limiter.on_ended(&call, true);
    assert_eq!([Some(3), None].map(|ceiling| fill(&mut limiter, &call, ceiling)), [3, 1]);
}

#[test]
fn the_limiter_halves_concurrency_once_for_the_calls_that_met_one_limit() {
    let state = started(&campaign());
    let (mut limiter, call) = (warm_limiter(&state), call(&state, "writer"));
    assert_eq!(fill(&mut limiter, &call, None), 4);
    let cool_downs = [(); 4].map(|()| {
        limiter.on_ended(&call, false);
        limiter.cool_down(&call, NOW, |_| Duration::from_secs(20))
    });
    assert_eq!(cool_downs, [Some(CoolDown { until: seconds_on(20), concurrency: 2 }), None, None, None]);
    let sent = [19, 20]
        .map(|at| fill(&mut limiter, &PendingCall { sent_at: seconds_on(at), ..self::call(&state, "writer") }, None));
    assert_eq!(sent, [0, 2]);
}

#[test]
fn the_limiter_takes_its_pace_and_its_quota_from_the_journal() {
    let opens_at = |key, limit: u64| {
        let state = after(with("/models/writer", key, limit.into()), [0, 1].map(|n| Event::Held(hold(n, n, cents(1)))));
        RateLimiter::new(&state, NOW).next_opening(NOW)
    };
    assert_eq!(opens_at("rpm", 6), Some(seconds_on(20)));
    assert_eq!([opens_at("rpd", 2), opens_at("rpd", 3)], [Some(seconds_on(24 * 3600)), None]);
}

#[test]
fn a_retry_follows_the_kind_of_failure_and_the_retries_left() {
    use FailureKind::*;
    use ResponseEnd::*;
    use RetryDecision::*;
    let (direct, abandoning) =
        (Circumstances::Direct { is_abandoning: false }, Circumstances::Direct { is_abandoning: true });
    let limited = |was_alone| Circumstances::RateLimited { opens_at: seconds_on(7), was_alone };
    for (kind, ending, retries_used, circumstances, expected) in [
        (Transient, Complete, 1, direct, RetryAt(seconds_on(30))),
        (Transient, Complete, 2, direct, Final),
        (Rejected, Complete, 0, direct, Final),
        (Blocked, Complete, 2, direct, Pending),
        (Transient, Unsent, 2, direct, Pending),
        (Transient, Abandoned, 2, direct, Final),
        (Transient, Abandoned, 2, abandoning, Pending),
        (RateLimited, Complete, 0, limited(true), RetryAt(seconds_on(7))),
        (RateLimited, Complete, 0, limited(false), DeferredTo(seconds_on(7))),
        (Transient, Complete, 1, Circumstances::InBatch, RetryAt(NOW)),
        (Transient, Complete, 2, Circumstances::InBatch, Final),
        (Transient, NotConnected, 2, Circumstances::InBatch, Pending),
    ] {
        let failure = &CallFailure { kind, message: String::new(), wait: Some(Duration::from_secs(30)) };
        let failed = FailedAttempt { attempt: AttemptId::after(0), failure, ending, retries_used, retries_allowed: 2 };
        assert_eq!(
            RetryPolicy::new(Digest::default()).decide(&failed, circumstances, NOW),
            expected,
            "{kind} {ending:?}"
        );
    }
}

#[test]
fn the_backoff_doubles_up_to_a_minute_and_is_spread_out() {
    for (tries, longest_ms) in [(0, 500), (3, 4_000), (40, 60_000)] {
        let policy = RetryPolicy::new(Digest::default());
        let waits = (0..200).map(|attempt| policy.backoff(AttemptId::after(attempt), tries).as_millis());
        let (least, most) = (waits.clone().min().unwrap(), waits.max().unwrap());
        assert!(
            longest_ms / 2 <= least && least < longest_ms * 6 / 10 && longest_ms * 9 / 10 < most && most < longest_ms
        );
    }
}

#[test]
fn the_queue_puts_retries_first_and_sums_the_holds_that_continue_units() {
    let state = started(&campaign());
    let (mut queue, PendingCall { lane, hold, .. }) = (CallQueue::new(&state.spec), call(&state, "judge"));
    queue.push(call(&state, "judge"));
    queue.push(PendingCall { priority: Priority::OpensUnit, ..call(&state, "judge") });
    queue.retry_at(seconds_on(5), AttemptId::after(0), PendingCall { retries_used: 1, ..call(&state, "judge") });
    queue.release_retries(seconds_on(4));
    assert_eq!((queue.ready_in(lane), queue.continuing_holds()), (2, hold));
    queue.release_retries(seconds_on(5));
    assert_eq!(queue.continuing_holds(), hold + hold);
    assert_eq!(queue.pop(lane, Priority::ContinuesUnit).unwrap().retries_used, 1);
    assert_eq!(queue.withdraw(|call| call.priority == Priority::ContinuesUnit).len(), 1);
    assert_eq!((queue.ready_in(lane), queue.continuing_holds().usd), (1, Usd::ZERO));
}

fn scheduler(state: &RunState) -> Scheduler {
    let (work, scope) = state.work(state.current().unwrap()).unwrap();
    Scheduler::new(&state.spec, state.current().unwrap(), work, scope.clone())
}

#[test]
fn a_unit_waits_for_its_lane_for_room_at_its_judge_and_for_retries() {
    let state = with("/phases/0", "concurrency", json!(6));
    let may_start = |model, ready: usize, retries: usize, running| {
        let mut scheduler = scheduler(&state);
        (0..ready).for_each(|_| scheduler.calls.push(call(&state, model)));
        (0..retries).for_each(|n| scheduler.calls.retry_at(NOW, AttemptId::after(n), call(&state, model)));
        scheduler.may_start(&state, &warm_limiter(&state), running, NOW)
    };
    assert!(may_start("judge", 3, 3, 5));
    let waiting = [("writer", 1, 0, 0), ("judge", 4, 0, 0), ("judge", 0, 4, 0), ("judge", 0, 0, 6)];
    assert_eq!(waiting.map(|(model, ready, retries, running)| may_start(model, ready, retries, running)), [false; 4]);
}

#[test]
fn at_the_halt_line_only_a_unit_that_has_been_paid_towards_starts() {
    let state = after(with("/budget", "halt_usd", json!(0.5)), [Event::Held(hold(0, 0, cents(50)))]);
    let (mut scheduler, limiter) = (scheduler(&state), warm_limiter(&state));
    assert!(scheduler.may_start(&state, &limiter, 0, NOW));
    scheduler.take_unit();
    assert!(!scheduler.may_start(&state, &limiter, 0, NOW));
}

#[test]
fn a_monitor_warns_and_then_halts_with_the_calls_that_caused_it() {
    let state = with("", "monitors", json!({"failure_streak": {"warn": ">= 2", "halt": ">= 3"}}));
    let phase = state.current().unwrap();
    let mut monitors = Monitors::new(&state, phase, state.work(phase).unwrap().0, &PhasePlan::default(), NOW);
    let mut buffer = EventBuffer::open(state, NOW);
    let levels = [0, 1, 2].map(|n| {
        buffer.emit(Event::Held(hold(n, n, cents(1))));
        buffer.emit(settled(n, Charge::Released, Usd::ZERO, Status::Failed));
        monitors.on_settled(&mut buffer, &"writer".into(), true);
        let key = (MonitorKind::FailureStreak, Some("writer".to_owned()));
        buffer.state.phases[phase].levels.get(&key).map(|(level, _)| *level)
    });
    assert_eq!(levels, [None, Some(Level::Warn), Some(Level::Halt)]);
    assert_eq!(buffer.state.halts[0].calls, [2, 1, 0].map(AttemptId::after));
}

#[test]
fn the_first_batch_is_small_and_a_new_one_begins_once_it_is_complete() {
    let mut state = started(&campaign());
    std::sync::Arc::make_mut(&mut state.spec).models["writer"].batch = true;
    let (phase, lane) = (state.current().unwrap(), LaneIndex::of(&state.spec, &"writer".into()));
    let mut batches = BatchManager::new(&state.spec, phase, state.work(phase).unwrap().0, &PhasePlan::default(), false);
    let mut join = |state: &mut RunState, item, is_quiet| {
        assert!(batches.check_room(state, lane));
        batches.set_quiet(is_quiet);
        let membership = batches.join(state, &call(state, "writer"));
        let held = Held { batched: Some(Box::new(membership.clone())), ..hold(item, item, cents(1)) };
        state.apply(NOW, &Event::Held(held)).unwrap();
        membership.batch.get()
    };
    assert_eq!([(0, false), (1, false), (2, true)].map(|(item, is_quiet)| join(&mut state, item, is_quiet)), [1, 1, 2]);

    let first = state.batches.open.values_mut().next().unwrap();
    first.holds.extend((3..25).map(|n| (AttemptId::after(n), Default::default())));
    assert!(!batches.check_room(&state, lane));
}

#[test]
fn a_hold_waits_until_the_pool_has_granted_room_for_it() {
    let state = with("/budget", "pool", json!({"name": "team", "cap_usd": 1, "per": "ever"}));
    let mut allowance = Allowance::default();
    allowance.begin_granting();
    assert!(!allowance.admits(&state, cents(1)) && allowance.awaits_slice());
    assert_eq!(allowance.claim(&state, NOW).unwrap().need, Some(cents(1)));
    assert!(!allowance.must_claim(&state, NOW));
    allowance.on_grant(PoolGrant { ceiling: cents(9), shortage: None }, NOW);
    assert_eq!([9, 10].map(|hold| allowance.admits(&state, cents(hold))), [true, false]);
}
