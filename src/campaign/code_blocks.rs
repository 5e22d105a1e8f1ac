//! The `code` filter: the code in an answer, without the prose around it.

/// Labels of blocks that show how to run the code, or what it prints.
const NOT_CODE: [&str; 10] =
    ["text", "txt", "plaintext", "output", "console", "bash", "sh", "shell", "json", "markdown"];
const ALIASES: [(&str, &str); 7] = [
    ("py", "python"),
    ("python3", "python"),
    ("js", "javascript"),
    ("ts", "typescript"),
    ("c++", "cpp"),
    ("rs", "rust"),
    ("golang", "go"),
];

struct Block {
    /// Empty if the fence names none.
    language: String,
    code: String,
}

/// The fenced blocks in one language, joined: the one that is asked for, or else that of the longest block of code.
/// A text with no fence is all code.
pub fn code(text: &str, language: Option<&str>) -> String {
    let all = blocks(text);
    let rank = |block: &&Block| {
        let is_asked = language.is_some_and(|asked| block.language == language_of(asked));
        (is_asked, !NOT_CODE.contains(&&*block.language), !block.language.is_empty(), block.code.len())
    };
    let Some(main) = all.iter().max_by_key(rank) else { return text.to_owned() };
    let is_session = |block: &Block| block.code.starts_with(">>>") && !std::ptr::eq(block, main);
    let chosen = all.iter().filter(|block| block.language == main.language && !is_session(block));
    chosen.map(|block| block.code.trim_end()).collect::<Vec<_>>().join("\n\n")
}

fn language_of(label: &str) -> String {
    let name = label.split([' ', ':', ',', '{']).next().unwrap_or_default().to_lowercase();
    ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |(_, language)| (*language).into())
}

/// A line's indent, its fence and its label. Models also open a block at the end of a sentence.
fn opening(line: &str) -> Option<(usize, &str, &str)> {
    let start = line.find("```").or_else(|| line.find("~~~"))?;
    let (before, rest) = line.split_at(start);
    let label = rest.trim_start_matches(&rest[..1]);
    let (fence, label) = (&rest[..rest.len() - label.len()], label.trim());
    let is_word = label.chars().all(|c| c.is_ascii_alphanumeric() || c == '+');
    match before.trim_end() {
        "" if fence.starts_with('`') && !label.contains('`') => Some((start, fence, label)),
        // Tildes also underline headings in a docstring.
        "" if fence.len() == 3 && start == 0 && is_word => Some((start, fence, label)),
        before if fence.starts_with('`') && before.ends_with([':', '.', '：']) && is_word => Some((0, fence, label)),
        _ => None,
    }
}

/// One that is never closed runs to the end, as in an answer that was cut.
fn blocks(text: &str) -> Vec<Block> {
    let (mut found, mut lines) = (Vec::new(), text.lines());
    while let Some((indent, fence, label)) = lines.find_map(opening) {
        let mut code = String::new();
        for line in lines.by_ref() {
            let margin = line.len() - line.trim_start_matches([' ', '\t']).len();
            let before_fence = line.trim_end().strip_suffix(fence).map(|rest| rest.trim_end_matches(&fence[..1]));
            // A fence that is indented further is part of the code, as in a docstring.
            let last = before_fence.filter(|rest| !rest.trim().is_empty() || margin < indent + 4);
            code.extend([last.unwrap_or(line).get(margin.min(indent)..).unwrap_or_default(), "\n"]);
            if last.is_some() {
                break;
            }
        }
        found.extend((!code.trim().is_empty()).then(|| Block { language: language_of(label), code }));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::code;

    #[test]
    fn fenced_code_is_taken_with_its_indentation() {
        for (answer, expected) in [
            ("    return 1\n", "    return 1\n"),
            ("Here:\n```python\n    return 1\n```\nDone.", "    return 1"),
            ("Here it is: ```py\r\na = 1\r\n```", "a = 1"),
            ("```\na = 1```", "a = 1"),
            ("```python\nif a:\n    b(", "if a:\n    b("),
            ("1. Write:\n   ```python\n   if a:\n       b()\n   ```", "if a:\n    b()"),
            ("```bash\npip install something\n```\n```py\na\n```\n```Python\nb\n```\n```\nits output\n```", "a\n\nb"),
            ("```python\ndef f(): pass\n```\n```python\n>>> f()\n```", "def f(): pass"),
            ("````python\ns = '''\n```\n'''\n````", "s = '''\n```\n'''"),
            ("~~~sh\nls\n~~~", "ls"),
        ] {
            assert_eq!(code(answer, None), expected, "{answer}");
        }
        assert_eq!(code("```python\nprint(1)\n```\n```sql\nx\n```", Some("sql")), "x");
    }
}
