//! Going on, or leaving without loss, when the journal cannot be written.

use std::time::Duration;

use super::Runner;
use crate::engine::commit_loop::Executor;
use crate::engine::dispatch::Stop;
use crate::engine::event_buffer::CommitGroup;
use crate::engine::{RunError, WhenIdle};
use crate::stored::{Charge, Event};

/// How long an unattended run waits for room on a full disk.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

impl Runner {
    /// Replies that arrive meanwhile wait in memory. The process leaves only once they are in the reserve file, or on a
    /// second signal.
    pub(super) fn retry_commit(&mut self) -> Result<(), RunError> {
        let Some(mut failed) = self.commits.take_failed() else { return Ok(()) };
        let has_waited = self.commits.failing_since().is_some_and(|since| since.elapsed() > LONGEST_WAIT);
        let stop = self.dispatcher.stopping();
        let wants_to_leave = stop > Stop::No || (has_waited && self.when_idle == WhenIdle::Exit);
        if stop == Stop::Now || (self.workers.calls_in_flight() == 0 && wants_to_leave) {
            self.commits.give_up_sending(&mut self.dispatcher, &mut failed.group)?;
            if self.save_to_reserve(&failed.group) || stop == Stop::Now {
                return Err(RunError::CannotRecord(failed.error));
            }
            if !std::mem::replace(&mut self.has_warned_of_disk, true) {
                let warning = "paid replies cannot be saved; waiting for disk space. Interrupt to give them up";
                self.run_log.say(warning.to_owned());
            }
        }
        self.committer.submit(failed.group);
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
