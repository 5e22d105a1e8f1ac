use super::scripted::gate;
use super::*;
use crate::console::dialog::{Dialog, Intent};
use crate::console::widgets::Page;
use crate::engine::Command;
use crate::stored::{Gate, Halt, HaltReason, Question, Verdict};

struct Hand {
    dialog: Dialog,
    clock: Instant,
}

impl Hand {
    fn at(gate: Gate, intent: Intent) -> Self {
        let mut evidence = Page::default();
        evidence.fields([("plan", "320 calls, about $0.41".into()), ("unlocks", "at most $1.00".into())]);
        let (mut dialog, clock) = (Dialog::new(gate, intent, evidence, Vec::new()), Instant::now());
        dialog.shown(clock);
        Self { dialog, clock }
    }

    fn rest(&mut self) -> &mut Self {
        self.clock += Duration::from_secs(1);
        self
    }

    fn types(&mut self, keys: &str, gap_ms: u64) -> Option<Command> {
        keys.chars().find_map(|c| {
            self.clock += Duration::from_millis(gap_ms);
            self.dialog.input(&key(c), self.clock)
        })
    }
}

#[test]
fn only_the_phrase_typed_after_a_pause_ratifies() {
    let mut hand = Hand::at(gate(&[], &[]), Intent::Ratify);
    assert!(hand.types("main 3f3f\nmain 3f3f\n", 80).is_none(), "typed ahead");
    assert!(hand.rest().types("main 3f3f\n", 1).is_none(), "pasted without brackets");
    hand.dialog.input(&Input::Paste("main 3f3f".to_owned()), hand.clock);
    assert!(hand.rest().types("\n", 80).is_none(), "pasted");
    assert!(hand.types("main 3f3\n", 80).is_none(), "mistyped");
    assert!(matches!(hand.types("f\n", 80), Some(Command::Ratify { reason: None, signature: None, .. })));
}

#[test]
fn each_line_is_ticked_and_an_override_needs_a_reason() {
    let gate = gate(&["The prices were checked today", "The data has no personal details"], &[Verdict::Fail]);
    let mut hand = Hand::at(gate, Intent::Ratify);
    assert!(hand.rest().types(" \t\tmain 3f3f\n", 80).is_none());
    insta::assert_snapshot!("dialog", picture((80, 21), |frame| hand.dialog.draw(frame, frame.area())));
    assert!(hand.types(" \t\n", 80).is_none());
    let decision = hand.types("a fluke\n\n", 80);
    assert!(matches!(decision, Some(Command::Ratify { reason: Some(reason), .. }) if reason == "a fluke"));
}

#[test]
fn rejecting_needs_a_phrase_of_its_own_but_no_ticks() {
    let mut hand = Hand::at(gate(&["The prices were checked today"], &[Verdict::Fail]), Intent::Reject);
    assert!(hand.rest().types("\n", 80).is_none());
    assert!(matches!(hand.types("reject main 3f3f\n", 80), Some(Command::Reject { .. })));
    assert!(Hand::at(gate(&[], &[]), Intent::Reject).rest().types("main 3f3f\n", 80).is_none());
    assert!(Hand::at(gate(&[], &[]), Intent::Ratify).rest().types("reject main 3f3f\n", 80).is_none());
}

#[test]
fn a_halt_is_asked_again_unless_its_waiver_is_ticked_and_has_a_reason() {
    let at_halt = |reason| {
        let mut gate = gate(&[], &[]);
        let halts = vec![Halt { reason, subject: None, message: String::new(), calls: Vec::new() }];
        gate.evidence.question = Question::Halt { halts, spent: Default::default() };
        Hand::at(gate, Intent::Ratify)
    };
    let plain = at_halt(HaltReason::MaxMissing).rest().types("main 3f3f\n", 80);
    assert!(matches!(plain, Some(Command::Ratify { waive: false, .. })));

    let mut hand = at_halt(HaltReason::MaxMissing);
    assert!(hand.rest().types("\t \tmain 3f3f\n", 80).is_none());
    let waived = hand.types("too long\n\n", 80);
    assert!(matches!(waived, Some(Command::Ratify { waive: true, reason: Some(reason), .. }) if reason == "too long"));

    let not_waivable = at_halt(HaltReason::Blocked).rest().types("\t \tmain 3f3f\n", 80);
    assert!(matches!(not_waivable, Some(Command::Ratify { waive: false, .. })));
}
