//! Rows written in YAML: a file of their own, or a campaign's `items`.

use std::io::Read;

use serde_json::Value;

use super::error::{FileError, RowSink};
use super::nested;
use super::source::TextStream;
use crate::campaign::Problem;
use crate::campaign::yaml::Node;
use crate::text::same_name;

/// The whole file is held in memory.
const MAX_FILE_MB: u64 = 32;

pub fn read(text: TextStream, mut within: &[&str], sink: RowSink) -> Result<(), FileError> {
    let mut source = String::new();
    if text.take((MAX_FILE_MB << 20) + 1).read_to_string(&mut source)? as u64 > MAX_FILE_MB << 20 {
        return Err(FileError::new(format!("it is over {MAX_FILE_MB} MB of YAML"), "save it as JSON Lines"));
    }
    let located = |Problem { line, cause, remedy, .. }| FileError::new(cause, remedy).at(line.unwrap_or(1));
    let mut problems = Vec::new();
    let root = Node::parse(&source, "", &mut problems).map_err(located)?;
    problems.into_iter().next().map_or(Ok(()), |problem| Err(located(problem)))?;

    let mut node = &root;
    while let (Some(entries), [key, rest @ ..]) = (node.map(), within) {
        let found = entries.iter().find(|(name, _)| same_name(name, key));
        (node, within) = (found.ok_or_else(|| nested::no_key(key, entries.keys()).at(node.line))?.1, rest);
    }
    let remedy = "write a list of mappings, or name the key that holds one in the dataset's `within`";
    let rows = node.list().ok_or_else(|| FileError::new("this is not a list of items", remedy).at(node.line))?;
    read_rows(rows, within, sink)
}

pub fn read_rows(rows: &[Node], within: &[&str], sink: RowSink) -> Result<(), FileError> {
    for node in rows {
        let read = match node.to_item_json() {
            Value::Object(row) => nested::expand(row, within, node.line, sink),
            _ => Err(FileError::new("this item is not a mapping", "write it like `{question: …, answer: …}`")),
        };
        read.map_err(|error| error.at(node.line))?;
    }
    Ok(())
}

impl Node {
    /// Like [`Node::to_json`], but a number that would print otherwise, such as `3.10`, stays text.
    fn to_item_json(&self) -> Value {
        match (self.list(), self.map(), self.text()) {
            (Some(items), ..) => items.iter().map(Self::to_item_json).collect(),
            (_, Some(entries), _) => entries.iter().map(|(key, node)| (key.clone(), node.to_item_json())).collect(),
            (.., text) => match (self.to_json(), text) {
                (Value::Number(number), Some(text)) if number.to_string() != text => text.into(),
                (value, _) => value,
            },
        }
    }
}
