//! What events use to refer to one another, and to steps.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::num::NonZeroU32;

use super::{ArmName, DatasetName, GraderName, ItemId};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(NonZeroU32);

        impl $name {
            /// The one that follows `count` others.
            pub fn after(count: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(u32::try_from(count).unwrap_or(u32::MAX)))
            }

            pub fn get(self) -> u32 {
                self.0.get()
            }

            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

counters! {
    /// An event's place in the journal, from 1.
    Seq,
    /// One request to a provider, from 1.
    AttemptId,
    /// One batch, counted from 1.
    BatchId
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepName {
    pub dataset: DatasetName,
    pub item: ItemId,
    pub arm: ArmName,
    pub repeat: u32,
    /// `None` for the answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grader: Option<GraderName>,
}

impl fmt::Display for StepName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {} in arm {}", self.grader.as_deref().unwrap_or("answer"), self.item, self.arm)
    }
}
