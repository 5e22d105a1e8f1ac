//! The last assistant turn of a conversation, which in a fine-tuning file is the reference answer.

use super::item::{Item, cell_text, set};
use super::items::Items;
use crate::campaign::Problem;
use crate::chat::Role;

const REFERENCE: &str = "reference";

impl Items {
    /// Makes that turn each item's `reference`, unless it has one. A conversation that cannot be read is reported elsewhere.
    pub fn add_references(&mut self, column: &str) -> Result<(), Problem> {
        let last_turn = |item: &Item| {
            let last = item.messages(column).ok()?.pop().filter(|last| last.role == Role::Assistant)?;
            Some(last.text().into_owned())
        };
        if !(0..self.len()).any(|position| self.item(position).is_ok_and(|item| last_turn(&item).is_some())) {
            return Ok(());
        }
        self.add_column(REFERENCE, |row| {
            if cell_text(row, REFERENCE).is_none_or(|own| own.trim().is_empty())
                && let Some(text) = last_turn(&row.clone().into())
            {
                set(row, REFERENCE, text.into());
            }
            Ok(())
        })
    }
}
