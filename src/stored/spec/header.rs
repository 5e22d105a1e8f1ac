use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// More headers for a request, by their names in lower case.
pub type Headers = IndexMap<String, Header>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Header {
    Text(String),
    /// Read as a key is, and never stored.
    Secret {
        env: String,
    },
}

impl Header {
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Text(_) => None,
            Self::Secret { env } => Some(env),
        }
    }
}
