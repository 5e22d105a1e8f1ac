//! Text that is inline or in a file of its own, and the names that a template may use.

use std::rc::Rc;

use serde_json::{Value, json};

use super::from_yaml::{Field, FromYaml, table};
use super::key_path::{KeyPath, choices, nearest, quoted};
use super::scalars::{FilePath, check_declared};
use crate::campaign::dataset::EXAMPLES;
use crate::campaign::yaml::Node;
use crate::campaign::{Problem, Template};
use crate::stored::PinRole;

const MAX_TEXT_IN_ALL: usize = 64 << 20;

table! {
    struct FromFile {
        /// A text file, relative to the campaign file. It is pinned.
        file: FilePath = "write the text itself, in quotes if it holds `: `, or {file: PATH}",
    }
}

#[derive(Clone)]
pub struct TextValue {
    pub text: String,
    file: Option<String>,
    place: KeyPath,
}

impl From<TextValue> for String {
    fn from(text: TextValue) -> Self {
        text.text
    }
}

impl FromYaml for TextValue {
    fn read(node: &Node, place: &KeyPath) -> Option<Self> {
        if !FromFile::suits(node) {
            return String::read(node, place).map(|text| Self::inline(text, place));
        }
        let file: String = FromFile::read(node, place)?.file.value()?;
        let taken = &place.loading.text_bytes;
        if taken.get() > MAX_TEXT_IN_ALL {
            let cause = format!("the campaign takes over {} MiB of text from files", MAX_TEXT_IN_ALL >> 20);
            return place.fail(cause, "keep long material in a dataset or in a context's documents");
        }
        let read = place.files().text(&file, PinRole::Text);
        let text = place.readable(&file, read)?;
        taken.set(taken.get() + text.len());
        Some(Self { text, file: Some(file), place: place.clone() })
    }

    fn schema() -> Value {
        json!({"anyOf": [String::schema(), FromFile::schema()]})
    }
}

impl TextValue {
    pub fn inline(text: String, place: &KeyPath) -> Self {
        Self { text, file: None, place: place.clone() }
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    /// Reports a fault in the text, at the first line that holds `near` if the text has a file of its own.
    pub fn refuse(&self, near: &str, cause: String, remedy: String) {
        let line = self.text.lines().position(|line| line.contains(near)).map(|index| index as u64 + 1);
        self.refuse_at(line, cause, remedy);
    }

    pub fn refuse_at(&self, line: Option<u64>, cause: String, remedy: String) {
        match &self.file {
            Some(file) => {
                self.place.report(Problem { file: self.place.loading.source.beside(file), line, cause, remedy });
            }
            None => self.place.refuse(cause, remedy),
        }
    }

    /// Compiles the text as a template that sees these names only.
    pub fn template(&self, sees: &[&str]) -> Option<Rc<TemplateNames>> {
        let template = match Template::compile(&self.text) {
            Ok(template) => template,
            Err(error) => {
                let remedy = "fix it, or put literal braces between {% raw %} and {% endraw %}";
                self.refuse_at(error.line, format!("the template is not valid: {error}"), remedy.into());
                return None;
            }
        };
        let uses = TemplateNames { text: self.clone(), names: template.names() };
        let is_seen = |name: &str| sees.contains(&name) || (name == EXAMPLES && sees.contains(&"item"));
        for root in uses.names.iter().map(|name| root(name)).filter(|root| !is_seen(root)) {
            let remedy = match nearest(root, sees.iter().copied()) {
                _ if sees.contains(&"reply_format") && matches!(root, "arm" | "model") => {
                    "remove it, since a judge is never told the arm or its model".to_owned()
                }
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("use {}; a column is `item.{root}`", choices(sees.iter().copied())),
            };
            self.refuse(root, format!("the template uses {}, which it cannot see", quoted(root)), remedy);
        }
        if sees.contains(&"context") {
            for context in uses.fields_of("context") {
                check_declared(context, &self.place, "context", "contexts");
            }
        }
        Some(Rc::new(uses))
    }
}

fn root(dotted: &str) -> &str {
    dotted.split('.').next().unwrap_or(dotted)
}

/// The names that one template uses.
pub struct TemplateNames {
    pub text: TextValue,
    names: Vec<String>,
}

impl TemplateNames {
    pub fn has(&self, name: &str) -> bool {
        self.names.iter().any(|dotted| root(dotted) == name)
    }

    /// The `b` of each `a.b` or `a.b.c` that it uses, given `a`.
    pub fn fields_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.names.iter().filter_map(move |dotted| Some(root(dotted.strip_prefix(name)?.strip_prefix('.')?)))
    }
}

/// What an arm, grader or context needs of every dataset that it is used with.
#[derive(Clone, Default)]
pub struct DatasetNeeds {
    pub templates: Vec<Rc<TemplateNames>>,
    pub columns: Vec<(String, KeyPath)>,
}

impl DatasetNeeds {
    /// Checks a template and returns its source.
    pub fn template(&mut self, field: &Field<TextValue>, sees: &[&str]) -> Option<String> {
        Some(self.text(field.get()?, sees))
    }

    /// Checks the templates of `attach` and returns their sources.
    pub fn attachments(&mut self, templates: &[TextValue]) -> Vec<String> {
        templates.iter().map(|template| self.text(template, &["item"])).collect()
    }

    pub fn text(&mut self, text: &TextValue, sees: &[&str]) -> String {
        self.templates.extend(text.template(sees));
        text.text.clone()
    }

    pub fn column<T: Clone + Into<String>>(&mut self, field: &Field<T>) -> Option<String> {
        let column: String = field.value()?;
        self.columns.push((column.clone(), KeyPath::clone(field)));
        Some(column)
    }

    pub fn uses(&self, name: &str) -> bool {
        self.templates.iter().any(|template| template.has(name))
    }
}
