//! Says which check or judge stands for one assertion.

use serde_json::{Value, json};

use super::files::{Unsupported, as_text};

/// An answer in a code fence is not JSON to promptfoo.
const UNFENCED: &str = r"(?s)\A\s*([^`\s].*)";
/// The types that a table's cell may name, apart from those with a hyphen.
const ONE_WORD_TYPES: [&str; 17] = [
    "equals",
    "contains",
    "icontains",
    "regex",
    "javascript",
    "python",
    "ruby",
    "similar",
    "factuality",
    "levenshtein",
    "latency",
    "cost",
    "perplexity",
    "classifier",
    "moderation",
    "webhook",
    "bleu",
];
const TYPE_PREFIXES: [&str; 11] = [
    "contains-",
    "icontains-",
    "is-",
    "starts-",
    "llm-",
    "model-",
    "context-",
    "answer-",
    "rouge-",
    "g-eval",
    "word-count",
];

pub enum Grading {
    /// A grader without its `value`, and the value for this row, if it takes one.
    Check {
        grader: Value,
        value: Option<Value>,
    },
    Judge {
        criterion: String,
    },
}

pub fn grading(kind: &str, value: Value) -> Result<Grading, Unsupported> {
    let (negate, kind) = kind.strip_prefix("not-").map_or((false, kind), |kind| (true, kind));
    let (mut grader, value) = match kind {
        // A check takes no blank value.
        "equals" if value == "" => {
            let grader = json!({"check": "regex", "negate": !negate});
            return Ok(Grading::Check { grader, value: Some(".".into()) });
        }
        "equals" if value.is_object() || value.is_array() => (json!({"check": "json"}), Some(value.to_string().into())),
        "equals" => (json!({"check": "equals"}), Some(text(&value)?.into())),
        "contains" | "icontains" => (json!({"check": "contains"}), Some(text(&value)?.into())),
        "contains-any" | "icontains-any" => (json!({"check": "contains"}), Some(texts(&value)?)),
        "contains-all" | "icontains-all" => (json!({"check": "contains", "all": true}), Some(texts(&value)?)),
        "starts-with" => (json!({"check": "regex"}), Some(format!("^{}", regex::escape(&text(&value)?)).into())),
        "regex" => {
            let pattern = text(&value)?;
            let remedy = "the pattern needs JavaScript's syntax, such as a lookahead; rewrite it for a `regex` check";
            regex::Regex::new(&pattern).map_err(|_| Unsupported::because(remedy))?;
            (json!({"check": "regex"}), Some(pattern.into()))
        }
        "is-json" => {
            let mut grader =
                if negate { json!({"check": "json"}) } else { json!({"check": "json", "extract": UNFENCED}) };
            if !value.is_null() {
                grader["schema"] = value.as_str().map_or_else(|| Ok(value.clone()), super::files::parse)?;
            }
            (grader, None)
        }
        "llm-rubric" | "model-graded-closedqa" | "factuality" | "model-graded-factuality" => {
            let lead =
                if kind.ends_with("factuality") { "The answer does not contradict this reference: " } else { "" };
            let opposite = if negate { "The following does not hold. " } else { "" };
            return Ok(Grading::Judge { criterion: format!("{opposite}{lead}{}", text(&value)?) });
        }
        other => return Err(Unsupported::because(nearest_to(other))),
    };
    if kind.starts_with("icontains") {
        grader["ignore_case"] = true.into();
    }
    if negate {
        grader["negate"] = true.into();
    }
    Ok(Grading::Check { grader, value })
}

fn text(value: &Value) -> Result<String, Unsupported> {
    let text = Some(as_text(value)).filter(|text| !value.is_null() && !text.trim().is_empty());
    text.ok_or_else(|| Unsupported::because("its value is blank; use a `regex` check to test for space or for no text"))
}

fn texts(value: &Value) -> Result<Value, Unsupported> {
    let list: Vec<_> = match value {
        Value::Array(list) if !list.is_empty() => list.clone(),
        Value::Array(_) => vec![Value::Null],
        other => text(other)?.split(',').map(|part| part.trim().trim_matches('"').into()).collect(),
    };
    list.iter().map(text).collect()
}

fn nearest_to(kind: &str) -> &'static str {
    match kind {
        "javascript" | "python" | "ruby" | "webhook" => {
            "write a `command` grader, which gets the item and the answer as JSON"
        }
        "contains-json" => "use a `json` check, with `extract` to pick out the object",
        "cost" => "use the `answer_call_usd` monitor; each arm's cost is in the leaderboard",
        "latency" => "use the `latency_p95` monitor; each arm's latency is in the leaderboard",
        "similar" | "levenshtein" | "rouge-n" | "bleu" | "gleu" | "meteor" => "use an `f1` check, or a judge",
        "is-refusal" => "use a `refused` check, or a judge for refusals in ordinary words",
        "select-best" | "max-score" => "use a judge with `versus: all`, or a `best` hypothesis",
        "assert-set" => "list its assertions one by one, or combine them in a `command` grader",
        _ if kind.contains("tool") || kind.contains("function") => "use a `tool_calls` check",
        _ if kind.starts_with("is-") || kind.starts_with("contains-") => "use a `regex` check, or a `command` grader",
        _ => "write a rubric for a judge, or a `command` grader",
    }
}

/// Reads a table's `__expected` cell: `TYPE: VALUE`, `TYPE(THRESHOLD): VALUE`, a lone type, or text to equal.
pub fn from_cell(cell: &str) -> Value {
    let (head, value) = cell.split_once(':').map_or((cell, None), |(head, value)| (head, Some(value.trim())));
    let (kind, threshold) = head.split_once('(').map_or((head, None), |(kind, rest)| (kind, Some(rest)));
    let plain = kind.strip_prefix("not-").unwrap_or(kind);
    let is_type = ONE_WORD_TYPES.contains(&plain) || TYPE_PREFIXES.iter().any(|prefix| plain.starts_with(prefix));
    match kind {
        "fn" | "eval" | "file" if value.is_some() => json!({"type": "javascript"}),
        "grade" if value.is_some() => json!({"type": "llm-rubric", "value": value}),
        _ if is_type && !kind.contains(' ') => json!({"type": kind, "value": value, "threshold": threshold}),
        _ => json!({"type": "equals", "value": cell}),
    }
}
