//! What the dispatcher lends to a pass for one turn.

use super::allowance::Allowance;
use super::effect::Effect;
use crate::engine::event_buffer::EventBuffer;
use crate::journal::Reader;

/// A request to stop. The variants are ordered, so that a later request cannot soften an earlier one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    #[default]
    No,
    AfterCallsInFlight,
    Now,
}

pub struct DispatchContext<'a> {
    pub buffer: &'a mut EventBuffer,
    pub reader: &'a Reader,
    pub effects: &'a mut Vec<Effect>,
    pub allowance: &'a mut Allowance,
    /// How many calls the operator has let through while the run is paused.
    pub allowed_while_paused: &'a mut u32,
    pub stop: Stop,
    /// Whether this turn may do slow work. See [`Need::LongTurn`](super::Need::LongTurn).
    pub is_long_turn: bool,
}

impl DispatchContext<'_> {
    pub fn may_spend(&self) -> bool {
        !self.buffer.state.paused || *self.allowed_while_paused > 0
    }
}
