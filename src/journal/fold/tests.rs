//! The events that the fold refuses. Each case is an event that is legal in one state and not in another, or that
//! differs in one field from a legal one.

use serde_json::json;

use crate::digest::Digest;
use crate::journal::RunState;
use crate::journal::fixture::*;
use crate::money::{Tokens, Usd};
use crate::stored::*;

#[track_caller]
fn refuses(state: &RunState, event: Event, rule: &str) {
    assert_eq!(state.clone().apply(NOW, &event).map_err(|violation| violation.rule), Err(rule));
}

fn running() -> RunState {
    started(&campaign())
}

fn held(earlier: usize, item: usize) -> Event {
    Event::Held(hold(earlier, item, cents(10)))
}

fn halt(reason: HaltReason) -> Halt {
    Halt { reason, subject: None, message: String::new(), calls: Vec::new() }
}

fn halted(state: RunState) -> RunState {
    after(state, [Event::Halted(halt(HaltReason::Blocked))])
}

/// The run with a gate open, and the plain decision on that gate.
fn at_gate(state: RunState, question: Question) -> (RunState, Decision) {
    let evidence = Evidence { run: state.run, registration: state.registration_sha256, turn: state.turn, question };
    let (gate, _) = Gate::new("go", evidence);
    let decision = Decision { gate: gate.sha256, by: "me".into(), reason: None, signature: None, clearing: None };
    (after(state, [Event::GateOpened(Box::new(gate))]), decision)
}

fn opening_main(overrides: Vec<(PhaseId, Verdict)>) -> Question {
    Question::Phase {
        confirm: Vec::new(),
        checklist: Vec::new(),
        heads: Vec::new(),
        plan: PhasePlan { id: "main".into(), ..PhasePlan::default() },
        unlocks: Usd::ZERO,
        releases: Vec::new(),
        previous: None,
        overrides,
    }
}

fn start(phase: &str) -> Event {
    Event::PhaseStarted { phase: phase.into() }
}

fn end_of_main() -> Event {
    Event::PhaseEnded(Box::new(PhaseResult { id: "main".into(), ..PhaseResult::default() }))
}

fn in_batch(earlier: usize, item: usize) -> Event {
    let batched = Some(Box::new(BatchMembership { batch: BatchId::after(0), purpose: CallPurpose::Answer }));
    Event::Held(Held { batched, ..hold(earlier, item, cents(10)) })
}

fn batch(change: BatchChange) -> Event {
    Event::Batch { batch: BatchId::after(0), change }
}

#[test]
fn a_journal_begins_with_its_creation_and_only_once() {
    let created = Event::Created { format: 3, program: String::new(), run: Digest::default(), simulated: false };
    refuses(&RunState::default(), checked(), "is out of order");
    refuses(&running(), created, "is out of order");
}

#[test]
fn no_hold_passes_a_cap() {
    let rule = "grants a hold past a cap";
    let state = after(running(), [Event::Held(hold(0, 0, cents(60)))]);
    refuses(&state, Event::Held(hold(1, 1, cents(40) + Usd::from_nanos(1))), rule);
    after(state, [Event::Held(hold(1, 1, cents(40)))]);

    let large =
        |earlier| Event::Held(Held { bound: Tokens { input: 60, output: 60 }, ..hold(earlier, earlier, cents(10)) });
    for (key, limit) in
        [("cap_usd", json!(0.15)), ("attempts", json!(1)), ("input_tokens", json!(100)), ("output_tokens", json!(100))]
    {
        let (mut by_campaign, mut by_phase) = (campaign(), campaign());
        by_campaign["budget"][key] = limit.clone();
        by_phase["phases"][0]["budget"][key] = limit;
        for campaign in [by_campaign, by_phase] {
            refuses(&after(started(&campaign), [large(0)]), large(1), rule);
        }
    }
}

#[test]
fn nothing_is_spent_or_run_past_a_gate_a_halt_or_the_end() {
    let (gated, decision) = at_gate(running(), opening_main(Vec::new()));
    let rejected = after(gated.clone(), [Event::Rejected(decision)]);
    for state in [registered(&campaign()), gated, rejected, halted(running()), after(running(), [end_of_main()])] {
        refuses(&state, held(0, 0), "makes a call past a gate or a halt");
        refuses(&state, Event::Continued, "runs a program past a gate or a halt");
        let reused = Event::Reused { attempt: AttemptId::after(0), step: answer_of(0) };
        refuses(&state, reused, "reuses a reply past a gate or a halt");
        refuses(&state, end_of_main(), "ends a phase that is not under way");
    }
}

#[test]
fn a_hold_is_for_a_known_model_and_a_step_that_needs_it() {
    refuses(&running(), held(1, 0), "numbers its attempt out of order");
    refuses(&running(), held(0, 9), "names an unknown step");
    refuses(&running(), Event::Held(Held { model: "other".into(), ..hold(0, 0, cents(1)) }), "names an unknown model");
    refuses(&after(running(), [answered(0, Status::Ok, Vec::new())]), held(0, 0), "buys a step that has ended");
    refuses(&after(running(), [in_batch(0, 0)]), held(1, 0), "buys a step that is in a batch");
}

#[test]
fn a_hold_is_settled_once_and_for_what_its_outcome_allows() {
    let (state, paid) = (after(running(), [held(0, 0)]), || settled(0, Charge::Known, cents(2), Status::Ok));
    refuses(&running(), paid(), "settles a call that has no open hold");
    refuses(&after(state.clone(), [paid()]), paid(), "settles a call that has no open hold");
    for charge in [Charge::Released, Charge::Uncertain] {
        refuses(
            &state,
            settled(0, charge, cents(2), Status::Failed),
            "charges an amount that its outcome does not allow",
        );
    }
}

