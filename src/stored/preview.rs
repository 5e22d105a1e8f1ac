//! Prompts for the operator to read before money is spent.

use serde::{Deserialize, Serialize};

use super::{ItemId, ModelName};
use crate::chat::Message;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Preview {
    /// Whose prompt it is, such as `arm retrieval` or `judge minimax`.
    pub title: String,
    pub model: ModelName,
    pub item: ItemId,
    pub messages: Vec<Message>,
}
