//! A type for each kind of name, so that one cannot be used for another.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

macro_rules! names {
    ($($(#[$doc:meta])* $name:ident),* $(,)?) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Arc<str>);

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.into())
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

names! {
    CampaignId,
    /// The campaign's name for a model, not the provider's id.
    ModelName,
    DatasetName,
    ContextName,
    ArmName,
    RubricName,
    GraderName,
    HypothesisName,
    PhaseId,
    PoolName,
    /// An entry of the campaign's `tools`.
    ToolName,
    SandboxName,
    /// Comes from the data, so it is outside text, unlike the other names.
    ItemId,
    /// A rubric's label, spelt as the rubric spells it.
    Label,
}

/// No declared name holds a colon or a space, so these cannot clash with one.
const REVIEWER: &str = "person:";
const AGAINST: &str = " vs ";

impl GraderName {
    /// The grader under which `review` records a person's grades where the campaign declares no `human` grader.
    pub fn reviewer(rubric: &RubricName, versus: Option<&ArmName>) -> Self {
        let name = Self::from(format!("{REVIEWER}{rubric}").as_str());
        versus.map(|arm| name.against(arm)).unwrap_or(name)
    }

    pub fn reviewed_rubric(&self) -> Option<&str> {
        self.strip_prefix(REVIEWER)?.split(AGAINST).next()
    }

    /// The arm that a reviewer compares the others with.
    pub fn reviewed_opponent(&self) -> Option<&str> {
        Some(self.strip_prefix(REVIEWER)?.split_once(AGAINST)?.1)
    }

    /// The name of the part of this grader that compares arms with `opponent`.
    pub fn against(&self, opponent: &ArmName) -> Self {
        Self::from(format!("{self}{AGAINST}{opponent}").as_str())
    }

    /// Whether it is one of the judges that `versus: all` stands for.
    pub fn is_pairing(&self) -> bool {
        self.contains(AGAINST) && self.reviewed_rubric().is_none()
    }
}
