//! When a model may be called: its concurrency, and its route's rate limits and cool-down.

use std::collections::VecDeque;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use jiff::{SignedDuration, Timestamp, TimestampArithmetic};

use super::MeterRequestId;
use crate::digest::Digest;
use crate::journal::{RunState, StepId};
use crate::money::Amounts;
use crate::provider::{BYTES_PER_TOKEN, EncodedRequest};
use crate::stored::{CallPurpose, Model, ModelName};

const BURST: SignedDuration = SignedDuration::from_secs(1);
const MINUTE: SignedDuration = SignedDuration::from_secs(60);
const DAY: SignedDuration = SignedDuration::from_hours(24);
/// How many successes it takes to win back one call of concurrency after a 429.
const SUCCESSES_A_SLOT: u32 = 4;

/// A request that is waiting or in flight. Each time that it is sent is an attempt with a hold of its own.
pub struct PendingCall {
    pub step: StepId,
    pub ticket: Option<MeterRequestId>,
    pub lane: usize,
    pub request: EncodedRequest,
    pub key: Digest,
    pub purpose: CallPurpose,
    pub hold: Amounts,
    /// Whether it is the first of a unit, which waits for the calls of units that have been paid for.
    pub opens_unit: bool,
    pub retries_used: u32,
    pub sent_at: Timestamp,
}

#[derive(Default)]
pub struct Lanes {
    /// In the order of the campaign's models.
    lanes: IndexMap<ModelName, Lane>,
    routes: Vec<Route>,
}

struct Lane {
    route: usize,
    concurrency: u32,
    in_flight: u32,
    /// Until a model has answered once, its calls go alone, so that a bad key or an empty account costs one request.
    proven: bool,
    /// For a model that is called in batches, which no other limit here applies to.
    has_batch_room: Option<bool>,
}

#[derive(Default)]
struct Route {
    rpm: Option<u64>,
    tpm: Option<u64>,
    rpd: Option<u64>,
    /// When the requests and tokens sent so far would have been due at an even pace.
    requests_due: Timestamp,
    tokens_due: Timestamp,
    today: VecDeque<Timestamp>,
    cooled_at: Timestamp,
    cool_until: Timestamp,
    /// The concurrency that rate limits have left it, if they have lowered it.
    window: Option<u32>,
    successes: u32,
    strikes: u32,
    in_flight: u32,
}

fn share_of_minute(amount: u64, per_minute: u64) -> SignedDuration {
    let nanos = i128::from(amount) * MINUTE.as_nanos() / i128::from(per_minute.max(1));
    SignedDuration::from_nanos(i64::try_from(nanos).unwrap_or(i64::MAX))
}

pub fn later(at: Timestamp, by: impl Into<TimestampArithmetic>) -> Timestamp {
    at.checked_add(by).unwrap_or(Timestamp::MAX)
}

impl Route {
    fn opens_at(&self) -> Timestamp {
        let paced = |due, spacing: SignedDuration| later(due, -(BURST - spacing).max(SignedDuration::ZERO));
        let by_rpm = self.rpm.map(|rpm| paced(self.requests_due, share_of_minute(1, rpm)));
        let by_tpm = self.tpm.map(|_| paced(self.tokens_due, SignedDuration::ZERO));
        [by_rpm, by_tpm, self.quota_frees_at()].into_iter().flatten().fold(self.cool_until, Timestamp::max)
    }

    fn quota_frees_at(&self) -> Option<Timestamp> {
        self.today.front().filter(|_| Some(self.today.len() as u64) == self.rpd).map(|oldest| later(*oldest, DAY))
    }

    fn pace(&mut self, now: Timestamp, tokens: u64) {
        if let Some(rpm) = self.rpm {
            self.requests_due = later(self.requests_due.max(now), share_of_minute(1, rpm));
        }
        if let Some(tpm) = self.tpm {
            self.tokens_due = later(self.tokens_due.max(now), share_of_minute(tokens, tpm));
        }
        if let Some(rpd) = self.rpd {
            self.today.push_back(now);
            self.today.drain(..self.today.len().saturating_sub(rpd as usize));
        }
    }
}

