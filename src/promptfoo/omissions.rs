//! The list of what an import could not carry over as it was.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use crate::text;

/// One thing that was left out or changed, with every place where it occurs.
#[derive(Debug, Serialize)]
pub struct Omission {
    pub name: String,
    pub places: Vec<String>,
    pub instead: String,
}

#[derive(Default)]
pub struct Omissions(IndexMap<(String, String), Vec<String>>);

impl Omissions {
    pub fn add(&mut self, place: &str, name: &str, instead: impl AsRef<str>) {
        let places = self.0.entry((text::one_line(name, 100), text::one_line(instead.as_ref(), 400))).or_default();
        let place = text::one_line(place, 100);
        if places.last() != Some(&place) {
            places.push(place);
        }
    }

    /// Lists each key of the mapping that the caller does not read. Values are never shown, since they may be secrets.
    pub fn add_other_keys(&mut self, place: &str, mapping: &Value, read: &[&str]) {
        for (key, value) in mapping.as_object().into_iter().flatten() {
            if !value.is_null() && !read.contains(&key.as_str()) {
                self.add(place, key, nearest_to(key));
            }
        }
    }

    pub fn into_list(self) -> Vec<Omission> {
        self.0.into_iter().map(|((name, instead), places)| Omission { name, places, instead }).collect()
    }
}

fn nearest_to(key: &str) -> &'static str {
    match key {
        "env" | "apiKey" => "keep keys in the environment or in `.env`, and name the variable in the model's `key_env`",
        "transform" | "postprocess" | "transformResponse" | "contextTransform" => {
            "the whole answer is graded; use a check's `extract`, or a `command` grader"
        }
        "transformVars" => "change the rows, or compute the value in the prompt's template",
        "threshold" | "weight" | "assertScoringFunction" | "derivedMetrics" => {
            "each grader is scored alone; write a hypothesis with `pass`, or combine scores in a `command` grader"
        }
        "tools" | "functions" | "tool_choice" | "functionToolCallbacks" | "mcp" => {
            "declare the campaign's `tools`, and name them in the arm's `tools`"
        }
        "provider" | "providers" | "prompts" => {
            "every arm answers every row; use a phase with its own `arms` and `ids`"
        }
        "providerOutput" => "put the answers in a column, and use a `column` arm",
        "storeOutputAs" | "conversationId" | "runSerially" => {
            "write the conversation as one row, and use the arm's `turns`"
        }
        "rubricPrompt" => "write it as the rubric's `prompt`, with `{{ answer }}` for the output",
        "outputPath" | "sharing" | "writeLatestResults" => "`holdpoint export` writes results and a report to share",
        "extensions" => "use the campaign's `checks` before a phase, and `notify` after it",
        "nunjucksFilters" => "use Jinja's own filters, or compute the value in the rows",
        "redteam" => "generate the attacks with promptfoo, and import them as tests",
        "delay" => "set the model's `rpm`",
        "timeoutMs" => "set the model's `timeout`",
        "cache" => "`holdpoint try` reuses unchanged answers",
        "tags" => "write them in the campaign's `notes`",
        _ => "it has no direct equivalent; a setting that the provider takes goes in the model's `params`",
    }
}
