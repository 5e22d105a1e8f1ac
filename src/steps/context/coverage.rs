//! How many items each part of a context applies to.

use std::fmt;

use crate::stored::ContextName;

/// How often one declared part of a context gave any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContextCoverage {
    pub context: ContextName,
    pub part: ContextPart,
    pub fired: u64,
    pub items: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ContextPart {
    Rule(String),
    Documents,
    Tool(String),
}

impl fmt::Display for ContextPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rule(name) => write!(f, "rule {name}"),
            Self::Documents => f.write_str("documents"),
            Self::Tool(name) => write!(f, "tool {name}"),
        }
    }
}
