//! Calls to models with `batch: true`.
//!
//! Such a call is admitted and held like any other, but then its step is let go of: the request is in the journal, and
//! memory keeps only the hold. When a batch has been collected, the pass goes back for the units that it moved on.
//! So a process that takes up another's batches does nothing that the other would not have done.

mod collect;
mod grouping;
mod polling;

use std::collections::HashMap;

use jiff::Timestamp;

use crate::money::Amounts;
use crate::provider::batch::{BatchProgress, BatchSearch};
use crate::provider::{self, BYTES_PER_TOKEN, Exchange};
use crate::stored::{AttemptId, BatchEnd, BatchId, Grader, PhasePlan, PhaseWork, Seq, Spec};

/// What to ask of a batch's provider. `calls` are `Held` events, whose payloads are the requests.
#[derive(Debug)]
pub enum BatchOp {
    Prepare {
        calls: Vec<Seq>,
    },
    Submit {
        marker: Option<String>,
        calls: Vec<Seq>,
    },
    Search {
        marker: Option<String>,
        calls: u64,
        began: Timestamp,
    },
    Poll {
        id: String,
        cancel: bool,
    },
    /// Asks for the next few results.
    Collect {
        id: String,
    },
}

/// What came of an [`Errand`].
#[derive(Debug)]
pub enum BatchOpResult {
    Prepared(Option<String>),
    Accepted(String),
    /// A stop or a halt came before the submission could leave.
    Withheld,
    Searched(BatchSearch),
    Polled(BatchProgress),
    Results(Vec<(AttemptId, Exchange)>),
    /// There are no more results. `whole` if they had every answer that the provider billed.
    Drained {
        whole: bool,
    },
}

/// What a pass keeps in mind about batches. None of it needs to outlive the process.
#[derive(Default)]
pub struct BatchManager {
    /// Whether any of the campaign's models is called in batches.
    is_on: bool,
    /// For each lane, the batch that is taking calls and its bytes so far.
    gathering: HashMap<usize, (BatchId, usize)>,
    polling: HashMap<BatchId, PollState>,
    /// For each lane whose account has turned a batch away for lack of room, how many calls it may have out.
    ceilings: HashMap<usize, u64>,
    /// The first unit to go back to. None starts meanwhile.
    revisit: Option<usize>,
    /// Whether a batch has closed since the pass last went back.
    has_news: bool,
    /// Whether nothing but a batch can move the pass on.
    pub is_quiet: bool,
    /// The likely holds for the grades of one answer.
    grading: Amounts,
    /// The same for all the answers that are out, which new answers may not take.
    pub reserved: Amounts,
}

#[derive(Default)]
struct PollState {
    /// When the errand that is under way began.
    busy_since: Option<Timestamp>,
    /// Whether that errand is the submission itself.
    is_submitting: bool,
    /// Whether this pass made the submission, and so searches with the same key.
    is_own: bool,
    due: Timestamp,
    failures: u32,
    /// The last moment at which a submission with no answer can have been on its way.
    lost_at: Option<Timestamp>,
    /// Whether the provider has shown it to this pass.
    is_seen: bool,
    /// Set while its results are being collected.
    end: Option<BatchEnd>,
    /// Nothing more can be done about it until a halt has been cleared.
    is_stalled: bool,
}

impl BatchManager {
    pub fn new(spec: &Spec, work: &PhaseWork, plan: &PhasePlan) -> Self {
        let judges = work.graders.iter().filter_map(|grader| match &spec.graders[grader] {
            Grader::Judge(judge) => plan.models.get(&judge.model).map(|plan| (&spec.models[&judge.model], plan.total)),
            _ => None,
        });
        let grading = judges.map(|(model, total)| {
            let calls = total.calls.max(1);
            let (input_tokens, output_tokens) = (total.input_tokens / calls, total.output_tokens / calls);
            let bound = provider::bound(model, input_tokens.saturating_mul(BYTES_PER_TOKEN), 1);
            Amounts { usd: provider::hold(model, bound), attempts: 1, input_tokens, output_tokens }
        });
        Self { is_on: spec.models.values().any(|model| model.batch), grading: grading.sum(), ..Self::default() }
    }

    pub fn holds_back_units(&self) -> bool {
        self.revisit.is_some()
    }

    pub fn next_wake(&self, now: Timestamp) -> Option<Timestamp> {
        let idle = self.polling.values().filter(|polling| polling.busy_since.is_none() && !polling.is_stalled);
        idle.map(|polling| polling.due).filter(|due| *due > now).min()
    }

    fn go_back_to(&mut self, unit: usize) {
        self.revisit = Some(self.revisit.map_or(unit, |first| first.min(unit)));
    }

    fn is_collecting(&self) -> bool {
        self.polling.values().any(|polling| polling.end.is_some() && polling.failures == 0)
    }
}
