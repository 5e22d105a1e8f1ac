//! The plan against the limits on money, attempts, tokens, time and daily requests. These only warn: the ledger enforces.

use std::time::Duration;

use super::ChecklistInputs;
use crate::money::{Amounts, Usd};
use crate::stored::{
    Budget, CheckItem, CheckItemKind, ModelName, ModelPlan, MonitorKind, PhasePlan, PhaseWork, Workload,
};
use crate::{condition, record, text};

pub fn check(inputs: ChecklistInputs) -> Vec<CheckItem> {
    let models = inputs.phase_plan().into_iter().flat_map(|plan| plan.models.values());
    let largest_hold = models.map(|plan| plan.largest_hold_usd).max().unwrap_or_default();
    let used = inputs.state.map(|state| state.ledger.committed()).unwrap_or_default();
    let in_force = |budget: Budget, waived: bool| Budget { halt_usd: budget.halt_usd.filter(|_| !waived), ..budget };
    let budget = in_force(inputs.spec().budget, inputs.state.is_some_and(|state| state.halt_line_waived));
    let mut items = vec![against("campaign", &budget, used, &inputs.plan.total, largest_hold)];
    items.extend(pool(inputs, largest_hold));
    let Some((work, plan)) = inputs.phase.work.as_ref().zip(inputs.phase_plan()) else { return items };
    if work.budget != Budget::default() {
        let progress = inputs.in_run().map(|(state, index)| &state.phases[index]);
        let used = progress.map(|progress| progress.ledger.committed()).unwrap_or_default();
        let budget = in_force(work.budget, progress.is_some_and(|progress| progress.halt_line_waived));
        items.push(against(&format!("phase {}", plan.id), &budget, used, &plan.total, largest_hold));
    }
    items.extend(time(work, plan));
    items.extend(quotas(inputs, plan));
    items
}

fn against(subject: &str, budget: &Budget, used: Amounts, planned: &Workload, largest_hold: Usd) -> CheckItem {
    let about = CheckItemKind::Budget.about(subject);
    let left = |limit: Usd| limit - used.usd;
    let Workload { calls, input_tokens, output_tokens, estimate_usd, worst_case_usd } = *planned;
    let mut short = Vec::new();
    for (key, limit) in [("cap_usd", budget.cap_usd), ("halt_usd", budget.halt_usd)] {
        let left = limit.map(left).filter(|left| estimate_usd > *left);
        short.extend(left.map(|left| format!("{key} has {left} left")));
    }
    if budget.cap_usd.is_some_and(|cap| largest_hold > left(cap)) {
        short.push(format!("one call's hold of {largest_hold} cannot fit"));
    }
    for (key, limit, used, planned) in [
        ("attempts", budget.attempts, used.attempts, calls),
        ("input_tokens", budget.input_tokens, used.input_tokens, input_tokens),
        ("output_tokens", budget.output_tokens, used.output_tokens, output_tokens),
    ] {
        let left = limit.map(|limit| limit.saturating_sub(used)).filter(|left| planned > *left);
        short.extend(left.map(|left| format!("{key} has {} left for {}", text::grouped(left), text::grouped(planned))));
    }
    let plan = format!("{}, about {estimate_usd} and at most {worst_case_usd}", text::counted(calls, "call"));
    match budget.cap_usd {
        _ if !short.is_empty() => about.warn(
            format!("{plan}, but {}", short.join(", and ")),
            "raise the budget or plan less work, or the run may halt part way",
        ),
        Some(cap) => about.ok(format!("{plan}, with {} left under the cap", left(cap))),
        None => about.ok(plan),
    }
}

fn pool(inputs: ChecklistInputs, largest_hold: Usd) -> Option<CheckItem> {
    let pool = inputs.spec().pool.as_ref().filter(|_| !inputs.simulated)?;
    let subject = format!("pool {}", pool.name);
    Some(match record::pool_used(pool, jiff::Timestamp::now()) {
        Ok(usd) => {
            let budget = Budget { cap_usd: Some(pool.cap_usd), ..Budget::default() };
            against(&subject, &budget, Amounts { usd, ..Amounts::default() }, &inputs.plan.total, largest_hold)
        }
        Err(error) => CheckItemKind::Budget.about(&subject).warn(
            format!("your record of runs cannot be read: {error}"),
            format!("set {} to a folder that you can write, since a pool needs the record", record::STATE_VARIABLE),
        ),
    })
}

fn time(work: &PhaseWork, plan: &PhasePlan) -> Option<CheckItem> {
    let (limit, planned) =
        (work.monitors.get(&MonitorKind::PhaseTime)?.halt.as_ref()?, Duration::from_secs(plan.seconds));
    limit.holds(&condition::seconds(planned)).then(|| {
        CheckItemKind::Budget.about("time").warn(
            format!("the phase may take {}, and phase_time halts it at {limit}", text::duration(planned)),
            "raise that limit, the rate limits or the concurrency",
        )
    })
}

fn quotas(inputs: ChecklistInputs, plan: &PhasePlan) -> Vec<CheckItem> {
    let quota = |(name, planned): (&ModelName, &ModelPlan)| {
        let (rpd, days) = inputs.spec().models[name].rpd.zip(planned.quota_days)?;
        let calls = format!("{} at {} a day", text::counted(planned.total.calls, "call"), text::grouped(rpd));
        let about = CheckItemKind::Quota.about(name);
        Some(match days {
            0 | 1 => about.ok(calls),
            _ => about.warn(format!("{calls} take {days} days"), "get a larger quota, or resume the run each day"),
        })
    };
    plan.models.iter().filter_map(quota).collect()
}
