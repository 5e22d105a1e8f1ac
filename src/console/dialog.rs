//! Ratifying or rejecting a gate, in a way that type-ahead and paste cannot.

use std::time::{Duration, Instant};

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};

use super::keys::{self, Action, Focus};
use super::terminal::Input;
use super::theme::{BAD, GOOD, KEY, MUTED, PLAIN, WARN};
use super::widgets::{InputField, Page, Pane, Scroll, draw_lines, muted, spans};
use crate::campaign::signature;
use crate::digest::Digest;
use crate::engine::Command;
use crate::stored::{Gate, Question, hash_to_sign};

/// Keys count only once the dialog has been on the screen, with none arriving, for this long.
const QUIET: Duration = Duration::from_millis(400);
/// No hand presses Enter this soon after another key.
const MACHINE_SPEED: Duration = Duration::from_millis(12);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Intent {
    Ratify,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Part {
    Tick(usize),
    Waive,
    Signature,
    Reason,
    Phrase,
}

#[derive(Clone, Copy, Debug)]
enum Guard {
    Unseen,
    QuietSince(Instant),
    Armed { last_key: Instant },
}

pub struct Dialog {
    pub gate: Gate,
    intent: Intent,
    evidence: Page,
    evidence_scroll: Scroll,
    ticks: Vec<bool>,
    waive: bool,
    /// The keys of which one must have made a pasted signature. Empty if none is asked for.
    ratifiers: Vec<String>,
    signature: Option<(String, String)>,
    reason: InputField,
    phrase: InputField,
    focus: Part,
    guard: Guard,
    objection: Option<String>,
}

impl Dialog {
    pub fn new(gate: Gate, intent: Intent, mut evidence: Page, ratifiers: Vec<String>) -> Self {
        if intent == Intent::Reject {
            let effect = match gate.evidence.question {
                Question::Amendment { .. } => "Rejecting drops the amendment and keeps the campaign as it is.",
                _ => "Rejecting ends this run for good. What it has recorded is kept.",
            };
            evidence.gap();
            evidence.text(effect, BAD);
        }
        let ticks = vec![false; if intent == Intent::Ratify { gate.confirm().len() } else { 0 }];
        let mut dialog = Self {
            gate,
            intent,
            evidence,
            evidence_scroll: Scroll::default(),
            ticks,
            waive: false,
            ratifiers,
            signature: None,
            reason: InputField::default(),
            phrase: InputField::default(),
            focus: Part::Phrase,
            guard: Guard::Unseen,
            objection: None,
        };
        dialog.focus = dialog.first_unmet().unwrap_or(Part::Phrase);
        dialog
    }

    /// Told once it has reached the screen.
    pub fn shown(&mut self, at: Instant) {
        if matches!(self.guard, Guard::Unseen) {
            self.guard = Guard::QuietSince(at);
        }
    }

    fn parts(&self) -> Vec<Part> {
        let signature = (!self.ratifiers.is_empty()).then_some(Part::Signature);
        let waive = self.offers_waiver().then_some(Part::Waive);
        (0..self.ticks.len())
            .map(Part::Tick)
            .chain(waive)
            .chain(signature)
            .chain([Part::Reason, Part::Phrase])
            .collect()
    }

    fn needs_reason(&self) -> bool {
        self.waive || (self.intent == Intent::Ratify && self.gate.needs_reason())
    }

    fn offers_waiver(&self) -> bool {
        self.intent == Intent::Ratify && self.gate.can_be_waived()
    }

    fn wanted_phrase(&self) -> String {
        match self.intent {
            Intent::Ratify => self.gate.phrase(),
            Intent::Reject => self.gate.rejection_phrase(),
        }
    }

    fn to_sign(&self) -> Digest {
        hash_to_sign(self.gate.sha256, self.waive)
    }

    fn first_unmet(&self) -> Option<Part> {
        self.parts().into_iter().find(|part| match part {
            Part::Tick(index) => !self.ticks[*index],
            Part::Waive => false,
            Part::Signature => self.signature.is_none(),
            Part::Reason => self.needs_reason() && self.reason.value().is_empty(),
            Part::Phrase => self.phrase.value() != self.wanted_phrase(),
        })
    }

    /// Gives the decision once it is complete. A ratification that is to be signed here has no signature yet.
    pub fn input(&mut self, input: &Input, at: Instant) -> Option<Command> {
        let key = match input {
            Input::Key(key) => *key,
            Input::Paste(text) => {
                self.objection = self.paste(text).err();
                return None;
            }
            Input::Wheel(lines) => {
                self.evidence_scroll.apply(keys::Motion::Lines(*lines));
                return None;
            }
            Input::Click(_) => return None,
        };
        let last_key = match self.guard {
            Guard::Armed { last_key } => last_key,
            Guard::QuietSince(since) if at.saturating_duration_since(since) >= QUIET => since,
            Guard::QuietSince(since) => return self.ignore(Guard::QuietSince(since.max(at))),
            Guard::Unseen => return self.ignore(Guard::Unseen),
        };
        (self.guard, self.objection) = (Guard::Armed { last_key: at }, None);
        self.press(key, at.saturating_duration_since(last_key) < MACHINE_SPEED)
    }

    fn ignore(&mut self, guard: Guard) -> Option<Command> {
        (self.guard, self.objection) = (guard, Some("Keys typed ahead are ignored. Pause, then type.".to_owned()));
        None
    }

    fn paste(&mut self, text: &str) -> Result<(), String> {
        match self.focus {
            Part::Reason => self.reason.paste(text),
            Part::Signature => {
                let who = signature::verify(&self.ratifiers, &self.to_sign(), &text.replace('\r', "\n"));
                self.signature =
                    Some((text.replace("\r\n", "\n").replace('\r', "\n"), who.map_err(|e| e.to_string())?));
                self.advance();
            }
            Part::Tick(_) | Part::Waive | Part::Phrase => {
                return Err("A paste is ignored here. Type the phrase.".to_owned());
            }
        }
        Ok(())
    }

    fn advance(&mut self) {
        self.focus = self.first_unmet().unwrap_or(Part::Phrase);
    }

    fn press(&mut self, key: KeyEvent, in_burst: bool) -> Option<Command> {
        let parts = self.parts();
        let position = parts.iter().position(|part| *part == self.focus).unwrap_or(0);
        match (keys::action(Focus::Dialog, key), self.focus) {
            (Some(Action::Next), _) => self.focus = parts[(position + 1) % parts.len()],
            (Some(Action::Previous), _) => self.focus = parts[(position + parts.len() - 1) % parts.len()],
            (Some(Action::Move(motion)), _) => self.evidence_scroll.apply(motion),
            (Some(Action::Submit), Part::Phrase) if in_burst => {
                self.phrase = InputField::default();
                self.objection = Some("That came as fast as a paste, so it is ignored. Type the phrase.".to_owned());
            }
            (Some(Action::Submit), Part::Phrase) => return self.decide(),
            (action, Part::Tick(index)) if action.is_some() || key.code == KeyCode::Char(' ') => {
                self.ticks[index] ^= true;
                self.advance();
            }
            (Some(Action::Submit), _) => self.advance(),
            (_, Part::Waive) if key.code == KeyCode::Char(' ') => {
                // A signature is for one choice only.
                (self.waive, self.signature) = (!self.waive, None);
                self.advance();
            }
            (_, Part::Waive) => self.objection = Some("Press space to change this, or enter to leave it.".to_owned()),
            (_, Part::Tick(_)) => self.objection = Some("First press space to tick each line.".to_owned()),
            (_, Part::Signature) => self.objection = Some("Paste the whole signature here.".to_owned()),
            (_, Part::Reason) => self.reason.press(key),
            (_, Part::Phrase) => self.phrase.press(key),
        }
        None
    }

    fn decide(&mut self) -> Option<Command> {
        if let Some(unmet) = self.first_unmet() {
            let objection = match unmet {
                Part::Tick(_) => "Each line must be ticked.",
                Part::Signature => "A ratifier's signature is needed.",
                Part::Reason if self.waive => "A waiver needs a reason.",
                Part::Reason => "Going on from this verdict needs a reason.",
                Part::Waive | Part::Phrase => "That is not the phrase.",
            };
            (self.focus, self.objection) = (unmet, Some(objection.to_owned()));
            return None;
        }
        let reason = Some(self.reason.value().to_owned()).filter(|reason| !reason.is_empty());
        let (gate, signature) = (self.gate.sha256, self.signature.clone().map(|(armored, _)| armored));
        Some(match self.intent {
            Intent::Ratify => Command::Ratify { gate, reason, signature, waive: self.waive },
            Intent::Reject => Command::Reject { gate, reason },
        })
    }

    fn pointer(&self, part: Part) -> Span<'static> {
        Span::styled(if self.focus == part { "› " } else { "  " }, KEY)
    }

    /// The lines to tick, and the last row of the one that has the keyboard.
    fn tick_lines(&self, width: usize) -> (Vec<Line<'static>>, usize) {
        let (mut lines, mut focused) = (Vec::new(), 0);
        for (index, (ticked, words)) in self.ticks.iter().zip(self.gate.confirm()).enumerate() {
            let (mark, style) = if *ticked { ("✓", GOOD) } else { (" ", KEY) };
            let mut page = Page::default();
            page.hanging(Span::styled(format!("{}[{mark}] ", self.pointer(Part::Tick(index))), style), words, PLAIN);
            lines.extend(page.lines(width));
            if self.focus == Part::Tick(index) {
                focused = lines.len() - 1;
            }
        }
        if self.offers_waiver() {
            let (mark, style) = if self.waive { ("✓", WARN) } else { (" ", KEY) };
            let tick = Span::styled(format!("[{mark}] "), style);
            lines.push(spans![
                self.pointer(Part::Waive),
                tick,
                "Waive it instead ",
                muted("(tab to here, then space)")
            ]);
        }
        (lines, focused)
    }

    fn evidence_lines(&self, width: usize) -> Vec<Line<'static>> {
        let mut signing = Page::default();
        if !self.ratifiers.is_empty() {
            signing.text("A ratifier must sign. Set HOLDPOINT_SSH_KEY to sign here, or paste the output of:", PLAIN);
            signing.text(&signature::command(&self.to_sign()), KEY);
        }
        let gap = (!self.ratifiers.is_empty()).then(Line::default);
        self.evidence.lines(width).into_iter().chain(gap).chain(signing.lines(width)).collect()
    }

    fn advice(&self) -> Line<'static> {
        match (&self.objection, self.focus) {
            (Some(objection), _) => Span::styled(objection.clone(), BAD).into(),
            (_, Part::Tick(_)) => {
                spans!["Press ", Span::styled("space", KEY), " to tick each line, then type ", self.wanted()]
            }
            _ if self.waive => spans!["Give a reason, type ", self.wanted(), " and press enter to waive."],
            _ => spans!["Type ", self.wanted(), format!(" and press enter to {}.", self.intent).to_lowercase()],
        }
    }

    fn wanted(&self) -> Span<'static> {
        Span::styled(self.wanted_phrase(), KEY)
    }

    pub fn draw(&mut self, frame: &mut Frame, room: Rect) {
        let area = room.centered_horizontally(Constraint::Max(96));
        let width = Pane::inside(area).width.into();
        let (evidence, (ticks, focused)) = (self.evidence_lines(width), self.tick_lines(width));
        let mut advice = Page::default();
        advice.rich("  ".into(), self.advice());
        let advice = advice.lines(width);
        let heights = [
            evidence.len().min(room.height.into()),
            1,
            ticks.len().min(usize::from(room.height / 3)),
            usize::from(!self.ratifiers.is_empty()),
            1,
            1,
            1,
            advice.len().min(3),
        ]
        .map(|rows| rows as u16);
        let area = area.centered_vertically(Constraint::Max(heights.iter().sum::<u16>() + 2));
        let subject = match self.gate.evidence.question {
            Question::Phase { .. } => format!("{} gate {}", self.intent, self.gate.name),
            Question::Halt { .. } if self.waive => "Waive the halt".to_owned(),
            Question::Halt { .. } if self.intent == Intent::Ratify => "Clear the halt".to_owned(),
            Question::Halt { .. } => "Reject the halted run".to_owned(),
            Question::Amendment { .. } => format!("{} the amendment", self.intent),
        };
        let border = if self.intent == Intent::Ratify { WARN } else { BAD };
        let inside = Pane::new(subject).note(spans![muted("phrase "), self.wanted()]).border(border).draw(frame, area);
        let mut constraints = heights.map(Constraint::Length);
        constraints[0] = Constraint::Fill(1);
        let [shown, rule, tick_rows, signed, reason, phrase, _, advice_rows] =
            Layout::vertical(constraints).areas(inside);

        self.evidence_scroll.draw(frame, shown, &evidence);
        let more = if self.evidence_scroll.is_at_end() { "" } else { "── ↓ more: pagedown " };
        let dashes = "─".repeat(width.saturating_sub(more.chars().count()));
        draw_lines(frame, rule, [spans![Span::styled(more, KEY), Span::styled(dashes, MUTED)]]);
        let mut tick_scroll = Scroll::default();
        tick_scroll.reveal(focused, tick_rows.height.into());
        tick_scroll.draw(frame, tick_rows, &ticks);
        let signer = self.signature.as_ref().map_or(muted("paste it here"), |(_, who)| Span::styled(who.clone(), GOOD));
        draw_lines(frame, signed, [spans![self.pointer(Part::Signature), "Signature          ", signer]]);
        let label = if self.needs_reason() { "Reason (required)  " } else { "Reason (optional)  " };
        self.reason.draw(frame, reason, spans![self.pointer(Part::Reason), label], self.focus == Part::Reason);
        let label = spans![self.pointer(Part::Phrase), "Phrase             "];
        self.phrase.draw(frame, phrase, label, self.focus == Part::Phrase);
        draw_lines(frame, advice_rows, advice);
    }
}
