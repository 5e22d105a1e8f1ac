//! The smallest thing that is answered and graded.

use crate::journal::ItemIndex;

/// An item in one arm and repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    pub item: ItemIndex,
    /// An index into the phase's `PhaseUnits::tracks`.
    pub track: usize,
}
