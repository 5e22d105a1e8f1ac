//! `options`: a multiple-choice question's lettered lines, and the letter of its answer.

use serde_json::Value;

use super::error::FileError;
use super::item::{Row, cell, cell_text, set};
use crate::digest::{Digest, Hasher};
use crate::stored::OptionColumns;
use crate::text;

pub const ADDED_COLUMNS: [&str; 2] = ["options", "letter"];
const LETTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub fn add(row: &mut Row, columns: &OptionColumns) -> Result<(), FileError> {
    let options = read(row, &columns.from)?;
    let answer = columns.answer.as_deref().map(|column| answer(row, column, &options)).transpose()?;
    let mut order: Vec<usize> = (0..options.len()).collect();
    if columns.shuffle {
        // The seed is the row itself, so that adding or removing other rows changes no prompt.
        let seed = Digest::of_json(row);
        order.sort_by_cached_key(|place| Hasher::default().field(seed.0).field([*place as u8]).finish());
    }
    let lettered = || LETTERS.chars().zip(&order);
    let lines: Vec<_> = lettered().map(|(letter, place)| format!("{letter}. {}", options[*place])).collect();
    let [lines_column, letter_column] = ADDED_COLUMNS;
    set(row, lines_column, lines.join("\n").into());
    if let Some((letter, _)) = lettered().find(|(_, place)| Some(**place) == answer) {
        set(row, letter_column, letter.to_string().into());
    }
    Ok(())
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        other => other.to_string(),
    }
}

fn read(row: &Row, from: &[String]) -> Result<Vec<String>, FileError> {
    let find = |column: &String| {
        let nested = || {
            let mut path = column.split('.');
            path.try_fold(None::<&Value>, |value, key| {
                Some(Some(cell(value.map_or(Some(row), Value::as_object)?, key)?))
            })?
        };
        cell(row, column).or_else(nested)
    };
    let lacking =
        |column: &String| FileError::new(format!("the row has no `{column}`"), "correct it, or `options.from`");
    let mut options: Vec<String> = match from {
        [column] => {
            let value = find(column).ok_or_else(|| lacking(column))?;
            let parsed = value.as_str().and_then(|json| serde_json::from_str::<Value>(json).ok());
            let list = parsed.as_ref().unwrap_or(value).as_array().ok_or_else(|| {
                let remedy =
                    r#"write a JSON list such as ["one", "two"], or list a column for each option in `options.from`"#;
                FileError::new(format!("`{column}` is not a list of options"), remedy)
            })?;
            list.iter().map(plain).collect()
        }
        columns => {
            columns.iter().take(2).try_for_each(|column| find(column).map(drop).ok_or_else(|| lacking(column)))?;
            columns.iter().map(|column| find(column).map(plain).unwrap_or_default()).collect()
        }
    };
    // A table has columns for its longest question.
    options.truncate(options.iter().rposition(|option| !option.is_empty()).map_or(0, |last| last + 1));
    if !(2..=LETTERS.len()).contains(&options.len()) {
        let cause = format!("the row has {}", text::counted(options.len() as u64, "option"));
        return Err(FileError::new(cause, format!("give it from 2 to {}", LETTERS.len())));
    }
    Ok(options)
}

/// The place of the right option. Digits are a place from 0, even where an option is spelt like them.
fn answer(row: &Row, column: &str, options: &[String]) -> Result<usize, FileError> {
    let written = cell_text(row, column).unwrap_or_default();
    let written = written.trim();
    let letter = written.trim_start_matches('(').trim_end_matches([')', '.']).to_ascii_uppercase();
    let by_letter = LETTERS[..options.len()].find(&letter).filter(|_| letter.len() == 1);
    let by_text = || {
        options
            .iter()
            .position(|option| option == written)
            .or_else(|| options.iter().position(|option| text::same_name(option, written)))
    };
    let place = match !written.is_empty() && written.bytes().all(|byte| byte.is_ascii_digit()) {
        true => written.parse().ok().filter(|place| *place < options.len()),
        false => by_letter.or_else(by_text),
    };
    place.ok_or_else(|| {
        let cause =
            format!("`{}` in `{column}` is none of the row's {} options", text::one_line(written, 40), options.len());
        FileError::new(cause, "write a letter, a place counted from 0, or the option's text")
    })
}
