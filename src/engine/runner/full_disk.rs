//! Going on, or leaving without loss, when the journal cannot be written.

use std::time::Duration;

use super::Runner;
use crate::engine::committer::CommitGroup;
use crate::engine::dispatch::{Effect, Input, Stop};
use crate::engine::{RunError, WhenIdle};
use crate::provider::Exchange;
use crate::stored::{Charge, Event, ResponseEnd, ResponseMeta};

/// How long a run that nobody attends waits for room on a full disk.
const PATIENCE: Duration = Duration::from_secs(3);

impl Runner {
    /// Replies that arrive meanwhile wait in memory. The process leaves only once they are in the reserve file, or on a
    /// second signal.
    pub(super) fn retry_commit(&mut self) -> Result<(), RunError> {
        let Some(commit) = &mut self.under_way else { return Ok(()) };
        let Some(mut failed) = commit.failed.take() else { return Ok(()) };
        let waited = commit.failing_since.is_some_and(|since| since.elapsed() > PATIENCE);
        let stop = self.dispatcher.stopping();
        let wants_to_leave = stop > Stop::No || (waited && self.linger == WhenIdle::No);
        if stop == Stop::Now || (self.workers.call_count() == 0 && wants_to_leave) {
            self.gather_unrecorded(&mut failed.group)?;
            if self.save_to_reserve(&failed.group) || stop == Stop::Now {
                return Err(RunError::CannotRecord(failed.error));
            }
            if !std::mem::replace(&mut self.waits_for_room, true) {
                let words = "paid replies cannot be saved; waiting for disk space. Interrupt to give them up";
                self.run_log.say(words.to_owned());
            }
        }
        self.committer.submit(failed.group);
        Ok(())
    }

    /// Stops the run, releases the holds whose calls never left, and adds every later event to the failed group.
    fn gather_unrecorded(&mut self, group: &mut CommitGroup) -> Result<(), RunError> {
        let Some(commit) = &mut self.under_way else { return Ok(()) };
        self.dispatcher.stop(Stop::AfterCallsInFlight);
        commit.effects.extend(self.dispatcher.take_effects());
        for effect in &commit.effects {
            if let Effect::Send { attempt, .. } = effect {
                let wire = ResponseMeta { ending: ResponseEnd::Unsent, ..ResponseMeta::default() };
                self.dispatcher.handle(Input::Exchange(*attempt, Exchange { wire, ..Exchange::default() }))?;
            }
        }
        group.extend(self.dispatcher.buffer.take());
        Ok(())
    }

    /// Says whether the process can now leave without losing a paid reply.
    fn save_to_reserve(&mut self, group: &CommitGroup) -> bool {
        let Some(reserve) = &mut self.reserve else { return true };
        let head = self.dispatcher.reader.head();
        let is_paid = |event: &Event| matches!(event, Event::Settled(settled) if settled.charge != Charge::Released);
        head.is_ok_and(|head| reserve.save(head, &group.records, group.summary.as_ref()).is_ok())
            || !group.records.iter().any(|record| is_paid(&record.event))
    }
}
