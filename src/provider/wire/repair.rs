//! JSON as some servers write it. The reply has been paid for, so a fault that leaves no doubt is put right.

use std::fmt::Write;

/// Escapes raw control characters in strings, turns `NaN` and `Infinity` into `null`, and drops trailing commas, all
/// but the last of a repeated key, and text after the object. `None` if the object is not whole, or another follows it.
pub(super) fn repair(json: &str) -> Option<String> {
    let (mut fixed, mut rest, mut depth) = (String::with_capacity(json.len()), json, 0_usize);
    loop {
        if let Some(after) = ["NaN", "Infinity", "-Infinity"].iter().find_map(|word| rest.strip_prefix(word)) {
            fixed.push_str("null");
            rest = after;
        }
        let mut characters = rest.chars();
        let character = characters.next()?;
        rest = characters.as_str();
        if character == ',' && rest.trim_start().starts_with(['}', ']']) {
            continue;
        }
        fixed.push(character);
        match character {
            '"' => rest = copy_string(rest, &mut fixed)?,
            '{' | '[' => depth += 1,
            '}' | ']' if depth > 1 => depth -= 1,
            '}' | ']' if rest.contains('{') => return None,
            '}' | ']' => break,
            _ => {}
        }
    }
    // Half a surrogate pair is no value, but the readers accept it.
    Some(serde_json::from_str::<serde_json::Value>(&fixed).map_or(fixed, |value| value.to_string()))
}

/// Copies a string from after its opening quotation mark, and gives what follows it.
fn copy_string<'a>(text: &'a str, fixed: &mut String) -> Option<&'a str> {
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '\\' => fixed.extend(['\\', characters.next()?]),
            '"' => {
                fixed.push('"');
                return Some(characters.as_str());
            }
            control @ '\0'..' ' => write!(fixed, "\\u{:04x}", u32::from(control)).ok()?,
            other => fixed.push(other),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::repair;

    #[test]
    fn a_second_object_is_not_dropped() {
        assert_eq!(repair(r#"{"content": "half"} {"content": "the rest"}"#), None);
    }

    proptest! {
        #![proptest_config(crate::provider::tests::seeded())]

        #[test]
        fn text_is_kept_and_a_cut_is_never_repaired(text in r#"(NaN|,\}|["\\\n{}\]a é])*"#, cut: prop::sample::Index) {
            let value = json!({"content": text, "more": [text, 1]});
            let written = value.to_string();
            prop_assert_eq!(serde_json::from_str::<Value>(&repair(&written).unwrap()).unwrap(), value);
            prop_assert_eq!(repair(&written[..written.floor_char_boundary(cut.index(written.len()))]), None);
        }
    }
}
