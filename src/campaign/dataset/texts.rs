//! Text files, one item each.

use std::io::Read;

use serde_json::Value;

use super::error::FileError;
use super::item::Row;
use super::source::{RowLimit, TextStream};
use crate::stored::Dataset;

pub fn read(stream: TextStream, stem: &str, dataset: &Dataset) -> Result<Row, FileError> {
    let mut text = String::new();
    RowLimit::default().watch(stream).read_to_string(&mut text)?;
    if text.contains('\0') {
        return Err(FileError::not_utf8());
    }
    if let Some(marker) = &dataset.cut_at {
        let Some(end) = text.find(marker) else {
            let remedy = "add it, even at the very end, so that no private notes can be sent by mistake";
            return Err(FileError::new(format!("the `cut_at` marker `{marker}` is not in this file"), remedy));
        };
        text.truncate(end);
    }
    let sections = sections(&text, dataset)?;
    Ok([("id".into(), stem.into()), ("text".into(), text.into())].into_iter().chain(sections).collect())
}

/// Each runs from the line after its opening to the next section's opening, or to the end.
fn sections(text: &str, dataset: &Dataset) -> Result<Vec<(String, Value)>, FileError> {
    let openings = &dataset.sections;
    let (mut bodies, mut open) = (vec![None::<String>; openings.len()], None);
    for line in text.split_inclusive('\n') {
        if let Some(index) = openings.values().position(|opening| opening == line.trim()) {
            if bodies[index].replace(String::new()).is_some() {
                let cause = format!("the line `{}` opens a section, and is in this file twice", line.trim());
                return Err(FileError::new(cause, "reword one of them"));
            }
            open = Some(index);
        } else if let Some(body) = open.and_then(|index| bodies[index].as_mut()) {
            body.push_str(line);
        }
    }
    let column = |((name, opening), body): ((&String, &String), Option<String>)| {
        let absent = || FileError::new(format!("no line `{opening}` opens the section `{name}`"), "add it");
        Ok((name.clone(), body.ok_or_else(absent)?.trim().into()))
    };
    openings.iter().zip(bodies).map(column).collect()
}
