//! A copy of what one try hands on to the next, so that a try need not fold all the earlier ones.
//!
//! Only `try` reads it. A cache that is missing, damaged or from another journal is ignored. Its file is the hash of
//! the rest, followed by JSON.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Calls, ChainHead, JournalError, Ledger, PROGRAM, PhaseState, Reader, RunState, StepId, StepTable, Versions,
};
use crate::digest::Digest;
use crate::stored::{AttemptId, Event, Halt, LostEvents, Registration, Seq};

/// The cache is renewed after this many tries or events. Writing it takes about as long as folding those.
const MOST_TRIES: u64 = 8;
const MOST_EVENTS: usize = 2000;

/// The fields of a [`RunState`] that the next try does not reset, as they stood when a process stopped.
#[derive(Serialize, Deserialize)]
struct Carried<'a> {
    program: Cow<'a, str>,
    head: ChainHead,
    times: [Timestamp; 2],
    run: Digest,
    tries: u64,
    turn: u32,
    ledger: Ledger,
    versions: Cow<'a, Versions>,
    /// Only the last, and those that changed a model, which is all that reading an old reply needs.
    registrations: Vec<(Seq, Arc<Registration>)>,
    archive: Cow<'a, HashMap<Digest, Seq>>,
    grid: Cow<'a, StepTable>,
    calls: Cow<'a, Calls>,
    lost_events: Cow<'a, [LostEvents]>,
    halts: Cow<'a, [Halt]>,
    requeued: Vec<(StepId, AttemptId)>,
}

/// A folder of tries as its latest try left it. Its `log` and `registrations` may lack those of earlier tries.
pub struct LatestTry {
    pub state: RunState,
    /// How many tries and events the cache had.
    cached: (u64, usize),
}

impl<'a> Carried<'a> {
    fn of(state: &'a RunState, head: ChainHead) -> Self {
        let mut registrations = state.registrations.clone();
        let last = registrations.pop();
        registrations.dedup_by(|(_, later), (_, earlier)| later.spec.models == earlier.spec.models);
        registrations.extend(last);
        Self {
            program: PROGRAM.into(),
            head,
            times: [state.created_at, state.updated_at],
            run: state.run,
            tries: state.tries,
            turn: state.turn,
            ledger: state.ledger,
            versions: Cow::Borrowed(&state.versions),
            registrations,
            archive: Cow::Borrowed(&state.archive),
            grid: Cow::Borrowed(&state.grid),
            calls: Cow::Borrowed(&state.calls),
            lost_events: Cow::Borrowed(&state.lost_events),
            halts: Cow::Borrowed(&state.halts),
            requeued: state.requeued.iter().map(|(step, attempt)| (*step, *attempt)).collect(),
        }
    }

    fn into_state(self) -> Option<RunState> {
        let spec = self.registrations.last()?.1.spec.clone();
        Some(RunState {
            events: self.head.events,
            created_at: self.times[0],
            updated_at: self.times[1],
            run: self.run,
            tries: self.tries,
            turn: self.turn,
            ledger: self.ledger,
            versions: self.versions.into_owned(),
            phases: vec![PhaseState::default(); spec.phases.len()],
            spec,
            registrations: self.registrations,
            archive: self.archive.into_owned(),
            grid: self.grid.into_owned(),
            calls: self.calls.into_owned(),
            lost_events: self.lost_events.into_owned(),
            halts: self.halts.into_owned(),
            requeued: self.requeued.into_iter().collect(),
            ..RunState::default()
        })
    }
}

impl LatestTry {
    pub fn read(reader: &Reader) -> Result<Self, JournalError> {
        Self::from_cache(reader).map_or_else(|| Ok(Self { state: reader.fold()?, cached: (0, 0) }), Ok)
    }

    fn from_cache(reader: &Reader) -> Option<Self> {
        let bytes = std::fs::read(reader.folder().try_cache()).ok()?;
        let (_, json) = bytes.split_first_chunk().filter(|(hash, json)| Digest::of(json).0 == **hash)?;
        let carried: Carried = serde_json::from_str(str::from_utf8(json).ok()?).ok()?;
        (carried.program == PROGRAM && reader.has(carried.head).ok()?).then_some(())?;
        let cached = (carried.tries, carried.head.events);
        // The state is whole only once another try has begun.
        let state = reader.fold_on(carried.into_state()?).ok().filter(|state| state.tries > cached.0)?;
        Some(Self { state, cached })
    }

    /// Renews the cache if it is due. Call it once the next try has begun.
    pub fn cache(&self, reader: &Reader) -> io::Result<()> {
        let (state, (tries, events)) = (&self.state, self.cached);
        let is_due = state.tries - tries >= MOST_TRIES || state.events - events >= MOST_EVENTS;
        if !is_due || !matches!(reader.event(Seq::after(state.events - 1)), Ok(Event::Stopped { .. })) {
            return Ok(());
        }
        let json = serde_json::to_vec(&Carried::of(state, reader.tip(state).map_err(io::Error::other)?))?;
        let mut file = std::fs::File::create(reader.folder().try_cache())?;
        file.write_all(&Digest::of(&json).0)?;
        file.write_all(&json)
    }
}
