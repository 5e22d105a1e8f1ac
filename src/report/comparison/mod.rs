//! What differs between two runs, or between a try and the one before it.

mod content;
mod json;
mod markdown;
mod pairing;
mod scores;
mod terminal;
mod words;

pub use self::json::{diff_json, try_json};
pub use self::markdown::diff_markdown;
pub use self::pairing::{Comparison, Pairing};
pub use self::scores::RunScores;
pub use self::terminal::{TerminalStyle, diff_text, try_text};
