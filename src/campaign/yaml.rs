//! YAML as a tree that keeps each value's line and exact spelling.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};

use super::Problem;
use crate::text;

const MAX_DEPTH: usize = 32;
/// This and the next count an alias as all that it stands for.
const MAX_VALUES: usize = 250_000;
const MAX_BYTES: usize = 32 << 20;

const QUOTE_IT: &str = "put quotes around text that starts with >, {, [, *, & or %, or that holds `: `";

#[derive(Clone, Debug)]
pub struct Node {
    /// The line of the value or, in a mapping, of its key.
    pub line: u64,
    pub value: NodeValue,
}

#[derive(Clone, Debug)]
pub enum NodeValue {
    Null,
    /// Only a `plain` one, without quotes, can stand for a JSON number or boolean.
    Scalar {
        text: Arc<str>,
        plain: bool,
    },
    List(Arc<Vec<Node>>),
    Map(Arc<IndexMap<String, Node>>),
}

impl Node {
    /// Adds faults that leave the rest readable to `problems`, and returns the one that does not.
    pub fn parse(source: &str, file: &str, problems: &mut Vec<Problem>) -> Result<Self, Problem> {
        let events = Parser::new_from_str(source).map(|next| match next {
            Ok((event, span)) => Ok((event, span.start.line() as u64)),
            Err(error) => Err(syntax_problem(&error, source, file)),
        });
        let mut builder = Builder { events, file, problems, anchors: HashMap::new(), size: Size::default() };
        builder.document()
    }

    pub fn text(&self) -> Option<&str> {
        if let NodeValue::Scalar { text, .. } = &self.value { Some(text) } else { None }
    }

    pub fn list(&self) -> Option<&[Node]> {
        if let NodeValue::List(items) = &self.value { Some(items) } else { None }
    }

    pub fn map(&self) -> Option<&IndexMap<String, Node>> {
        if let NodeValue::Map(entries) = &self.value { Some(entries) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, NodeValue::Null)
    }

    /// A mapping's entry, or a list's: by position as `[2]`, or by its `id` or `name`.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Some(items) = self.list() else { return self.map()?.get(key) };
        match key.strip_prefix('[').and_then(|key| key.strip_suffix(']')) {
            Some(position) => items.get(position.parse::<usize>().ok()?),
            None => items.iter().find(|item| item.label() == Some(key)),
        }
    }

    fn label(&self) -> Option<&str> {
        self.map()?.get("id").or_else(|| self.get("name"))?.text()
    }

    /// The line of the last of these nested keys that is written, and all of them as a user would name them.
    pub fn locate(&self, keys: &[impl AsRef<str>]) -> (u64, String) {
        let (mut line, mut named, mut node) = (self.line, Vec::new(), Some(self));
        for key in keys.iter().map(AsRef::as_ref) {
            let in_list = node.is_some_and(|node| node.list().is_some());
            node = node.and_then(|node| node.get(key));
            line = node.map_or(line, |node| node.line);
            named.extend(if in_list { node.and_then(Node::label) } else { Some(key) });
        }
        (line, named.iter().map(|key| text::one_line(key, 64)).collect::<Vec<_>>().join("."))
    }

    /// The value as JSON. What only looks like a number, such as `007`, stays text.
    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            NodeValue::Null => serde_json::Value::Null,
            NodeValue::Scalar { text, plain } => plain.then(|| json_scalar(text)).flatten().unwrap_or((**text).into()),
            NodeValue::List(items) => items.iter().map(Node::to_json).collect(),
            NodeValue::Map(entries) => entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
        }
    }
}

fn syntax_problem(error: &ScanError, source: &str, file: &str) -> Problem {
    let line = error.marker().line();
    // The parser often notices a slip only on the line after it.
    let near: Vec<_> = source.lines().take(line).skip(line.saturating_sub(2)).collect();
    let remedy = match () {
        () if near.iter().any(|line| line.contains('\u{a0}')) => "replace the no-break spaces here with plain ones",
        () if near.iter().any(|line| line.trim_start_matches(' ').starts_with('\t')) => "indent with spaces, not tabs",
        () if near.iter().any(|line| line.starts_with("```")) => "remove the Markdown fence",
        () if near.iter().any(|line| line.contains(": >=")) => "put the condition in quotes",
        () => &format!("check the indentation, close every bracket and quote, and {QUOTE_IT}"),
    };
    let cause = format!("this is not valid YAML ({})", error.info());
    Problem { file: file.to_owned(), line: Some(line as u64), cause, remedy: remedy.to_owned() }
}

