//! Gives each row its id, refuses duplicates, and gathers the chosen rows into a dataset.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::io;
use std::sync::Arc;

use indexmap::IndexSet;

use super::item::{Row, cell, cell_text};
use super::select::{Rank, RowSelector};
use super::source::{FileError, MAX_COLUMNS, MAX_ROWS};
use super::spool::SpoolWriter;
use super::{Items, Origins};
use crate::digest::Hasher;
use crate::stored::{Dataset, ItemInfo, Selection};
use crate::text;
use crate::text::{folded, same_name};

pub struct RowCollector<'a> {
    dataset: &'a Dataset,
    origins: &'a Origins,
    /// This is empty when rows are identified by their number.
    id_columns: Vec<String>,
    columns: IndexSet<String>,
    /// The origin of every id so far.
    seen: HashMap<Rank, u32>,
    chooser: RowSelector,
    spool: SpoolWriter,
}

fn unspooled(error: io::Error) -> FileError {
    let remedy = format!("make room in {}, or choose another temporary folder", std::env::temp_dir().display());
    FileError::new(format!("its rows cannot be kept in a temporary file: {error}"), remedy)
}

fn label<'a>(row: &'a Row, column: Option<&str>) -> Option<Cow<'a, str>> {
    let label = match cell_text(row, column?)? {
        Cow::Borrowed(text) => Cow::Borrowed(text.trim()),
        json => json,
    };
    Some(label).filter(|label| !label.is_empty())
}

impl<'a> RowCollector<'a> {
    pub fn new(dataset: &'a Dataset, origins: &'a Origins) -> Result<Self, FileError> {
        Ok(Self {
            dataset,
            origins,
            id_columns: dataset.id.clone(),
            columns: IndexSet::new(),
            seen: HashMap::new(),
            chooser: RowSelector::new(dataset.select.as_ref()),
            spool: SpoolWriter::new().map_err(unspooled)?,
        })
    }

    pub fn add(&mut self, row: &Row, origin: u64) -> Result<(), FileError> {
        let Some(origin) = u32::try_from(origin).ok().filter(|_| self.seen.len() < MAX_ROWS) else {
            return Err(FileError::new(
                format!("there are more than {} rows", text::grouped(MAX_ROWS as u64)),
                "split the file",
            ));
        };
        self.note_columns(row)?;
        let id = self.id_of(row)?;
        let select = self.dataset.select.as_ref();
        let rank = Rank::new(select.map_or(0, |select| select.seed), &id);
        if let Some(first) = self.seen.insert(rank, origin) {
            let first = match self.origins.place(first) {
                (_, Some(line)) => format!("line {line}"),
                (file, None) => file.to_owned(),
            };
            return Err(FileError::new(
                format!("the id `{}` is already that of {first}", text::one_line(&id, 60)),
                "give each item its own id, or list the columns that together make one in the dataset's `id`",
            ));
        }
        let stratum = label(row, select.and_then(|select| select.balance.as_deref())).unwrap_or_default();
        let store = || {
            let info = (id, label(row, self.dataset.group.as_deref()), label(row, self.dataset.cluster.as_deref()));
            self.spool.push(&info, row, origin)
        };
        self.chooser.offer(rank, &stratum, store).map_err(unspooled)
    }

    fn note_columns(&mut self, row: &Row) -> Result<(), FileError> {
        for (position, name) in row.keys().enumerate() {
            if self.columns.get_index(position) == Some(name) || self.columns.contains(name) {
                continue;
            }
            if self.columns.len() == MAX_COLUMNS {
                return Err(FileError::too_many_columns());
            }
            if self.id_columns.is_empty() && same_name(name, "id") {
                if !self.seen.is_empty() {
                    return Err(FileError::new(
                        "this row has an `id`, but those before it have none",
                        "give every row one",
                    ));
                }
                self.id_columns.push(name.clone());
            }
            self.columns.insert(name.clone());
        }
        Ok(())
    }

