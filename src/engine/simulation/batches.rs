//! A batch engine that is slow, loses answers, and checks that no call reaches it twice.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::random::Dice;
use crate::engine::dispatch::{BatchOp, BatchOpResult};
use crate::provider::Exchange;
use crate::provider::batch::{BatchError, BatchProgress, BatchSearch, never_run};
use crate::stored::{AttemptId, BatchEnd, CallFailure, FailureKind, ResponseEnd, Seq};

#[derive(Default)]
pub struct BatchEngine {
    /// Each batch's id is its index.
    batches: Vec<Batch>,
    submitted: HashSet<Seq>,
    pub met: BTreeSet<String>,
}

struct Batch {
    tag: String,
    calls: Vec<Seq>,
    ends_at: Timestamp,
    end: Option<BatchEnd>,
    results: Vec<(AttemptId, Exchange)>,
    /// How many results the download under way has given.
    given: usize,
}

fn failure(kind: FailureKind) -> CallFailure {
    CallFailure { kind, message: "no".to_owned(), wait: None }
}

impl BatchEngine {
    /// One operation in `faulty` goes wrong. `run` bills a call and gives its result.
    pub fn serve(
        &mut self,
        (dice, faulty, now): (&mut Dice, u64, Timestamp),
        tag: String,
        operation: BatchOp,
        run: impl FnMut(&mut Dice, Seq) -> (AttemptId, Exchange),
    ) -> Result<BatchOpResult, BatchError> {
        use FailureKind::*;
        // With the dispatcher's limit on tries, a batch would rarely get through at a single call's odds.
        let fault = dice.one_in(faulty * 2).then(|| dice.below(8));
        match fault {
            Some(0) => return Err(BatchError::Declined(failure(dice.pick(&[Blocked, Rejected])))),
            Some(1) => return Err(BatchError::Declined(failure(RateLimited))),
            Some(2 | 3) => return Err(BatchError::Unanswered(failure(Transient))),
            _ => {}
        }
        let index = |id: String| id.parse::<usize>().unwrap();
        Ok(match operation {
            BatchOp::Prepare { .. } => BatchOpResult::Prepared(None),
            BatchOp::Submit { calls, .. } => {
                assert!(calls.iter().all(|call| self.submitted.insert(*call)), "a call of {tag} is submitted twice");
                let ends_at = now + SignedDuration::from_secs(dice.pick(&[0, 3, 20]));
                self.batches.push(Batch { tag, calls, ends_at, end: None, results: Vec::new(), given: 0 });
                if fault.is_some() {
                    return Err(BatchError::Unanswered(failure(Transient)));
                }
                BatchOpResult::Accepted((self.batches.len() - 1).to_string())
            }
            BatchOp::Search { .. } => {
                let (met, search) = match (fault, self.batches.iter().position(|batch| batch.tag == tag)) {
                    (Some(4), _) => ("batch in doubt", BatchSearch::CannotTell("it is hidden".to_owned())),
                    (Some(_), _) => ("batch unproven", BatchSearch::NotYet),
                    (None, Some(index)) => ("batch found", BatchSearch::Found(index.to_string())),
                    (None, None) => ("batch absent", BatchSearch::Absent),
                };
                self.met.insert(met.to_owned());
                BatchOpResult::Searched(search)
            }
            BatchOp::Poll { id, cancel } => {
                let batch = &mut self.batches[index(id)];
                if batch.end.is_none() && (cancel || batch.ends_at <= now) {
                    self.met.extend(cancel.then(|| "batch cancelled".to_owned()));
                    let setbacks = [
                        BatchEnd::Expired,
                        BatchEnd::Cancelled,
                        BatchEnd::NoRoom(String::new()),
                        BatchEnd::Failed(String::new()),
                    ];
                    let end = fault.map_or(BatchEnd::Completed, |fault| setbacks[fault as usize - 4].clone());
                    batch.finish(dice, if cancel { BatchEnd::Cancelled } else { end }, run);
                }
                batch.given = 0;
                BatchOpResult::Polled(BatchProgress { done: batch.results.len() as u64, end: batch.end.clone() })
            }
            BatchOp::Collect { id } => {
                let batch = &mut self.batches[index(id)];
                let some: Vec<_> = batch.results.iter().skip(batch.given).take(3).cloned().collect();
                batch.given += some.len();
                if some.is_empty() { BatchOpResult::Drained { whole: true } } else { BatchOpResult::Results(some) }
            }
        })
    }
}

impl Batch {
    fn finish(&mut self, dice: &mut Dice, end: BatchEnd, mut run: impl FnMut(&mut Dice, Seq) -> (AttemptId, Exchange)) {
        for &call in self.calls.iter().rev() {
            let is_run = match end {
                BatchEnd::Completed => true,
                BatchEnd::Expired | BatchEnd::Cancelled => dice.one_in(2),
                BatchEnd::NoRoom(_) | BatchEnd::Failed(_) => false,
            };
            if is_run {
                let (attempt, mut result) = run(dice, call);
                // A result has no connection of its own to lose.
                match result.wire.ending {
                    ResponseEnd::NotConnected => result = never_run(),
                    ResponseEnd::Complete => {}
                    _ => (result.wire.ending, result.wire.status) = (ResponseEnd::Complete, Some(200)),
                }
                self.results.push((attempt, result));
            }
        }
        self.end = Some(end);
    }
}