impl Lanes {
    /// Picks up the pace and the cool-downs from the journal, so that a restart does not reset them.
    pub fn new(state: &RunState, now: Timestamp) -> Self {
        let mut this = Self::default();
        let mut routes = IndexSet::new();
        for (name, model) in &state.spec.models {
            let index = routes.insert_full((model.route(), model.batch)).0;
            this.routes.resize_with(routes.len(), Route::default);
            this.lanes.insert(
                name.clone(),
                Lane {
                    route: index,
                    concurrency: model.concurrency,
                    in_flight: 0,
                    proven: false,
                    has_batch_room: None,
                },
            );
            let route = &mut this.routes[index];
            // A rehearsal has no provider to spare, and batches have limits of their own.
            if !state.simulated && !model.batch {
                let Model { rpm, tpm, rpd, .. } = *model;
                for (shared, own) in [(&mut route.rpm, rpm), (&mut route.tpm, tpm), (&mut route.rpd, rpd)] {
                    *shared = (*shared).into_iter().chain(own).min();
                }
            }
            let cool_down =
                state.calls.models.get(name).and_then(|usage| usage.cool_down).filter(|(until, _)| *until > now);
            if let Some((until, window)) = cool_down {
                (route.cool_until, route.window) = (route.cool_until.max(until), Some(window));
            }
        }
        if this.routes.iter().any(|route| route.rpm.or(route.tpm).or(route.rpd).is_some()) {
            for (held_at, attempt) in Vec::from_iter(state.calls.within(DAY, now)).into_iter().rev() {
                let tokens = attempt.end.map_or(0, |end| u64::from(end.input_tokens) + u64::from(end.output_tokens));
                if let Some(lane) = this.lanes.get(state.calls.model_name(attempt.model)) {
                    this.routes[lane.route].pace(held_at, tokens);
                }
            }
        }
        this
    }

    pub fn count(&self) -> usize {
        self.lanes.len()
    }

    pub fn concurrency(&self, lane: usize) -> usize {
        self.lanes[lane].concurrency as usize
    }

    pub fn opens_at(&self, lane: usize) -> Timestamp {
        self.routes[self.lanes[lane].route].opens_at()
    }

    /// When its daily quota next has room, if it is spent.
    pub fn quota_frees_at(&self, lane: usize) -> Option<Timestamp> {
        self.routes[self.lanes[lane].route].quota_frees_at()
    }

    /// `ceiling` is the operator's.
    pub fn is_open(&self, lane: usize, now: Timestamp, ceiling: Option<u32>) -> bool {
        let Lane { route, concurrency, in_flight, proven, has_batch_room } = self.lanes[lane];
        if let Some(has_room) = has_batch_room {
            return has_room;
        }
        let route = &self.routes[route];
        in_flight < if proven { concurrency.min(ceiling.unwrap_or(u32::MAX)) } else { 1 }
            && route.window.is_none_or(|window| route.in_flight < window)
            && route.opens_at() <= now
    }

    pub fn set_batch_room(&mut self, lane: usize, has_room: bool) {
        self.lanes[lane].has_batch_room = Some(has_room);
    }

    pub fn depart(&mut self, call: &PendingCall, now: Timestamp) {
        let lane = &mut self.lanes[call.lane];
        let route = &mut self.routes[lane.route];
        lane.in_flight += 1;
        route.in_flight += 1;
        // Providers count a request against their limit by its likely input and its whole output limit.
        route.pace(now, call.hold.input_tokens.div_ceil(BYTES_PER_TOKEN).saturating_add(call.hold.output_tokens));
    }

    pub fn arrive(&mut self, call: &PendingCall, replied: bool) {
        let lane = &mut self.lanes[call.lane];
        let route = &mut self.routes[lane.route];
        lane.in_flight -= 1;
        route.in_flight -= 1;
        lane.proven |= replied;
        if replied && call.sent_at >= route.cooled_at {
            (route.strikes, route.successes) = (0, route.successes.wrapping_add(1));
            route.window = route
                .window
                .map(|window| window.saturating_add(route.successes.is_multiple_of(SUCCESSES_A_SLOT).into()));
        }
    }

    /// Cools a route after a 429. Gives the end of the wait and the concurrency after it, if either changed.
    pub fn cool(
        &mut self,
        call: &PendingCall,
        now: Timestamp,
        wait: impl FnOnce(u32) -> Duration,
    ) -> Option<(Timestamp, u32)> {
        let route = &mut self.routes[self.lanes[call.lane].route];
        let until = later(now, SignedDuration::try_from(wait(route.strikes)).unwrap_or(DAY));
        // Calls that were already in flight tell of the same limit, not of a new one.
        let is_news = call.sent_at >= route.cooled_at;
        if is_news {
            route.window = Some(route.in_flight.div_ceil(2).max(1));
            (route.cooled_at, route.strikes) = (later(now, SignedDuration::from_millis(1)), route.strikes + 1);
        }
        let much_longer = until > later(route.cool_until, BURST);
        route.cool_until = route.cool_until.max(until);
        route.window.filter(|_| is_news || much_longer).map(|window| (route.cool_until, window))
    }

    /// Whether a call that has just arrived was the only one on its route, so that slowing down cannot help it.
    pub fn was_alone(&self, call: &PendingCall) -> bool {
        let route = &self.routes[self.lanes[call.lane].route];
        route.in_flight == 0 && call.sent_at >= route.cooled_at
    }
}
