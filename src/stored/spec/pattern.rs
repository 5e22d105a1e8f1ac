//! A regular expression that picks a part out of a text.

use regex::{Match, Regex};
use serde::{Deserialize, Serialize};

/// It has a group, and is stored as it was written.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ExtractPattern(Regex);

#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    #[error(transparent)]
    Invalid(#[from] regex::Error),
    #[error("the pattern has no group")]
    NoGroup,
}

/// One match of a [`ExtractPattern`].
pub struct PatternMatch<'a> {
    pub whole: Match<'a>,
    /// The first group that took part in it.
    pub group: Match<'a>,
}

impl ExtractPattern {
    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    pub fn matches<'a>(&self, text: &'a str) -> impl Iterator<Item = PatternMatch<'a>> {
        let captures = self.0.captures_iter(text);
        captures.filter_map(|found| {
            Some(PatternMatch { whole: found.get(0)?, group: found.iter().skip(1).flatten().next()? })
        })
    }
}

impl TryFrom<String> for ExtractPattern {
    type Error = PatternError;

    fn try_from(source: String) -> Result<Self, PatternError> {
        let regex = Regex::new(&source)?;
        if regex.captures_len() > 1 { Ok(Self(regex)) } else { Err(PatternError::NoGroup) }
    }
}

impl From<ExtractPattern> for String {
    fn from(pattern: ExtractPattern) -> Self {
        pattern.as_str().to_owned()
    }
}

impl PartialEq for ExtractPattern {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for ExtractPattern {}
