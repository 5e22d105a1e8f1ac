//! Latency, parse rate, cost and served names by model.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Serialize;

use crate::exact::Exact;
use crate::journal::{RunState, counts_against};
use crate::money::Usd;
use crate::stats::Histogram;
use crate::stored::{Charge, FailureKind, ModelName, MonitorKind, ResponseEnd, Status};

/// One model's settled attempts, without those that were held and never made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct ModelCalls {
    pub model: ModelName,
    pub attempts: u64,
    /// The attempts by the status of their reply.
    pub statuses: BTreeMap<Status, u64>,
    /// Why attempts got no reply.
    pub failures: IndexMap<FailureKind, u64>,
    /// How many of its replies as a judge gave a grade, and how many there were.
    pub parsed: [u64; 2],
    /// How many of its calls failed after their retries, and how many there were.
    pub errors: [u64; 2],
    /// Latencies are nearest-rank percentiles over replies and timeouts.
    pub p50_ms: Option<u32>,
    pub p95_ms: Option<u32>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Includes `uncertain_usd`.
    pub usd: Usd,
    pub uncertain_usd: Usd,
    /// Each name that its replies gave in the whole run, with how many did.
    pub served: IndexMap<String, u64>,
}

impl ModelCalls {
    pub fn parse_rate(&self) -> Option<Exact> {
        Exact::ratio(self.parsed[0], self.parsed[1])
    }
}

/// Each model that was called in one phase, or in the whole run, in the campaign's order.
pub fn model_calls(state: &RunState, phase: Option<usize>) -> Vec<ModelCalls> {
    let mut by_model = BTreeMap::<_, (ModelCalls, Histogram)>::new();
    for attempt in
        state.calls.all().iter().filter(|attempt| phase.is_none_or(|phase| phase == usize::from(attempt.phase)))
    {
        let Some(end) = attempt.end.filter(|end| end.ending != ResponseEnd::Unsent) else { continue };
        let (calls, latencies) = by_model.entry(attempt.model).or_default();
        calls.attempts += 1;
        *calls.statuses.entry(end.status).or_default() += 1;
        if let Some(failure) = end.failure {
            *calls.failures.entry(failure).or_default() += 1;
        }
        let judging = state.grid.key(attempt.step.column).grader.is_some();
        if let Some(unreadable) = counts_against(MonitorKind::ParseRate, end.status, end.is_final, judging) {
            calls.parsed = [calls.parsed[0] + u64::from(!unreadable), calls.parsed[1] + 1];
        }
        if let Some(failed) = counts_against(MonitorKind::ErrorRate, end.status, end.is_final, judging) {
            calls.errors = [calls.errors[0] + u64::from(failed), calls.errors[1] + 1];
        }
        latencies.extend(attempt.latency_ms().map(u64::from));
        calls.input_tokens += u64::from(end.input_tokens);
        calls.output_tokens += u64::from(end.output_tokens);
        calls.usd += attempt.usd;
        if end.charge == Charge::Uncertain {
            calls.uncertain_usd += attempt.usd;
        }
    }
    let finish = |(model, (calls, latencies)): (_, (ModelCalls, Histogram))| {
        let model = state.calls.model_name(model).clone();
        let [p50_ms, p95_ms] = [50, 95].map(|percent| latencies.percentile(percent)?.try_into().ok());
        ModelCalls { served: state.calls.models[&model].served.clone(), model, p50_ms, p95_ms, ..calls }
    };
    by_model.into_iter().map(finish).collect()
}
