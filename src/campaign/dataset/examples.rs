//! `examples`: rows of a dataset that each item carries for its templates to show.

use std::collections::HashMap;
use std::io;

use serde_json::Value;

use super::error::FileError;
use super::item::{EXAMPLES, FILE_COLUMN, Row, cell_text};
use super::items::Items;
use super::options::ADDED_COLUMNS;
use crate::digest::Digest;
use crate::stored::{Dataset, Examples};
use crate::text::{self, folded};

/// The rows that items may take as examples, by the value that has to match.
pub struct ExamplePool {
    rows: HashMap<String, Vec<(Digest, Row)>>,
    /// Columns that may differ between two copies of one question.
    ignored: Vec<String>,
    rule: Examples,
}

impl ExamplePool {
    /// `dataset` is the one that takes the examples, and `source` the one that has them.
    pub fn new(rule: &Examples, dataset: &Dataset, (source, items): (&Dataset, &Items)) -> io::Result<Self> {
        let mut ignored = vec!["id", FILE_COLUMN];
        for dataset in [dataset, source] {
            ignored.extend(dataset.id.first().filter(|_| dataset.id.len() == 1).map(String::as_str));
            ignored.extend(dataset.options.iter().flat_map(|_| ADDED_COLUMNS));
        }
        let mut pool =
            Self { rows: HashMap::new(), ignored: ignored.into_iter().map(folded).collect(), rule: rule.clone() };
        for position in 0..items.len() {
            let row: Row = serde_json::from_slice(&items.row(position)?)?;
            let (key, digest) = (pool.key(&row), pool.digest(&row));
            let rows = pool.rows.entry(key).or_default();
            // One more than `n` is enough, since at most one of these is equal to any item.
            if rows.len() <= rule.n && rows.iter().all(|(known, _)| *known != digest) {
                rows.push((digest, row));
            } else if rule.match_on.is_none() && rows.len() > rule.n {
                break;
            }
        }
        Ok(pool)
    }

    fn key(&self, row: &Row) -> String {
        self.rule
            .match_on
            .as_deref()
            .and_then(|column| cell_text(row, column))
            .map(|text| folded(&text))
            .unwrap_or_default()
    }

    /// The same for two rows that say the same, even if one comes from a table and the other from JSON.
    fn digest(&self, row: &Row) -> Digest {
        let cells = row.keys().map(|name| (folded(name), cell_text(row, name).unwrap_or_default()));
        let mut cells: Vec<_> = cells.filter(|(name, _)| !self.ignored.contains(name)).collect();
        // If the ids are all that a row says, they are what makes it the same.
        if cells.is_empty() {
            return Digest::of_json(row);
        }
        cells.sort();
        Digest::of_json(&cells)
    }

    pub fn add_to(&self, row: &mut Row) -> Result<(), FileError> {
        let (key, digest) = (self.key(row), self.digest(row));
        let others = self.rows.get(&key).into_iter().flatten().filter(|(known, _)| *known != digest);
        let examples: Vec<Value> = others.take(self.rule.n).map(|(_, row)| row.clone().into()).collect();
        if examples.is_empty() {
            let like = self
                .rule
                .match_on
                .as_ref()
                .map(|column| format!(" whose `{column}` is `{}`", text::one_line(&key, 60)));
            let cause = format!(
                "`{}` has no other row{} to be this item's example",
                self.rule.dataset,
                like.unwrap_or_default()
            );
            return Err(FileError::new(cause, "add some, or change the dataset's `examples`"));
        }
        row.insert(EXAMPLES.to_owned(), examples.into());
        Ok(())
    }
}