pub fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn json_scalar(text: &str) -> Option<serde_json::Value> {
    if let Some(truth) = boolean(text) {
        return Some(truth.into());
    }
    // YAML also allows `+1`, `.5` and `1.`.
    let (sign, digits) =
        text.strip_prefix('-').map_or(("", text.strip_prefix('+').unwrap_or(text)), |rest| ("-", rest));
    let lead = if digits.len() > 1 && digits.starts_with('.') { "0" } else { "" };
    let tail = if digits.ends_with('.') { "0" } else { "" };
    format!("{sign}{lead}{digits}{tail}").parse::<serde_json::Number>().ok().map(Into::into)
}

#[derive(Clone, Copy, Default)]
struct Size {
    values: usize,
    bytes: usize,
}

struct Anchored {
    value: NodeValue,
    size: Size,
    height: usize,
}

struct Builder<'a, Events> {
    events: Events,
    file: &'a str,
    problems: &'a mut Vec<Problem>,
    anchors: HashMap<usize, Anchored>,
    size: Size,
}

impl<'a, Events: Iterator<Item = Result<(Event<'a>, u64), Problem>>> Builder<'_, Events> {
    fn problem(&self, line: u64, cause: impl Into<String>, remedy: impl Into<String>) -> Problem {
        Problem { file: self.file.to_owned(), line: Some(line), cause: cause.into(), remedy: remedy.into() }
    }

    /// The next event that starts or ends a value, and its line. `None` at the end of the file.
    fn next(&mut self) -> Result<Option<(Event<'a>, u64)>, Problem> {
        for next in &mut self.events {
            let (event, line) = next?;
            if event.is_node() || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                return Ok(Some((event, line)));
            }
        }
        Ok(None)
    }

    fn document(&mut self) -> Result<Node, Problem> {
        let (root, _) = self.node(0)?.unwrap_or((Node { line: 1, value: NodeValue::Null }, 0));
        while let Some((another, _)) = self.node(0)? {
            if !another.is_null() {
                return Err(self.problem(another.line, "a second YAML document starts here", "remove the `---` above"));
            }
        }
        Ok(root)
    }

    /// The next value and its height, or `None` at the end of what holds it.
    fn node(&mut self, depth: usize) -> Result<Option<(Node, usize)>, Problem> {
        let Some((event, line)) = self.next()?.filter(|(event, _)| event.is_node()) else { return Ok(None) };
        if let Some(tag) = event.tag().filter(|tag| tag.is_custom()) {
            let cause = format!("the YAML tag `{}` means nothing here", text::one_line(&tag.original(), 40));
            return Err(self.problem(line, cause, "quote text that starts with !, or write {file: PATH} for a file"));
        }
        let before = self.size;
        self.grow(Size { values: 1, bytes: event.scalar().map_or(0, |(text, _)| text.len()) }, depth, line)?;
        let (value, height) = match &event {
            Event::Scalar { value, style, tag, .. } => (scalar(value, *style, tag.as_deref()), 0),
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            _ => {
                let Some(anchored) = event.alias_id().and_then(|id| self.anchors.get(&id)) else {
                    return Err(self.problem(line, "this alias is inside the value that it names", "write it out"));
                };
                let (value, size, height) = (anchored.value.clone(), anchored.size, anchored.height);
                self.grow(size, depth + height, line)?;
                (value, height)
            }
        };
        if let Some(id) = event.anchor_id() {
            let size = Size { values: self.size.values - before.values, bytes: self.size.bytes - before.bytes };
            self.anchors.insert(id, Anchored { value: value.clone(), size, height });
        }
        Ok(Some((Node { line, value }, height)))
    }

    fn grow(&mut self, by: Size, depth: usize, line: u64) -> Result<(), Problem> {
        self.size = Size { values: self.size.values + by.values, bytes: self.size.bytes + by.bytes };
        if depth > MAX_DEPTH {
            return Err(self.problem(line, format!("values are nested more than {MAX_DEPTH} deep"), "flatten them"));
        }
        if self.size.values > MAX_VALUES || self.size.bytes > MAX_BYTES {
            let (values, mib) = (text::grouped(MAX_VALUES as u64), MAX_BYTES >> 20);
            let cause = format!("with its aliases written out, the file holds over {values} values or {mib} MiB");
            return Err(self.problem(line, cause, "use fewer aliases, and keep data in a dataset"));
        }
        Ok(())
    }

    fn sequence(&mut self, depth: usize) -> Result<(NodeValue, usize), Problem> {
        let (mut items, mut tallest) = (Vec::new(), 0);
        while let Some((item, height)) = self.node(depth)? {
            items.push(item);
            tallest = tallest.max(height);
        }
        Ok((NodeValue::List(items.into()), tallest + 1))
    }

    fn mapping(&mut self, depth: usize) -> Result<(NodeValue, usize), Problem> {
        let (mut entries, mut merged, mut tallest) = (IndexMap::<String, Node>::new(), Vec::new(), 0);
        while let Some((key, _)) = self.node(depth)? {
            let Some((Node { value, .. }, height)) = self.node(depth)? else { break };
            let node = Node { line: key.line, value };
            tallest = tallest.max(height);
            match &key.value {
                NodeValue::Scalar { text, plain: true } if &**text == "<<" => merged.push(node),
                NodeValue::Scalar { text, .. } => self.insert(&mut entries, text, node),
                NodeValue::Null => self.insert(&mut entries, "null", node),
                _ => return Err(self.problem(key.line, "YAML reads these braces or brackets as a key", QUOTE_IT)),
            }
        }
        for source in merged.iter().flat_map(|node| node.list().unwrap_or(std::slice::from_ref(node))) {
            let Some(inherited) = source.map() else {
                return Err(self.problem(source.line, "`<<` merges mappings only", "give it an alias of one"));
            };
            for (key, node) in inherited {
                entries.entry(key.clone()).or_insert_with(|| node.clone());
            }
        }
        Ok((NodeValue::Map(entries.into()), tallest + 1))
    }

    fn insert(&mut self, entries: &mut IndexMap<String, Node>, key: &str, node: Node) {
        if let Some(first) = entries.get(key) {
            let cause = format!("`{}` is written twice, here and on line {}", text::one_line(key, 64), first.line);
            self.problems.push(self.problem(node.line, cause, "keep one"));
        } else {
            entries.insert(key.to_owned(), node);
        }
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> NodeValue {
    let plain =
        matches!(style, ScalarStyle::Plain { .. }) && !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
    match text {
        "" | "~" | "null" | "Null" | "NULL" if plain => NodeValue::Null,
        _ => NodeValue::Scalar { text: text.into(), plain },
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parse(source: &str) -> Result<Node, Problem> {
        Node::parse(source, "a.yaml", &mut Vec::new())
    }

    #[test]
    fn only_what_is_plainly_a_number_or_boolean_becomes_one() {
        let node = parse("[007, no, '1', !!str 2, 0x10, 1., .5, -.5, +3, 1e3, True, ., ~, '']").unwrap();
        assert_eq!(node.to_json(), json!(["007", "no", "1", "2", "0x10", 1.0, 0.5, -0.5, 3, 1e3, true, ".", null, ""]));
    }

    #[test]
    fn a_mappings_own_keys_outrank_merged_ones() {
        let node = parse("a: &a {x: 1, y: 2}\nb: &b {y: 3, z: 4}\nc: {<<: [*a, *b], x: 5}").unwrap();
        assert_eq!(node.to_json()["c"], json!({"x": 5, "y": 2, "z": 4}));
    }

    #[test]
    fn a_place_in_a_list_is_named_by_its_id() {
        let node = parse("phases:\n- id: one\n- id: two\n  arms:\n  - A\n  - B\n").unwrap();
        assert_eq!(node.locate(&["phases", "[1]", "arms", "[1]"]), (6, "phases.two.arms".into()));
        assert_eq!(node.locate(&["phases", "two", "first"]), (3, "phases.two.first".into()));
    }

    #[test]
    fn aliases_cannot_grow_past_the_limits() {
        let chain = |levels: usize, uses: usize| {
            let level = |n: usize| format!("- &a{} [{}]\n", n + 1, format!("*a{n}, ").repeat(uses));
            parse(&format!("- &a0 x\n{}", (0..levels).map(level).collect::<String>()))
        };
        assert!(chain(4, 10).is_ok());
        assert!(chain(9, 10).unwrap_err().cause.contains("250,000 values"));
        assert!(chain(40, 1).unwrap_err().cause.contains("32 deep"));
        assert!(parse(&"[".repeat(100_000)).is_err() && parse("&a [*a]").is_err());
    }

    fn any_json() -> impl Strategy<Value = serde_json::Value> {
        let leaf = prop_oneof![
            Just(json!(null)),
            any::<bool>().prop_map(Into::into),
            any::<i64>().prop_map(Into::into),
            (-1e9..1e9f64).prop_map(Into::into),
            "\\PC{0,12}".prop_map(Into::into),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Into::into),
                prop::collection::vec(("\\PC{0,6}", inner), 0..4).prop_map(|entries| entries.into_iter().collect()),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn json_reads_as_itself(value in any_json()) {
            prop_assert_eq!(&parse(&value.to_string()).unwrap().to_json(), &value);
            prop_assert_eq!(&parse(&format!("{value:#}")).unwrap().to_json(), &value);
        }

        #[test]
        fn a_refusal_names_a_line_of_the_file(source in "([-:,&*!|>#'\"{}\\[\\]\n\t ?]|<<|a|1|---){0,30}") {
            if let Err(problem) = parse(&source) {
                prop_assert!((1..=source.lines().count() as u64 + 1).contains(&problem.line.unwrap()));
            }
        }
    }
}