    fn id_of<'r>(&self, row: &'r Row) -> Result<Cow<'r, str>, FileError> {
        let part = |column: &String| {
            if cell(row, column).is_none() {
                self.require("id", column)?;
            }
            let missing = || FileError::new(format!("the row has no `{column}`"), "give it one, or delete the row");
            label(row, Some(column)).ok_or_else(missing)
        };
        match self.id_columns.as_slice() {
            [] => Ok((self.seen.len() + 1).to_string().into()),
            [column] => part(column),
            columns => Ok(columns.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("/").into()),
        }
    }

    fn require(&self, key: &str, column: &str) -> Result<(), FileError> {
        if self.columns.iter().any(|name| same_name(name, column)) {
            return Ok(());
        }
        let names = self.columns.iter().map(String::as_str);
        let remedy = match text::nearest(column, names.clone()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of: {}", text::one_line(&names.collect::<Vec<_>>().join(", "), 200)),
        };
        Err(FileError::new(format!("there is no column `{column}`, which the dataset's `{key}` names"), remedy))
    }

    pub fn finish(self) -> Result<Items, FileError> {
        let (dataset, rows) = (self.dataset, self.seen.len());
        if rows == 0 {
            return Err(FileError::new(
                "it has no items",
                "add at least one row; a table also needs a header above it",
            ));
        }
        let balance = dataset.select.as_ref().and_then(|select| select.balance.as_ref());
        for (key, column) in
            [("group", dataset.group.as_ref()), ("cluster", dataset.cluster.as_ref()), ("balance", balance)]
        {
            column.map_or(Ok(()), |column| self.require(key, column))?;
        }
        if let Some(n) = dataset.select.as_ref().and_then(|select| select.n).filter(|n| *n > rows) {
            let cause = format!("`select` asks for {} but there are {rows}", text::counted(n as u64, "item"));
            return Err(FileError::new(cause, "lower `n`, or leave it out to take them all"));
        }
        self.gather().map_err(unspooled)
    }

    fn gather(self) -> io::Result<Items> {
        drop(self.seen);
        let slots = self.chooser.finish();
        let spool = self.spool.finish(slots.is_sorted())?;
        let mut infos = Vec::with_capacity(slots.len());
        let (mut ids, mut content) = (Hasher::default(), Hasher::default());
        let (mut groups, mut clusters) = (Spellings::default(), Spellings::default());
        for slot in &slots {
            let (info, row) = spool.record(*slot)?;
            content.field(&info).field(row);
            let (id, group, cluster): (String, Option<String>, Option<String>) = serde_json::from_slice(&info)?;
            ids.field(&id);
            let (group, cluster) = (group.map(|name| groups.first(&name)), cluster.map(|name| clusters.first(&name)));
            infos.push(ItemInfo { id: id.as_str().into(), group, cluster });
        }
        let selection =
            Selection { items: slots.len(), selection_sha256: ids.finish(), content_sha256: content.finish() };
        let (columns, origins) = (self.columns.into_iter().collect(), self.origins.clone());
        Ok(Items { infos, slots, selection, columns, origins, spool })
    }
}

/// Gives labels that differ only in case the spelling of the first.
#[derive(Default)]
struct Spellings(HashSet<Spelling>);

#[derive(Eq)]
struct Spelling(Arc<str>);

impl PartialEq for Spelling {
    fn eq(&self, other: &Self) -> bool {
        same_name(&self.0, &other.0)
    }
}

impl Hash for Spelling {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        folded(&self.0).hash(state);
    }
}

impl Spellings {
    fn first(&mut self, label: &str) -> Arc<str> {
        let label = Arc::<str>::from(label);
        let known = self.0.get(&Spelling(label.clone())).map(|Spelling(first)| first.clone());
        known.unwrap_or_else(|| {
            self.0.insert(Spelling(label.clone()));
            label
        })
    }
}
