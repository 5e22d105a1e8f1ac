//! A name as one part of a path.

/// One part of a path, which can lead nowhere else on any system. A leading dot is encoded too, so that no copy of a
/// pinned `.git…` file acts on the folder that it is exported to.
pub(super) fn file_name(name: &str) -> String {
    let encode = |(at, c): (usize, char)| match c {
        '.' if at > 0 && at + 1 < name.len() => c.to_string(),
        c if c.is_alphanumeric() || matches!(c, '-' | '_' | '+' | '@' | ',') => c.to_string(),
        c => c.to_string().bytes().map(|byte| format!("%{byte:02X}")).collect(),
    };
    name.char_indices().map(encode).collect()
}

#[cfg(test)]
mod tests {
    use super::file_name;

    #[test]
    fn a_name_stays_in_its_folder() {
        let names = ["judge.md", "..", "a/b", "C:\\x", ".git", "größe"].map(file_name);
        assert_eq!(names, ["judge.md", "%2E%2E", "a%2Fb", "C%3A%5Cx", "%2Egit", "größe"]);
    }
}