#[test]
fn a_result_is_never_overwritten_or_shared() {
    let ended = |item| answered(item, Status::Ok, vec![AttemptId::after(0)]);
    let state = after(running(), [held(0, 0), settled(0, Charge::Known, cents(2), Status::Ok), ended(0)]);
    let reused = |earlier, item| Event::Reused { attempt: AttemptId::after(earlier), step: answer_of(item) };
    refuses(&state, ended(0), "overwrites a step that has ended");
    refuses(&state, ended(9), "names an unknown item");
    refuses(&state, answered(1, Status::Pending, Vec::new()), "ends a step as pending");
    refuses(&state, reused(0, 1), "reuses a reply that is not spare");
    refuses(&state, reused(0, 0), "gives a reply to a step that has ended");
    refuses(&state, reused(1, 1), "names an unknown call");
    refuses(&state, Event::Retried { status: Status::Ok, by: "me".into() }, "asks again for steps that were ok");
}

#[test]
fn a_phase_starts_in_turn_after_its_checklist_and_its_phrase() {
    let mut campaign = campaign();
    campaign["phases"][0]["gate"] = json!({"name": "go"});
    refuses(&registered(&campaign), start("main"), "starts a phase whose checklist has not passed");
    let state = after(registered(&campaign), [checked()]);
    refuses(&state, start("other"), "starts a phase out of turn");
    refuses(&state, start("main"), "starts a phase whose gate was not ratified");
    let (state, decision) = at_gate(state, opening_main(Vec::new()));
    let state = after(state, [Event::Ratified(decision)]);
    refuses(&halted(state.clone()), start("main"), "starts a phase past a halt, a gate or a verdict");
    after(state, [start("main")]);
}

#[test]
fn a_phase_ends_only_when_nothing_is_out() {
    refuses(&after(running(), [held(0, 0)]), end_of_main(), "ends a phase with calls in flight");
    refuses(&after(running(), [in_batch(0, 0)]), end_of_main(), "ends a phase with a batch open");
    refuses(&after(running(), [end_of_main()]), checked(), "checks a run that is complete");
}

#[test]
fn a_decision_is_on_the_open_gate_and_has_what_that_needs() {
    let (state, decision) = at_gate(running(), opening_main(vec![("main".into(), Verdict::Fail)]));
    let other = Decision { gate: Digest::of("other"), ..decision.clone() };
    refuses(&state, Event::Ratified(other), "decides a gate that is not open");
    refuses(&state, Event::Ratified(decision.clone()), "overrides a verdict without a reason");
    let mut signed = state.clone();
    std::sync::Arc::make_mut(&mut signed.spec).ratifiers.push("a key".to_owned());
    let decision = Decision { reason: Some("why".into()), ..decision };
    refuses(&signed, Event::Ratified(decision.clone()), "lacks a signature");
    after(state, [Event::Ratified(decision)]);
}

#[test]
fn only_some_halts_can_be_waived_and_only_with_a_reason() {
    let waive = |reason, why: Option<&str>| {
        let state = after(running(), [Event::Halted(halt(reason))]);
        let (mut state, decision) = at_gate(state, Question::Halt { halts: vec![halt(reason)], spent: Usd::ZERO });
        let decision = Decision { reason: why.map(Into::into), clearing: Some(Clearing::Waive), ..decision };
        state.apply(NOW, &Event::Ratified(decision)).map(drop).map_err(|violation| violation.rule)
    };
    let refused = Err("waives what cannot be waived, or gives no reason");
    assert_eq!(waive(HaltReason::BudgetCap, Some("why")), refused);
    assert_eq!(waive(HaltReason::MaxMissing, None), refused);
    assert_eq!(waive(HaltReason::MaxMissing, Some("why")), Ok(()));
}

#[test]
fn a_run_that_has_begun_changes_only_by_amendment() {
    let (state, registration) = (running(), Registration::clone(running().registration()));
    let register =
        |registration: Registration| Event::Registered { registration: Box::new(registration.into()), lock: None };
    refuses(&state, register(registration.clone()), "changes the campaign without an amendment");
    let anchored = Event::Anchored { lock: Digest::default(), anchors: Vec::new() };
    refuses(&state, anchored, "anchors the registration after the run began");
    let without_items = Registration { datasets: Default::default(), ..registration };
    refuses(
        &registered(&campaign()),
        register(without_items),
        "registers a campaign that names what it does not declare",
    );
}

#[test]
fn a_batch_goes_through_its_stages_in_order() {
    let (unsent, submitting) = (after(running(), [in_batch(0, 0)]), || batch(BatchChange::Submitting { marker: None }));
    refuses(&running(), submitting(), "names a batch that is not open");
    refuses(&halted(unsent.clone()), submitting(), "submits a batch past a gate or a halt");
    refuses(&unsent, batch(BatchChange::Cancelling), "takes a batch through its stages out of order");
    refuses(&unsent, batch(BatchChange::Closed(BatchClosure::Withdrawn)), "closes a batch that has open holds");
    let sent = after(unsent, [submitting()]);
    refuses(&sent, submitting(), "takes a batch through its stages out of order");
    refuses(&sent, in_batch(1, 1), "adds a call to a batch that cannot take it");
}
