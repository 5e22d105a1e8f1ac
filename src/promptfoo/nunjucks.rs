//! Rewrites Nunjucks templates, whose variables are bare names, as Jinja templates about `item`.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::Environment;
use minijinja::syntax::SyntaxConfig;
use regex::{Captures, Regex};
use serde_json::{Map, Value};

use super::files::Unsupported;

const MAX_TAG_BYTES: usize = 4096;
const MAX_FUEL: u64 = 200_000;
const FILTERS: &[&str] = &[
    "abs",
    "batch",
    "capitalize",
    "d",
    "default",
    "dictsort",
    "dump",
    "first",
    "float",
    "indent",
    "int",
    "join",
    "last",
    "length",
    "list",
    "lower",
    "replace",
    "reverse",
    "round",
    "safe",
    "sort",
    "string",
    "sum",
    "title",
    "trim",
    "upper",
];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)(?<raw>\{%-?\s*raw\s*-?%\}.*?\{%-?\s*endraw\s*-?%\})|\{\{.*?\}\}|\{%.*?%\}")
        .expect("a valid pattern")
});
static WORD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(?<lead>[.|]\s*)?(?<name>[A-Za-z_]\w*)"#)
        .expect("a valid pattern")
});
static JINJA: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut jinja = Environment::new();
    jinja.set_syntax(SyntaxConfig::builder().keep_trailing_newline(true).build().expect("the default delimiters"));
    jinja.set_fuel(Some(MAX_FUEL));
    jinja.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    jinja
});

pub struct Rewritten {
    pub template: String,
    pub variables: BTreeSet<String>,
}

pub fn rewrite(source: &str) -> Result<Rewritten, Unsupported> {
    if TAG.captures_iter(source).any(|tag| tag.name("raw").is_none() && tag[0].len() > MAX_TAG_BYTES) {
        return Err(Unsupported(format!("a tag is longer than {MAX_TAG_BYTES} bytes; shorten it")));
    }
    let parsed = JINJA.template_from_str(source).map_err(not_jinja)?;
    let variables: BTreeSet<_> =
        parsed.undeclared_variables(false).into_iter().filter(|name| name != "range").collect();
    if variables.contains("env") {
        return Err(Unsupported::because("it reads the environment, which may hold secrets; write the value itself"));
    }
    if variables.contains("_conversation") {
        return Err(Unsupported::because(
            "it reads earlier tests; write the conversation as one row, with the arm's `turns`",
        ));
    }
    let mut unknown_filter = None;
    let mut rewrite_word = |word: &Captures| match (word.name("lead"), word.name("name").map(|name| name.as_str())) {
        (None, Some(name)) if variables.contains(name) => format!("item.{name}"),
        (Some(lead), Some("dump")) if lead.as_str().starts_with('|') => format!("{}tojson", lead.as_str()),
        (Some(lead), Some("length")) if lead.as_str() == "." => "|length".to_owned(),
        (Some(lead), Some(name)) if lead.as_str().starts_with('|') && !FILTERS.contains(&name) => {
            unknown_filter = Some(name.to_owned());
            word[0].to_owned()
        }
        _ => word[0].to_owned(),
    };
    let template = TAG.replace_all(source, |tag: &Captures| match tag.name("raw") {
        Some(raw) => raw.as_str().to_owned(),
        None => WORD.replace_all(&tag[0], &mut rewrite_word).into_owned(),
    });
    let template = template.into_owned();
    match unknown_filter {
        Some(filter) => Err(Unsupported(format!("Jinja has no filter `{filter}`; compute the value in the rows"))),
        None => Ok(Rewritten { template, variables }),
    }
}

/// Fills in a template for one test. A variable that the test lacks is empty, as in Nunjucks.
pub fn render(source: &str, variables: &Map<String, Value>) -> Result<String, Unsupported> {
    if !source.contains("{{") && !source.contains("{%") {
        return Ok(source.to_owned());
    }
    let context = minijinja::Value::from(minijinja::value::Serde(serde_json::json!({"item": variables})));
    JINJA.render_str(&rewrite(source)?.template, context).map_err(not_jinja)
}

fn not_jinja(error: minijinja::Error) -> Unsupported {
    Unsupported(format!("its template fails as Jinja ({}); rewrite it", error.kind()))
}
